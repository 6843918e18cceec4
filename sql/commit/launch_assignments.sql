-- The logged launch that served a run of another file: the one that was up at its time, or else
-- the one in its directory that has its name, or is the only one. One row per run whose candidates
-- agree.
--
-- requires: path_words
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
    select * from merged_runs where not is_recording_only
),

named_matches as (
    select
        launches.run_id as launch_id,
        named_results.run_id
    from launches
    inner join path_words on launches.source_id = path_words.source_id
    inner join (
        select results.run_id, results.directory, unnest(result_words.stems) as stem
        from results
        inner join path_words as result_words on results.source_id = result_words.source_id
    ) as named_results
        on
            launches.directory = named_results.directory
            and path_words.stems[1] = named_results.stem
    where launches.directory_launch_count > 1
    qualify rank() over (
        partition by named_results.run_id order by length(named_results.stem) desc
    ) = 1
),

directory_matches as (
    select launch_id, run_id from named_matches
    union all
    select launches.run_id as launch_id, results.run_id
    from launches
    inner join results on launches.directory = results.directory
    where launches.directory_launch_count = 1
),

matches as (
    select
        recording_id as launch_id,
        run_id,
        true as is_by_time
    from recording_assignments
    union all
    select
        directory_matches.launch_id,
        directory_matches.run_id,
        false as is_by_time
    from directory_matches
    inner join launches on directory_matches.launch_id = launches.run_id
    inner join results on directory_matches.run_id = results.run_id
    where not launches.is_in_combined_log
    window same_launch as (partition by directory_matches.launch_id)
    -- A script may have overwritten the log at each launch, so it must fit all of the runs.
    qualify count(*) over same_launch = 1 or (
        (sum(results.request_count) over same_launch > launches.request_count) is not true
        and (results.ended_at < launches.started_at) is not true
        and (
            launches.request_count is null or results.started_at is null
            or launches.ended_at is null or results.started_at <= launches.ended_at
        )
    )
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
