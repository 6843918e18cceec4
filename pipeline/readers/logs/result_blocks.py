"""The console block of vLLM's and SGLang's clients, converted to the keys of their JSON results.

Namespace(backend='vllm', dataset_name='random', model='demo', num_prompts=200, request_rate=inf)
============ Serving Benchmark Result ============
Successful requests:                     200
Mean TTFT (ms):                          126.37
==================================================
"""

import re
from typing import Any

from pipeline.ids import stable_id
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.source import Source
from pipeline.readers.sglang import parse_run as parse_sglang_run
from pipeline.readers.shared.bench_serving_runs import BenchServingRun, build_labels
from pipeline.readers.shared.client_options import (
    parse_client_command,
    parse_namespace,
    select_settings,
)
from pipeline.readers.shared.command_lines import parse_command
from pipeline.readers.vllm import parse_run as parse_vllm_run

BANNER = "= Serving Benchmark Result ="
ROUNDING_ERROR = 0.005  # The block has two decimals.

_COUNT_KEYS = {
    "Successful requests": "completed",
    "Failed requests": "failed",
    "Total input tokens": "total_input_tokens",
    "Total generated tokens": "total_output_tokens",
    "Total generated tokens (retokenized)": "total_output_tokens_retokenized",
}
_DECIMAL_KEYS = {
    "Benchmark duration (s)": "duration",
    "Request rate configured (RPS)": "request_rate",
    "Request throughput (req/s)": "request_throughput",
    "Request goodput (req/s)": "request_goodput",
    "Output token throughput (tok/s)": "output_throughput",
    "Total token throughput (tok/s)": "total_throughput",
    "Total Token throughput (tok/s)": "total_throughput",
    "Concurrency": "concurrency",
    "Accept length": "accept_length",
}
_SETTING_KEYS = {
    "Backend": "backend",
    "Traffic request rate": "request_rate",
    "Max request concurrency": "max_concurrency",
    "Max reqeuest concurrency": "max_concurrency",  # A typo in older SGLang versions.
    "Maximum request concurrency": "max_concurrency",
}
_KEYS = _COUNT_KEYS | _DECIMAL_KEYS | _SETTING_KEYS
_REQUIRED_LABELS = ("Successful requests", "Benchmark duration (s)", "Total input tokens")
# The totals that each rate divides by the duration.
_TOTAL_KEYS_BY_RATE = {
    "request_throughput": ("completed",),
    "output_throughput": ("total_output_tokens",),
    "total_throughput": ("total_input_tokens", "total_output_tokens"),
}

_ENTRY = re.compile(
    rf"(?<![\w-])({'|'.join(map(re.escape, _KEYS))}"
    r"|(Mean|Median|Max|P[\d.]+) (TTFT|TPOT|ITL|E2EL|E2E Latency) \(ms\)):([^\r\n]*)"
)
_TERMINATOR = re.compile(rf"={{40}}|{BANNER}")
_COUNT = re.compile(r"\d{1,15}")
_DECIMAL = re.compile(r"-?\d{1,15}\.\d\d|nan")
_SETTING = re.compile(r"[\w.+-]{1,40}|not set")


def parse_client_line(text: str) -> dict[str, Any] | None:
    """Return the client's arguments, if the first line of `text` prints them or is its command."""
    if "Namespace(" in (line := text.partition("\n")[0]):
        arguments = parse_namespace(line)
        return arguments if "num_prompts" in arguments else None
    command = parse_command(text)
    return parse_client_command(command) if command and not command.is_server else None


def parse_load_lines(text: str) -> dict[str, Any]:
    """Return the rate and concurrency that vLLM prints in the first three lines of `text`."""
    entries = _ENTRY.findall("\n".join(text.splitlines()[:3]))
    return {
        _SETTING_KEYS[label]: _parse_setting(value.strip())
        for label, _, _, value in entries
        if label in _SETTING_KEYS and _SETTING.fullmatch(value.strip())
    }


def parse_result_block(source: Source, text: str, arguments: dict[str, Any]) -> BenchServingRun:
    """Parse the block at the start of `text`, given the `arguments` that were printed before it.

    Raises:
        BadRecordError: The block is incomplete, inconsistent or from another benchmark.
    """
    values = _parse_entries(text)
    # Only the block identifies the run, so a copy without the arguments has the same id.
    run_id = stable_id("console", sorted(values.items()))
    _refine_rates(values)
    if not _is_result_of(values, arguments):
        arguments = {}
    if "backend" in values:
        run = _parse_sglang_result(source, values, arguments)
    else:
        run = _parse_vllm_result(source, values, arguments)
    run.run_id = run_id
    partial_run, metrics = run.partial_run, run.metrics
    if values["total_input_tokens"] == 0 and values["completed"]:  # The client did not count them.
        for key in (("input_tokens", "total"), ("input_tokens", "mean")):
            del metrics[key]
        metrics.pop(("total_tokens_per_s", "mean"), None)
    if ("itl_s", "mean") in metrics and "max_itl_ms" in values:
        metrics["itl_s", "max"] = values["max_itl_ms"] / 1000
    partial_run.piece, partial_run.folder = "console", source.directory
    partial_run.mean_input_tokens = metrics.get(("input_tokens", "mean"))
    partial_run.mean_output_tokens = metrics.get(("output_tokens", "mean"))
    return run


