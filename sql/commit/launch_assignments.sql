-- The logged launch that served a run of another file: the one that was up at its time, or else
-- the only one in its directory. One row per run whose candidates agree.
with launches as (
    select
        *,
        source_id in (
            select ranked_files.source_id from ranked_files where file_role = 'console'
        ) as is_in_combined_log,
        count(*) over (partition by directory) as directory_launch_count
    from merged_runs
    where file_role = 'launch'
),

results as (
    select
        *,
        sum(request_count) over (partition by directory) as directory_request_count,
        count(*) over (partition by directory) as directory_run_count
    from merged_runs
    where not is_recording_only
),

matches as (
    select
        recording_id as launch_id,
        run_id,
        true as is_by_time
    from recording_assignments
    union all
    select
        launches.run_id as launch_id,
        results.run_id,
        false as is_by_time
    from launches
    inner join results on launches.directory = results.directory
    where
        launches.directory_launch_count = 1 and not launches.is_in_combined_log
        -- A script may have overwritten the log at each launch, so it must fit all of the runs.
        and (results.directory_run_count = 1 or (
            (results.directory_request_count > launches.request_count) is not true
            and (results.ended_at < launches.started_at) is not true
            and (
                launches.request_count is null or results.started_at is null
                or launches.ended_at is null or results.started_at <= launches.ended_at
            )
        ))
),

candidates as (
    select
        results.run_id,
        launches.launch_settings,
        launches.gpu_count,
        launches.engine,
        launches.engine_version,
        launches.model
    from matches
    inner join launches on matches.launch_id = launches.run_id
    inner join results on matches.run_id = results.run_id
    -- A launch's `model` is its served name, and its `tokenizer` is its checkpoint.
    where
        results.launch_settings is null
        and (launches.model is null or results.model is null or contains(
            lower(concat(launches.model, ' ', launches.tokenizer)),
            lower(parse_filename(rtrim(results.model, '/')))
        ))
    qualify rank() over (
        partition by results.run_id
        order by matches.is_by_time desc, launches.directory = results.directory desc
    ) = 1
)

select
    run_id,
    any_value(launch_settings) as launch_settings,
    -- Equal launches are replicas, or copies of one log.
    if(count(*) = 1, any_value(gpu_count), null) as gpu_count,
    any_value(engine) as engine,
    min(engine_version) as engine_version,
    min(model) as model
from candidates
group by run_id
having count(distinct concat(list_sort(map_entries(launch_settings))::varchar, engine, model)) = 1
