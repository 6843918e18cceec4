-- The main metrics at each load of each curve. One row per set of repetitions.
select
    model,
    workload,
    name as config,
    load,
    n_reps as reps,
    requests_per_s,
    output_tokens_per_s,
    ci95_output_tokens_per_s / nullif(output_tokens_per_s, 0) as "95%_margin_frac",
    ttft_p50_s,
    ttft_p99_s,
    tpot_p50_s,
    tpot_p99_s,
    latency_p50_s,
    latency_p99_s,
    failed_frac,
    sweep,
    is_valid,
    nullif(concat_ws(
        '; ',
        case
            when not is_valid then 'invalid'
            when n_invalid_reps > 0 then printf('invalid runs left out: %d', n_invalid_reps)
        end,
        if(is_reached, null, 'load never reached'),
        if(is_auxiliary, 'auxiliary', null)
    ), '') as note,
    cohort,
    set_id as link_id
from _current_sets
inner join _cohorts using (cohort_id)
inner join (select distinct set_id, set_position from _current_runs) as positions using (set_id)
order by _cohorts.position, positions.set_position
