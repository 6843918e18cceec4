-- What the files declare about each run: its own files, then the server's log, then a run table.
-- A launch is not a run, nor is a recording that is assigned to other runs. One row per run.
select
    run.* replace (
        coalesce(run.model, table_row.model, launch.model) as model,
        coalesce(run.tokenizer, table_row.tokenizer) as tokenizer,
        coalesce(run.workload, table_row.workload) as workload,
        coalesce(run.rep, table_row.rep) as rep,
        coalesce(run.request_rate, table_row.request_rate) as request_rate,
        coalesce(run.concurrency, table_row.concurrency) as concurrency,
        -- A log's count is that of the requests that its server received.
        if(run.is_recording_only, null, coalesce(run.request_count, table_row.request_count))
            as request_count,
        coalesce(run.gpu_count, launch.gpu_count, table_row.gpu_count) as gpu_count,
        coalesce(run.gpu_type, table_row.gpu_type) as gpu_type,
        coalesce(run.engine, launch.engine, table_row.engine) as engine,
        coalesce(run.engine_version, launch.engine_version, table_row.engine_version)
            as engine_version,
        coalesce(run.launch_settings, launch.launch_settings, table_row.launch_settings)
            as launch_settings,
        map_concat(
            table_row.labels,
            coalesce(run.launch_settings, launch.launch_settings, table_row.launch_settings),
            run.labels
        ) as labels
    )
from merged_runs as run
anti join recording_assignments on run.run_id = recording_assignments.recording_id
left join launch_assignments as launch on run.run_id = launch.run_id
left join table_assignments as table_row on run.run_id = table_row.run_id
where run.file_role is distinct from 'launch'
