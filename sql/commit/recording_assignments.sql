-- Assigns each standalone recording of KV snapshots to the only run in its directory, otherwise to
-- the runs whose time range it covers. A run that already has snapshots is excluded, because its
-- servers would be counted twice. A log spans the server's lifetime, so its time range is tried
-- first. GPU samples and launches are assigned by time only. Among runs that overlap in time, these
-- and logs need `evidence`. One row per recording and run.
--
-- from_at: With `to_at`: the range of the rows to assign, on the recording's clock.
-- clock_shift: The interval that converts that clock to UTC, in the year of the runs.
-- requires: path_words
with recordings as (
    select
        * replace (coalesce(ended_at, if(
            tool = 'server_launch',
            -- Without statistics lines, a server is taken to be up until the next one starts.
            least(
                lead(started_at) over (partition by tool, directory order by started_at),
                started_at + interval 6 hour
            ),
            null
        )) as ended_at),
        tool = 'server_launch' as is_launch,
        tool = 'server_log' as is_log,
        tool = 'nvidia_smi' as is_gpu_recording,
        is_launch and ended_at is null as is_end_unknown,
        (is_log or is_launch) and engine = 'vllm' as is_year_unknown,
        directory in (
            select results.directory from merged_runs as results where not results.is_recording_only
        ) as has_adjacent_runs
    from merged_runs
    where is_recording_only
),

candidates as (
    select
        run.run_id,
        run.source_id,
        run.root,
        run.started_at,
        run.ended_at,
        run.is_timezone_unknown,
        run.request_count,
        -- Not `run.directory`, which for an MB5 run is the sweep directory.
        parse_dirpath(rtrim(sources.root, '/') || '/' || sources.path, 'forward_slash')
            as directory,
        run.run_id in (
            select ranked_partial_runs.run_id from ranked_partial_runs
            where starts_with(ranked_partial_runs.file_role, 'snapshots:')
        ) as has_snapshots
    from merged_runs as run
    inner join sources on run.source_id = sources.source_id
    where not run.is_recording_only
),

console_blocks as (
    select distinct
        blocks.source_id,
        blocks.directory,
        coalesce(console_duplicates.original_id, blocks.run_id) as run_id
    from ranked_partial_runs as blocks
    left join console_duplicates on blocks.run_id = console_duplicates.run_id
    where blocks.file_role = 'console'
),

-- A run whose result is elsewhere also counts in the directory of its console block.
directory_runs as (
    select directory, run_id, has_snapshots from candidates
    union
    select console_blocks.directory, candidates.run_id, candidates.has_snapshots
    from console_blocks
    inner join candidates on console_blocks.run_id = candidates.run_id
),

directory_matches as (
    select
        recordings.run_id as recording_id,
        any_value(directory_runs.run_id) as run_id
    from recordings
    inner join directory_runs on recordings.directory = directory_runs.directory
    where not recordings.is_gpu_recording and not recordings.is_launch
    group by recordings.run_id
    having count(*) = 1 and not bool_or(directory_runs.has_snapshots)
),

-- The UTC offsets that are in use, in hours.
utc_offsets as (
    select 3600 * hours as offset_s
    from unnest(range(-11, 15) || [-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5])
        as offsets (hours)
),

-- Joining on the day of the year keeps the join linear. The margin covers zones and leap days.
recording_days as (
    select
        run_id,
        unnest(list_distinct([
            dayofyear(started_at::date + (day - 3)::integer)
            for day in range(least(ended_at::date - started_at::date, 366) + 7)
        ])) as day_of_year
    from recordings
    where started_at <= ended_at
),

-- vLLM logs no year, so such a log is moved to the year that is nearest to the run.
pairs as (
    select
        recordings.run_id as recording_id,
        recordings.source_id,
        recordings.tool,
        recordings.request_count as received_count,
        recordings.is_log,
        recordings.is_launch,
        recordings.is_gpu_recording,
        recordings.utc_offset_s,
        recordings.started_at as first_at,
        recordings.ended_at as last_at,
        candidates.run_id,
        candidates.source_id as run_source_id,
        candidates.request_count,
        -- Two local clocks in an unknown zone are taken to be the same. Otherwise: 1 if the run's
        -- zone is unknown, and -1 if the recording's is.
        candidates.is_timezone_unknown::integer - recordings.is_timezone_unknown::integer
            as offset_sign,
        to_years(if(
            recordings.is_year_unknown,
            round((epoch(candidates.started_at) - epoch(recordings.started_at)) / 31557600), 0
        )::integer) as year_shift,
        (candidates.started_at::timestamp - year_shift)::timestamptz as from_at,
        (candidates.ended_at::timestamp - year_shift)::timestamptz as to_at,
        own_match.recording_id is not null
        or (recordings.is_launch and recordings.has_adjacent_runs) as has_directory_match,
        not recordings.is_gpu_recording and not recordings.is_launch and (
            candidates.has_snapshots
            or (
                candidates.run_id in (select directory_matches.run_id from directory_matches)
                and not has_directory_match
            )
        ) as is_already_recorded,
        console_blocks.run_id is not null as is_block_in_log,
        is_block_in_log
        or starts_with(candidates.directory || '/', recordings.directory || '/') as is_in_subtree
    from recordings
    left join directory_matches as own_match on recordings.run_id = own_match.recording_id
    inner join recording_days on recordings.run_id = recording_days.run_id
    inner join candidates
        on
            recordings.root = candidates.root
            and recording_days.day_of_year = dayofyear(candidates.started_at)
    left join console_blocks
        on
            recordings.source_id = console_blocks.source_id
            and candidates.run_id = console_blocks.run_id
    where
        (not has_directory_match or ((recordings.is_log or recordings.is_launch) and is_in_subtree))
        and not (
            recordings.is_end_unknown
            and (candidates.request_count > recordings.request_count) is true
        )
        -- A run with a zero-length time range would match no snapshot.
        and candidates.started_at < candidates.ended_at
        and from_at between first_at - interval 1 day and last_at + interval 1 day
),

