-- `welch_intervals` with the dimensions of each pair. One row per pair and metric.
--
-- subject: The experiment of a ranking, otherwise the base's model.
-- row_order: Sort key of the output.
-- requires: welch_intervals
select
    welch_intervals.*,
    b.model_key,
    b.workload,
    b.request_rate,
    b.concurrency,
    b.effective_concurrency,
    b.load_variant,
    b.experiment,
    concat_ws(', ', b.point, pairs.qualifier) as point,
    b.side_name as base_name,
    c.side_name as candidate_name,
    pairs.rank,
    pairs.status,
    pairs.ranked_metric,
    if(pairs.status is null, b.model_key, coalesce(b.ranked_experiment, 'all models')) as subject,
    coalesce(welch_intervals.cause, pairs.output_length_note) as note,
    (
        if(pairs.status is null, c.side_id, 0), subject, b.cohort_index, b.request_rate,
        b.effective_concurrency, b.concurrency, b.load_variant, coalesce(pairs.qualifier, ''),
        b.side_id, pairs.rank, c.side_id, metric_position
    ) as row_order
from welch_intervals
inner join _compared_pairs as pairs using (pair_id)
