-- The metrics that the other side of a pair lacks. One row per side with any.
select
    if(candidate is null, base_name, candidate_name) as side_name,
    list(distinct metric order by metric) as metric_names
from _comparison_rows
where change is null
group by side_name
order by side_name
