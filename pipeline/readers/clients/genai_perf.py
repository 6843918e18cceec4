"""Reader of GenAI-Perf's `profile_export_genai_perf.json`: statistics of responses that had text.

{"request_throughput": {"unit": "requests/sec", "avg": 2.0},
 "request_latency": {"unit": "ms", "avg": 990.0, "p50": 985.0, ...}, "input_config": {...}}

`input_config` is flat in older versions, and has sections in newer ones.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from pipeline.ids import stable_id
from pipeline.readers.clients import results
from pipeline.readers.clients.statistics import compute_duration_s, parse_statistics
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.shared.request_metrics import MetricValues, drop_metrics
from pipeline.secrets import safe_labels

TIMINGS = {
    "request_latency": "latency_s",
    "time_to_first_token": "ttft_s",
    "inter_token_latency": "tpot_s",
}
# The path in the nested layout of each key of the flat layout.
NESTED_PATHS = {
    "model": "model_names",
    "tokenizer": "tokenizer.name",
    "concurrency": "perf_analyzer.stimulus.concurrency",
    "request_rate": "perf_analyzer.stimulus.request_rate",
    "request_count": "perf_analyzer.measurement.num",
    "measurement_mode": "perf_analyzer.measurement.mode",
    "streaming": "endpoint.streaming",
    "endpoint_type": "endpoint.type",
    "service_kind": "endpoint.service_kind",
    "backend": "endpoint.backend",
    "synthetic_input_tokens_mean": "input.synthetic_tokens.mean",
    "synthetic_input_tokens_stddev": "input.synthetic_tokens.stddev",
    "output_tokens_mean": "input.output_tokens.mean",
    "output_tokens_stddev": "input.output_tokens.stddev",
    "num_prefix_prompts": "input.prefix_prompt.num",
    "prefix_prompt_length": "input.prefix_prompt.length",
    "num_sessions": "input.sessions.num",
    "session_turns_mean": "input.sessions.turns.mean",
    "extra_inputs": "input.extra",
    "prompt_source": "input.prompt_source",
    "input_file": "input.file",
}
# These say nothing about the model.
_DEFAULT_TOKENIZERS = ("hf-internal-testing/llama-tokenizer", "gpt2")
_DEFAULT_NAMES = re.compile(
    r"-(?:openai|triton|tensorrtllm_engine)(?:-\w+)?-(?:concurrency|request_rate)[\d.]+$"
    r"|^profile_export|_genai_perf$"
)


def recognises(head: FileHead) -> bool:
    """Return whether the file is a summary. Raise `SkipFileError` for the other artifacts."""
    if not head.looks_like_json:
        if head.source.stem.endswith("_genai_perf") and head.text.startswith("Metric"):
            raise SkipFileError("GenAI-Perf's summary as CSV, which duplicates the JSON summary")
        return False
    if head.mentions("experiments", "experiment", "requests", "timestamp"):
        raise SkipFileError("GenAI-Perf's raw export, which has prompts but no token counts")
    if head.source.stem in ("inputs", "llm_inputs") and (
        head.mentions("data", "payload") or head.mentions("data", "text_input")
    ):
        raise SkipFileError("GenAI-Perf's prompts, which are never stored")
    return head.mentions("request_throughput", "unit", "avg") and (
        head.source.stem.endswith("_genai_perf")
        or head.mentions("input_config", "subcommand", "service_kind")
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add each summary's run and reported metrics to `output`."""
    results.read_json_results(sources, output, _parse_file)


def _parse_file(source: Source, content: Any) -> Iterator[results.ClientResult]:
    summary = Document(content, line=1)
    config = _flatten_config(summary.get_object("input_config"))
    metrics = _parse_metrics(summary)
    if config.values.get("streaming") is False:
        metrics = drop_metrics(metrics, {"ttft_s"})
    yield results.ClientResult(
        "genai_perf",
        results.remove_default_names([*source.folders, source.stem], _DEFAULT_NAMES),
        columns=_parse_settings(config),
        metrics=metrics,
        # Stores of format 1 hold these runs as AIPerf's, under this id.
        run_id=stable_id(source.id_directory, "aiperf", source.stem.removeprefix("profile_export")),
    )


