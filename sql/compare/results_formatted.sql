-- The rows of `results`, rounded and formatted for a terminal or Markdown.
select
    point as "workload and load",
    metric,
    printf('%.5g', base)::double as base,
    printf('%.5g', candidate)::double as candidate,
    coalesce(printf('%+.1f%%', 100 * change_frac), printf('%+.4g', change)) as change,
    coalesce(
        printf('%+.1f%% to %+.1f%%', 100 * ci95_low_frac, 100 * ci95_high_frac),
        printf('%+.4g to %+.4g', ci95_low, ci95_high),
        'unknown'
    ) as "95% interval",
    base_reps || ' vs ' || candidate_reps as reps,
    verdict,
    candidate_name,
    base_name,
    subject,
    rank,
    ranked_metric,
    status,
    note
from _comparison_rows
where change is not null
order by row_order
