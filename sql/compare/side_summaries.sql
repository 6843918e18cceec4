-- What each side consists of, and which of its points need a note. One row per side.
with points as (
    select
        *,
        point_id in (select unnest([base_id, candidate_id]) from _compared_pairs) as is_paired,
        (model_key, workload, request_rate, effective_concurrency) as point_order
    from _compared_points
),

point_lists as (
    select
        side_id,
        side_name,
        list(point order by point_order) filter (where not is_paired) as unpaired_points,
        list(
            concat_ws(' at ', printf('%.3g%%', 100 * (1 - success_frac)), nullif(point, ''))
            order by success_frac, point_order
        ) filter (where success_frac < 1) as failures,
        list(
            concat_ws(' at ', excluded_count, nullif(point, '')) || ' (' || invalid_cause || ')'
            order by point_order
        ) filter (where excluded_count > 0) as exclusions
    from points
    group by side_id, side_name
),

dimensions as (
    select
        side_id,
        count(*) as run_count,
        map {
            'tool': list(distinct tool order by tool),
            'model': list(distinct model order by model),
            'config': list(distinct config order by config),
            'sweep': list(distinct sweep order by sweep)
        } as dimension_values
    from _compared_runs
    group by side_id
)

select side_name, run_count, dimension_values, unpaired_points, failures, exclusions
from point_lists
inner join dimensions using (side_id)
order by side_id
