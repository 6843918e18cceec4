-- `ranked_points`, with the names of `_current_sets`. One row per current set.
--
-- base_id: The first point at its load, which identifies the ranking.
-- ranking_position: 1 for the cohort's main ranking. Null if the ranking adds no pair of systems.
-- ranking_load: The base's load, as a text that identifies the ranking within its cohort.
-- metric_values: The set's value of each metric that can rank.
-- requires: ranked_points
select
    ranked_points.*,
    sets.set_id,
    sets.cohort_id,
    sets.name,
    sets.load,
    sets.load_key,
    sets.load_order,
    sets.is_valid,
    sets.is_reached,
    sets.gpu_count,
    base.name as base_name,
    nullif(concat_ws(', ', base.load, ranked_points.qualifier), '') as ranking_load,
    group_leader.name as group_leader_name,
    map {
        'output_tokens_per_s': sets.output_tokens_per_s,
        'total_tokens_per_s': sets.total_tokens_per_s,
        'requests_per_s': sets.requests_per_s,
        'latency_p99_s': sets.latency_p99_s,
        'ttft_p99_s': sets.ttft_p99_s
    } as metric_values,
    if(sets.is_valid, nullif(metric_values[ranked_points.metric], 0), null) as value
from ranked_points
inner join _current_sets as sets on ranked_points.point_id = sets.point_id
inner join _current_sets as base on ranked_points.base_id = base.point_id
left join _current_sets as group_leader on ranked_points.group_leader_id = group_leader.point_id
