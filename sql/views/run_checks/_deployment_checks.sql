-- The runs whose `gpu_count` was discarded by `sql/commit/declared_runs.sql`. One row per finding.
with decoding as (
    select
        run_id,
        max(value) filter (where metric = 'output_tokens_per_s')
        * min(value) filter (where metric = 'tpot_s') as decoding_count
    from reported_metrics
    where metric in ('output_tokens_per_s', 'tpot_s') and statistic in ('mean', 'p50')
    group by run_id
),

limited_runs as (
    select
        run_id,
        try_cast(coalesce(labels['max_running_requests'], labels['max_num_seqs']) as double)
        * coalesce(try_cast(labels['dp'] as double), 1)
        * coalesce(try_cast(labels['pp'] as double), 1) as request_limit
    from runs
    where gpu_count is null
)

select
    run_id,
    'exceeds_server' as "check",
    printf(
        '%.0f requests were decoding at once, but the declared server holds %.0f, so it is one of '
        || 'several; set `gpu_count` in pipeline.toml',
        decoding_count, request_limit
    ) as detail
from limited_runs
inner join decoding using (run_id)
where decoding_count > gateway_request_ratio() * request_limit
