-- The number of requests that a server with the map `settings` holds. Null if it is not declared.
create or replace macro server_request_limit(settings) as (
    try_cast(coalesce(settings['max_running_requests'], settings['max_num_seqs']) as double)
    * coalesce(try_cast(settings['dp'] as double), 1)
    * coalesce(try_cast(settings['pp'] as double), 1)
)
