-- The standard error and degrees of freedom of each difference of means, for Welch's interval and
-- for the moderated t-test that decides the verdict. One row per row of `welch_inputs`. A row with
-- a `difference_variance` has paired repetitions, and gets the paired form of both.
--
-- A variance from three repetitions is too uncertain for a test that is corrected for many rows.
-- So each row's relative variance is shrunk toward that of the other rows of its pool, as far as
-- their variances agree (empirical Bayes; Smyth 2004). The pool is the row's metric if that has
-- enough rows, because the metrics of one run are correlated and differ in noise. Otherwise it is
-- the remaining rows.
-- requires: welch_inputs
with variances as (
    select
        *,
        base_variance / base_reps as base_mean_variance,
        candidate_variance / candidate_reps as candidate_mean_variance,
        base_variance + candidate_variance is not null and cause is null as is_tested,
        difference_variance is not null as is_paired,
        if(is_tested, if(is_paired, base_reps - 1, base_reps + candidate_reps - 2), null) as row_df,
        greatest(pow(min_noise_frac(), 2), if(
            is_paired,
            difference_variance / nullif(pow(base, 2) + pow(candidate, 2), 0),
            (
                coalesce((base_reps - 1) * base_variance / nullif(pow(base, 2), 0), 0) + coalesce(
                    (candidate_reps - 1) * candidate_variance / nullif(pow(candidate, 2), 0), 0
                )
            ) / row_df
        )) as row_variance,
        -- Series for the bias and the variance of the logarithm of a sample variance.
        ln(row_variance) + 1 / row_df + 1 / (3 * pow(row_df, 2)) as log_variance,
        2 / row_df + 2 / pow(row_df, 2) as sampling_variance,
        if(
            count(row_df) over (partition by family_id, is_paired, metric) >= min_pool_row_count(),
            metric,
            null
        ) as pool
    from welch_inputs
),

pools as (
    select
        *,
        count(row_df) over same_pool - 1 as other_count,
        exp((sum(log_variance) over same_pool - log_variance) / nullif(other_count, 0))
            as prior_variance,
        var_samp(log_variance) over same_pool - avg(sampling_variance) over same_pool as pool_excess
    from variances
    window same_pool as (partition by family_id, is_paired, pool)
),

priors as (
    select
        *,
        -- How far the true variances within a pool differ. One pool is too small to estimate it.
        greatest(0, avg(pool_excess) over (partition by family_id)) as excess_variance,
        coalesce(2 / (
            excess_variance + (excess_variance + sampling_variance)
            / nullif(least(other_count, if(pool is null, max_independent_metric_count(), null)), 0)
        ), 0) as prior_df
    from pools
)

select
    * exclude (
        base_mean_variance, candidate_mean_variance, row_df, row_variance, log_variance,
        sampling_variance, pool, other_count, prior_variance, pool_excess, excess_variance, prior_df
    ),
    row_number() over () as test_id,
    sqrt(coalesce(difference_variance / base_reps, base_mean_variance + candidate_mean_variance))
        as standard_error,
    if(is_paired, base_reps - 1, pow(base_mean_variance + candidate_mean_variance, 2) / nullif(
        pow(base_mean_variance, 2) / (base_reps - 1)
        + pow(candidate_mean_variance, 2) / (candidate_reps - 1),
        0
    )) as degrees_of_freedom,
    row_df + prior_df as moderated_df,
    abs(candidate - base) / nullif(sqrt(
        (row_df * row_variance + coalesce(prior_df * prior_variance, 0)) / (row_df + prior_df)
        * (pow(base, 2) / base_reps + pow(candidate, 2) / candidate_reps)
    ), 0) as moderated_t
from priors
