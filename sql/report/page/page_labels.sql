-- The values by which runs can be filtered. One row per distinct set of runs, with every entry that
-- exactly those runs have, because most labels of a server are equal in all of its runs.
--
-- entries: [key, value] pairs. A key is `model`, `workload`, `config` or `label.<name>`.
with models as (
    select
        model_key,
        if(count(distinct model) > 1, model_key, min(model)) as model_name
    from runs
    group by model_key
),

embedded as (
    select
        run_index,
        model_name,
        runs.config,
        coalesce(runs.workload_group, runs.workload) as workload,
        map_concat(coalesce(runs.settings, runs.labels), runs.labels, map {
            'gpu_type': runs.gpu_type, 'gpu_count': runs.gpu_count::varchar,
            'engine': runs.engine, 'engine_version': runs.engine_version
        }) as labels
    from _embedded_runs
    inner join runs using (run_id)
    left join models using (model_key)
),

entries as (
    select
        run_index,
        unnest(['model', 'workload', 'config'] || ['label.' || name for name in map_keys(labels)])
            as key,
        unnest([model_name, workload, config] || map_values(labels)) as value
    from embedded
),

run_lists as (
    select key, value, list_sort(list(run_index)) as run_indexes
    from entries
    where value is not null
    group by key, value
)

select
    run_indexes,
    list_sort(list([key, value])) as entries
from run_lists
group by run_indexes
order by run_indexes
