-- The points of a candidate side that have the load and workload of a point of the base, side 0.
-- One row per pair. A point has at most one match on each other side.
with points as (
    select
        *,
        list(distinct workload_group) over (partition by side_id, model_key) as side_workloads,
        count(distinct row(workload)) over (partition by side_id, model_key) as workload_count,
        list(distinct model_key) over (partition by side_id) as side_models
    from _compared_points
),

possible_matches as (
    select
        b,
        c,
        (b.workload_group is not distinct from c.workload_group) as is_same_workload,
        is_within_tolerance(b.mean_input_tokens, c.mean_input_tokens, input_length_tolerance_frac())
            as is_same_input,
        (
            not is_same_workload, b.concurrency is distinct from c.concurrency,
            b.request_rate is distinct from c.request_rate,
            abs(ln(nullif(c.output_length, 0) / nullif(b.output_length, 0))),
            abs(ln(nullif(c.mean_input_tokens, 0) / nullif(b.mean_input_tokens, 0))),
            b.point_id, c.point_id
        ) as preference
    from points as b
    inner join points as c
        on
            b.effective_concurrency is not distinct from c.effective_concurrency
            and b.load_variant is not distinct from c.load_variant
    where
        b.side_id = 0 and c.side_id != 0
        and not list_has_any(b.run_ids, c.run_ids)
        and (
            b.model_key is not distinct from c.model_key
            or (b.model_count = 1 and c.model_count = 1)
            or (
                b.experiment = c.experiment
                and not list_contains(b.side_models, c.model_key)
                and not list_contains(c.side_models, b.model_key)
            )
        )
        and (
            b.request_rate is not distinct from c.request_rate
            -- A rate that neither client reached has no effect on the load.
            or (b.is_throttled and c.is_throttled and b.concurrency = c.concurrency)
            -- Only some tools write an unlimited rate for a run at a fixed concurrency.
            or (
                b.tool != c.tool and b.effective_concurrency is not null
                and isinf(coalesce(b.request_rate, c.request_rate))
            )
        )
)

select b.point_id as base_id, c.point_id as candidate_id
from possible_matches
where
    is_same_workload
    or (
        not list_contains(b.side_workloads, c.workload_group)
        and not list_contains(c.side_workloads, b.workload_group)
        and if(
            starts_with(b.workload, '~') or starts_with(c.workload, '~'),
            -- With one workload on each side, other lengths are a cause rather than no match.
            is_same_input or (b.workload_count = 1 and c.workload_count = 1),
            b.tool != c.tool and is_same_input and b.output_length = c.output_length
        )
    )
qualify
    row_number() over (partition by b.point_id, c.side_id order by preference) = 1
    and row_number() over (partition by c.point_id order by preference) = 1
