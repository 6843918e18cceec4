"""`vllm bench serve` and its sweeps: one flat object per run, single, appended or in an array.

{"date": "20260527-075026", "model_id": "m", "request_rate": "inf", "max_concurrency": 4,
 "duration": 165.8, "completed": 40, "request_throughput": 0.24, "p99_ttft_ms": 586.0}
"""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from pipeline.readers.identity import identify
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.parsing.timestamps import parse_iso_timestamp
from pipeline.readers.shared.bench_serving_runs import (
    BenchServingRun,
    build_labels,
    compute_run_id,
    parse_metrics,
    read_runs,
)
from pipeline.readers.shared.client_options import parse_vllm_workload

METRIC_BY_KEY = {
    "total_token_throughput": ("total_tokens_per_s", "mean"),
    "request_goodput": ("goodput_requests_per_s", "mean"),
    "request_goodput:": ("goodput_requests_per_s", "mean"),  # A typo in many vLLM releases.
}

# The keys that have a column or are known results. They are never labels, even if quoted.
_STANDARD_KEY = re.compile(
    r"date|model_id|tokenizer_id|endpoint_type|run_number|request.rate|max.concurrency|duration"
    r"|completed|failed|total_(in|out)put_tokens|(request|input|output|total_token)_throughput"
    r"|request_goodput:?|max_output_tokens_per_s|max_concurrent_requests|rtfx"
    r"|(mean|median|std|p[\d.]+)_\w+_ms|itls|errors|latencies|generated_texts|rps_change_events"
)
# Names that results and `--metadata` share, such as `total_gpus`.
_RESULT_LIKE_KEY = re.compile(
    r"(total|mean|median|std|p[\d.]+|spec_decode|probe)_\w+|\w+_(throughput|lens|times)|\w*ttfts"
)
# The numeric settings that vLLM's clients write, then those that users' scripts commonly add.
_NUMERIC_SETTING_KEY = re.compile(
    r"num.prompts|best.of|burstiness|max.model.len|ramp.up.(start|end).rps|num.conversations"
    r"|turns.per.conversation|inter.turn.delay.ms|prefix.(global|conversation|unique).ratio"
    r"|rep|seed|gpu.count|num.gpus|price.per.gpu.hour|engine.version|[tdpe]p(.size)?"
    r"|\w+.parallel.size|max.num.(seqs|batched.tokens)|gpu.memory.utilization"
    r"|(random.)?(input|output|prefix).len|random.range.ratio"
)
# Matched against the words of an unknown key. A limit on a measurement is a setting.
_MEASUREMENT_WORD = re.compile(
    r"\b(ttft|tpot|itl|e2el?|latency|throughput|goodput|tps|qps|rps|duration|elapsed|time|timestamp"
    r"|start|end|avg|average|mean|median|std|p\d+|peak|total|hits?|accept(ed|ance)|errors?|failed"
    r"|failures?|success(ful)?|completed|generated|preemptions?|usage|used|util|power|energy|watts"
    r"|joules|score|accuracy|speedup|cost|measured|actual|achieved|observed|per (s|sec|second)"
    r"|ms|sec|seconds)\b|\bs$"
)
_LIMIT_WORD = re.compile(r"\b(limit|cap|budget|target|timeout|threshold|slo|interval|delay)\b")
MAX_UNKNOWN_NUMBERS = 50  # Per run.


