-- The verdicts of `compare` on the first against the second of a ranking. There the first is the
-- base, so the direction is reversed here. One row per pair and metric.
--
-- is_capacity: The pair is that of `capacity_pairs`.
-- output_lengths: Both mean output lengths, if `compare` notes that they differ.
-- requires: welch_intervals
select
    pairs.base_id,
    pairs.family_id is not null as is_capacity,
    tests.metric,
    tests.cause,
    tests.is_paired,
    tests.has_agreeing_loads,
    tests.base_reps as reps,
    tests.candidate_reps as second_reps,
    [b.sweep, c.sweep] as sweeps,
    if(output_length_note is null, null, [b.mean_output_tokens, c.mean_output_tokens])
        as output_lengths,
    if(
        contains(verdict, 'worse'),
        replace(verdict, 'worse', 'better'),
        replace(verdict, 'better', 'worse')
    ) as verdict
from welch_intervals as tests
inner join _compared_pairs as pairs using (pair_id)
where pairs.rank = 2 or is_capacity
