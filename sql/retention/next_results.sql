-- The stored rows of `_run_results`. One row per current or retained run.
-- requires: current_results, tracked_roots
--
-- restored_run_id: The current run that a retained run is, if its file was restored.
-- is_hidden: The run is restored, its root is forgotten, or its config is now auxiliary. The row is
--   kept in case that is undone.
with current_runs as (
    select
        run_id,
        started_at,
        hash(*columns('_(mean|p\d+|per)_s$')) as metrics_digest
    from current_results
),

auxiliary_configs as (
    select origin, model_key, config from runs group by all having bool_and(is_auxiliary)
),

restored as (
    select
        retained.rowid as row_index,
        run.run_id
    from renamed_results as retained
    inner join current_runs as run on retained.run_id = run.run_id
    where
        retained.started_at = run.started_at
        -- A `timezone` setting may have shifted the run by up to 14 hours.
        or (
            retained.metrics_digest = run.metrics_digest
            and coalesce(abs(epoch(retained.started_at - run.started_at)) <= 14 * 3600, true)
        )
    union all
    -- The restored file may be a corrected one.
    select
        retained.rowid as row_index,
        run.run_id
    from renamed_results as retained
    inner join current_results as run
        on retained.source_id = run.source_id and retained.sweep_at = run.sweep_at
)

select * from current_results
union all by name
select
    retained.* exclude (metrics_digest) replace (
        matches.run_id as restored_run_id,
        matches.run_id is not null or auxiliary_configs.config is not null
        or retained.root_id not in (select tracked_roots.root_id from tracked_roots) as is_hidden
    )
from renamed_results as retained
left join (select row_index, min(run_id) as run_id from restored group by row_index) as matches
    on retained.rowid = matches.row_index
left join auxiliary_configs
    on
        retained.config = auxiliary_configs.config
        and retained.origin is not distinct from auxiliary_configs.origin
        and retained.model_key is not distinct from auxiliary_configs.model_key
