-- The points of the first two ranks of `_ranked_capacities`. One row per cohort that has both.
select
    any_value(point_id) filter (where capacity_rank = 1) as base_id,
    any_value(point_id) filter (where capacity_rank = 2) as candidate_id
from _ranked_capacities as capacities
inner join _compared_points using (set_id)
where capacity_rank <= 2
group by capacities.experiment, capacities.workload_group
having count(*) = 2