-- If only one of the two clocks is in an unknown time zone, every offset is tried.
time_matches as (
    select
        pairs.*,
        pairs.offset_sign != 0 as is_timezone_unknown,
        utc_offsets.offset_s,
        epoch(from_at) - offset_sign * offset_s as from_s,
        epoch(to_at) - offset_sign * offset_s as to_s
    from pairs
    inner join utc_offsets on pairs.offset_sign != 0 or utc_offsets.offset_s = 0
    where
        case
            -- A server logs nothing while it is idle, and vLLM logs only every 10 s.
            when is_log
                then (from_s + to_s) / 2 between epoch(first_at) - 10 and epoch(last_at) + 10
            when is_launch then (from_s + to_s) / 2 between epoch(first_at) and epoch(last_at) + 10
            -- Tolerance: the first and last snapshots can lie up to two polls inside the run.
            else epoch(first_at) - 2 <= from_s and epoch(last_at) + 2 >= to_s
        end
    -- Prefer runs under the recording's directory: other runs may be from another machine.
    qualify is_in_subtree = max(is_in_subtree) over (partition by recording_id)
),

-- Local times are taken as UTC only if every other offset matches a strict subset of those runs.
offset_matches as (
    select
        recording_id,
        offset_s,
        list(run_id) as run_ids
    from time_matches
    where is_timezone_unknown and not is_already_recorded
    group by recording_id, offset_s
),

ambiguous_recordings as (
    select shifted.recording_id
    from offset_matches as shifted
    inner join offset_matches as utc on shifted.recording_id = utc.recording_id
    where
        utc.offset_s = 0 and shifted.offset_s != 0
        and not (
            list_has_all(utc.run_ids, shifted.run_ids) and len(utc.run_ids) > len(shifted.run_ids)
        )
),

-- What links a recording to one of several runs: the words that their paths share, and above
-- those, an access log with the run's requests and a few for the warm-up.
scored_matches as (
    select
        matches.*,
        coalesce(len(list_intersect(recording_path.words, run_path.words)), 0) + 1000 * (
            (matches.received_count / matches.request_count between 1 and 1.1) is true
        )::integer as evidence,
        -- Start and end times have a resolution of 1 s.
        (matches.from_s + 2 < max(matches.to_s) over (
            partition by matches.recording_id order by matches.from_s, matches.run_id
            rows between unbounded preceding and 1 preceding
        )) is true as overlaps_earlier_run
    from time_matches as matches
    left join path_words as recording_path on matches.source_id = recording_path.source_id
    left join path_words as run_path on matches.run_source_id = run_path.source_id
    where
        matches.offset_s = 0 and not matches.is_already_recorded
        and not (
            matches.is_timezone_unknown
            and matches.recording_id
            in (select ambiguous_recordings.recording_id from ambiguous_recordings)
        )
),

-- The margin keeps the GPU samples from which the power at both ends is interpolated.
time_assignments as (
    select
        recording_id,
        run_id,
        from_at + to_seconds(utc_offset_s - 3 * is_gpu_recording::integer) as from_at,
        to_at + to_seconds(utc_offset_s + 3 * is_gpu_recording::integer) as to_at
    from (
        select
            *,
            countif(not overlaps_earlier_run) over (
                partition by recording_id order by from_s, run_id
            ) as overlap_group
        from scored_matches
    ) as grouped_matches
    window
        same_time as (partition by recording_id, overlap_group),
        same_recording as (partition by recording_id)
    qualify
        not (is_log or is_launch or is_gpu_recording) or (is_log and is_block_in_log)
        or (
            count(*) over same_time = 1
            or (evidence = max(evidence) over same_time and evidence > min(evidence) over same_time)
            -- The server received the requests of all the runs.
            or received_count / sum(request_count) over same_recording between 1 and 1.1
        ) and (
            -- Otherwise both the run and the recording have a better match.
            evidence = max(evidence) over (partition by run_id, tool)
            or evidence = max(evidence) over same_recording
        )
),

assignments as (
    select * from time_assignments
    union all
    select
        recording_id,
        run_id,
        '-infinity'::timestamptz as from_at,
        'infinity'::timestamptz as to_at
    from directory_matches
    anti join time_assignments using (recording_id)
),

-- A log repeats what `scrape` recorded from the same server, less precisely.
preferred_assignments as (
    select assignments.*
    from assignments
    inner join recordings on assignments.recording_id = recordings.run_id
    qualify
        not recordings.is_log
        or bool_and(recordings.is_log or recordings.is_gpu_recording or recordings.is_launch)
            over (partition by assignments.run_id)
)

select
    preferred_assignments.*,
    coalesce(shifts.year_shift, interval 0 year) - to_seconds(recordings.utc_offset_s)
        as clock_shift
from preferred_assignments
inner join recordings on preferred_assignments.recording_id = recordings.run_id
left join (
    select recording_id, max(year_shift) as year_shift from time_matches group by recording_id
) as shifts on preferred_assignments.recording_id = shifts.recording_id
union all
-- GPU samples alone are not a run. An empty range gives their rows a null `run_id`.
select
    run_id as recording_id,
    run_id,
    'infinity'::timestamptz as from_at,
    '-infinity'::timestamptz as to_at,
    to_seconds(-utc_offset_s) as clock_shift
from recordings
where is_gpu_recording and run_id not in (select recording_id from assignments)
