-- Whether the larger of `a` and `b` exceeds the smaller by at most `tolerance_frac`. Null if either
-- is null.
create or replace macro is_within_tolerance(a, b, tolerance_frac) as (
    a <= b * (1 + tolerance_frac) and b <= a * (1 + tolerance_frac)
)
