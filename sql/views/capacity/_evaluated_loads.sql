-- Whether each set of repetitions meets the SLO. One row per set to which a limit applies,
-- excluding auxiliary sets.
--
-- Limits on each request apply to the sweeps of a curve that have a goodput. A limit is not met if
-- its value was not measured.
--
-- tightest: The summary limit with the largest ratio of value to limit; an unmeasured one first.
-- failed_limit: Why the set does not qualify. Null if it does.
-- load_order: Sort key of the loads of one `load_kind`. Of two caps above the request count, the
--   lower one sorts last.
with means as (
    select
        set_id,
        count(*) filter (where is_counted) as n_reps,
        -- Statistics omit failed requests, so those of an invalid run must count here.
        avg(success_frac) as success_frac,
        avg(columns('_per_s$|_(mean|p\d+)_s$')) filter (where is_counted)
    from _set_members
    left join _run_metrics using (run_id)
    group by set_id
),

summary_checks as (
    select
        set_id,
        arg_max(
            { 'metric': metric, 'value': value_s, 'limit': limit_s },
            (coalesce(value_s / limit_s, 'inf'), metric)
        ) as tightest
    from means
    unpivot include nulls (value_s for metric in (columns('_(mean|p\d+)_s$')))
    inner join _summary_limits using (metric)
    group by set_id
),

unreached_sets as (
    select distinct set_id from _unreached_loads
    inner join repetitions using (run_id)
    where is_swept
),

sets as (
    select
        sets.*,
        summary_checks.tightest,
        means.success_frac,
        unreached_sets.set_id is null as is_reached,
        goodput.attainment_frac,
        goodput.goodput_requests_per_s,
        goodput.goodput_tokens_per_s,
        coalesce(goodput.n_reps, means.n_reps) as n_reps,
        coalesce(goodput.requests_per_s, means.requests_per_s) as requests_per_s,
        coalesce(goodput.output_tokens_per_s, means.output_tokens_per_s) as output_tokens_per_s,
        required_attainment() as required_attainment_frac,
        count(goodput.set_id) over (partition by sets.curve_id, sets.sweep) > 0 as has_goodput
    from _repetition_sets as sets
    inner join means on sets.set_id = means.set_id
    left join summary_checks on sets.set_id = summary_checks.set_id
    left join goodput_summary as goodput on sets.set_id = goodput.set_id
    left join unreached_sets on sets.set_id = unreached_sets.set_id
    where
        sets.is_auxiliary is not true
        and (
            goodput.set_id is not null
            or (summary_checks.set_id is not null and sets.tool != 'accuracy')
        )
)

select
    *,
    case when not has_goodput then 'summary' when tightest is null then 'request' else 'both' end
        as limit_kind,
    case
        when round(tightest['value'], 12) > tightest['limit'] then tightest['metric']
        when has_goodput and (attainment_frac >= required_attainment_frac) is not true
            then 'attainment_frac'
        when not has_goodput and round(success_frac, 9) < required_attainment_frac
            then 'success_frac'
        when not is_valid then 'invalid'
        when tightest['value'] is null and tightest is not null then tightest['metric']
        when not is_reached then 'load never reached'
    end as failed_limit,
    failed_limit is null as qualifies,
    case
        when isfinite(request_rate) then 'rate'
        when request_rate is not null or concurrency is not null then 'concurrency'
    end as load_kind,
    (
        coalesce(request_rate, 'inf'),
        coalesce(effective_concurrency::double, 'inf'),
        coalesce(-concurrency::double, '-inf')
    ) as load_order
from sets
