-- The load points of each side. One row per `point_id` of `_compared_runs`.
--
-- cohort_index: Equal for the points that are ranked together if they have the same `load_key`.
-- system_group: The run's in a ranking by config. Any other side is a system by the user's claim.
-- is_auxiliary: The point is auxiliary, and the user did not select it as such.
-- is_throttled: The concurrency limit kept the client below its request rate.
-- is_reached: The client reached the limit that identifies this point of the curve.
-- seeds: With `input_totals`: the sorted values of the repetitions. Null unless all are distinct.
-- load_rate: The request rate. Null if it is unlimited.
-- load_concurrency: `effective_concurrency` at an unlimited rate, otherwise the concurrency limit.
-- point: The workload and load, formatted as text. It names the model if a side has several, or the
--   experiment if a ranking has several.
with unreached_runs as (
    select run_id, bool_or(axis = 'request_rate') as is_throttled, bool_or(is_swept) as is_unreached
    from _unreached_loads
    group by run_id
),

means as (
    select
        columns(
            '^(point_id|set_id|side_id|side_name|tool|origin|model|model_key|config|sweep'
            || '|experiment|workload(_group)?|request_rate|(effective_)?concurrency|load_variant'
            || '|request_count|(in|out)put_length|is_valid|recency_index)$'
        ),
        if(getvariable('ranked_key')::varchar = 'config', system_group, side_id::varchar)
            as system_group,
        is_auxiliary is true and getvariable('includes_auxiliary') is null as is_auxiliary,
        list(run_id) as run_ids,
        min(cause) as invalid_cause,
        bool_and(unreached_runs.is_throttled is true) filter (where is_counted) as is_throttled,
        not bool_or(is_counted and is_unreached is true) as is_reached,
        bool_or(run_id in (select run_id from _duplicate_run_checks)) as is_duplicate,
        count(*) filter (where not is_counted) as excluded_count,
        count(*) filter (where is_counted) as rep_count,
        avg(success_frac) as success_frac,
        list(seed) filter (where is_counted) as all_seeds,
        list(input_total) filter (where is_counted) as all_input_totals,
        avg(columns('^(n_success|wall_clock_s|mean_\w+_tokens|\w+_per_s|(latency|ttft)_p99_s)$'))
        filter (where is_counted)
    from _compared_runs
    inner join _compared_metrics using (run_id)
    left join unreached_runs using (run_id)
    group by all
),

workloads as (
    select
        experiment,
        workload_group,
        min(input_length) as input_length,
        min(output_length) as output_length,
        starts_with(workload_group, '~') as is_inferred
    from means
    where getvariable('crosses_experiments')::boolean
    group by experiment, workload_group
),

-- Each experiment infers its own workload names.
workload_aliases as (
    select
        own.experiment,
        own.workload_group,
        arg_min(other.workload_group, (other.is_inferred, other.workload_group)) as workload_alias
    from workloads as own
    inner join workloads as other
        on
            own.workload_group = other.workload_group
            or (
                own.is_inferred and own.experiment != other.experiment
                and is_within_tolerance(
                    own.input_length, other.input_length, input_length_tolerance_frac()
                )
                and is_within_tolerance(
                    own.output_length, other.output_length, output_length_tolerance_frac()
                )
            )
    group by own.experiment, own.workload_group
),

cohorts as (
    select
        means.*,
        if(getvariable('crosses_experiments')::boolean, null, experiment) as ranked_experiment,
        coalesce(workload_alias, workload_group) as ranked_workload,
        dense_rank() over (
            order by ranked_experiment, natural_sort_key(ranked_workload), ranked_workload
        ) as cohort_index,
        count(distinct side_id) over (
            partition by ranked_experiment, ranked_workload, is_auxiliary, request_rate
        ) as rate_side_count
    from means
    left join workload_aliases using (experiment, workload_group)
),

loads as (
    select
        *,
        -- Sides that share no rate can still be ranked where their concurrency limit is the load.
        if(
            is_throttled and min(side_id) over same_cohort < max(side_id) over same_cohort
            and max(rate_side_count) over same_cohort = 1,
            null,
            nullif(request_rate, 'inf')
        ) as load_rate,
        if(load_rate is null, coalesce(effective_concurrency, concurrency), concurrency)
            as load_concurrency,
        count(distinct row(model_key)) over (partition by side_id) as model_count
    from cohorts
    window same_cohort as (partition by cohort_index, is_auxiliary)
)

select
    * exclude (all_seeds, all_input_totals, rate_side_count),
    if(list_unique(all_seeds) = rep_count, list_sort(all_seeds), null) as seeds,
    if(list_unique(all_input_totals) = rep_count, list_sort(all_input_totals), null)
        as input_totals,
    natural_sort_key(config) || ' ' || set_id as name_order,
    to_json((
        load_rate, load_concurrency, coalesce(request_rate, concurrency) is null, load_variant
    ))::text as load_key,
    (
        coalesce(request_rate, concurrency) is not null,
        coalesce(load_rate, 'inf'),
        coalesce(load_concurrency::double, 'inf')
    ) as load_order,
    concat_ws(
        ', ',
        case
            when getvariable('ranked_key') is null
                then if(max(model_count) over () > 1, model_key, null)
            when min(ranked_experiment) over () < max(ranked_experiment) over () then experiment
        end,
        workload,
        'rate ' || printf('%g', request_rate),
        'concurrency ' || concurrency,
        if(
            effective_concurrency is distinct from concurrency,
            effective_concurrency || if(effective_concurrency = 1, ' request', ' requests'),
            null
        ),
        load_variant
    ) as point
from loads
