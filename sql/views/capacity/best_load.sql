-- The highest load that meets the SLO. One row per curve (origin, tool, model, config and workload)
-- and sweep to which a limit applies. A load that the sweep did not measure has its value from the
-- newest earlier sweep. A request rate and a concurrency are not comparable, so if both qualify,
-- the one with the higher goodput, or else request throughput, is selected. An invalid set, or a
-- load that the client never reached, does not qualify. Auxiliary sets are ignored.
--
-- meets_limits: At least one load qualifies. Otherwise the load and its metrics are null.
-- n_loads: Number of loads tested.
-- peak_output_tokens_per_s: Maximum valid throughput at any load, regardless of the SLO.
-- is_current: The sweep is the curve's newest.
-- limit_kind: The limits that were applied: `request` (on each request), `summary` (on summary
--   statistics) or `both`. Goodput and attainment are null for `summary`.
with sets as (
    select *, max(sweep_index) over (partition by curve_id) as last_index from _evaluated_loads
),

loads as (
    select
        * exclude (sweep_index),
        unnest(range(sweep_index, coalesce(superseded_at_index, last_index + 1))) as sweep_index,
        sweep_index as measured_at_index
    from sets
),

curves as (
    select
        curve_id,
        sweep_index,
        any_value(columns('^(tool|model(_key)?|origin|config|workload|required_attainment_frac)$')),
        any_value(columns('^(experiment|workload_group|system_group)$')),
        bool_or(qualifies) as meets_limits,
        count(*) as n_loads,
        max(output_tokens_per_s) filter (where is_valid) as peak_output_tokens_per_s,
        sweep_index = any_value(last_index) as is_current,
        arg_max(limit_kind, measured_at_index) as limit_kind
    from loads
    group by curve_id, sweep_index
),

highest_loads as (
    select distinct on (curve_id, sweep_index, load_kind) * from loads
    where qualifies
    order by load_order desc, goodput_requests_per_s desc, requests_per_s desc, set_id asc
),

best as (
    select distinct on (curve_id, sweep_index) * from highest_loads
    order by goodput_requests_per_s desc, requests_per_s desc, set_id asc
)

select
    curves.tool,
    curves.model,
    sweeps.sweep,
    curves.config,
    curves.workload,
    curves.required_attainment_frac,
    curves.meets_limits,
    curves.n_loads,
    curves.peak_output_tokens_per_s,
    best.set_id,
    best.request_rate,
    best.concurrency,
    best.n_reps,
    best.attainment_frac,
    best.goodput_requests_per_s,
    best.goodput_tokens_per_s,
    best.output_tokens_per_s,
    best.effective_concurrency,
    curves.model_key,
    curves.origin,
    curve_id,
    curves.is_current,
    coalesce(best.limit_kind, curves.limit_kind) as limit_kind,
    best.requests_per_s,
    best.load_variant,
    curves.experiment,
    curves.workload_group,
    curves.system_group
from curves
inner join (select distinct curve_id, sweep_index, sweep from sets) as sweeps
    using (curve_id, sweep_index)
left join best using (curve_id, sweep_index)
