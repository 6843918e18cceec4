-- The findings of the views that have a check of severity `error`. Every summary depends on
-- validity, so the other views are left out to save planning time. One row per finding.
select * from _count_checks
union all
select * from _response_checks
union all
select * from _client_checks
union all
select
    run_id,
    case
        when axis = 'concurrency' then 'unreached_concurrency'
        -- Where the concurrency is also swept, the run is a valid measurement at that concurrency.
        when is_only_swept_rate then 'unreached_swept_rate'
        else 'unreached_rate'
    end as "check",
    detail
from _unreached_loads
