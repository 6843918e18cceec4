-- Run filter: cohorts in which a config has a goodput at multiple loads. One row per run.
with runs_with_load as (
    select
        _current_runs.*,
        speed_rank as priority,
        count(distinct load_value) over (partition by cohort_id, name, load_axis) as load_count
    from _current_runs
    semi join goodput_summary using (set_id)
    where load_axis is not null and load_value > 0
)

select * replace (curve_name as name) from runs_with_load
qualify max(load_count) over (partition by cohort_id, load_axis) > 1
