-- The pairs that get a verdict, with both points. One row per row of `point_pairs`.
--
-- b: With `c`: the rows of `_compared_points` for the base and the candidate.
-- pairing_key: The column of `_compared_metrics` that pairs their repetitions. Null if none does.
-- requires: point_pairs
select
    point_pairs.*,
    b,
    c,
    row_number() over (order by base_id, candidate_id, family_id) as pair_id,
    case
        when b.rep_count = 1 then null
        when b.seeds = c.seeds then 'seed'
        when b.input_totals = c.input_totals then 'input_total'
    end as pairing_key,
    if(
        not is_within_tolerance(
            b.mean_output_tokens, c.mean_output_tokens, input_length_tolerance_frac()
        ),
        printf(
            'the mean output length is %.0f tokens in the base and %.0f in the candidate',
            b.mean_output_tokens, c.mean_output_tokens
        ),
        null
    ) as output_length_note
from point_pairs
inner join _compared_points as b on point_pairs.base_id = b.point_id
inner join _compared_points as c on point_pairs.candidate_id = c.point_id
