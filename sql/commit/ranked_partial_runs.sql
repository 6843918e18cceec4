-- The rows of `ranked_files`, with the duplicates marked. One row per run and file.
--
-- is_duplicate: A file with a lower rank has the same `file_role` in the run, or the whole run is
--   a copy of another or its console output.
-- is_replaced: The run only duplicates one of its stages, which are separate runs, or is a
--   settings file, which only describes them.
select
    * exclude (content_digest, path_rank) replace (
        coalesce(started_at, if(has_requests, earliest_at, null)) as started_at,
        coalesce(ended_at, if(has_requests, latest_at, null)) as ended_at,
        -- The rows of a log are not those of its console blocks or launches.
        if(file_role in ('console', 'launch'), null, earliest_at) as earliest_at,
        if(file_role in ('console', 'launch'), null, latest_at) as latest_at
    ),
    file_rank > min(file_rank) over (partition by run_id, file_role)
    or run_id in (select console_duplicates.run_id from console_duplicates)
    or run_id in (select copied_runs.run_id from copied_runs) as is_duplicate,
    coalesce(file_role = 'settings', false) or is_stage is not true
    and (stage_key in (
        select unnest(string_split(stages.stage_key, ' ')) from _partial_runs as stages
        where stages.is_stage
    )) is true as is_replaced
from ranked_files
