"""Reader of inference-perf's `stage_N_lifecycle_metrics.json`, and of the `config.yaml` beside it.

{"load_summary": {"count": 60, "requested_rate": 2.0},
 "successes": {"count": 60, "latency": {"request_latency": {"mean": 0.5, "median": 0.5, ...}}},
 "failures": {"count": 0}}
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.readers.clients import results
from pipeline.readers.clients.statistics import compute_duration_s, parse_numbers, parse_statistics
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.parsing.yaml_documents import read_json_or_yaml
from pipeline.readers.shared.client_options import format_shared_prefix_workload
from pipeline.readers.shared.request_metrics import MetricValues
from pipeline.secrets import safe_labels

TOOL = "inference_perf"
RATES = {
    "requests_per_sec": ("requests_per_s", "mean"),
    "output_tokens_per_sec": ("output_tokens_per_s", "mean"),
    "total_tokens_per_sec": ("total_tokens_per_s", "mean"),
}
# The saved copy has every section. A configuration that a user wrote rarely does.
_CONFIG_SECTIONS = ("api", "data", "load", "metrics", "report", "storage", "server", "tokenizer")
_DEFAULT_NAMES = re.compile(r"stage_\d+_lifecycle_metrics")


def recognises(head: FileHead) -> bool:
    """Return whether the file is a stage or the configuration. Skip the other reports."""
    stem = head.source.stem
    if not head.looks_like_json:
        if stem.startswith("benchmark_report") and "\nscenario:" in head.text:
            raise SkipFileError("llm-d's benchmark report, which is converted from a result file")
        return stem == "config" and all(f"\n{key}:" in f"\n{head.text}" for key in _CONFIG_SECTIONS)
    if stem.endswith("per_request_lifecycle_metrics"):
        raise SkipFileError("inference-perf's requests, which have prompts but no stage number")
    if stem.endswith("session_lifecycle_metrics"):
        raise SkipFileError("inference-perf's session statistics, which are not request metrics")
    if not head.mentions("load_summary", "successes"):
        return False
    if stem.startswith("adapter_"):
        raise SkipFileError("inference-perf's report of one adapter, which is part of a stage")
    return True


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add a run per stage, and the settings that the stages of a directory share."""

    def read_config(source: Source, config: Document) -> None:
        result = results.ClientResult(TOOL, (), role="settings", columns=_parse_config(config))
        results.add_result(source, output, result)

    read_json_or_yaml([each for each in sources if each.stem == "config"], output, read_config)
    stages = [source for source in sources if source.stem != "config"]
    results.read_json_results(stages, output, _parse_stage)


def _parse_stage(source: Source, content: Any) -> Iterator[results.ClientResult]:
    report = Document(content, line=1)
    load = report.get_object("load_summary")
    if not load.values:
        raise SkipFileError("inference-perf's Prometheus statistics, which the server measured")
    if "requested_rate" not in load.values:
        raise SkipFileError(
            "inference-perf's summary, which pools all stages: ingest the `per_stage` reports"
        )
    metrics = _parse_metrics(report)
    has_rate = load.values.get("concurrency") is None
    if has_rate and (delay_s := load.get_object("schedule_delay").number("mean")):
        metrics["queue_s", "mean"] = max(delay_s, 0)
    yield results.ClientResult(
        TOOL,
        [*source.folders, _DEFAULT_NAMES.sub("", source.stem)],
        source.stem,
        columns={
            "concurrency": load.get_integer("concurrency"),
            # With a concurrency, `requested_rate` holds the number of requests.
            "request_rate": load.number("requested_rate") if has_rate else None,
            "request_count": load.get_integer("count"),
        },
        metrics=metrics,
        inherits_settings=True,
    )


