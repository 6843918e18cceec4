-- The runs whose `gpu_count` was discarded by `sql/commit/declared_runs.sql`. One row per finding.
with decoding as (
    select
        run_id,
        output_tokens_per_s * least(tpot_mean_s, tpot_p50_s) as decoding_count,
        server_request_limit(runs.labels) as request_limit
    from runs
    inner join reported_figures using (run_id)
    where runs.gpu_count is null
)

select
    run_id,
    'exceeds_server' as "check",
    printf(
        '%.0f requests were decoding at once, but the declared server holds %.0f, so it is one of '
        || 'several; set `gpu_count` in pipeline.toml',
        decoding_count, request_limit
    ) as detail
from decoding
where decoding_count > gateway_request_ratio() * request_limit
