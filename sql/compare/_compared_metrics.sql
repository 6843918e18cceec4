-- The metrics of the compared runs, and the amount of work that they did. One row per run.
--
-- seed: With `input_total`: the keys by which repetitions are paired.
select
    run_id,
    n_success,
    wall_clock_s,
    mean_input_tokens,
    mean_output_tokens,
    labels['seed'] as seed,
    printf('%.0f', n_success * mean_input_tokens) as input_total,
    columns('_(mean|p\d+|per)_s$|^(attainment|success)_frac$')
from run_summary
semi join _compared_runs using (run_id)
left join goodput using (run_id)
