-- The dimensions of each set of repetitions, its validity, and the single definition of "current".
-- One row per set.
--
-- sweep_index: Position of its sweep among those of its curve, by time, from 1.
-- recency_index: Of the sets at one load, that with the highest value is current: the newest
--   sweep's, then the one with the most requests. An auxiliary set is below every other.
-- superseded_at_index: The `sweep_index` of the next set at the same load. Null for the current.
with sets as (
    select
        set_id,
        curve_id,
        columns(
            '^(tool|model|model_key|origin|config|base_config|workload|sweep|request_rate'
            || '|concurrency|request_count|effective_concurrency|load_variant|is_auxiliary)$'
        ),
        min(columns('^(experiment|workload_group|system_group|(in|out)put_length)$')),
        min(sweep_at) as sweep_at,
        min(started_at) as started_at,
        bool_and(is_set_valid) as is_valid,
        count(*) filter (where not _set_members.is_valid) as n_invalid_reps
    from runs
    inner join _set_members using (run_id)
    group by all
),

timed_sets as (
    select
        *,
        (
            coalesce(sweep_at, '-infinity'),
            coalesce(min(started_at) over (partition by curve_id, sweep), '-infinity'),
            coalesce(natural_sort_key(sweep), ''),
            coalesce(sweep, '')
        ) as sweep_order
    from sets
),

indexed as (
    select
        * exclude (sweep_order),
        dense_rank() over (partition by curve_id order by sweep_order) as sweep_index,
        row_number() over (
            order by is_auxiliary desc, sweep_order asc, request_count asc nulls first, set_id desc
        ) as recency_index
    from timed_sets
)

select
    *,
    lead(sweep_index) over (
        partition by curve_id, load_identity(indexed) order by recency_index
    ) as superseded_at_index,
    superseded_at_index is null as is_current
from indexed
