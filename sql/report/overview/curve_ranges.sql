-- How a cohort's only config behaves from its lowest to its highest valid load. One row per cohort
-- that has one config and multiple loads.
select
    cohort_id,
    any_value(name) as name,
    arg_min(load, load_order) as lowest_load,
    arg_max(load, load_order) as highest_load,
    count(*) as load_count,
    arg_max(load, output_tokens_per_s) as peak_load,
    max(output_tokens_per_s) as peak_output_tokens_per_s,
    [
        arg_min_null(columns('^(output_tokens_per_s|ttft_p50_s|tpot_p50_s)$'), load_order),
        arg_max_null(columns('^(output_tokens_per_s|ttft_p50_s|tpot_p50_s)$'), load_order)
    ] as '\1'
from _current_sets
inner join _cohorts using (cohort_id)
where is_valid and is_reached and not is_auxiliary and config_count = 1
group by cohort_id, position
having count(distinct load) > 1
order by position
