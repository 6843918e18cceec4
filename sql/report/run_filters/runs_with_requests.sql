-- Run filter: runs of a main ranking that have a row for every request. One row per run.
select
    _current_runs.* replace (_current_runs.marked_name as name),
    speed_rank as priority,
    sets.load
from _current_runs
inner join _current_sets as sets using (set_id)
semi join (select set_id from _config_standings where is_main) as main_sets using (set_id)
where is_counted and coalesce(sets.pooled_latency_p50_s, sets.pooled_ttft_p50_s) is not null
