-- The load limits that a run never reached. One row per run and axis.
--
-- axis: `concurrency` or `request_rate`.
-- is_swept: Other runs of the curve differ in this limit alone, so it identifies the load point.
-- is_only_swept_rate: The run's own sweep varies the rate, and the curve does not vary the
--   concurrency. So a later sweep at another rate does not invalidate the run.
-- detail: The evidence, with its values.
with loads as (
    select
        runs.run_id,
        runs.request_rate,
        runs.concurrency,
        summary,
        computed,
        measured,
        min(concurrency) over (partition by curve_id, request_rate)
        < max(concurrency) over (partition by curve_id, request_rate) as is_concurrency_swept,
        min(request_rate) over (partition by curve_id, concurrency)
        < max(request_rate) over (partition by curve_id, concurrency) as is_rate_swept,
        min(request_rate) over same_sweep < max(request_rate) over same_sweep as is_rate_in_sweep,
        greatest(measured.n_requests, measured.n_success, runs.request_count) as max_request_count,
        -- The mean TPOT overweights short responses, and a streamed chunk can have several tokens.
        -- Each can only overestimate the time per token.
        coalesce(
            measured.latency_mean_s,
            measured.ttft_mean_s
            + least(measured.tpot_mean_s, measured.itl_mean_s) * (measured.output_tokens - 1)
        ) as latency_s,
        -- Arrival intervals follow a gamma distribution of this shape.
        least(nullif(abs(try_cast(labels['burstiness'] as double)), 0), 1) as burstiness,
        -- Simulated users pause between their requests.
        labels['arrival_pattern'] = 'user_centric' as is_user_centric,
        if(computed.n_with_interval = computed.n_requests, run_concurrency.peak_concurrency, null)
            as peak_concurrency
    from runs
    inner join repetitions on runs.run_id = repetitions.run_id
    inner join _run_counts on runs.run_id = _run_counts.run_id
    left join run_concurrency on runs.run_id = run_concurrency.run_id
    window same_sweep as (partition by curve_id, runs.sweep, concurrency)
),

estimates as (
    select
        *,
        -- Little's law, at the offered rate and at the achieved rate.
        request_rate * latency_s as offered_in_flight,
        coalesce(
            summary.in_flight, measured.n_success * latency_s / nullif(measured.wall_clock_s, 0)
        ) as mean_in_flight,
        coalesce(measured.n_requests, measured.n_success) - 1 as n_intervals,
        n_intervals / nullif(request_rate, 0) as scheduled_span_s,
        coalesce(
            if(computed.n_with_send_time = n_intervals + 1, computed.send_span_s, null),
            -- Under a constant shortfall, the last request waits twice as long as the mean.
            scheduled_span_s + 2 * summary.queue_s
        ) as send_span_s,
        -- The last request cannot be sent until all but `concurrency` others have completed.
        (measured.n_success - concurrency) * least(
            latency_s / nullif(concurrency, 0),
            measured.wall_clock_s / nullif(measured.n_success, 0)
        ) as min_send_span_s
    from loads
),

details as (
    select
        run_id,
        is_concurrency_swept,
        is_rate_swept,
        is_rate_in_sweep,
        printf('the concurrency limit is %d, but ', concurrency) || case
            when is_user_centric or measured.n_success = 0 then null
            when max_request_count < concurrency
                then printf('the request count is %d', max_request_count)
            when coalesce(peak_concurrency, summary.max_in_flight) < 0.9 * concurrency
                then printf(
                    'at most %d requests were in flight',
                    coalesce(peak_concurrency, summary.max_in_flight)::bigint
                )
            when peak_concurrency is not null then null
            when
                offered_in_flight + 3 * sqrt(abs(offered_in_flight) / burstiness) + 1
                < 0.9 * concurrency
                -- In a shorter run, the decline at the end can halve the mean.
                or isinf(request_rate) and measured.n_success / 10 >= concurrency
                and mean_in_flight < concurrency / 2
                then printf('a mean of %.1f requests were in flight', mean_in_flight)
        end as concurrency,
        printf('the request rate is %g/s, but the client sent about %.3g/s', request_rate, case
            when not isfinite(request_rate) or n_intervals < 1 then null
            -- Allow three standard deviations of the sum of random arrival intervals.
            when send_span_s > scheduled_span_s * (1.1 + 3 / sqrt(n_intervals * burstiness))
                then n_intervals / send_span_s
            -- A few very slow requests raise the mean latency without filling the limit.
            when
                mean_in_flight >= concurrency / 2
                and least(min_send_span_s, send_span_s) > 1.1 * scheduled_span_s
                and min_send_span_s > 0
                then n_intervals / min_send_span_s
        end) as request_rate
    from estimates
)

select
    run_id,
    axis,
    if(axis = 'concurrency', is_concurrency_swept, is_rate_swept) is true as is_swept,
    axis = 'request_rate' and is_rate_in_sweep is true and is_concurrency_swept is not true
        as is_only_swept_rate,
    detail
from details
unpivot (detail for axis in (concurrency, request_rate))
