-- The points of the charts whose axes are any dimension or metric. One row per current set.
--
-- <metric>_low: The minimum over the repetitions, if there are several. `_high` is the maximum.
-- load_axis: The name of the column that is the x axis of the set's load curve.
with ranges as (
    select
        set_id,
        min(columns('^(\w+_per_s|(ttft|tpot|latency)_p\d+_s)$')) as '\1_low',
        max(columns('^(\w+_per_s|(ttft|tpot|latency)_p\d+_s)$')) as '\1_high'
    from run_summary
    inner join (select run_id, set_id from _current_runs where is_counted) as counted using (run_id)
    group by set_id
    having count(*) > 1
),

latencies as (
    select set_id, columns('^(ttft|tpot|itl|latency)_(mean|p\d+)_s$') from _current_sets
),

styles as (
    select distinct set_id, style, speed_rank from _current_runs
),

curves as (
    select set_id from _current_runs
    where load_value > 0
    qualify count(distinct load_value) over (partition by cohort_id, load_axis) > 1
)

select
    set_id as link_id,
    _cohorts.cohort,
    if(sets.is_named_by_model, _cohorts.experiment_name, coalesce(sets.model, 'unknown model'))
        as model,
    _cohorts.workload_name as workload,
    sets.name as config,
    styles.style,
    sets.load_axis,
    sets.load_concurrency as concurrency,
    sets.load_rate as request_rate,
    sets.load_variant,
    coalesce(_length_curves.input_tokens, sets.input_length) as input_length,
    sets.output_length,
    _length_curves.subject as length_group,
    sets.is_valid,
    sets.is_reached,
    concat_ws(
        '; ',
        sets.load,
        if(sets.n_reps > 1, printf('mean of %d runs', sets.n_reps), null),
        if(pareto.is_frontier, 'on the Pareto frontier', null)
    ) as note,
    styles.set_id in (select curves.set_id from curves) as is_on_curve,
    pareto.is_frontier is not null and sets.load is not null as is_on_pareto,
    sets.success_frac,
    sets.peak_instance_frac,
    sets.output_tokens_per_s,
    sets.total_tokens_per_s,
    sets.requests_per_s,
    latencies.* exclude (set_id),
    pareto.tokens_per_s_per_user,
    pareto.tokens_per_s_per_gpu,
    pareto.cost_per_million_tokens,
    goodput_summary.goodput_requests_per_s,
    goodput_summary.attainment_frac,
    ranges.* exclude (set_id)
from _current_sets as sets
inner join _cohorts using (cohort_id)
inner join styles using (set_id)
inner join latencies using (set_id)
left join ranges using (set_id)
left join pareto using (set_id)
left join goodput_summary using (set_id)
left join _length_curves using (set_id)
order by _cohorts.position, styles.speed_rank, sets.load_order, set_id
limit 20000
