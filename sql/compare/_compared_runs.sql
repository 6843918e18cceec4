-- The runs of each side's current repetition set at each load. One row per side and run.
--
-- point_id: Identifier of the side's part of the set. A selector such as `rep=1` splits a set.
-- is_counted: The side's means include the run.
-- requires: side_runs
with members as (
    select
        side_runs.side_id,
        side_runs.side_name,
        side_runs.run_id,
        sets.*,
        _set_members.is_counted as is_counted_in_set,
        _invalid_runs.cause
    from side_runs
    inner join _set_members using (run_id)
    inner join _repetition_sets as sets using (set_id)
    left join _invalid_runs using (run_id)
    qualify sets.recency_index = max(sets.recency_index) over (
        partition by side_id, sets.model_key, sets.workload, load_identity(sets)
    )
)

select
    * exclude (is_counted_in_set, is_valid),
    side_id || ':' || set_id as point_id,
    is_valid and bool_or(is_counted_in_set) over same_point as is_valid,
    is_counted_in_set or not bool_or(is_counted_in_set) over same_point as is_counted
from members
window same_point as (partition by side_id, set_id)
