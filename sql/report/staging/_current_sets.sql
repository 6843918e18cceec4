-- The current set of repetitions at each load of each curve, with its display attributes. One row
-- per set.
--
-- is_named_by_model: The experiment is that of one model, whose name is displayed instead.
-- cohort_id: A hash of the experiment and `workload_group`, which is part of figure file names.
-- name: The config, with each dimension that distinguishes it from an equally named one.
-- load: The load as display text.
-- load_axis: The x axis of the load curve: whichever of the two has more distinct values.
-- throughput: Output tokens per second, else requests per second. Used only for sorting.
-- is_result: The set is not auxiliary, and has a metric that can rank.
with sets as (
    select
        config_summary.* replace (points.is_auxiliary as is_auxiliary),
        points.point_id,
        points.load_rate,
        points.load_concurrency,
        points.load_key,
        points.load_order,
        points.is_reached,
        if(config_summary.model_key is null, config_summary.tool, null) as unknown_model_tool
    from config_summary
    inner join _compared_points as points using (set_id)
),

experiments as (
    select
        *,
        count(distinct row(model_key, unknown_model_tool)) over (partition by experiment) = 1 and (
            experiment is not distinct from model_key
            or count(distinct row(experiment)) over (partition by model_key, unknown_model_tool) = 1
        ) as is_named_by_model,
        left(md5(to_json(row(experiment))), 6) as experiment_id,
        coalesce(min(model) over (partition by experiment), model_key) as first_spelling,
        coalesce(origin, 'pipeline.toml') as origin_name
    from sets
)

select
    *,
    left(md5(if(
        is_named_by_model,
        to_json((first_spelling, workload_group, unknown_model_tool)),
        to_json((experiment, workload_group))
    )), 6) as cohort_id,
    config || coalesce(' (' || nullif(concat_ws(
        ', ',
        if(count(distinct model) over (partition by experiment, config) > 1, model, null),
        if(count(distinct tool) over (partition by model, experiment, config) > 1, tool, null),
        case
            when count(distinct origin_name) over same_name = 1 then null
            when
                count(distinct parse_filename(origin_name)) over same_name
                = count(distinct origin_name) over same_name
                then parse_filename(origin_name)
            else origin_name
        end,
        if(
            count(distinct workload) over (
                partition by model, tool, config, origin, workload_group
            ) > 1,
            workload,
            null
        ),
        if(is_auxiliary, 'auxiliary', null)
    ), '') || ')', '') as name,
    nullif(concat_ws(', ', case
        when load_rate is not null
            then concat(printf('%.4g requests/s', load_rate), ', concurrency ' || concurrency)
        when load_concurrency < concurrency
            then printf('concurrency %d (limit %d)', load_concurrency, concurrency)
        when concurrency is not null then 'concurrency ' || concurrency
        when load_concurrency = 1 then '1 request'
        when load_concurrency is not null then load_concurrency || ' requests at once'
        when request_rate is not null then 'unlimited rate'
    end, load_variant), '') as load,
    case
        when load_rate is not null and (
            concurrency is null
            or count(distinct request_rate) over curve >= count(distinct concurrency) over curve
        ) then 'request_rate'
        when load_concurrency is not null then 'concurrency'
    end as load_axis,
    coalesce(output_tokens_per_s, requests_per_s) as throughput,
    not is_auxiliary
    and coalesce(throughput, total_tokens_per_s, latency_p99_s, ttft_p99_s) > 0 as is_result,
    1 - success_frac as failed_frac
from experiments
window curve as (partition by curve_id), same_name as (partition by experiment, model, tool, config)
