-- Throughput at each speed per user in the variable `interactivity`: linear between the nearest
-- valid points on either side, and null outside the measured range. One row per curve and speed;
-- within a workload and speed, the best first.
with points as (
    select
        *,
        if(is_valid, round(tokens_per_s_per_user, 9), null) as speed,
        {
            'speed': speed,
            'total': output_tokens_per_s,
            'per_gpu': tokens_per_s_per_gpu,
            'price': price_per_gpu_hour
        } as point
    from pareto
    where not is_superseded and is_auxiliary is not true and tool != 'accuracy'
),

neighbors as (
    select
        columns('^(curve_id|tool|origin|model|experiment|workload(_group)?|config|target)$'),
        max(gpu_count) as gpu_count,
        min(speed) as min_tokens_per_s_per_user,
        max(speed) as max_tokens_per_s_per_user,
        arg_max(point, (speed, output_tokens_per_s)) filter (where speed <= target) as slower,
        arg_max(point, (-speed, output_tokens_per_s)) filter (where speed >= target) as faster
    from points
    cross join (select unnest(getvariable('interactivity')::double[]) as target) as targets
    group by all
),

weighted as (
    select
        *,
        faster['speed'] > slower['speed'] as is_interpolated,
        if(is_interpolated, (target - slower['speed']) / (faster['speed'] - slower['speed']), 0)
            as weight
    from neighbors
)

select
    model,
    workload,
    config,
    target as tokens_per_s_per_user,
    slower['per_gpu'] + weight * (faster['per_gpu'] - slower['per_gpu']) as tokens_per_s_per_gpu,
    is_interpolated,
    slower['total'] + weight * (faster['total'] - slower['total']) as output_tokens_per_s,
    gpu_count,
    slower['price'] * 1e6 / nullif(tokens_per_s_per_gpu * 3600, 0) as cost_per_million_tokens,
    min_tokens_per_s_per_user,
    max_tokens_per_s_per_user,
    tool,
    origin,
    experiment
from weighted
order by
    experiment asc, workload_group asc, target asc, tokens_per_s_per_gpu desc,
    output_tokens_per_s desc, config asc, curve_id asc
