-- The table `grouping_questions`, the one that affects most runs first. One row per question.
select question, run_count, setting
from grouping_questions
order by run_count desc, setting asc
