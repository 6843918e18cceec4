-- The first two configs of `capacity`, and the verdict. One row per cohort that was run at multiple
-- loads.
with leaders as (
    select
        cohort_id,
        metric,
        count(*) filter (where not meets_limits) as missing_count,
        any_value(point_id) filter (where capacity_rank = 1) as base_id,
        any_value(name) filter (where capacity_rank = 1) as name,
        any_value(load) filter (where capacity_rank = 1) as load,
        any_value(value) filter (where capacity_rank = 1) as value,
        any_value(name) filter (where capacity_rank = 2) as second_name,
        any_value(value) filter (where capacity_rank = 2) as second_value
    from _best_loads
    group by cohort_id, metric
    having max(n_loads) > 1
)

select *
from leaders
inner join _cohorts using (cohort_id)
left join (select * from _pair_verdicts where is_capacity) as verdicts using (base_id, metric)
order by position
