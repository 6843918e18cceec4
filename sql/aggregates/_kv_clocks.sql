-- The clocks of a run's snapshots and requests, and its time above 90% utilization. One row per run
-- that has snapshots.
--
-- timeout_s: As in `kv_instances`: the larger of 5 s and 5 mean sampling intervals.
-- has_start_times: Null if the run has no request rows.
with server as (
    select
        run_id,
        min(first_clock_s) as from_s,
        max(last_clock_s) - from_s as observed_s,
        max(greatest(5, 5 * (last_clock_s - first_clock_s) / nullif(snapshot_count - 1, 0)))
            as timeout_s,
        max(last_clock_s) + timeout_s as until_s
    from kv_instances
    group by run_id
),

server_epochs as (
    select
        run_id,
        bool_or(is_unix) is true as is_server_unix
    from _kv_chunks
    group by run_id
),

client as (
    select
        run_id,
        count(clock_s) > 0 as has_start_times,
        count(*) filter (where abs(epoch_us(started_at) / 1e6 - clock_s) < 1) > 0 as is_client_unix,
        bool_or(clock_s between server.from_s and server.until_s) as is_overlapping
    from requests
    inner join server using (run_id)
    where not is_warmup
    group by run_id
),

durations as (
    select
        run_id,
        sum(duration_s * (pool_frac > 0.9)::integer * (duration_s <= server.timeout_s)::integer)
            as above_90_s
    from _kv_cluster_states
    inner join server using (run_id)
    group by run_id
)

select *
from server
left join server_epochs using (run_id)
left join client using (run_id)
left join durations using (run_id)
