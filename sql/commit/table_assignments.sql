-- What run tables declare about the runs that they name. One row per run whose rows agree.
--
-- A row names a path relative to its table, the end of only one path, or the absolute path that a
-- file had on another machine. The first of these that matches is used.
with table_rows as (
    select
        table_row.*,
        sources.root,
        string_split(table_row.result_path, '/') as names
    from _partial_runs as table_row
    inner join sources on table_row.source_id = sources.source_id
    where table_row.piece = 'table_row'
),

-- Each run's files, and their directories.
targets as (
    select distinct
        files.root,
        coalesce(console_duplicates.original_id, files.run_id) as run_id,
        unnest([sources.path, regexp_replace(sources.path, '/?[^/]*$', '')]) as path,
        unnest([true, false]) as is_file
    from ranked_files as files
    inner join sources on files.source_id = sources.source_id
    left join console_duplicates on files.run_id = console_duplicates.run_id
    where
        files.is_recording is not true and files.file_role is distinct from 'settings'
        and files.root in (select table_rows.root from table_rows)
),

target_keys as (
    select
        root,
        path,
        unnest(
            [rtrim(root, '/') || '/' || path, '<' || path]
            || ['>' || array_to_string(names[i:], '/') for name, i in names]
        ) as path_key
    from (select distinct root, path, string_split(path, '/') as names from targets) as paths
),

row_keys as (
    select
        run_id as row_id,
        root,
        unnest(
            [folder || '/' || result_path, '>' || result_path]
            || ['<' || array_to_string(names[i:], '/') for name, i in names]
        ) as path_key,
        unnest(range(len(names) + 2)) as key_rank
    from table_rows
),

named_paths as (
    select
        row_keys.row_id,
        row_keys.root,
        arg_min(keys.path, row_keys.key_rank) as path,
        min(row_keys.key_rank) as key_rank
    from row_keys
    inner join (
        select root, path_key, any_value(path) as path, count(*) as path_count
        from target_keys
        group by root, path_key
    ) as keys on row_keys.root = keys.root and row_keys.path_key = keys.path_key
    group by row_keys.row_id, row_keys.root
    having arg_min(keys.path_count, row_keys.key_rank) = 1
),

matches as (
    select
        targets.run_id,
        table_rows.model,
        table_rows.tokenizer,
        table_rows.workload,
        table_rows.labels,
        table_rows.launch_settings,
        table_rows.gpu_count,
        table_rows.gpu_type,
        table_rows.engine,
        table_rows.engine_version,
        table_rows.rep,
        -- One load cannot describe several runs.
        count(*) over (partition by named_paths.row_id) = 1 as is_only_run,
        if(is_only_run, table_rows.request_rate, null) as request_rate,
        if(is_only_run, table_rows.concurrency, null) as concurrency,
        if(is_only_run, table_rows.request_count, null) as request_count
    from named_paths
    inner join table_rows on named_paths.row_id = table_rows.run_id
    inner join targets on named_paths.root = targets.root and named_paths.path = targets.path
    qualify rank() over (
        partition by targets.run_id order by targets.is_file desc, named_paths.key_rank asc
    ) = 1
)

select *
from (select distinct * exclude (is_only_run) from matches) as distinct_matches
qualify count(*) over (partition by run_id) = 1