def _flatten_config(config: Document) -> Document:
    if "perf_analyzer" not in config.values:
        return config
    values = {}
    for key, path in NESTED_PATHS.items():
        value: Any = config.values
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        values[key] = None if value == "" else value  # This layout writes an unset value as "".
    return Document(values, config.line, "input_config.")


def _parse_metrics(summary: Document) -> MetricValues:
    def get_mean(key: str, legacy_key: str = "") -> float | None:
        return summary.get_object(key if key in summary.values else legacy_key).number("avg")

    if (sent_per_s := get_mean("request_throughput")) is None:
        raise BadRecordError("request_throughput is missing")
    output_length = get_mean("output_sequence_length", "num_output_token")
    output_per_s = get_mean("output_token_throughput")
    # `request_throughput` also counts the responses without text, which nothing else does.
    success_per_s = output_per_s / output_length if output_per_s and output_length else None
    is_generative = "output_token_throughput" in summary.values
    metrics: MetricValues = {
        ("input_tokens", "mean"): get_mean("input_sequence_length", "num_input_token"),
        ("output_tokens", "mean"): output_length,
        ("output_tokens_per_s", "mean"): output_per_s,
        ("requests_per_s", "mean"): success_per_s if is_generative else sent_per_s,
    }
    for key, metric in TIMINGS.items():
        timing = summary.get_object(key)
        metrics |= parse_statistics(timing, metric, timing.text("unit"))
    success_count = summary.get_object("request_count").get_integer("avg")
    if success_count == 0:
        return {("n_success", "total"): 0}
    duration_s = compute_duration_s(success_count, metrics["requests_per_s", "mean"])
    metrics["n_success", "total"] = success_count
    if success_count and duration_s:
        if not success_count - 0.5 < (sent_count := duration_s * sent_per_s) < 2**53:
            raise BadRecordError("request_throughput contradicts output_token_throughput")
        metrics |= results.build_counts(success_count, round(sent_count) - success_count)
        metrics["wall_clock_s", "total"] = duration_s
    return metrics


def _parse_settings(config: Document) -> dict[str, Any]:
    model, tokenizer = config.values.get("model"), config.find_text("tokenizer")
    is_counted = config.text("measurement_mode") in (None, "request_count")
    dataset = config.text("input_dataset") or PurePosixPath(config.text("input_file") or "").stem
    is_synthetic = config.text("prompt_source") in (None, "synthetic") and not dataset
    labels = {key: config.values.get(key) for key in ("endpoint_type", "streaming")}
    return {
        "model": ",".join(map(str, model)) if isinstance(model, list) else config.text("model"),
        "tokenizer": None if tokenizer in _DEFAULT_TOKENIZERS else tokenizer,
        "concurrency": config.get_integer("concurrency") or None,
        "request_rate": config.number("request_rate") or None,
        "request_count": (is_counted and config.get_integer("request_count")) or None,
        # For other servers, `backend` keeps its default value.
        "engine": config.text("backend") if config.text("service_kind") == "triton" else None,
        "labels": safe_labels(labels | {"dataset_name": dataset or None}),
        **(_parse_workload(config) if is_synthetic else {}),
    }


def _parse_workload(config: Document) -> dict[str, Any]:
    extra = config.get_object("extra_inputs")
    output_length = config.number("output_tokens_mean")
    if not output_length or output_length < 0:
        output_length = extra.number("max_tokens")
    prefix_count = config.number("num_prefix_prompts")
    return results.build_random_workload(
        config.number("synthetic_input_tokens_mean"),
        output_length,
        {
            "input_stddev": config.number("synthetic_input_tokens_stddev"),
            "output_stddev": config.number("output_tokens_stddev"),
            "prefix_count": prefix_count,
            "prefix_tokens": prefix_count and config.number("prefix_prompt_length"),
            "turns": config.number("num_sessions") and config.number("session_turns_mean"),
        },
        is_eos_ignored=extra.values.get("ignore_eos") in (True, "true")
        or extra.number("min_tokens") == output_length,
    )
