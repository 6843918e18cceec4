-- The energy that the sampled GPUs drew during a run: each GPU's power, integrated by trapezoids
-- and interpolated at both ends. One row per run that has GPU samples.
--
-- sampled_gpu_count: Number of GPUs that were sampled.
-- missing_reason: Why `total_j` is null.
-- only with: gpu_samples
with request_ranges as (
    select
        run_id,
        epoch(min(started_at)) as from_s,
        max(epoch(started_at) + coalesce(latency_s, 0)) as until_s
    from requests
    where not is_warmup and run_id in (select gpu_samples.run_id from gpu_samples)
    group by run_id
),

windows as (
    select
        run_id,
        coalesce(request_ranges.from_s, epoch(runs.started_at)) as start_s,
        coalesce(request_ranges.until_s - request_ranges.from_s, _run_metrics.wall_clock_s)
            as duration_s
    from runs
    left join request_ranges using (run_id)
    left join _run_metrics using (run_id)
),

segments as (
    select
        run_id,
        source_id,
        gpu,
        duration_s,
        power_w,
        epoch(sampled_at) - start_s as from_s,
        lead(from_s) over gpu_window as until_s,
        until_s - from_s as gap_s,
        (lead(power_w) over gpu_window - power_w) / nullif(gap_s, 0) as slope_w_per_s
    from gpu_samples
    inner join windows using (run_id)
    -- Rows without a power only count if the GPU has no others.
    window gpu_window as (
        partition by run_id, source_id, gpu, power_w is null order by sampled_at, line
    )
),

gpus as (
    select
        run_id,
        source_id,
        gpu,
        count(power_w) > 0 as has_power,
        sum(inside_s * (power_w + slope_w_per_s * (inside_from_s + inside_s / 2 - from_s)))
            as energy_j,
        sum(inside_s) filter (where gap_s <= 3 and power_w is not null)
        > any_value(duration_s) - 1e-3 as is_covered,
        -- The GPUs of one poll are milliseconds apart.
        gpu is null and quantile_disc(gap_s, 0.3) <= avg(gap_s) / 4 as has_unnamed_gpus
    from (
        select
            *,
            greatest(from_s, 0) as inside_from_s,
            greatest(least(coalesce(until_s, from_s), duration_s) - inside_from_s, 0) as inside_s
        from segments
    ) as clipped
    group by run_id, source_id, gpu
),

-- Copies of a file have equal energies, and count once.
distinct_gpus as (
    select
        run_id,
        gpu,
        has_power,
        is_covered,
        has_unnamed_gpus,
        min(energy_j) as energy_j,
        min(source_id) as source_id
    from gpus
    group by run_id, gpu, has_power, is_covered, has_unnamed_gpus, round(gpus.energy_j, 3)
),

totals as (
    select
        run_id,
        sum(energy_j) as energy_j,
        count(*) as sampled_gpu_count,
        case
            when not bool_and(has_power) then 'a GPU has no power samples: query `power.draw`'
            when bool_or(has_unnamed_gpus)
                then 'the samples do not identify their GPU: query `index`'
            when count(distinct coalesce(gpu, '')) < count(*) or (
                count(distinct source_id) > 1
                and count(distinct starts_with(gpu, 'GPU-')) > 1
            ) then 'several files may sample the same GPU: query `uuid`, once per host'
            when not bool_and(is_covered is true)
                then 'the power samples have a gap of over 3 s, or miss an end of the run'
        end as missing_reason
    from distinct_gpus
    group by run_id
)

select
    * exclude (energy_j),
    if(missing_reason is null, energy_j, null) as total_j
from totals
