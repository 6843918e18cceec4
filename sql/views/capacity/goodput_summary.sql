-- `goodput` aggregated over repetitions. One row per set of repetitions that has a goodput.
--
-- n_reps: Number of runs that have a goodput. Counts are summed over them, and rates averaged.
-- attainment_frac: `n_good` divided by `n_requests`, pooled over the runs.
-- required_attainment_frac: The SLO's `attainment_frac`, 0.9 by default.
-- meets_limits: `attainment_frac` is at least `required_attainment_frac`.
-- is_valid: As in `config_summary`. Failed requests of an invalid run still count as not good.
select
    sets.set_id,
    sets.tool,
    sets.model,
    sets.sweep,
    sets.config,
    sets.request_rate,
    sets.concurrency,
    sets.workload,
    count(*) as n_reps,
    sum(goodput.n_requests)::bigint as n_requests,
    sum(goodput.n_good)::bigint as n_good,
    sum(goodput.n_unmeasured)::bigint as n_unmeasured,
    sum(goodput.n_good) / nullif(sum(goodput.n_requests), 0) as attainment_frac,
    required_attainment() as required_attainment_frac,
    sum(goodput.n_good) / nullif(sum(goodput.n_requests), 0) >= required_attainment_frac
        as meets_limits,
    avg(goodput.goodput_requests_per_s) as goodput_requests_per_s,
    avg(goodput.goodput_tokens_per_s) as goodput_tokens_per_s,
    avg(run.requests_per_s) as requests_per_s,
    avg(run.output_tokens_per_s) as output_tokens_per_s,
    sets.model_key,
    sets.origin,
    sets.curve_id,
    sets.request_count,
    sets.effective_concurrency,
    sets.is_valid,
    sets.is_current,
    sets.load_variant,
    sets.is_auxiliary
from goodput
inner join run_summary as run on goodput.run_id = run.run_id
inner join _set_members as members on goodput.run_id = members.run_id
inner join _repetition_sets as sets on members.set_id = sets.set_id
-- A run that is invalid because requests failed must lower the attainment, not be left out of it.
where members.is_counted or run.success_frac < 1
group by all
