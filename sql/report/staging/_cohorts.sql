-- The combinations of `experiment` and `workload_group`. One row per cohort.
--
-- experiment_name: The model as written, `model_key` if it has multiple `spellings`, or the
--   experiment if it is not that of one model.
-- position: Display order. The main experiment is first: the one with the most runs among those
--   with at least two system groups, counting only `is_result` sets. Workloads are ordered by
--   length.
with experiments as (
    select
        experiment_id,
        list_sort(list(distinct coalesce(model, 'runs without a model'))) as spellings,
        list_sort(list_distinct(list(if(is_auxiliary, null, model_key)))) as model_keys,
        coalesce(
            if(bool_and(is_named_by_model), null, min(experiment)),
            if(len(spellings) > 1, min(model_key), min(model)),
            min(model_key),
            printf('unknown model (%s)', min(tool))
        ) as experiment_name,
        row_number() over (
            order by
                count(distinct system_group) filter (where is_result) > 1 desc,
                sum(if(is_result, n_reps, 0)) desc, experiment_name asc, experiment_id asc
        ) as experiment_position
    from _current_sets
    group by experiment_id
),

workloads as (
    select
        cohort_id,
        experiment_id,
        coalesce(workload_group, 'unknown workload') as workload_name,
        min(input_length) as input_length,
        min(output_length) as output_length,
        bool_and(is_auxiliary) as is_auxiliary,
        count(distinct name) filter (where not is_auxiliary) as config_count
    from _current_sets
    group by all
)

select
    * exclude (input_length, output_length, is_auxiliary),
    experiment_name || ' · ' || workload_name as cohort,
    row_number() over (
        order by
            experiment_position, is_auxiliary, input_length, output_length, workload_name, cohort_id
    ) as position
from workloads
inner join experiments using (experiment_id)
