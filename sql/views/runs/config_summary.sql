-- The metrics of `run_summary`, averaged over repetitions. One row per set of repetitions.
-- A percentile is the mean of the runs' percentiles, unless its name starts with `pooled_`.
--
-- set_id: Identifier of the set, as in `repetitions`.
-- n_reps: Number of runs in the means. A valid set leaves out its invalid runs.
-- is_valid: At least half of the set's runs are valid. An invalid set never wins.
-- n_invalid_reps: Number of invalid runs in the set.
-- curve_id: Identifier of the sets that differ only in load and sweep.
-- is_current: The set is the newest of its curve at its load. An auxiliary set is current only
--   at a load that has no other set.
-- labels: Labels of the set's latest run.
-- ci95_latency_p50_s: This and every other `ci95_` column: half-width of the 95% confidence
--   interval of the mean. Null for a single run.
-- pooled_latency_p50_s: This and every other `pooled_` column: the percentile over the requests of
--   all runs. Null unless every run is in `complete_runs`.
with t_quantiles as (
    -- The 0.975 quantile of Student's t by sample size: tabulated up to 31, then a series.
    select
        list_concat(
            [
                null, 12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624,
                2.306004, 2.262157, 2.228139, 2.200985, 2.178813, 2.160369, 2.144787, 2.131450,
                2.119905, 2.109816, 2.100922, 2.093024, 2.085963, 2.079614, 2.073873, 2.068658,
                2.063899, 2.059539, 2.055529, 2.051831, 2.048407, 2.045230, 2.042272
            ]::double[],
            list_transform(
                range(31, max(n_runs)),
                lambda df: 1.959964 + 2.372272 / df + 2.822499 / df ** 2 + 2.555850 / df ** 3
            )
        ) as t
    from (select count(*) as n_runs from repetitions group by set_id) as set_sizes
),

run_metrics as (
    select run_summary.*, members.set_id
    from run_summary
    inner join _set_members as members using (run_id)
    where members.is_counted
),

moments as (
    select
        set_id,
        columns('^(tool|model|sweep|config|request_rate|concurrency|workload)$'),
        count(*) as n_reps,
        min(started_at) as started_at,
        arg_max(columns('^(labels|gpu_.*|engine.*)$'), (started_at, labels)),
        avg(columns('^(n|success|mean|peak|steady|prefix)_|_s$')),
        {
            'n': count(columns('^(.*(?:_frac|_exact|_s))$')),
            'sd': stddev_samp(columns('^(.*(?:_frac|_exact|_s))$'))
        } as 'spread_\1'
    from run_metrics
    group by all
),

complete_sets as (
    select
        members.run_id,
        members.set_id,
        runs.config
    from _set_members as members
    inner join runs on members.run_id = runs.run_id
    left join complete_runs on members.run_id = complete_runs.run_id
    where members.is_counted
    qualify bool_and(complete_runs.run_id is not null) over (partition by runs.config, set_id)
),

pooled as (
    select
        set_id,
        config,
        quantile_cont(columns('^(latency|ttft|tpot)_s$'), [0.5, 0.9, 0.99]) as '\1_p'
    from measured_requests
    inner join complete_sets using (run_id)
    group by set_id, config
)

select
    moments.* not like 'spread_%',
    columns('^spread_(.*)')['sd'] / sqrt(columns('^spread_(.*)')['n'])
    * t_quantiles.t[columns('^spread_(.*)')['n']] as 'ci95_\1',
    columns('^(latency|ttft|tpot)_p$')[1] as 'pooled_\1_p50_s',
    columns('^(latency|ttft|tpot)_p$')[2] as 'pooled_\1_p90_s',
    columns('^(latency|ttft|tpot)_p$')[3] as 'pooled_\1_p99_s',
    sets.model_key,
    sets.origin,
    sets.base_config,
    sets.curve_id,
    sets.sweep_at,
    sets.input_length,
    sets.output_length,
    sets.request_count,
    sets.effective_concurrency,
    sets.is_valid,
    sets.n_invalid_reps,
    sets.is_current,
    sets.load_variant,
    sets.is_auxiliary,
    sets.experiment,
    sets.workload_group,
    sets.system_group
from moments
inner join _repetition_sets as sets on moments.set_id = sets.set_id
cross join t_quantiles
-- Joining on `config` too lets DuckDB push a filter on it down to the requests.
left join pooled on moments.set_id = pooled.set_id and moments.config = pooled.config
