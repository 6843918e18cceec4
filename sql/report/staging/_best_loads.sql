-- `_ranked_capacities`, with display names. One row per cohort and config to which a limit applies.
select
    curves.cohort_id,
    curves.name,
    best.load,
    best.point_id,
    _ranked_capacities.*
from _ranked_capacities
inner join (
    select distinct curve_id, cohort_id, name from _current_sets where not is_auxiliary
) as curves
    on _ranked_capacities.curve_id = curves.curve_id
left join _current_sets as best on _ranked_capacities.set_id = best.set_id
