-- One row per config to which a limit applies, in the order of `capacity`.
select
    model,
    workload,
    name as config,
    meets_limits,
    load as highest_load,
    attainment_frac,
    required_attainment_frac as required_frac,
    goodput_requests_per_s,
    goodput_tokens_per_s,
    peak_output_tokens_per_s,
    cohort,
    limit_kind,
    cohort_id || '/' || name as link_id
from _best_loads
inner join _cohorts using (cohort_id)
order by position, capacity_order
