-- The `recency_index` of each run's set. One row per run, excluding warm-ups.
select run_id, recency_index
from repetitions
inner join _repetition_sets using (set_id)
