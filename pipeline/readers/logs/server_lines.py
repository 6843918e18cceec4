"""The statistics lines of vLLM and SGLang servers, as KV snapshots. Fields vary by version.

INFO 05-27 08:20:00 [loggers.py:1] Engine 000: Running: 4 reqs, ..., GPU KV cache usage: 9.3%
[2026-05-27 08:20:00 DP3 TP3] Decode batch, #running-req: 24, #token: 900, token usage: 0.84, ...
"""

import pyarrow as pa

from pipeline.core.units import MAX_USED_FRAC
from pipeline.readers.parsing.fields import (
    COUNT,
    NUMBER,
    Check,
    Field,
    FieldType,
    build_problem_sql,
)

VLLM_MARKER = "GPU KV cache usage: "
SGLANG_MARKER = ", #running-req: "
SGLANG_DECODE_MARKER = "batch. #running-req: "  # In older versions.
MARKERS = (VLLM_MARKER, SGLANG_MARKER, SGLANG_DECODE_MARKER)

# These patterns are valid in both Python and RE2.
TIMESTAMP_PATTERN = r"(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,6})?"
COLOR_CODE_PATTERN = r"\x1b\[[\d;]*m"

# `pool_tokens` is 0 until a start-up line gives it. `first_month` counts months from year 0.
LINE_SCHEMA = pa.schema(
    {"file": pa.int32(), "line": pa.int64(), "text": pa.string()}
    | {"pool_tokens": pa.int64(), "first_month": pa.int32()}
)

_FRACTION = FieldType("a fraction", NUMBER.value, f"{{1}} between 0 and {MAX_USED_FRAC}")
_PERCENTAGE = FieldType(
    "a percentage",
    "try_cast(rtrim({0}, e'%.\\r\\n ') as double) / 100",
    f"contains({{0}}, '%') and {{1}} between 0 and {MAX_USED_FRAC}",
)
_SGLANG_QUEUES = ("prealloc", "transfer", "bootstrap", "unbootstrapped", "inflight", "transferring")

# The path of a field is the text before its value and the text after it.
_VLLM_FIELDS = (
    Field("usage", _PERCENTAGE, required=True, path=(VLLM_MARKER, ",")),
    Field("running", COUNT, required=True, path=("Running: ", " reqs")),
    *(Field(name.lower(), COUNT, path=(f"{name}: ", " reqs")) for name in ("Waiting", "Pending")),
    Field("swapped", COUNT, path=("Swapped: ", " reqs")),
)
_SGLANG_FIELDS = (
    Field("usage", _FRACTION, required=True, path=("token usage: ", ",")),
    Field("swa_usage", _FRACTION, path=("swa token usage: ", ",")),
    Field("token_count", COUNT, path=("#token: ", ",")),
    Field("full_token_count", COUNT, path=("#full token: ", ",")),
    Field("running", COUNT, required=True, path=("#running-req: ", ",")),
    Field("queue", COUNT, required=True, path=("#queue-req: ", ",")),
    *(Field(name, COUNT, path=(f"#{name}-req: ", ",")) for name in _SGLANG_QUEUES),
)


def build_snapshots_sql(engine: str, file_columns_sql: str) -> str:
    """Build the query from `lines` to `kv_snapshots`, with `problem`, for `vllm` or `sglang`."""
    if engine == "vllm":
        fields, columns_sql = _VLLM_FIELDS, _VLLM_COLUMNS_SQL
        predicate = f"contains(text, '{VLLM_MARKER}') and not contains(text, 'Iteration(')"
    else:
        fields, columns_sql = _SGLANG_FIELDS, _SGLANG_COLUMNS_SQL
        predicate = "contains(text, '#running-req: ')"
    texts, values = [], []
    checks: list[Check] = []
    for field in fields:
        (prefix, suffix), text = field.path, f"{field.name}_text"
        texts.append(f"""case when contains(text, '{prefix}')
            then string_split(string_split(text, '{prefix}')[2], '{suffix}')[1] end as {text}""")
        values.append(f"{field.build_cast_sql(text)} as {field.name}")
        checks += field.build_checks(text, field.name)
    [running_prefix] = [field.path[0] for field in fields if field.name == "running"]
    return f"""
        with matched_lines as (
            select * replace (if(
                contains(text, chr(27)), regexp_replace(text, '{COLOR_CODE_PATTERN}', '', 'g'), text
            ) as text)
            from lines where {predicate}
        ),
        texts as (
            select *, regexp_extract(text, '{TIMESTAMP_PATTERN}') as time_text, {", ".join(texts)}
            from matched_lines
        ),
        records as (
            select *, {file_columns_sql}, {", ".join(values)},
                nullif(pool_tokens, 0) as pool_size,
                try_cast(case
                    when time_text[3] != '-' then time_text
                    -- vLLM omits the year. A month before the log's first is in the next year.
                    else (first_month + 12 - try_cast(time_text[:2] as integer)) // 12
                        || '-' || time_text
                end as timestamp) as local_at
            from texts
        )
        select
            run_id, source_id, line, true as is_from_log, {columns_sql},
            make_timestamptz(epoch_us(local_at)) as sampled_at,
            epoch(local_at) as clock_s,
            case
                when local_at is null then 'statistics line has no valid timestamp'
                when len(string_split(text, '{running_prefix}')) > 2
                    then 'two statistics lines are interleaved'
                when not ends_with(text, chr(10)) and text[-1] between '0' and '9'
                    then 'statistics line is truncated'
                else {build_problem_sql(checks)}
            end as problem
        from records
    """


_VLLM_COLUMNS_SQL = r"""
    server
        || replace(regexp_extract(text, ' pid=\d+'), ' pid=', ':')
        || coalesce('#' || try_cast(regexp_extract(text, 'Engine \d+')[8:] as bigint), '')
        as instance,
    -- An aggregated line has the mean utilization of its engines.
    pool_size * case
        when contains(text, ' Engines Aggregated')
            then try_cast(regexp_extract(text, '(\d{1,4}) Engines Aggregated', 1) as bigint)
        else 1
    end as total_blocks,
    usage as used_frac,
    running,
    coalesce(waiting, try(pending + coalesce(swapped, 0))) as waiting
"""

_SGLANG_COLUMNS_SQL = rf"""
    server || replace(regexp_extract(text, ' DP\d+'), ' DP', '#') as instance,
    case
        when coalesce(inflight, transferring) is not null then 'prefill'
        when prealloc is not null then 'decode'
    end as role,
    pool_size as total_blocks,
    -- The token count is more precise than the usage, unless it is of another pool.
    case
        when (abs(
            coalesce(token_count, full_token_count) / pool_size - greatest(usage, swa_usage)
        ) > 0.0051) is not true then coalesce(token_count, full_token_count)
    end as used_blocks,
    coalesce(used_blocks / pool_size, greatest(usage, swa_usage)) as used_frac,
    running,
    try(queue + {" + ".join(f"coalesce({name}, 0)" for name in _SGLANG_QUEUES)}) as waiting
"""
