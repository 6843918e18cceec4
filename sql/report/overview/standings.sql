-- The configs that the findings name: in each experiment, the 10 best ranked, every leader, and the
-- first 3 without a rank in each cohort. One row per cohort and config.
--
-- display_rank: The config's row in its experiment's table, by mean rank.
-- unranked_count: Number of configs without a rank in the cohort.
with configs as (
    select
        experiment_id,
        name,
        row_number() over (
            partition by experiment_id
            order by avg(config_rank), bool_and(status = 'auxiliary'), name
        ) as display_rank,
        count(*) over (partition by experiment_id) as experiment_config_count,
        display_rank <= 10 or min(config_rank) = 1 as is_in_table
    from _config_standings
    inner join _cohorts using (cohort_id)
    group by experiment_id, name
)

select
    _config_standings.*,
    configs.* exclude (name),
    _invalid_sets.* exclude (set_id),
    -- A base that is not comparable is named in the sentences about the others.
    config_rank is null and (status != 'not comparable' or mismatch is not null) as needs_reason,
    count(*) filter (where needs_reason) over (partition by cohort_id) as unranked_count,
    needs_reason and row_number() over (
        partition by cohort_id, needs_reason
        order by
            status = 'auxiliary', if(higher_is_better, leader_value / value, value / leader_value),
            name
    ) <= 3 as is_explained
from _config_standings
inner join _cohorts using (cohort_id)
inner join configs using (experiment_id, name)
left join _invalid_sets using (set_id)
qualify is_in_table or is_explained
order by position, display_rank
