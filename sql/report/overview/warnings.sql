-- Data quality warnings. One row per kind of warning, with an example. Errors come first.
with all_warnings as (
    select
        if(kind = 'failed', 'unreadable_content', 'rejected_records') as kind,
        'file' as noun,
        'unused_input' as anchor,
        file as id,
        concat_ws(':', parse_filename(file), line) as example,
        reason as detail
    from problems
    where problems.kind != 'skipped'
    union all by name
    select
        "check" as kind,
        'run' as noun,
        if(severity = 'error', 'invalid_runs', 'checked_runs') as anchor,
        run_id as id,
        coalesce(file, run) as example,
        detail
    from _run_findings
    union all by name
    select
        'no_goodput' as kind,
        'config' as noun,
        'results' as anchor,
        name as id,
        name as example,
        'it needs a row for every request (vLLM: --save-detailed)' as detail
    from _current_sets
    anti join goodput_summary using (set_id)
    where _current_sets.n_success > 0 and not _current_sets.is_auxiliary and has_request_limit()
)

select
    kind,
    noun,
    anchor,
    count(distinct id) as count,
    min(example) as example,
    arg_min(detail, (example, detail)) as detail,
    count(*) over () as total_count
from all_warnings
group by kind, noun, anchor
order by anchor != 'invalid_runs', noun = 'config', noun, count desc, kind