def _is_result_of(values: dict[str, Any], arguments: dict[str, Any]) -> bool:
    """Return whether the block can be the result of `arguments`. A command may not have run."""
    request_count = str(arguments.get("num_prompts"))
    if "backend" in values or not request_count.isdecimal():
        return True  # Some of SGLang's datasets do not take their size from `num_prompts`.
    if "failed" in values and arguments.get("dataset_name") == "random":
        return bool(values["completed"] + values["failed"] == int(request_count))
    return bool(values["completed"] <= int(request_count))


def _parse_entries(text: str) -> dict[str, Any]:
    end = _TERMINATOR.search(text, len(BANNER))
    if end is None or end[0] == BANNER:
        raise BadRecordError("result block is truncated: its closing line of `=` is missing")
    body = text[: end.start()]
    if "User throughput (tok/s)" in body:
        raise BadRecordError("result block of TensorRT-LLM's client, which is not supported")
    values: dict[str, Any] = {}
    for label, statistic, timing, padded_value in _ENTRY.findall(body):
        key = _KEYS.get(label) or f"{statistic}_{timing}_ms".lower().replace(" ", "_")
        value = padded_value.strip()
        if key in values:
            raise BadRecordError(f"result block has `{label}` twice")
        if label in _SETTING_KEYS and _SETTING.fullmatch(value):
            values[key] = _parse_setting(value)
        elif label in _COUNT_KEYS and _COUNT.fullmatch(value):
            values[key] = int(value)
        elif label not in _COUNT_KEYS and _DECIMAL.fullmatch(value):
            values[key] = float(value)
        else:
            raise BadRecordError(f"result block has an invalid value for `{label}`")
    for label in _REQUIRED_LABELS:
        if _KEYS[label] not in values:
            raise BadRecordError(f"result block has no `{label}`")
    if "total_output_tokens_retokenized" in values and "backend" not in values:
        raise BadRecordError("result block has no `Backend`")
    return values


def _parse_setting(value: str) -> str | None:
    return None if value in ("None", "not set") else value


def _refine_rates(values: dict[str, Any]) -> None:
    """Check each rate against its total, and derive it if the duration has more digits."""
    duration_s = values["duration"]
    for key, total_keys in _TOTAL_KEYS_BY_RATE.items():
        if key not in values or not values.keys() >= set(total_keys):
            continue
        rate, total = values[key], sum(values[total_key] for total_key in total_keys)
        if not abs(rate * duration_s - total) <= ROUNDING_ERROR * (rate + duration_s + 1):
            raise BadRecordError(
                f"result block is inconsistent: {key} is {rate}, "
                f"but the total is {total} in {duration_s} s"
            )
        if duration_s > rate:
            values[key] = total / duration_s


def _parse_sglang_result(
    source: Source, values: dict[str, Any], arguments: dict[str, Any]
) -> BenchServingRun:
    result = Document(select_settings(arguments, "sglang") | values, 0)
    run = parse_sglang_run(source, result)
    run.partial_run.model = result.text("model")
    run.partial_run.tokenizer = result.find_text("tokenizer")
    if seed := result.text("seed"):
        run.partial_run.labels = (run.partial_run.labels or {}) | build_labels({"seed": seed})
    if arguments.get("disable_ignore_eos"):
        run.partial_run.fixed_output_tokens = None
    # The other datasets do not take their size from `num_prompts`.
    if result.text("dataset_name") in ("random", "random-ids", "sharegpt"):
        request_count = run.partial_run.request_count = result.get_integer("num_prompts")
        if request_count is not None and request_count >= values["completed"]:
            run.metrics["n_requests", "total"] = request_count
            run.metrics["n_failed", "total"] = request_count - values["completed"]
    return run


def _parse_vllm_result(
    source: Source, values: dict[str, Any], arguments: dict[str, Any]
) -> BenchServingRun:
    settings = select_settings(arguments, "vllm")
    ignores_eos = settings.pop("ignore_eos", False)
    settings["model_id"] = settings.pop("model", None)
    settings["tokenizer_id"] = settings.pop("tokenizer", None)
    # The versions that count failures also print the rate, unless it is unlimited.
    if "request_rate" not in settings and "failed" in values:
        settings["request_rate"] = "inf"
    if settings.get("request_rate") not in (None, "inf"):
        values.pop("request_rate", None)  # The argument is not rounded.
    values["total_token_throughput"] = values.pop("total_throughput", None)
    run = parse_vllm_run(source, Document(settings | values, 0))
    run.partial_run.labels = {
        key: value
        for key, value in (run.partial_run.labels or {}).items()
        if not key.startswith(("random_", "prefix_repetition_"))  # The workload has these.
    }
    if not ignores_eos:
        run.partial_run.fixed_output_tokens = None
    return run
