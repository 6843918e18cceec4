-- Every config's rank in the main ranking, or the reason why it has none. One row per cohort and
-- config.
--
-- status: That of `ranking.Standing`, or `other load` if it has a rank only in another ranking.
-- load: Outside the main ranking, the highest load at which it is ranked with the leader, else
--   with any other config, else its highest.
-- value: The main ranking's metric at `load`. Null for an invalid set.
-- leader_value: The leader's value at `load`, if both have a rank there.
-- has_other_rank: The config has a rank in another ranking that the report shows.
with leaders as (
    select cohort_id, name as leader_name, metric, higher_is_better from _ranking_leaders
    where ranking_position = 1
),

valued_sets as (
    select
        sets.* exclude (metric, value),
        leaders.* exclude (cohort_id, metric),
        coalesce(leaders.metric, sets.metric) as metric,
        coalesce(sets.ranking_position = 1, false) as is_main,
        sets.is_valid and bool_or(sets.is_valid and sets.name = leaders.leader_name)
            over (partition by sets.cohort_id, sets.load_key) as is_leader_load,
        if(
            sets.is_valid,
            nullif(sets.metric_values[coalesce(leaders.metric, sets.metric)], 0),
            null
        ) as value
    from _ranked_sets as sets
    left join leaders on sets.cohort_id = leaders.cohort_id
),

candidates as (
    select
        *,
        if(
            config_rank is null or (name = leader_name and not is_main),
            null,
            max(value) filter (where name = leader_name and config_rank is not null)
                over (partition by base_id)
        ) as leader_value,
        bool_or(is_leader_load) over (partition by cohort_id, name) as shares_leader_load,
        bool_or(coalesce(ranking_position > 1 and config_rank is not null, false))
            over (partition by cohort_id, name) as has_other_rank
    from valued_sets
)

select
    * exclude (load_order, is_reached, metric_values) replace (
        if(is_main, config_rank, null) as config_rank,
        if(is_main or status != 'ranked', status, 'other load') as status,
        if(config_rank is null, load, ranking_load) as load
    )
from candidates
qualify row_number() over (
    partition by cohort_id, name
    order by
        candidates.status = 'superseded' asc, is_main desc, is_valid desc, leader_value is null asc,
        candidates.config_rank is null asc, candidates.status = 'other load' asc, is_reached desc,
        load_order desc, set_id asc
) = 1
