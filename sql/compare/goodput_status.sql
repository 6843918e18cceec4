-- Whether a latency limit is set although no paired run has goodput. One row.
-- requires: welch_intervals
select
    has_request_limit()
    and 'attainment_frac' not in (select metric from welch_intervals) as is_goodput_missing
