-- The severity of each check, except those of `_kv_checks`, which are warnings. One row per check.
-- A check of severity `error` must be in `_validity_checks`.
select
    "check",
    severity
from (
    values
    ('all_failed', 'error'),
    ('biased_rows', 'error'),
    ('buffered_stream', 'error'),
    ('empty_replies', 'error'),
    ('failed_requests', 'error'),
    ('interrupted', 'error'),
    ('lost_requests', 'error'),
    ('no_results', 'error'),
    ('truncated_input', 'error'),
    ('unreached_swept_rate', 'error'),
    ('claimed_length', 'warning'),
    ('client_saturated', 'warning'),
    ('cut_short', 'warning'),
    ('exceeds_server', 'warning'),
    ('extra_requests', 'warning'),
    ('input_length_differs', 'warning'),
    ('likely_twin', 'warning'),
    ('missing_requests', 'warning'),
    ('not_streamed', 'warning'),
    ('rejected_rows', 'warning'),
    ('small_run', 'warning'),
    ('summary_disagrees', 'warning'),
    ('undated_runs', 'warning'),
    ('understated_rates', 'warning'),
    ('unfinished_requests', 'warning'),
    ('unmeasured_ttft', 'warning'),
    ('unreached_concurrency', 'warning'),
    ('unreached_rate', 'warning'),
    ('unsent_requests', 'warning'),
    ('warm_cache', 'warning')
) as declared ("check", severity)
