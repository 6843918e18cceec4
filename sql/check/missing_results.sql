-- The series whose benchmark left files in the newest dated or numbered path, but no usable run.
-- One row per series.
--
-- Each path is generalized to templates without dates, versions and identifiers, at three
-- levels: up to its first date (1), its directory (2) and the file (3). A series' result is missing
-- if the newest path with one of its templates is newer than its last result, and holds no run.
-- In a path without a date, a build number serves as the date.
with files as (
    select
        raw_root as root,
        raw_path as path,
        true as is_usable,
        null as reason
    from _history_runs
    union all
    select
        root,
        path,
        false as is_usable,
        coalesce(reason, 'it has no new run') as reason
    from sources
    where
        (status != 'ignored' or reason = 'empty directory')
        and (root, path) not in (select (raw_root, raw_path) from _history_runs)
        -- A smoke test is no result, but neither is it a crash.
        and source_id not in (select runs.source_id from runs where is_auxiliary and not is_warmup)
),

-- Roots that differ only in a date count as the dated directories of one root.
paths as (
    select
        coalesce(roots.root_group, files.root) as root,
        concat_ws('/', roots.root_date, files.path) as path,
        files.root || '/' || files.path as raw_file,
        files.is_usable,
        files.reason
    from files
    left join _root_groups as roots on files.root = roots.root
),

newest_points as (
    select
        series_id,
        unnest(arg_max(raw_files, night)) as raw_file,
        -- A number that is constant across sweeps is a load or a repetition, not a build number.
        list_unique(arg_max(regexp_extract_all(raw_files[-1], '\d+'), night, 2)) > 1
            as has_changing_number
    from _series_points
    group by series_id
    having count(*) >= 2
),

-- Only the root's newest day with a run, and later days, can fail: a retired job's crash expires.
-- Materialized, or DuckDB would evaluate the patterns below on every path.
recent_paths as materialized (
    select
        *,
        regexp_replace(
            regexp_extract(path, '(?:^|[^A-Za-z\d])20\d\d[-_./]?[01]\d[-_./]?[0-3]\d'),
            '\D', '', 'g'
        ) as date_digits,
        date_digits >= max(if(is_usable, date_digits, null)) over (partition by root) as is_recent
    from paths
    qualify is_recent or raw_file in (select newest_points.raw_file from newest_points)
),

dated_paths as (
    select
        *,
        '20\d\d[-_./]?(?:0[1-9]|1[0-2])[-_./]?(?:0[1-9]|[12]\d|3[01])'
        || '(?:[-_T /]?[012]\d[-_:]?[0-5]\d(?:[-_:]?[0-5]\d)?)?' as date_pattern,
        regexp_extract(
            path, '^(|.*?[^\pL\pN])(' || date_pattern || ')(\D.*|)$', ['head', 'date', 'tail']
        ) as part,
        -- A date without a time covers its whole day.
        rpad(regexp_replace(part['date'], '\D', '', 'g'), 14, '9') as stamp
    from recent_paths
    where part['date'] != ''
),

numbered_paths as (
    select
        *,
        regexp_extract(
            path, '(?i)^(.*?)((?:build|run|job)[-_=]?\d+)(.*)$', ['head', 'date', 'tail']
        ) as part,
        lpad(regexp_extract(part['date'], '\d+'), 20, '0') as stamp
    from recent_paths
    where date_digits = '' and part['date'] != ''
),

stamped_paths as (
    select
        *,
        true as is_dated
    from dated_paths
    union all by name
    select
        * replace (
            stamp >= max(if(is_usable, stamp, null)) over (partition by root, part['head'])
                as is_recent
        ),
        false as is_dated
    from numbered_paths
),

normalized_paths as (
    select
        *,
        regexp_replace(
            regexp_replace(
                replace(lower(part['tail']), '_', '-'),
                '(?i)' || coalesce(date_pattern || '|', '')
                || '\b(g?[\da-f]{7,40}|v?\d+\.\d+\.\d+(\.?[a-z]+\d+)*'
                || '|(rep|repeat|run|trial|job|build|commit|rev|pr|seed)[-=]?\d+)\b',
                '', 'g'
            ),
            '[-/]*/[-/]*', '/', 'g'
        ) as tail
    from stamped_paths
),

templates as materialized (
    select
        root,
        raw_file,
        is_usable,
        is_recent,
        is_dated,
        reason,
        stamp,
        part['date'] as date,
        unnest(list_filter([
            if(contains(tail, '/') or tail = '', (1, part['head'], ''), null),
            if(contains(tail, '/'), (2, part['head'], regexp_extract(tail, '.*/')), null),
            -- Without its extension, a log has the template of the result that it is named after.
            (3, part['head'], regexp_replace(tail, '(\.[a-z]+)+$', '.'))
        ], lambda template: template is not null)) as template
    from normalized_paths
),

unusable_templates as (
    select
        root,
        is_dated,
        template,
        stamp,
        min(date) as date,
        arg_min(reason, raw_file) as reason,
        list(raw_file order by raw_file) as raw_files
    from templates
    where is_recent
    group by root, is_dated, template, stamp
    qualify
        not bool_or(is_usable) and stamp = max(stamp) over (partition by root, is_dated, template)
)

select distinct on (newest_points.series_id)
    newest_points.series_id,
    unusable.date as sweep,
    unusable.reason,
    unusable.raw_files
from newest_points
inner join templates as used on newest_points.raw_file = used.raw_file
inner join unusable_templates as unusable
    on
        used.root = unusable.root and used.template = unusable.template
        and used.is_dated = unusable.is_dated and used.stamp < unusable.stamp
where used.is_dated or newest_points.has_changing_number
order by newest_points.series_id, unusable.template desc
