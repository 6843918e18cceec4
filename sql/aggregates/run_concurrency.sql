-- The number of requests in flight, including failures and excluding warm-up. One row per run in
-- `complete_runs` whose requests have send times.
--
-- peak_concurrency: Maximum at any instant. Requests over [0, 1) and [1, 2) do not overlap.
-- mean_concurrency: Time-weighted mean, from the first send to the last response.
with indexed_runs as (
    select
        run_id,
        (row_number() over (order by run_id))::integer as run_index
    from complete_runs
),

intervals as (
    select
        indexed_runs.run_index,
        requests.latency_s,
        requests.clock_s as from_s,
        -- Each request ends 1 µs early, which is about the resolution of Unix time as a double.
        requests.clock_s + requests.latency_s - 1e-6 as until_s
    from requests
    inner join indexed_runs on requests.run_id = indexed_runs.run_id
    where not requests.is_warmup and requests.clock_s is not null and requests.latency_s > 1e-6
),

events as (
    select run_index, from_s as event_s, 1::tinyint as delta from intervals
    union all
    select run_index, until_s as event_s, -1::tinyint as delta from intervals
),

-- Each run's sum ends at 0, so the window needs no partition and streams over the sorted rows.
cumulative_counts as (
    select
        run_index,
        sum(delta) over (rows unbounded preceding) as in_flight
    from (select * from events order by run_index, event_s, delta) as sorted_events
),

peaks as (
    select
        run_index,
        max(in_flight)::bigint as peak_concurrency
    from cumulative_counts
    group by run_index
),

means as (
    select
        run_index,
        sum(latency_s) / (max(until_s) + 1e-6 - min(from_s)) as mean_concurrency
    from intervals
    group by run_index
)

select * exclude (run_index)
from indexed_runs
inner join peaks using (run_index)
inner join means using (run_index)
