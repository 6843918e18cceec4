-- The partial runs, ranked by source file. One row per run and file.
--
-- file_rank: Where files conflict, the lowest rank takes precedence.
-- path_rank: Among copies, the lowest rank is the original.
-- root_origin: The path that identifies `root` in `runs.origin`, also after it has moved.
-- requires: dated_paths
with marked_sources as (
    select
        *,
        -- Words that mark a copy. A count, because both paths can be under `/backup`.
        len(regexp_extract_all(
            lower(root || '/' || path),
            '(^|[^a-z])(backups?|bak|copy|copies|latest|orig|old|archived?)([^a-z]|$)|~|\(\d+\)'
        )) as marker_count
    from sources
),

timed_runs as (
    select
        * exclude (mtime_ns, result_path),
        mtime_ns - min(mtime_ns) over (partition by coalesce(content_digest::text, run_id)) > 1e9
            as is_written_later
    from _partial_runs
    where piece is distinct from 'table_row'
),

path_ranks as (
    select
        partial_run.* exclude (piece, folder, is_observer, root_origin, is_written_later),
        partial_run.piece as file_role,
        partial_run.folder as directory,
        partial_run.is_observer as is_recording,
        starts_with(partial_run.piece, 'requests:') as has_requests,
        coalesce(partial_run.root_origin, source.root) as root_origin,
        source.root,
        source.earliest_at,
        source.latest_at,
        if(cardinality(source.labels) > 0, source.labels, null) as path_labels,
        -- A copy has a marker, is in no sweep or directory, is newer, or has a longer path.
        dense_rank() over (
            order by
                source.marker_count asc,
                partial_run.sweep is null
                and partial_run.config not in (from dated_paths) asc,
                not contains(source.path, '/') asc,
                (partial_run.root_origin != source.root) is true asc,
                partial_run.is_written_later is true asc,
                source.root asc, length(source.path) asc, source.path asc
        ) as path_rank
    from timed_runs as partial_run
    inner join marked_sources as source on partial_run.source_id = source.source_id
)

select
    *,
    dense_rank() over (order by precedence desc, path_rank asc) as file_rank
from path_ranks
