-- The server instances of each run, except stale ones. One row per run and instance.
--
-- snapshot_count: Number of the instance's snapshots on the run's timeline.
-- first_clock_s: Time of its first snapshot, on the producer's clock.
-- last_clock_s: Time of its last snapshot, on the same clock.
-- total_blocks: Its last reported KV pool size.
-- peak_frac: Its maximum KV-cache utilization.
-- last_frac: Its last reported utilization.
-- silent_s: Time from its last snapshot to the run's last snapshot.
-- died_holding_blocks: It stopped reporting with blocks in use: `silent_s` exceeds both 5 s and 5
--   of its mean sampling intervals. False for a server log, which has no lines while idle.
-- joined_clock_s: When its blocks enter the pool: at the run's first snapshot, or at its own first
--   if it started late in a run that lost an instance.
-- left_clock_s: When its blocks leave the pool, because it died or was replaced: when its next
--   snapshot was due. Null if it stays. See [the method](guides/sweep.md#method).
with instances as (
    select
        chunks.run_id,
        chunks.instance,
        max(chunks.role) as role,
        sum(chunks.snapshot_count)::bigint as snapshot_count,
        min(chunks.from_s) as first_clock_s,
        max(chunks.until_s) as last_clock_s,
        arg_max(chunks.total_blocks, chunks.until_s) as total_blocks,
        max(chunks.peak_frac) as peak_frac,
        arg_max(chunks.last_frac, chunks.until_s) as last_frac,
        bool_or(chunks.is_from_log) is true as is_from_log
    from _kv_chunks as chunks
    inner join _kv_windows as windows on chunks.run_id = windows.run_id
    -- A window consists of whole chunks.
    where chunks.from_s between windows.from_s and windows.until_s
    group by chunks.run_id, chunks.instance
),

departures as (
    select
        own.*,
        windows.from_s as start_s,
        windows.until_s - own.last_clock_s as silent_s,
        (own.last_clock_s - own.first_clock_s) / nullif(own.snapshot_count - 1, 0) as interval_s,
        greatest(5, 5 * interval_s) as timeout_s,
        own.last_frac > 0 and silent_s > timeout_s and not own.is_from_log as died_holding_blocks,
        -- A server that writes one snapshot per step is silent after its last request.
        own.last_frac < 0.1 and (own.last_clock_s + timeout_s < windows.last_request_s) is not true
            as is_drained,
        case
            -- The engines of one server do not replace each other.
            when
                own.is_from_log
                and split_part(own.instance, '#', 1) = split_part(successor.instance, '#', 1)
                then null
            when (died_holding_blocks and not is_drained) or successor.first_clock_s > start_s + 5
                then least(own.last_clock_s + coalesce(interval_s, 1), successor.first_clock_s)
        end as left_clock_s
    from instances as own
    inner join _kv_windows as windows on own.run_id = windows.run_id
    asof left join instances as successor
        on own.run_id = successor.run_id and own.last_clock_s < successor.first_clock_s
)

select
    * exclude (start_s, interval_s, timeout_s, is_drained, is_from_log, left_clock_s),
    case
        when min(left_clock_s) over run_window is null then start_s
        when first_clock_s >= least(start_s + 5, min(left_clock_s) over run_window)
            then first_clock_s
        else start_s
    end as joined_clock_s,
    left_clock_s
from departures
window run_window as (partition by run_id)
