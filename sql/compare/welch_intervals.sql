-- The 95% confidence interval, and the single definition of the verdict. One row per row of
-- `welch_moments`.
--
-- is_significant: The row passes the Benjamini-Hochberg procedure over its family.
-- likely_change: The change above which a side with one run gets a `likely` verdict.
-- vote: The direction, for the curve pair, of a change that counts toward agreement over loads.
-- requires: t_distribution_values
with tests as (
    select
        *,
        p_value * count(p_value) over (partition by family_id)
        <= false_discovery_frac() * count(p_value) over (partition by family_id order by p_value)
            as is_below_level
    from welch_moments
    left join t_distribution_values using (test_id)
),

intervals as (
    select
        * exclude (is_below_level),
        bool_or(is_below_level) over (partition by family_id order by p_value desc nulls first)
            as is_significant,
        candidate - base as change,
        if(standard_error = 0, 0, standard_error * critical_t) as half_width,
        if((change > 0) = higher_is_better, 'better', 'worse') as direction,
        greatest(
            (if(contains(metric, '_p99_'), likely_p99_change_frac(), likely_change_frac()) - 1e-9)
            * abs(base),
            likely_noise_multiple() * coalesce(
                standard_error,
                sqrt(coalesce(base_variance, candidate_variance)),
                noise_frac * sqrt(pow(base, 2) + pow(candidate, 2))
            )
        ) as likely_change,
        if(
            cause is null and abs(change) > agreeing_change_frac() * likely_change,
            if((change > 0) = (is_reversed is true), -1, 1),
            0
        ) as vote
    from tests
),

agreements as (
    select
        *,
        vote != 0 and curve_pair_id is not null
        and abs(sum(vote) over same_curves) = sum(abs(vote)) over same_curves
        and sum(abs(vote)) over same_curves >= greatest(
            min_agreeing_load_count(),
            min_agreeing_load_frac() * count(change) filter (where cause is null) over same_curves
        ) as has_agreeing_loads
    from intervals
    window same_curves as (partition by family_id, curve_pair_id, metric)
)

select
    * exclude (direction, likely_change, vote),
    change - half_width as ci95_low,
    change + half_width as ci95_high,
    change / nullif(base, 0) as change_frac,
    ci95_low / nullif(base, 0) as ci95_low_frac,
    ci95_high / nullif(base, 0) as ci95_high_frac,
    case
        when is_unconfirmed then 'unconfirmed'
        when cause is not null then 'not comparable'
        when is_significant and abs(change) > half_width then direction
        when has_agreeing_loads or (half_width is null and abs(change) > likely_change)
            then 'likely ' || direction
        when half_width is not null then 'no clear difference'
        else 'too few repetitions'
    end as verdict
from agreements
