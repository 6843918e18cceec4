-- Snapshot statistics, from which the other aggregates derive theirs without another scan. One row
-- per run, instance and ten minutes of its clock.
--
-- is_unix: Whether `clock_s` is the Unix time of `sampled_at`. A file may have both a date and a
--   relative `clock_s`.
select
    run_id,
    instance,
    count(*) as snapshot_count,
    min(clock_s) as from_s,
    max(clock_s) as until_s,
    max(role) as role,
    arg_max(total_blocks, clock_s) as total_blocks,
    max(used_frac) as peak_frac,
    arg_max(used_frac, clock_s) as last_frac,
    count(running) > 0 as has_running,
    count(waiting) > 0 as has_waiting,
    bool_or(is_from_log) as is_from_log,
    bool_or(abs(epoch_us(sampled_at) / 1e6 - clock_s) < 1) as is_unix
from kv_snapshots
where run_id is not null
group by run_id, instance, floor(clock_s / 600)
