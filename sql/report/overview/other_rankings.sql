-- The first 3 rankings after the main one of each cohort. One row per ranking.
--
-- ranking_count: Number of the cohort's rankings, excluding the main one.
select *, count(*) over (partition by cohort_id) as ranking_count
from _ranking_leaders
where ranking_position > 1
qualify ranking_position <= 4
order by cohort_id, ranking_position
