-- Throughput per GPU and per user, averaged over repetitions. One row per set of repetitions.
--
-- tokens_per_s_per_gpu: Output tokens per second divided by `gpu_count`. Null if that is unknown.
-- tokens_per_s_per_user: Reciprocal of the mean TPOT.
-- cost_per_million_tokens: Cost of a million output tokens, in the currency of the label
--   `price_per_gpu_hour`.
-- is_sound: At most 1% of the requests failed.
-- is_superseded: A newer set has the same curve and load, so the row is excluded from the frontier.
-- is_frontier: No valid point of this `experiment` and `workload_group` is at least as good on both
--   axes and better on one. Among equal points, true only for the lowest load. Null if either axis
--   is null.
-- is_valid: As in `config_summary`. An invalid or auxiliary row is excluded from the frontier.
with means as (
    select
        set_id,
        count(*) as n_reps,
        min(started_at) as started_at,
        max(columns('^gpu_(count|type)$')),
        avg(columns('^(output_tokens_per_s|tpot_mean_s)$')),
        avg(output_tokens_per_s / nullif(gpu_count, 0)) as tokens_per_s_per_gpu,
        1 / nullif(avg(tpot_mean_s), 0) as tokens_per_s_per_user,
        avg(try_cast(labels['price_per_gpu_hour'] as double)) as price_per_gpu_hour,
        price_per_gpu_hour * 1e6 / nullif(tokens_per_s_per_gpu * 3600, 0)
            as cost_per_million_tokens,
        coalesce(round(avg(success_frac), 9) >= min_sound_success_frac(), true) as is_sound
    from run_summary
    inner join _set_members using (run_id)
    where is_counted
    group by set_id
),

points as (
    select
        sets.* exclude (started_at),
        means.* exclude (set_id),
        tokens_per_s_per_gpu is not null and tokens_per_s_per_user is not null as has_both_axes,
        is_valid and is_current and is_auxiliary is not true as is_eligible
    from _repetition_sets as sets
    inner join means on sets.set_id = means.set_id
)

select
    set_id,
    tool,
    model,
    sweep,
    config,
    request_rate,
    concurrency,
    workload,
    n_reps,
    started_at,
    gpu_count,
    gpu_type,
    tpot_mean_s,
    output_tokens_per_s,
    tokens_per_s_per_gpu,
    tokens_per_s_per_user,
    price_per_gpu_hour,
    cost_per_million_tokens,
    is_sound,
    not is_current as is_superseded,
    case
        when has_both_axes
            then is_eligible and coalesce(
                tokens_per_s_per_gpu > max(tokens_per_s_per_gpu) over faster_for_users, true
            )
    end as is_frontier,
    model_key,
    origin,
    curve_id,
    effective_concurrency,
    is_valid,
    load_variant,
    is_auxiliary,
    experiment,
    workload_group
from points
window faster_for_users as (
    partition by experiment, workload_group, is_eligible, has_both_axes
    order by
        tokens_per_s_per_user desc, tokens_per_s_per_gpu desc,
        effective_concurrency asc, concurrency asc, request_rate asc, set_id asc
    rows between unbounded preceding and 1 preceding
)
