-- The single order of `capacity` and of the report's leader within the limits. One row per current
-- row of `best_load`.
--
-- metric: Goodput if every qualifying curve of the cohort has one, otherwise request throughput.
-- is_comparable: Its best load had the request count that most curves had at that load.
-- capacity_order: Position in the experiment and workload group, from 1.
-- capacity_rank: Null unless the curve qualifies, is comparable and is the first of its
--   `system_group`.
with request_counts as (
    select
        set_id,
        -- The higher of two middle values.
        -quantile_disc(-request_count, 0.5) over (
            partition by experiment, workload_group, load_identity(_repetition_sets)
        ) as typical_count,
        is_within_tolerance(request_count, typical_count, request_count_tolerance_frac())
            as is_typical
    from _repetition_sets
    where is_current and is_auxiliary is not true
),

curves as (
    select
        best_load.*,
        request_counts.is_typical is not false as is_comparable,
        if(
            bool_or(meets_limits and goodput_requests_per_s is null)
                over (partition by experiment, workload_group),
            'requests_per_s',
            'goodput_requests_per_s'
        ) as metric,
        if(metric = 'requests_per_s', requests_per_s, goodput_requests_per_s) as value
    from best_load
    left join request_counts using (set_id)
    where is_current
),

ordered as (
    select
        *,
        row_number() over (
            partition by experiment, workload_group
            order by
                meets_limits desc, is_comparable desc, value desc, natural_sort_key(config) asc,
                curve_id asc
        ) as capacity_order
    from curves
),

group_leaders as (
    select
        *,
        value > 0 and is_comparable and capacity_order = min(capacity_order) over (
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