def recognises(head: FileHead) -> bool:
    """Return whether the file is a vLLM benchmark result."""
    if not head.looks_like_json:
        if all(name in head.lines[0] for name in ("run_number", "request_throughput", "model_id")):
            raise SkipFileError("vLLM sweep summary table, which duplicates the run=N.json files")
        return False
    if head.mentions("benchmark_values", "extra_info"):
        raise SkipFileError("PyTorch dashboard export, which duplicates the vLLM result")
    if head.mentions("completed", "duration"):
        # With sorted keys, the arrays can push most keys past the head.
        is_partial_match = not head.is_whole_file and head.mentions("backend", "date")
        has_signature_key = head.mentions("model_id") or head.mentions("total_input_tokens")
        return is_partial_match or (has_signature_key and head.mentions("request_throughput"))
    if head.source.stem.endswith("failure") and head.mentions("error_type"):
        raise SkipFileError("vLLM sweep failure record, which contains no results")
    return False


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add one run per result, with its metrics and requests."""
    read_runs(sources, output, parse_run)


def parse_run(source: Source, result: Document) -> BenchServingRun:
    """Parse one vLLM result, from a JSON file or a console block."""
    values, metrics = result.values, parse_metrics(result, METRIC_BY_KEY)
    success_count, failure_count = (
        result.get_integer("completed") or 0,
        result.get_integer("failed"),
    )
    request_count = (
        result.get_integer("num_prompts")
        if failure_count is None
        else success_count + failure_count
    )
    if request_count is not None and request_count >= success_count:
        metrics["n_requests", "total"] = request_count
        metrics["n_failed", "total"] = request_count - success_count

    request_rate, concurrency = result.number("request_rate"), result.get_integer("max_concurrency")
    identity = identify(source.folders, source.stem)
    run_number, model = result.get_integer("run_number"), result.text("model_id")
    is_warmup = run_number == -1 or source.stem == "warmup"
    custom_values = {key: values[key] for key in _find_custom_keys(tuple(values))}
    run = PartialRun(
        tool="vllm",
        model=model,
        sweep=identity.sweep,
        config=identity.config,
        rep=identity.rep if run_number is None or is_warmup else run_number,
        labels=build_labels(custom_values),
        is_warmup=is_warmup,
        precedence=0 if source.stem == "summary" else 1,
        request_rate=request_rate,
        concurrency=concurrency,
        request_count=result.get_integer("num_prompts"),
    )
    run_id = compute_run_id(run, metrics, (result.text("date"), run_number))
    if (settings := _select_settings(values, source)).keys() != custom_values.keys():
        run.labels = build_labels(settings)
    if unknown_numbers := _select_unknown_numbers(values, settings):
        run.labels = (run.labels or {}) | build_labels(unknown_numbers)
    run.concurrency = result.get_integer("multi_turn_concurrency") or concurrency
    if values.get("ramp_up_strategy"):
        run.request_rate = None  # The file has the unused default of `--request-rate`.
    run.started_at, run.ended_at = _parse_time_range(result)
    run.workload, run.fixed_output_tokens = parse_vllm_workload(values)
    run.tokenizer = result.find_text("tokenizer_id")
    return BenchServingRun(run_id, run, metrics)


@lru_cache(maxsize=256)
def _find_custom_keys(keys: tuple[str, ...]) -> list[str]:
    """Return the keys whose names do not look like results. They are part of `run_id`."""
    return [key for key in _find_nonstandard_keys(keys) if not _RESULT_LIKE_KEY.fullmatch(key)]


@lru_cache(maxsize=256)
def _find_nonstandard_keys(keys: tuple[str, ...]) -> list[str]:
    return [key for key in sorted(keys) if not _STANDARD_KEY.fullmatch(key)]


def _select_settings(values: dict[str, Any], source: Source) -> dict[str, Any]:
    """Return the settings. An unknown number, list or object is not one, unless it was swept.

    `--metadata` accepts any name, but its values are always strings.
    """
    keys = tuple(values)
    has_quoted_numbers = isinstance(values["duration"], str)
    # A sweep appends its settings after `run_number`. Its default paths also contain them.
    is_ordered_sweep = "run_number" in values and list(keys) != sorted(keys)
    swept_keys = set(keys[keys.index("run_number") :] if is_ordered_sweep else ())

    def is_setting(key: str) -> bool:
        if values[key] is None or isinstance(values[key], (str, bool)):
            return not (has_quoted_numbers and _RESULT_LIKE_KEY.fullmatch(key))
        return bool(
            _NUMERIC_SETTING_KEY.fullmatch(key)
            or key in swept_keys
            or f"-{key}=" in source.location
        )

    return {key: values[key] for key in _find_nonstandard_keys(keys) if is_setting(key)}


def _select_unknown_numbers(values: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Return the numbers that may be settings. The grouping decides by how they vary."""
    keys = [
        key
        for key in _find_custom_keys(tuple(values))
        if key not in settings
        and isinstance(values[key], int | float)
        and abs(values[key]) < math.inf
        and not _is_measurement_key(key)
    ]
    return {f"?{key}": values[key] for key in keys[:MAX_UNKNOWN_NUMBERS]}


@lru_cache(maxsize=4096)
def _is_measurement_key(key: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+", key)).lower()
    return bool(_MEASUREMENT_WORD.search(words)) and not _LIMIT_WORD.search(words)


def _parse_time_range(result: Document) -> tuple[datetime | None, datetime | None]:
    """Return the start and end times. `date` is the end time, without a time zone."""
    try:
        ended_at = parse_iso_timestamp(result, "date")
    except BadRecordError:
        ended_at = None  # `--metadata date=...` can set any value.
    if ended_at is None:
        return None, None
    try:
        started_at = ended_at - timedelta(seconds=result.number("duration") or 0)
    except OverflowError:
        raise BadRecordError("duration is out of range") from None
    return started_at, ended_at
