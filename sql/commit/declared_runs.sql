-- What the files declare about each run. A recording that is assigned to other runs is not a run.
-- One row per run.
select merged_runs.*
from merged_runs
anti join recording_assignments on merged_runs.run_id = recording_assignments.recording_id
