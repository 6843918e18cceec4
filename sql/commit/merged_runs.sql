-- The partial runs merged: each column is the non-null value with the lowest `file_rank`.
-- One row per run.
--
-- is_timezone_unknown: The run's times are local, and no `timezone` setting applies to it.
-- utc_offset_s: What was subtracted from its local times.
with merged as (
    select
        run_id,
        arg_min(columns(* exclude (run_id, sweep, config)), file_rank),
        -- A known split of MB5's `<tag>_<config>` takes precedence over a guessed split.
        arg_min(sweep, (is_tag_guessed is true, file_rank)) as sweep,
        arg_min(config, (is_tag_guessed is true, file_rank)) as config,
        bool_and(is_tag_guessed) as needs_tag,
        bool_and(is_recording is true) as is_recording_only,
        -- These readers parse a timestamp that has no time zone as UTC.
        arg_min(
            tool in ('vllm', 'server_log', 'server_launch', 'nvidia_smi')
            or file_role = 'console' or starts_with(file_role, 'times:'),
            file_rank
        ) filter (where started_at is not null) as has_local_times,
        min(earliest_at) as first_row_at,
        max(latest_at) as last_row_at
    from ranked_partial_runs
    where not is_duplicate
    group by run_id
),

-- Only a console block has the client's arguments, and only a combined log has the launch and the
-- time. They apply to the run whichever of its files is preferred.
console_facts as (
    select
        coalesce(duplicates.original_id, blocks.run_id) as original_id,
        arg_min(columns([
            'started_at', 'ended_at', 'model', 'tokenizer', 'workload', 'fixed_output_tokens',
            'request_rate', 'concurrency', 'request_count', 'launch_settings', 'gpu_count',
            'engine', 'engine_version'
        ]), blocks.file_rank),
        -- A Markdown heading describes only the blocks under it.
        map_from_entries(list_filter(
            map_entries(arg_min(blocks.labels, (-cardinality(blocks.labels)::bigint, file_rank))),
            lambda label: label.key != 'section'
        )) as labels
    from ranked_partial_runs as blocks
    left join console_duplicates as duplicates on blocks.run_id = duplicates.run_id
    where blocks.file_role = 'console'
    group by all
),

completed as (
    select
        merged.* replace (
            coalesce(merged.started_at, console.started_at) as started_at,
            coalesce(merged.ended_at, console.ended_at) as ended_at,
            coalesce(merged.has_local_times, console.started_at is not null) as has_local_times,
            coalesce(merged.model, console.model) as model,
            coalesce(merged.tokenizer, console.tokenizer) as tokenizer,
            coalesce(merged.workload, console.workload) as workload,
            coalesce(merged.fixed_output_tokens, console.fixed_output_tokens)
                as fixed_output_tokens,
            coalesce(merged.request_rate, console.request_rate) as request_rate,
            coalesce(merged.concurrency, console.concurrency) as concurrency,
            coalesce(merged.request_count, console.request_count) as request_count,
            coalesce(merged.launch_settings, console.launch_settings) as launch_settings,
            if(
                merged.launch_settings is null,
                coalesce(merged.gpu_count, console.gpu_count),
                merged.gpu_count
            ) as gpu_count,
            coalesce(merged.engine, console.engine) as engine,
            coalesce(merged.engine_version, console.engine_version) as engine_version,
            map_concat(console.labels, merged.labels) as labels
        )
    from merged
    left join console_facts as console on merged.run_id = console.original_id
),

localized as (
    select
        *,
        if(has_local_times, path_labels['timezone'], null) as timezone_name,
        has_local_times is true and timezone_name is null as is_timezone_unknown,
        coalesce(ended_at, started_at) as local_at,
        coalesce(epoch(local_at) - epoch(timezone(timezone_name, local_at::timestamp)), 0)
            as utc_offset_s
    from completed
),

stage_links as (
    select
        run_id,
        unnest(string_split(stage_key, ' ')) as parent_key
    from merged
),

sibling_tags as (
    select
        guessed.run_id,
        arg_max(known.sweep, length(known.sweep)) as tag
    from merged as guessed
    inner join (select distinct directory, sweep from merged where not needs_tag) as known
        on
            guessed.directory = known.directory
            and starts_with(guessed.tagged_config, known.sweep || '_')
    where guessed.needs_tag
    group by guessed.run_id
)

-- A stage inherits the settings of the run that it replaces.
select
    run.* exclude (has_local_times, timezone_name, local_at) replace (
        coalesce(parent.sweep, tags.tag, run.sweep) as sweep,
        coalesce(parent.config, run.tagged_config[length(tags.tag) + 2:], run.config) as config,
        coalesce(parent.rep, run.rep) as rep,
        coalesce(run.model, parent.model) as model,
        coalesce(run.tokenizer, parent.tokenizer) as tokenizer,
        coalesce(run.workload, parent.workload) as workload,
        coalesce(run.gpu_count, parent.gpu_count) as gpu_count,
        coalesce(run.gpu_type, parent.gpu_type) as gpu_type,
        coalesce(run.engine, parent.engine) as engine,
        coalesce(run.engine_version, parent.engine_version) as engine_version,
        coalesce(run.fixed_output_tokens, parent.fixed_output_tokens) as fixed_output_tokens,
        map_concat(parent.labels, run.labels) as labels,
        map_concat(parent.path_labels, run.path_labels) as path_labels,
        coalesce(run.started_at - to_seconds(run.utc_offset_s), run.first_row_at) as started_at,
        coalesce(run.ended_at - to_seconds(run.utc_offset_s), run.last_row_at) as ended_at
    )
from localized as run
left join sibling_tags as tags on run.run_id = tags.run_id
left join stage_links as links on run.run_id = links.run_id
left join merged as parent on links.parent_key = parent.stage_key and parent.is_replaced
where not run.is_replaced
qualify row_number() over (partition by run.run_id order by parent.file_rank, parent.run_id) = 1
