-- The single order of `capacity` and of the report's leader within the limits. One row per current
-- row of `best_load`.
--
-- metric: Goodput if every qualifying curve of the cohort has one, otherwise request throughput.
-- capacity_order: Position in the experiment and workload group, from 1.
-- capacity_rank: Null unless the curve qualifies and is the first of its `system_group`.
with curves as (
    select
        *,
        if(
            bool_or(meets_limits and goodput_requests_per_s is null)
                over (partition by experiment, workload_group),
            'requests_per_s',
            'goodput_requests_per_s'
        ) as metric,
        if(metric = 'requests_per_s', requests_per_s, goodput_requests_per_s) as value
    from best_load
    where is_current
),

ordered as (
    select
        *,
        row_number() over (
            partition by experiment, workload_group
            order by value desc, meets_limits desc, natural_sort_key(config) asc, curve_id asc
        ) as capacity_order
    from curves
),

group_leaders as (
    select
        *,
        value > 0 and capacity_order = min(capacity_order) over (
            partition by experiment, workload_group, system_group
        ) as is_ranked
    from ordered
)

select
    * exclude (is_ranked),
    if(is_ranked, row_number() over (
        partition by experiment, workload_group, is_ranked order by capacity_order
    ), null) as capacity_rank
from group_leaders
