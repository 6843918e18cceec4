-- The parsed rows to hide or reassign to another run. One row per file, original run and new run.
--
-- read_as: The `run_id` that the reader assigned.
-- is_hidden: The rows are duplicates and are excluded from the tables.
-- run_id: The new run of the rows between `from_at` and `to_at`.
select
    ranked_partial_runs.source_id,
    ranked_partial_runs.run_id as read_as,
    ranked_partial_runs.is_duplicate or ranked_partial_runs.is_replaced as is_hidden,
    recording_assignments.run_id,
    recording_assignments.from_at,
    recording_assignments.to_at,
    recording_assignments.clock_shift
from ranked_partial_runs
left join recording_assignments on ranked_partial_runs.run_id = recording_assignments.recording_id
where
    (is_hidden or recording_assignments.run_id is not null)
    and ranked_partial_runs.file_role is distinct from 'launch'
