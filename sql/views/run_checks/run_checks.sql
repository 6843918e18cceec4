-- Problems that can make a run's metrics unreliable. One row per finding, excluding warm-up runs.
--
-- check: Name of the check; see [checks](checks.md).
-- detail: Description of the finding, with its values.
-- severity: `error` if the metrics do not measure what they claim, which makes the run invalid.
--   Otherwise `warning`.
with findings as (
    select * from _validity_checks
    union all
    select * from _metric_checks
    union all
    select * from _repetition_checks
    union all
    select * from _duplicate_run_checks
    union all
    select * from _deployment_checks
    union all
    select * from _kv_checks
)

select
    findings.*,
    coalesce(severity, 'warning') as severity
from findings
left join _check_severities using ("check")
anti join (select run_id from runs where is_warmup) as warmups using (run_id)
