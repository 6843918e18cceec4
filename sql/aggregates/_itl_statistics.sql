-- The inter-token latencies of a run's successful requests. One row per run that has any.
--
-- only with: requests
-- holds list items
select
    run_id,
    count(gap_s) as itl_count,
    avg(gap_s) as itl_mean_s,
    avg(gap_s * gap_s) as itl_mean_square,
    quantile_cont(gap_s, [0.5, 0.9, 0.99]) as itl_p
from (select run_id, unnest(itl_s) as gap_s from measured_requests) as gaps
group by run_id
