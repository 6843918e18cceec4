-- The run-to-run noise that the store's repetitions show. One row per experiment and metric, and
-- one per metric with a null `experiment` for the whole store.
--
-- noise_frac: The standard deviation of one run over the mean: the median over the valid sets.
with repeated_runs as (
    select run_id, set_id, experiment from repetitions
    inner join runs using (run_id)
    anti join _invalid_runs using (run_id)
    where is_auxiliary is not true
    qualify count(*) over (partition by set_id) > 1
),

run_metrics as (
    select set_id, experiment, columns('_(mean|p\d+|per)_s$')
    from _run_metrics
    inner join repeated_runs using (run_id)
),

set_variances as (
    select
        experiment,
        metric,
        -- The median of a sample variance is below the variance by this factor (Wilson-Hilferty).
        var_samp(value) / pow(avg(value), 2) / pow(1 - 2 / (9 * (count(*) - 1)), 3)
            as relative_variance
    from run_metrics unpivot (value for metric in (columns('_s$'))) as run_values
    group by set_id, experiment, metric
    having count(*) > 1 and avg(value) > 0
)

select experiment, metric, sqrt(median(relative_variance)) as noise_frac
from set_variances
where experiment is not null
group by grouping sets ((experiment, metric), (metric))
