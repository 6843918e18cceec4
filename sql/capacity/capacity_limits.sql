-- The highest load of each curve that meets the SLO, what stops the next load, and the deployment
-- for the variable `target_rate`. One row per current curve, in the order of
-- `_ranked_capacities`.
--
-- binding_limit: Why the next higher load does not qualify, or the lowest load if none does. Null
--   if no higher load was measured.
-- next_value: The value of `binding_limit` at that load, or the attainment for a request limit.
with best as (
    select
        curves.*,
        loads.load_kind,
        loads.load_order
    from _ranked_capacities as curves
    left join _evaluated_loads as loads on curves.set_id = loads.set_id
),

next_loads as (
    select distinct on (loads.curve_id) loads.*
    from _evaluated_loads as loads
    inner join best on loads.curve_id = best.curve_id
    where
        loads.is_current and not loads.qualifies
        and (
            not best.meets_limits
            or (loads.load_kind = best.load_kind and loads.load_order > best.load_order)
            -- An unlimited rate is higher than every finite one.
            or (best.load_kind = 'rate' and isinf(loads.request_rate) and loads.concurrency is null)
        )
    order by loads.load_order[1], loads.load_order[2], loads.concurrency, loads.set_id
),

request_misses as (
    select
        set_id,
        count(*) filter (where ok and ttft_s > getvariable('slo_ttft_s')::double) as ttft_s,
        count(*) filter (where ok and tpot_s > getvariable('slo_tpot_s')::double) as tpot_s,
        count(*) filter (where ok and latency_s > getvariable('slo_latency_s')::double)
            as latency_s,
        count(*) filter (where not ok) as attainment_frac
    from requests
    inner join repetitions using (run_id)
    semi join (select set_id from next_loads where failed_limit = 'attainment_frac') as missed_sets
        using (set_id)
    where not is_warmup
    group by set_id
),

most_missed as (
    select set_id, arg_max(limit_name, (miss_count, limit_name)) as limit_name
    from request_misses
    unpivot (miss_count for limit_name in (ttft_s, tpot_s, latency_s, attainment_frac))
    where miss_count > 0
    group by set_id
)

select
    best.model,
    best.workload,
    best.config,
    best.meets_limits,
    best.request_rate,
    coalesce(best.concurrency, best.effective_concurrency) as concurrency,
    best.requests_per_s,
    best.output_tokens_per_s,
    pareto.gpu_count,
    pareto.tokens_per_s_per_gpu,
    pareto.cost_per_million_tokens,
    coalesce(most_missed.limit_name, next_loads.failed_limit) as binding_limit,
    next_loads.request_rate as next_request_rate,
    coalesce(next_loads.concurrency, next_loads.effective_concurrency) as next_concurrency,
    case next_loads.failed_limit
        when next_loads.tightest['metric'] then next_loads.tightest['value']
        when 'attainment_frac' then next_loads.attainment_frac
        when 'success_frac' then next_loads.success_frac
    end as next_value,
    best.limit_kind,
    ceil(round(getvariable('target_rate')::double / nullif(best.requests_per_s, 0), 9))::bigint
        as replicas_needed,
    replicas_needed * pareto.gpu_count as gpus_needed,
    gpus_needed * pareto.price_per_gpu_hour as cost_per_hour,
    best.tool,
    best.origin,
    best.set_id,
    best.load_variant,
    best.experiment,
    best.is_comparable
from best
left join pareto on best.set_id = pareto.set_id
left join next_loads on best.curve_id = next_loads.curve_id
left join most_missed on next_loads.set_id = most_missed.set_id
order by best.experiment, best.workload_group, best.capacity_order
