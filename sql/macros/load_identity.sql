-- The columns of the row `r` that identify its load. A newer set with the same value supersedes it.
create or replace macro load_identity(r) as (
    r['request_rate'], r['concurrency'], r['effective_concurrency'], r['load_variant']
)
