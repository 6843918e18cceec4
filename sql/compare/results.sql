-- The unrounded output of `compare`. One row per candidate, load point and shared metric.
select
    workload,
    request_rate,
    concurrency,
    metric,
    base,
    candidate,
    change,
    ci95_low,
    ci95_high,
    change_frac,
    ci95_low_frac,
    ci95_high_frac,
    base_reps,
    candidate_reps,
    verdict,
    candidate_name,
    base_name,
    model_key,
    effective_concurrency,
    rank,
    note,
    status,
    ranked_metric,
    experiment,
    load_variant,
    is_paired
from _comparison_rows
where change is not null
order by row_order
