-- The dimensions and metrics of each run, excluding auxiliary runs. One row per run. A commit
-- stores these rows with those that `sql/retention/` retains, and a connection reads them.
--
-- invalid_cause: Null if the run is valid.
-- raw_path: The run's file, relative to `raw_root`.
-- retention: `rotated` or `overwritten` if the run is no longer in `runs`, otherwise null.
-- replaced_at: The modification time of the file that overwrote the run.
with root_groups as materialized (
    select * from _root_groups
),

run_metrics as (
    select columns('^(run_id|mean_(in|out)put_tokens|success_frac)$|_(mean|p\d+|per)_s$')
    from _run_metrics
)

select
    runs.* replace (
        coalesce(runs.sweep, roots.root_date) as sweep,
        -- A directory with a mistyped year would otherwise remain the newest sweep.
        coalesce(
            if(runs.sweep_at > runs.started_at + interval 60 day, runs.started_at, runs.sweep_at),
            roots.root_at
        ) as sweep_at
    ),
    run_metrics.* exclude (run_id),
    invalid.cause as invalid_cause,
    origins.root_group as origin_group,
    roots.root_group,
    sources.root as raw_root,
    sources.path as raw_path,
    null::varchar as retention,
    null::timestamptz as replaced_at
from runs
inner join sources on runs.source_id = sources.source_id
inner join root_groups as roots on sources.root = roots.root
left join root_groups as origins on runs.origin = origins.root
left join run_metrics on runs.run_id = run_metrics.run_id
left join _invalid_runs as invalid on runs.run_id = invalid.run_id
where not runs.is_warmup and runs.is_auxiliary is not true
