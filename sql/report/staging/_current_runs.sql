-- The runs of `_current_sets`, with their display attributes. One row per run.
--
-- is_valid: Validity of the set.
-- marked_name: The config, with a suffix if the set is invalid.
-- set_name: `marked_name`, with the load if the config has multiple loads.
-- set_position: The set's sort position, by natural name order (`tp2` before `tp16`) and load.
-- curve_name: The config, with the `load_variant` if it has several.
-- line: Sets with the same `curve_name` and `line` form one curve against `load_value`.
-- style: The index of the config's color and marker, the same in every figure.
-- speed_rank: The config's rank in its cohort, by peak valid throughput.
with configs as (
    select
        cohort_id,
        name,
        count(*) as set_count,
        count(distinct row(load_variant)) as variant_count,
        natural_sort_key(name) as name_order,
        row_number() over (
            partition by cohort_id
            order by max(throughput) filter (where is_valid and not is_auxiliary) desc, name
        ) as speed_rank
    from _current_sets
    group by cohort_id, name
),

-- The 7 fastest configs of a cohort get consecutive indexes, so that their colors differ.
styles as (
    select
        name,
        row_number() over (order by min((position, speed_rank > 7, name_order)), name) - 1 as style
    from configs
    inner join _cohorts using (cohort_id)
    group by name
)

select
    run_id,
    set_id,
    cohort_id,
    sets.experiment_id,
    _cohorts.cohort,
    _cohorts.position as cohort_position,
    runs.rep,
    name,
    style,
    speed_rank,
    members.is_counted,
    sets.is_valid,
    sets.is_reached,
    load_axis,
    if(load_axis = 'concurrency', load_concurrency, load_rate) as load_value,
    if(load_axis = 'concurrency', load_rate, load_concurrency) as line,
    name || if(variant_count > 1, coalesce(', ' || sets.load_variant, ''), '') as curve_name,
    name || if(sets.is_valid, '', ' (invalid)') as marked_name,
    if(set_count > 1, concat_ws(', ', marked_name, load), marked_name) as set_name,
    dense_rank() over (
        partition by cohort_id order by name_order, name, load_order, sets.concurrency
    ) as set_position
from _current_sets as sets
inner join _cohorts using (cohort_id)
inner join _set_members as members using (set_id)
inner join runs using (run_id)
inner join configs using (cohort_id, name)
inner join styles using (name)
