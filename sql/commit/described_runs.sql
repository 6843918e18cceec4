-- What each run's files state, which is the evidence for interpreting its path. A recording that
-- is assigned to other runs is not a run. One row per run.
--
-- origin: The directory within which the run's dimensions are inferred. Other directories never
--   influence them.
-- file_name: The name of the run's preferred file.
-- sample_size: Successful requests, over which the mean lengths were taken.
with counts as (
    select
        source_id,
        run_id,
        max(value) filter (where metric = 'n_requests')::bigint as sent_count,
        max(value) filter (where metric = 'n_success')::bigint as sample_size
    from reported_metrics
    where metric in ('n_requests', 'n_success')
    group by source_id, run_id
)

select
    run.* replace (
        coalesce(run.path_labels['model'], run.model) as model,
        coalesce(
            try_cast(run.path_labels['request_rate'] as double), run.request_rate
        ) as request_rate,
        coalesce(
            try_cast(run.path_labels['concurrency'] as bigint),
            run.concurrency,
            try_cast(regexp_extract(run.labels['concurrency'], '^[1-9]\d*$') as bigint)
        ) as concurrency,
        coalesce(run.request_count, try_cast(run.labels['num_prompts'] as bigint)) as request_count
    ),
    -- An MB5 run belongs to its sweep's directory, even if only the run's was ingested.
    if(
        run.tagged_config is not null and length(run.directory) < length(run.root),
        run.directory,
        run.root_origin
    ) as origin,
    sources.format,
    parse_filename(sources.path, 'forward_slash') as file_name,
    counts.sent_count,
    counts.sample_size,
    try_cast(regexp_extract(run.workload, '(\d+)/(\d+)', 1) as bigint) as declared_input_length,
    try_cast(regexp_extract(run.workload, '(\d+)/(\d+)', 2) as bigint) as declared_output_length
from declared_runs as run
inner join sources on run.source_id = sources.source_id
left join counts on run.source_id = counts.source_id and run.run_id = counts.run_id
