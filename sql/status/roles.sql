-- The roles that `status --groups` lists. One row per role and reason.
select
    role,
    reason,
    list(field order by run_count desc, field) as fields
from field_roles
group by role, reason
order by role, reason
