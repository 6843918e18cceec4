-- The input of `welch_intervals`. One row per pair of `_compared_pairs` and metric.
--
-- base: With `candidate`: the mean over repetitions. Null if that side lacks the metric.
-- base_variance: With `candidate_variance`: the sample variance. Null for one repetition.
-- difference_variance: The sample variance of the differences of paired repetitions, else null.
-- curve_pair_id: Equal for the rows that compare the same two curves at different loads.
-- is_reversed: The row's base is the candidate of the curve pair. A ranking's base varies by load.
with metric_values as (
    select point_id, metric, value, seed, input_total
    from _compared_metrics unpivot (value for metric in (columns('_(s|frac)$'))) as run_values
    inner join _compared_runs using (run_id)
    -- Leaving out a run because its requests failed must not hide the failures.
    where is_counted or metric = 'success_frac'
),

pair_points as (
    select
        pair_id,
        pairing_key,
        unnest([base_id, candidate_id]) as point_id,
        unnest([true, false]) as is_base
    from _compared_pairs
),

side_statistics as (
    select
        pair_id,
        metric,
        avg(value) filter (where is_base) as base,
        avg(value) filter (where not is_base) as candidate,
        count(*) filter (where is_base) as base_reps,
        count(*) filter (where not is_base) as candidate_reps,
        var_samp(value) filter (where is_base) as base_variance,
        var_samp(value) filter (where not is_base) as candidate_variance
    from metric_values
    inner join pair_points using (point_id)
    group by pair_id, metric
),

differences as (
    select
        pair_id,
        metric,
        sum(if(is_base, -value, value)) as difference,
        count(*) = 2 and count(*) filter (where is_base) = 1 as is_matched
    from metric_values
    inner join pair_points using (point_id)
    where pairing_key is not null
    group by pair_id, metric, if(pairing_key = 'seed', seed, input_total)
),

paired_statistics as (
    select pair_id, metric, var_samp(difference) as difference_variance
    from differences
    group by pair_id, metric
    having bool_and(is_matched)
)

select
    side_statistics.*,
    paired_statistics.difference_variance,
    coalesce(own_noise.noise_frac, store_noise.noise_frac) as noise_frac,
    _tracked_metrics.higher_is_better,
    _tracked_metrics.position as metric_position,
    pairs.family_id,
    pairs.is_unconfirmed,
    dense_rank() over (
        order by b.cohort_index, least(b.side_id, c.side_id), greatest(b.side_id, c.side_id)
    ) as curve_pair_id,
    b.side_id > c.side_id as is_reversed,
    -- Failures are measured correctly in an invalid run, but an invalid side never wins.
    if(
        side_statistics.metric = 'success_frac' and not pairs.is_unconfirmed
        and if(candidate > base, c.is_valid, b.is_valid),
        null,
        pairs.cause
    ) as cause
from side_statistics
inner join _compared_pairs as pairs using (pair_id)
inner join _tracked_metrics using (metric)
left join paired_statistics using (pair_id, metric)
left join _repetition_noise as own_noise
    on side_statistics.metric = own_noise.metric and b.experiment = own_noise.experiment
left join _repetition_noise as store_noise
    on side_statistics.metric = store_noise.metric and store_noise.experiment is null
-- `success_frac` is included only if a request failed.
where side_statistics.metric != 'success_frac' or least(base, candidate) < 1
