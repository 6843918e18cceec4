-- Whether the limits can be applied. One row.
--
-- configs_without_goodput: The configs with a current load that limits on each request skip.
select
    has_request_limit() as has_request_limit,
    count(loads.set_id) as evaluated_count,
    list(distinct sets.config order by sets.config) filter (where loads.attainment_frac is null)
        as configs_without_goodput
from _repetition_sets as sets
left join _evaluated_loads as loads on sets.set_id = loads.set_id
where sets.is_current and sets.is_auxiliary is not true and sets.tool != 'accuracy'
