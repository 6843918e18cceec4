-- The runs that the page can filter and open: `current_run_ids`, and 1,000 superseded runs, so that
-- the page does not grow with the history. One row per run.
--
-- run_index: The run's position in the page's data, from 0. The newest runs come first.
-- link_ids: Identifiers of the run, and of each group that contains it. A table row, chart point
--   or finding refers to its runs by one of these, in a column `link_id`.
with check_ranks as (
    select
        run_id,
        'check/' || "check" as link_id,
        row_number() over (partition by "check" order by started_at desc, run_id) as recency_rank
    from run_checks
    inner join runs using (run_id)
),

checks as (
    select
        run_id,
        list(distinct link_id order by link_id) as check_ids,
        min(recency_rank) = 1 as is_example
    from check_ranks
    group by run_id
),

selected as (
    select
        runs.run_id,
        runs.source_id,
        runs.sweep,
        runs.started_at,
        checks.check_ids,
        runs.run_id in (select current_run_ids.run_id from current_run_ids) as has_rows
    from runs
    left join checks on runs.run_id = checks.run_id
    qualify row_number() over (
        partition by has_rows order by checks.is_example is not true, started_at desc, runs.run_id
    ) <= if(has_rows, 20000, 1000)
)

select
    run_id,
    has_rows,
    row_number() over (order by started_at desc, run_id) - 1 as run_index,
    list_sort(list_distinct([
        run_id, source_id, set_id, series_id, series_id || '/' || sweep, experiment_id, cohort_id,
        experiment_id || '/' || name, cohort_id || '/' || name, cohort_id || '/' || marked_name,
        cohort_id || '/' || set_name
    ] || coalesce(check_ids, []))) as link_ids
from selected
left join _current_runs using (run_id)
left join _series_runs using (run_id)
