-- Run filter: cohorts with KV snapshots, by descending peak utilization. One row per run.
-- A set without snapshots is kept if its sweep has some, so that the figure displays "no data".
select
    _current_runs.run_id,
    _current_runs.set_id,
    _current_runs.cohort_id,
    _current_runs.experiment_id,
    _current_runs.cohort,
    _current_runs.cohort_position,
    _current_runs.set_name as name,
    _current_runs.set_position as position,
    _current_runs.rep,
    _current_runs.style,
    -max(run.peak_instance_frac) over (partition by _current_runs.set_id) as priority
from _current_runs
inner join run_summary as run using (run_id)
qualify count(run.peak_instance_frac) over (
    partition by _current_runs.cohort_id, run.tool, run.sweep
) > 0
