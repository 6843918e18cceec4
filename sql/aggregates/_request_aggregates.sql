-- Aggregates of a run's request rows, excluding warm-up. One row per run that has any.
with request_totals as (
    select
        run_id,
        count(*) as n_requests,
        count(*) filter (where ok) as n_success,
        count(*) filter (where error_kind = 'incomplete') as n_incomplete,
        nullif(max(clock_s + latency_s) - min(clock_s), 0) as wall_clock_s,
        avg(if(ok, columns('^((?:input|output)_tokens)$'), null)) as 'mean_\1',
        sum(cached_tokens) filter (where ok and input_tokens > 0)
        / sum(input_tokens) filter (where ok and input_tokens > 0 and cached_tokens is not null)
            as prefix_cache_hit_ratio,
        avg(if(ok, columns('^(latency|ttft|tpot)_s$'), null)) as '\1_mean_s',
        quantile_cont(if(ok, columns('^(latency|ttft|tpot)_s$'), null), [0.5, 0.9, 0.99]) as '\1_p'
    from requests
    where not is_warmup
    group by run_id
)

select * from request_totals
left join _itl_statistics using (run_id)
