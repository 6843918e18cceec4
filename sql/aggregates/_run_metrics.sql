-- The serving metrics of `run_summary`. One row per run that has reported metrics or complete
-- request rows.
with merged as (
    select
        run_id,
        coalesce(reported.n_requests, computed.n_requests) as n_requests,
        coalesce(reported.n_success, computed.n_success) as n_success,
        coalesce(reported.n_success, computed.n_success) / nullif(
            coalesce(reported.n_requests, computed.n_requests)
            - coalesce(reported.n_incomplete, computed.n_incomplete, 0),
            0
        ) as success_frac,
        coalesce(reported.wall_clock_s, computed.wall_clock_s) as wall_clock_s,
        coalesce(reported.latency_mean_s, computed.latency_mean_s) as latency_mean_s,
        coalesce(reported.latency_p50_s, computed.latency_p50_s) as latency_p50_s,
        coalesce(reported.latency_p90_s, computed.latency_p90_s) as latency_p90_s,
        coalesce(reported.latency_p99_s, computed.latency_p99_s) as latency_p99_s,
        coalesce(reported.ttft_mean_s, computed.ttft_mean_s) as ttft_mean_s,
        coalesce(reported.ttft_p50_s, computed.ttft_p50_s) as ttft_p50_s,
        coalesce(reported.ttft_p90_s, computed.ttft_p90_s) as ttft_p90_s,
        coalesce(reported.ttft_p99_s, computed.ttft_p99_s) as ttft_p99_s,
        coalesce(reported.tpot_mean_s, computed.tpot_mean_s) as tpot_mean_s,
        coalesce(reported.tpot_p50_s, computed.tpot_p50_s) as tpot_p50_s,
        coalesce(reported.tpot_p90_s, computed.tpot_p90_s) as tpot_p90_s,
        coalesce(reported.tpot_p99_s, computed.tpot_p99_s) as tpot_p99_s,
        coalesce(reported.itl_mean_s, computed.itl_mean_s) as itl_mean_s,
        coalesce(reported.itl_p50_s, computed.itl_p50_s) as itl_p50_s,
        coalesce(reported.itl_p90_s, computed.itl_p90_s) as itl_p90_s,
        coalesce(reported.itl_p99_s, computed.itl_p99_s) as itl_p99_s,
        coalesce(reported.mean_input_tokens, computed.mean_input_tokens) as mean_input_tokens,
        coalesce(reported.mean_output_tokens, computed.mean_output_tokens) as mean_output_tokens,
        coalesce(reported.prefix_cache_hit_ratio, computed.prefix_cache_hit_ratio)
            as prefix_cache_hit_ratio,
        reported.requests_per_s,
        reported.output_tokens_per_s,
        reported.total_tokens_per_s,
        -- Merge-patching an empty object drops the keys whose values are null.
        coalesce(json_keys(json_merge_patch('{}', to_json(reported))), []) as reported_names
    from reported_figures as reported
    full join (select * from recomputed_figures semi join complete_runs using (run_id)) as computed
        using (run_id)
),

with_rates as (
    select
        * replace (
            if(n_success = 0, 0, success_frac) as success_frac,
            coalesce(requests_per_s, n_success / nullif(wall_clock_s, 0)) as requests_per_s,
            coalesce(
                output_tokens_per_s, n_success * mean_output_tokens / nullif(wall_clock_s, 0)
            ) as output_tokens_per_s,
            coalesce(
                total_tokens_per_s,
                n_success * (mean_input_tokens + mean_output_tokens) / nullif(wall_clock_s, 0)
            ) as total_tokens_per_s
        )
    from merged
)

select
    * exclude (reported_names),
    list_filter(
        json_keys(json_merge_patch('{}', to_json(with_rates))),
        lambda name: (
            regexp_matches(name, '^(n|mean|prefix)_|_s$') and name not in reported_names
        )
    ) as recomputed
from with_rates
