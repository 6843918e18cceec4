-- The SLO's `attainment_frac`.
create or replace macro required_attainment() as coalesce(
    getvariable('slo_attainment_frac')::double, default_attainment_frac()
)
