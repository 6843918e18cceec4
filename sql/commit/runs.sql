-- The table `runs`. One row per run.
with counted as (
    select
        labelled_runs.*
        replace (coalesce(labelled_runs.request_count, completed.request_count) as request_count)
    from labelled_runs
    left join request_counts as completed on labelled_runs.run_id = completed.run_id
)

select
    run.run_id,
    run.source_id,
    run.tool,
    run.model,
    sweeps.sweep,
    concat_ws('/', run.config, config_suffixes.suffix) as config,
    run.rep,
    workloads.workload,
    run.labels,
    run.started_at,
    run.request_rate,
    run.concurrency,
    run.gpu_count,
    run.gpu_type,
    run.engine,
    run.engine_version,
    run.fixed_output_tokens,
    run.is_warmup,
    run.model_key,
    run.config as base_config,
    run.origin,
    coalesce(run_settings.settings, map()) as settings,
    sweeps.sweep_at,
    workloads.input_length,
    workloads.output_length,
    run.input_length as declared_input_length,
    run.output_length as declared_output_length,
    run.request_count,
    -- At an unlimited rate with no cap, every request is in flight at once.
    if(
        run.concurrency is not null or isinf(run.request_rate),
        least(run.concurrency, run.request_count),
        null
    ) as effective_concurrency,
    null::varchar as load_variant,
    run.is_warmup as is_auxiliary,
    coalesce(run.model_key, 'unknown model') as experiment,
    workloads.workload as workload_group,
    concat_ws('/', run.origin, run.tool, run.model, run.config, config_suffixes.suffix)
        as system_group
from counted as run
inner join inferred_sweeps as sweeps on run.run_id = sweeps.run_id
left join inferred_workloads as workloads on run.run_id = workloads.run_id
left join run_settings on run.run_id = run_settings.run_id
left join config_suffixes on run.run_id = config_suffixes.run_id
order by run.run_id
