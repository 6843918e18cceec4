-- The input of `_compared_runs`: the current sets, with each system as a side. One row per run.
select
    dense_rank() over (order by natural_sort_key(config), config, tool, origin, model) as side_id,
    config as side_name,
    run_id
from _set_members
inner join _repetition_sets using (set_id)
where is_current and tool != 'accuracy'
