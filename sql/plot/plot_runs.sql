-- The runs that `plot` averages, with each dimension as it is drawn. One row per run that counts in
-- its set of repetitions.
--
-- model: The model as written, or `model_key` if it has multiple spellings.
-- workload: The name under which the workload is ranked across origins.
-- concurrency: The concurrency limit, or the request count of a burst.
-- nominal_output_length: Equal for the output lengths of a model that a figure draws as one.
-- config_pattern: The config with `*` for each number, so that `tp2` and `tp4` are equal.
-- requires: matching_runs
with unreached_sets as (
    select distinct set_id from _unreached_loads
    inner join repetitions using (run_id)
    where is_swept
),

output_gaps as (
    select
        model_key,
        output_length,
        is_within_tolerance(
            output_length,
            lag(output_length) over (partition by model_key order by output_length),
            curve_length_tolerance_frac()
        ) as is_near
    from runs
    where output_length is not null
    group by model_key, output_length
),

output_groups as (
    select
        model_key,
        output_length,
        max(if(is_near, 0, output_length)) over (partition by model_key order by output_length)
            as nominal_output_length
    from output_gaps
),

spellings as (
    select model_key from runs
    semi join matching_runs using (run_id)
    group by model_key
    having count(distinct model) > 1
)

select
    run.* exclude (model, workload, concurrency, is_valid, recomputed),
    sets.set_id,
    sets.curve_id,
    sets.sweep_index,
    sets.recency_index,
    sets.is_valid,
    run.model as model_spelling,
    run.workload as workload_spelling,
    output_groups.nominal_output_length,
    coalesce(spellings.model_key, run.model) as model,
    coalesce(run.workload_group, run.workload) as workload,
    coalesce(run.concurrency, run.effective_concurrency) as concurrency,
    run.output_tokens_per_s / nullif(run.gpu_count, 0) as tokens_per_s_per_gpu,
    regexp_replace(run.config, '\d+', '*', 'g') as config_pattern,
    unreached_sets.set_id is null as is_reached
from run_summary as run
semi join matching_runs on run.run_id = matching_runs.run_id
inner join _set_members as members on run.run_id = members.run_id
inner join _repetition_sets as sets on members.set_id = sets.set_id
left join unreached_sets on sets.set_id = unreached_sets.set_id
left join spellings on run.model_key = spellings.model_key
left join output_groups
    on
        run.model_key is not distinct from output_groups.model_key
        and run.output_length = output_groups.output_length
where members.is_counted
