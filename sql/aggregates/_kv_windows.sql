-- The time range of the snapshots that belong to a run. One row per run that has snapshots.
--
-- The snapshots are split into sessions wherever none was taken for an hour, or every instance was
-- replaced. The range spans the sessions that overlap the requests. If none does, it spans the
-- sessions of the newest processes, except for isolated snapshots.
--
-- last_request_s: Start of the last request. Null if the requests overlap no snapshot.
-- has_running: Like `has_waiting`, whether any snapshot in the range reports that count.
-- stale_instances: The instances that have no snapshot in the range.
-- stray_count: Number of the other instances' snapshots outside the range.
with chunks as (
    select
        *,
        max(until_s) over (partition by run_id, instance) as instance_until_s
    from _kv_chunks
),

request_ranges as (
    select
        run_id,
        epoch(min(started_at)) as first_request_s,
        epoch(max(started_at)) as last_request_s,
        max(epoch(started_at) + coalesce(latency_s, 0)) as last_response_s
    from requests
    where not is_warmup
    group by run_id
),

gaps as (
    select
        *,
        from_s - max(until_s) over earlier_chunks as gap_s,
        from_s > max(instance_until_s) over earlier_chunks as is_restart,
        (from_s <= last_response_s and until_s >= first_request_s) is true as has_requests,
        bool_or(has_requests) over (partition by run_id) as run_has_requests
    from chunks
    left join request_ranges using (run_id)
    window earlier_chunks as (
        partition by run_id order by from_s, instance
        rows between unbounded preceding and 1 preceding
    )
),

numbered_chunks as (
    select
        *,
        -- Without requests, only a long pause separates an earlier attempt from a restart.
        is_restart and gap_s > if(run_has_requests, 5, 300) as starts_attempt,
        count(*) filter (where starts_attempt) over chunks_to_here as attempt_index,
        count(*) filter (where starts_attempt or gap_s > 3600) over chunks_to_here as session_index
    from gaps
    window chunks_to_here as (partition by run_id order by from_s, instance)
),

sessions as (
    select
        run_id,
        attempt_index,
        min(from_s) as from_s,
        max(until_s) as until_s,
        sum(snapshot_count) as session_size,
        any_value(if(run_has_requests, last_request_s, null)) as last_request_s,
        bool_or(has_requests) as overlaps_requests
    from numbered_chunks
    group by run_id, attempt_index, session_index, run_has_requests
    qualify if(
        run_has_requests,
        overlaps_requests,
        session_size > 3 or 5 * session_size > max(session_size) over (partition by run_id)
    )
),

selected_sessions as (
    select
        *,
        arg_max(from_s, (attempt_index, session_size, from_s)) over (partition by run_id)
            as main_from_s
    from sessions
    qualify overlaps_requests or attempt_index = max(attempt_index) over (partition by run_id)
),

ranges as (
    select
        run_id,
        min(from_s) as from_s,
        max(until_s) as until_s,
        any_value(last_request_s) as last_request_s
    from selected_sessions
    -- Bounds the length of the timeline.
    where abs(from_s - main_from_s) <= 14 * 24 * 3600
    group by run_id
),

instances as (
    select
        ranges.*,
        chunks.instance,
        chunks.from_s between ranges.from_s and ranges.until_s as is_inside,
        sum(chunks.snapshot_count) as snapshot_count,
        bool_or(chunks.has_running) as has_running,
        bool_or(chunks.has_waiting) as has_waiting,
        count(*) over (partition by ranges.run_id, chunks.instance) = 1 and not is_inside
            as is_stale
    from chunks
    inner join ranges on chunks.run_id = ranges.run_id
    group by
        ranges.run_id, ranges.from_s, ranges.until_s, ranges.last_request_s, chunks.instance,
        is_inside
)

select
    run_id,
    from_s,
    until_s,
    last_request_s,
    bool_or(has_running and is_inside) as has_running,
    bool_or(has_waiting and is_inside) as has_waiting,
    list_sort(list(instance) filter (where is_stale)) as stale_instances,
    (sum(snapshot_count) filter (where not is_inside and not is_stale))::bigint as stray_count
from instances
group by run_id, from_s, until_s, last_request_s
