-- What the files declare about each run: its own files, then the server's log, then a run table.
-- A launch is not a run, nor is a recording that is assigned to other runs. One row per run.
with declared as (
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
            coalesce(run.gpu_count, launch.gpu_count) as gpu_count,
            coalesce(run.gpu_type, table_row.gpu_type) as gpu_type,
            coalesce(run.engine, launch.engine, table_row.engine) as engine,
            coalesce(run.engine_version, launch.engine_version, table_row.engine_version)
                as engine_version,
            coalesce(run.launch_settings, launch.launch_settings, table_row.launch_settings)
                as launch_settings
        ),
        table_row.gpu_count as table_gpu_count,
        table_row.labels as table_labels,
        concat(run.directory, '/', regexp_replace(parse_filename(sources.path), '[\d.]+', '', 'g'))
            as load_series
    from merged_runs as run
    inner join sources on run.source_id = sources.source_id
    anti join recording_assignments on run.run_id = recording_assignments.recording_id
    left join launch_assignments as launch on run.run_id = launch.run_id
    left join table_assignments as table_row on run.run_id = table_row.run_id
    where run.file_role is distinct from 'launch'
),

-- By Little's law. The lesser of the mean and the median resists a few stalled requests.
decoding as (
    select
        source_id,
        run_id,
        max(value) filter (where metric = 'output_tokens_per_s')
        * min(value) filter (where metric = 'tpot_s') as decoding_count
    from reported_metrics
    where metric in ('output_tokens_per_s', 'tpot_s') and statistic in ('mean', 'p50')
    group by source_id, run_id
),

-- A run that exceeds its server was behind a gateway, as were the other loads of its launch and
-- `load_series`. `_deployment_checks` reports it.
gateways as (
    select distinct load_series, launch_settings
    from declared
    inner join decoding using (source_id, run_id)
    where decoding_count > gateway_request_ratio() * server_request_limit(launch_settings)
)

select
    declared.* exclude (table_gpu_count, table_labels, load_series) replace (
        -- A launch gives the size of one server, and a table that of the deployment.
        case
            when launch_settings is null then coalesce(gpu_count, table_gpu_count)
            when table_gpu_count is not null then table_gpu_count
            when table_labels['replicas'] is not null and launch_settings['dp'] is null
                then gpu_count * table_labels['replicas']::bigint
            when gateways.load_series is null then gpu_count
        end as gpu_count,
        -- What a table restates would separate the runs that it lists from the others.
        map_concat(map_from_entries(list_filter(
            map_entries(table_labels),
            lambda label: case
                when label.key in ('input_len', 'output_len') then workload is null
                when label.key in ('dataset_name', 'seed', 'burstiness', 'replicas') then true
                else launch_settings is null
            end
        )), launch_settings, labels) as labels
    )
from declared
left join gateways using (load_series, launch_settings)
