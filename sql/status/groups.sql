-- The lines of `status --groups`. One row per curve: origin, tool, model, config and workload.
--
-- loads: The distinct loads, in words.
-- unranked_with: Another config of its `system_group`.
-- separations: Why runs that look like this curve's are not pooled with them.
with sets as (
    select
        *,
        concat_ws(
            ' at ',
            if(isfinite(request_rate), printf('%g/s', request_rate), null),
            if(concurrency is null, 'burst of ' || effective_concurrency, 'c' || concurrency),
            load_variant
        ) as load,
        count(distinct request_count) over (
            partition by curve_id, sweep, request_rate, concurrency, effective_concurrency
        ) > 1 as has_unequal_counts
    from _repetition_sets
),

members as (
    select
        set_id,
        count(*) as run_count,
        min(sources.path) as example_path
    from runs
    inner join repetitions using (run_id)
    inner join sources using (source_id)
    group by set_id
),

curves as (
    select
        columns('^(experiment|system_group|origin|tool|model(_key)?|(base_)?config|workload)$'),
        min(input_length) as input_length,
        min(output_length) as output_length,
        list(nullif(load, '') order by request_rate, effective_concurrency, concurrency, load)
        filter (where is_current) as loads,
        min(run_count) as min_rep_count,
        max(run_count) as max_rep_count,
        max(sweep_index) as sweep_count,
        sum(n_invalid_reps)::bigint as invalid_count,
        sum(if(is_auxiliary, run_count, 0))::bigint as auxiliary_count,
        sum(run_count) as run_count,
        min(example_path) as example_path,
        bool_or(has_unequal_counts) as has_unequal_counts
    from sets
    inner join members using (set_id)
    group by all
)

select
    experiment,
    config,
    model,
    tool,
    origin,
    workload,
    auxiliary_count,
    nullif(system_group, config) as unranked_with,
    loads,
    min_rep_count,
    max_rep_count,
    sweep_count,
    invalid_count,
    example_path,
    [
        if(
            starts_with(config, base_config || '/'),
            printf('other runs of %s: %s differs', base_config, config[length(base_config) + 2:]),
            null
        ),
        if(
            count(distinct origin) over (partition by tool, model, config) > 1,
            'the same config in another ingested directory; a rule that sets `config` joins them',
            null
        ),
        if(
            count(distinct model) over (partition by origin, model_key, config) > 1,
            'another spelling of the model; `same_as` joins them',
            null
        ),
        if(
            count(distinct tool) over (partition by origin, model, config) > 1,
            'the runs of another benchmark tool',
            null
        ),
        if(has_unequal_counts, 'runs at the same load with another request count', null)
    ] as separations
from curves
order by
    sum(run_count - auxiliary_count) over (partition by experiment) desc, experiment asc,
    model_key asc, model asc, config asc, tool asc, origin asc, input_length asc,
    output_length asc, workload asc