def _parse_metrics(report: Document) -> MetricValues:
    successes = report.get_object("successes")
    success_count = successes.get_integer("count")
    metrics = results.build_counts(
        success_count, report.get_object("failures").get_integer("count")
    )
    metrics["wall_clock_s", "total"] = report.number("benchmark_time_seconds")
    if not success_count:
        return metrics
    metrics |= parse_numbers(successes.get_object("throughput"), RATES)
    # `inter_token_latency` is never the gap between chunks, and before 0.5 neither is TPOT ours.
    timings = {"request_latency": "latency_s", "time_to_first_token": "ttft_s"}
    if "benchmark_time_seconds" in report.values:
        timings["time_per_output_token"] = "tpot_s"
    else:
        rate = metrics.get(("requests_per_s", "mean"))
        metrics["wall_clock_s", "total"] = compute_duration_s(success_count, rate)
    for key, metric in timings.items():
        metrics |= parse_statistics(successes.get_object("latency").get_object(key), metric)
    input_key = "prompt_len" if "prompt_len" in successes.values else "prompt_tokens"
    return metrics | {
        ("input_tokens", "mean"): successes.get_object(input_key).number("mean"),
        ("output_tokens", "mean"): successes.get_object("output_len").number("mean"),
    }


def _parse_config(config: Document) -> dict[str, Any]:
    api, data, server = map(config.get_object, ("api", "data", "server"))
    workload = {}
    if data.text("type") in ("random", "synthetic"):
        input_length, input_stddev = _parse_distribution(data.get_object("input_distribution"))
        output_length, output_stddev = _parse_distribution(data.get_object("output_distribution"))
        workload = results.build_random_workload(
            input_length,
            output_length,
            {"input_stddev": input_stddev, "output_stddev": output_stddev},
            is_eos_ignored=server.values.get("ignore_eos") is True,
        )
    elif data.text("type") == "shared_prefix":
        workload = _parse_shared_prefix_workload(data.get_object("shared_prefix"))
    labels = {
        "dataset_name": None if workload else data.text("type"),
        "endpoint_type": api.text("type"),
        "streaming": api.values.get("streaming"),
        "arrival_pattern": config.get_object("load").text("type"),
    }
    if data.text("type") == "shared_prefix" and not workload:
        labels["shared_prefix"] = data.values.get("shared_prefix")
    return {
        "model": server.text("model_name"),
        "tokenizer": config.find_text("tokenizer", "pretrained_model_name_or_path"),
        "engine": server.text("type"),
        "labels": safe_labels(labels),
        **workload,
    }


def _parse_distribution(distribution: Document) -> tuple[float | None, float | None]:
    """Return the mean and standard deviation. Equal bounds override the defaults of both."""
    minimum = distribution.number("min")
    if minimum and minimum == distribution.number("max"):
        return minimum, None
    return distribution.number("mean"), distribution.number("std_dev")


def _parse_shared_prefix_workload(settings: Document) -> dict[str, Any]:
    """Return the workload of every stage. Measured lengths grow with the conversations."""
    spreads = []

    def get_amount(key: str, other_key: str = "") -> int | None:
        """Return `key`, which `other_key` renames or replaces with a distribution."""
        if settings.values.get(other_key) is not None:
            key = other_key
        if not isinstance(settings.values.get(key), dict):
            return settings.get_integer(key)
        mean, stddev = _parse_distribution(settings.get_object(key))
        if stddev:
            spreads.append(f"{key.partition('_')[0]}_stddev={stddev:g}")
        return round(mean) if mean and mean < 1e9 else None

    name = format_shared_prefix_workload(
        get_amount("system_prompt_len"),
        get_amount("question_len", "question_distribution"),
        get_amount("output_len", "output_distribution"),
        get_amount("num_groups", "num_unique_system_prompts"),
    )
    if name is None:
        return {}
    if user_count := get_amount("num_prompts_per_group", "num_users_per_system_prompt"):
        name += f" users={user_count}"
    if settings.values.get("enable_multi_turn_chat") is True:
        name += " multi-turn"
    return {"workload": " ".join([name, *spreads])}
