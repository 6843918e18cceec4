-- Each cohort's `_config_standings`, then its other rankings, best first. One row per ranking and
-- config.
with entries as (
    select set_id, config_rank, status, load, metric, value, leader_value, 1 as ranking_position
    from _config_standings
    where is_main or not has_other_rank
    union all
    select
        set_id,
        config_rank,
        status,
        ranking_load,
        metric,
        value,
        if(
            config_rank is null,
            null,
            max(value) filter (where config_rank = 1) over (partition by base_id)
        ) as leader_value,
        ranking_position
    from _ranked_sets
    where ranking_position > 1 and status != 'superseded'
)

select
    sets.model,
    sets.workload,
    sets.name as config,
    entries.config_rank as rank,
    entries.status,
    entries.load,
    if(entries.metric = 'output_tokens_per_s', entries.value, null) as output_tokens_per_s,
    if(entries.metric = 'total_tokens_per_s', entries.value, null) as total_tokens_per_s,
    if(entries.metric = 'requests_per_s', entries.value, null) as requests_per_s,
    if(entries.metric = 'latency_p99_s', entries.value, null) as latency_p99_s,
    if(entries.metric = 'ttft_p99_s', entries.value, null) as ttft_p99_s,
    entries.value / nullif(entries.leader_value, 0) - 1 as change_from_leader_frac,
    sets.n_reps as reps,
    sets.is_valid,
    _cohorts.cohort,
    entries.set_id,
    entries.set_id as link_id
from entries
inner join _current_sets as sets on entries.set_id = sets.set_id
inner join _cohorts on sets.cohort_id = _cohorts.cohort_id
order by _cohorts.position, entries.ranking_position, entries.config_rank, sets.name
