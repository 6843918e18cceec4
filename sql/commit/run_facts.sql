-- What each run's files state: the input of `pipeline/grouping`, whose class `Run` has these
-- columns in this order. One row per run.
--
-- origin: The directory within which the run's dimensions are inferred.
-- throughput: With `token_latency_s`: the results that show whether two runs agree.
with results as (
    select
        source_id,
        run_id,
        max(value) filter (where metric = 'n_requests')::bigint as sent_count,
        max(value) filter (where metric = 'n_success')::bigint as success_count,
        max(value) filter (where metric = 'output_tokens_per_s') as output_tokens_per_s,
        max(value) filter (where metric = 'requests_per_s') as requests_per_s,
        max(value) filter (where metric = 'tpot_s') as tpot_s
    from reported_metrics
    where
        metric in ('n_requests', 'n_success')
        or (metric in ('output_tokens_per_s', 'requests_per_s', 'tpot_s') and statistic = 'mean')
    group by source_id, run_id
)

select
    run.run_id,
    -- An MB5 run belongs to its sweep's directory, even if only the run's was ingested.
    if(
        run.tagged_config is not null and length(run.directory) < length(run.root),
        run.directory,
        run.root_origin
    ) as origin,
    coalesce(run.config, '') as path,
    run.source_id,
    sources.path as source_path,
    run.line,
    run.tool,
    run.model,
    run.tokenizer,
    run.sweep,
    run.rep,
    run.workload,
    epoch_us(run.started_at) as started_us,
    epoch(run.started_at) as started_s,
    epoch(run.ended_at) as ended_s,
    run.request_rate,
    run.concurrency,
    run.request_count,
    coalesce(results.sent_count, results.success_count) as counted_requests,
    results.success_count,
    sources.format = 'sglang' as is_count_undeclared,
    run.fixed_output_tokens,
    run.mean_input_tokens,
    run.mean_output_tokens,
    coalesce(results.output_tokens_per_s, results.requests_per_s) as throughput,
    results.tpot_s as token_latency_s,
    run.gpu_count,
    run.gpu_type,
    run.engine,
    run.engine_version,
    run.is_warmup is true as is_warmup,
    run.is_recording_only as is_recording,
    if(run.tagged_config is null, null, run.directory) as sweep_directory,
    run.redacted_digest,
    to_json(coalesce(run.labels, map()))::varchar as labels,
    to_json(run.launch_settings)::varchar as launch_settings,
    to_json(coalesce(run.path_labels, map()))::varchar as rule_labels
from declared_runs as run
inner join sources on run.source_id = sources.source_id
left join results on run.source_id = results.source_id and run.run_id = results.run_id
