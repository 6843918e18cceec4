-- Groups runs into sets of repetitions: runs with equal origin, tool, model, config, workload,
-- sweep and load, including the request count. Auxiliary runs form sets of their own. One row per
-- run, excluding warm-ups.
--
-- set_workload: The run's workload.
-- set_id: Identifier of the set, as in `config_summary`.
-- curve_id: Identifier of the sets that differ only in load and sweep.
select
    run_id,
    workload as set_workload,
    left(md5(concat(
        to_json((
            origin, tool, model, config, workload, sweep, request_rate, concurrency, request_count
        )),
        '/' || load_variant,
        if(is_auxiliary, ' auxiliary', null)
    )), 12) as set_id,
    left(md5(to_json((origin, tool, model, config, workload))), 12) as curve_id
from runs
where not is_warmup
