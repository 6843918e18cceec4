-- The sets that are drawn against input length. A group is the workloads of an experiment that
-- differ only in input length, at the load that has the most points. One row per set.
with output_gaps as (
    select
        *,
        regexp_replace(workload_group, '[~\d]+', '', 'g') as dataset,
        is_within_tolerance(
            output_length,
            lag(output_length) over (partition by experiment_id, dataset order by output_length),
            curve_length_tolerance_frac()
        ) as is_near
    from _current_sets
    where input_length > 0 and not is_auxiliary
),

output_groups as (
    select
        *,
        max(if(is_near, 0, output_length)) over (
            partition by experiment_id, dataset order by output_length
        ) as output_group
    from output_gaps
),

curves as (
    select
        *,
        left(md5(to_json((experiment_id, dataset, output_group))), 6) as group_id,
        not is_within_tolerance(
            min(input_length) over curve,
            max(input_length) over curve,
            curve_length_tolerance_frac()
        ) as has_multiple_lengths
    from output_groups
    window curve as (partition by experiment_id, dataset, output_group, load_key, name)
),

loads as (
    select
        *,
        count(*) filter (where has_multiple_lengths and is_valid) over same_load as point_count,
        bool_and(is_reached) over same_load as is_reached_by_all
    from curves
    window same_load as (partition by group_id, load_key)
)

select
    set_id,
    group_id,
    concat_ws(
        ' · ',
        experiment_name,
        printf('~%.0f output tokens', output_group::double),
        min(load) over (partition by group_id, load_key)
    ) as subject,
    coalesce(nullif(mean_input_tokens, 0), input_length) as input_tokens
from loads
inner join _cohorts using (cohort_id)
where point_count > 0
qualify dense_rank() over (
    partition by group_id order by point_count desc, is_reached_by_all desc, load_order desc
) = 1
