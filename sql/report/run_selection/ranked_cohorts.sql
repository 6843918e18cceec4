-- The cohorts of `ranked_runs` that are drawn, in display order. Every experiment gets its cohort
-- with the most configs before any gets a second. One row per cohort.
-- requires: ranked_runs
with cohorts as (
    select
        cohort_id,
        min(cohort) as cohort,
        max(name_rank) as name_count,
        min(cohort_position) as first_position,
        row_number() over (
            partition by min(experiment_id) order by name_count desc, first_position, cohort_id
        ) as rank_in_experiment,
        count(*) over () as cohort_count
    from ranked_runs
    group by cohort_id
)

select cohort_id, cohort, name_count, cohort_count
from cohorts
qualify
    row_number() over (order by rank_in_experiment, first_position, cohort_id)
    <= getvariable('max_cohorts')
order by first_position, cohort_id
