-- The first two configs of each ranking that has a position, and the verdict. One row per ranking.
with leaders as (
    select
        cohort_id,
        ranking_position,
        base_id,
        metric,
        higher_is_better,
        any_value(ranking_load) as load,
        any_value(name) filter (where config_rank = 1) as name,
        any_value(value) filter (where config_rank = 1) as value,
        any_value(name) filter (where config_rank = 2) as second_name,
        any_value(value) filter (where config_rank = 2) as second_value,
        max(value) filter (where config_rank is not null) as max_value,
        if(
            higher_is_better and count(gpu_count + config_rank) = count(config_rank),
            arg_max(name, (value / gpu_count, -config_rank)) filter (where config_rank is not null),
            null
        ) as best_per_gpu
    from _ranked_sets
    left join metrics using (metric)
    where ranking_position is not null
    group by cohort_id, ranking_position, base_id, metric, higher_is_better
)

select * from leaders
left join (select * from _pair_verdicts where not is_capacity) as verdicts using (base_id, metric)
