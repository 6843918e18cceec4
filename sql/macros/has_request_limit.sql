-- Whether the SLO has a limit on each request, which goodput requires.
create or replace macro has_request_limit() as coalesce(
    getvariable('slo_ttft_s'), getvariable('slo_tpot_s'), getvariable('slo_latency_s')
) is not null
