"""Reader of GPUStack benchmarks: a detail, a list page, per-stage results or a YAML export.

{"id": 7, "name": "demo-7b-r4", "model_instance_name": "demo-7b-abcde", "request_rate": 4,
 "time_to_first_token_mean": 264.7, "raw_metrics": {"benchmarks": [...]}, "snapshot": {...}}

Benchmark ids are not unique across servers, and an export has none, so `run_id` hashes the metric
values. Per-stage results join their detail on the stage that both contain: the peak, or the
recommended one under an SLO. A stage's `stage_key` therefore lists the fingerprints of all stages.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pipeline.ids import stable_id
from pipeline.readers.gpustack.deployment import parse_run_settings
from pipeline.readers.guidellm import load_points
from pipeline.readers.guidellm.load_points import (
    get_count,
    get_measured_number,
    get_non_negative_number,
)
from pipeline.readers.identity import identify, split_identity
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document, read_list_items
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.parsing.timestamps import parse_iso_timestamp
from pipeline.readers.parsing.yaml_documents import find_first_yaml_key, read_json_or_yaml
from pipeline.readers.shared.request_metrics import MetricValues
from pipeline.secrets import redact_text

# An export outranks a list item, because only the export has `raw_metrics`.
DETAIL_PRECEDENCE, EXPORT_PRECEDENCE, LIST_ITEM_PRECEDENCE = 3, 2, 1
# A long `raw_metrics` separates the flat metrics from the settings, so the head may have only one.
_SIGNATURE_KEYS = (
    ("model_instance_name", "request_rate"),
    ("inter_token_latency_mean", "input_tokens_per_second_mean"),
)
_FLAT_TIMINGS = {
    (metric, statistic): (f"{key.removesuffix('_ms')}_{statistic}", per_second)
    for metric, (key, per_second) in (
        load_points.TIMINGS | {"itl_s": ("itl_per_chunk", 1000)}
    ).items()
    for statistic in ("mean", "p95", "p99")
}


@dataclass(frozen=True)
class _Measurement:
    metric_values: MetricValues
    columns: dict[str, Any]
    fingerprint: str | None  # Hash of the flat metrics; None if the payload has no values.


@dataclass(frozen=True)
class _Stage:
    run_id: str
    measurement: _Measurement
    strategy_type: str | None
    rate: float | None  # None for a saturation probe.


def recognises(head: FileHead) -> bool:
    """Return whether the file is a GPUStack benchmark payload."""
    if head.looks_like_json:
        is_results = head.text.startswith("[") and head.mentions("benchmark_id", "sequence")
        return is_results or any(head.mentions(*keys) for keys in _SIGNATURE_KEYS)
    return find_first_yaml_key(head) == "benchmarks" and any(
        all(f" {key}:" in head.text for key in keys) for keys in _SIGNATURE_KEYS
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add one run per benchmark or stage, with its reported metrics, to `output`."""
    stages: dict[tuple[Source, int | None], list[_Stage]] = defaultdict(list)

    def read_document(source: Source, document: Document) -> None:
        if "benchmark_id" in document.values:
            stage = _parse_stage(document)
            stages[source, document.get_integer("benchmark_id")].append(stage)
        elif key := next((k for k in ("items", "benchmarks") if k in document.values), None):
            read_list_items(source, output, document, key, partial(_add_benchmark, source, output))
        else:
            _add_benchmark(source, output, document)

    read_json_or_yaml(sources, output, read_document)
    for (source, _), benchmark_stages in stages.items():
        _add_stages(source, output, benchmark_stages)


def _add_benchmark(source: Source, output: ReaderOutput, benchmark: Document) -> None:
    if "model_instance_name" not in benchmark.values:
        raise BadRecordError("model_instance_name is missing")
    raw_points = benchmark.get_object("raw_metrics").get_list("benchmarks") or [{}]
    point = Document(raw_points[0], benchmark.line, "raw_metrics.benchmarks[0].")
    measurement = _parse_measurement(benchmark, point)
    has_raw_metrics = "raw_metrics" in benchmark.values
    if not (
        has_raw_metrics
        or measurement.fingerprint
        or benchmark.text("state") in ("error", "stopped")
    ):
        return  # A list item without results yet. The run is added from its later detail.

    name = benchmark.text("name") or source.stem
    load = _parse_offered_load(benchmark, point)
    precedence = LIST_ITEM_PRECEDENCE
    if has_raw_metrics:
        precedence = DETAIL_PRECEDENCE if "id" in benchmark.values else EXPORT_PRECEDENCE
    run = PartialRun(
        **measurement.columns,
        **load,
        **parse_run_settings(benchmark),
        **vars(split_identity(source.folders, name)),
        precedence=precedence,
        stage_key=measurement.fingerprint,
    )
    run.config = redact_text(name)
    run.started_at = run.started_at or parse_iso_timestamp(benchmark, "created_at")
    instance = benchmark.text("model_instance_name")
    run_id = stable_id("gpustack", name, instance, measurement.fingerprint)
    _add_run_with_metrics(source, output, run_id, measurement.metric_values, run)


def _parse_stage(row: Document) -> _Stage:
    measurement = _parse_measurement(row, row.get_object("raw_metrics"))
    strategy_type = row.text("strategy_type")
    rate = get_non_negative_number(row, "rate")
    if strategy_type == "concurrent":
        rate = get_count(row, "rate")
    stage_ids = row.get_integer("benchmark_id"), row.get_integer("sequence")
    run_id = stable_id("gpustack", *stage_ids, measurement.fingerprint)
    return _Stage(run_id, measurement, strategy_type, rate)


def _add_stages(source: Source, output: ReaderOutput, stages: list[_Stage]) -> None:
    stage_key = " ".join(filter(None, (stage.measurement.fingerprint for stage in stages)))
    identity = vars(identify(source.folders, source.stem.removesuffix(".results")))
    for stage in stages:
        metric_values, rate = stage.measurement.metric_values, stage.rate
        if len(stages) == 1 and stage.strategy_type != "concurrent":
            rate = _normalize_request_rate(rate, metric_values["n_requests", "total"])
        has_start_time = stage.measurement.columns["started_at"] is not None
        run = PartialRun(
            **stage.measurement.columns,
            **identity,
            **_build_load_columns(rate or math.inf, stage.strategy_type == "concurrent"),
            precedence=DETAIL_PRECEDENCE if has_start_time else LIST_ITEM_PRECEDENCE,
            is_warmup=stage.rate is None,
            is_stage=True,
            stage_key=stage_key or None,
        )
        _add_run_with_metrics(source, output, stage.run_id, metric_values, run)


def _add_run_with_metrics(
    source: Source,
    output: ReaderOutput,
    run_id: str,
    metric_values: MetricValues,
    run: PartialRun,
) -> None:
    run.tool, run.piece, run.folder = "gpustack", "benchmark", str(source.path.parent)
    if output.add_partial_run(source, run_id, run):
        output.add_figures(source, run_id, metric_values)


def _parse_measurement(flat_metrics: Document, point: Document) -> _Measurement:
    """Use the metrics of the GuideLLM `point` if present, else their top-level (flat) subset."""
    metric_values: MetricValues = {
        (canonical_name, "total"): get_count(flat_metrics, f"request_{key}")
        for canonical_name, key in load_points.COUNTS.items()
    }
    for metric_key, (key, per_second) in _FLAT_TIMINGS.items():
        value = get_measured_number(flat_metrics, key)
        metric_values[metric_key] = value and value / per_second
    for key in load_points.PRODUCER_RATES:
        metric_values[f"guidellm_{key}", "mean"] = get_measured_number(flat_metrics, f"{key}_mean")
    metric_values["requests_per_s", "mean"] = metric_values["guidellm_requests_per_second", "mean"]
    metric_values["requests_in_flight", "mean"] = get_measured_number(
        flat_metrics, "request_concurrency_mean"
    )
    fingerprint = stable_id(*metric_values.values()) if any(metric_values.values()) else None
    if point.values.get("metrics"):
        itl_values = {key: value for key, value in metric_values.items() if key[0] == "itl_s"}
        metric_values = load_points.parse_metric_values(point) | itl_values
    columns = load_points.get_measured_columns(point, metric_values)
    return _Measurement(metric_values, columns, fingerprint)


def _parse_offered_load(benchmark: Document, point: Document) -> dict[str, Any]:
    is_concurrency = benchmark.text("load_type") == "concurrency"
    get_value = benchmark.get_integer if is_concurrency else benchmark.number
    if benchmark.get_list("stages") or benchmark.text("auto_tune") in ("True", "true"):
        # A staged benchmark reports one of its stages; its `request_rate` is an unused default.
        strategy = point.get_object("config").get_object("strategy")
        if strategy.values:
            return load_points.parse_load_columns(strategy)
        rate = get_value("recommended_rate") or get_value("peak_rate")
        return _build_load_columns(rate, is_concurrency)
    rate, request_count = get_value("request_rate"), benchmark.get_integer("total_requests")
    if not is_concurrency:
        rate = _normalize_request_rate(rate, request_count)
    if benchmark.values.get("max_seconds") or (request_count or 0) <= 0:
        request_count = None
    return _build_load_columns(rate, is_concurrency) | {"request_count": request_count}


def _normalize_request_rate(rate: float | None, request_count: float | None) -> float | None:
    """GPUStack stores "unlimited" as the number of requests, or as 1000 if that is not set."""
    return math.inf if rate is not None and (rate <= 0 or rate == (request_count or 1000)) else rate


def _build_load_columns(rate: float | None, is_concurrency: bool) -> dict[str, Any]:
    if is_concurrency and rate and rate < math.inf:
        return {"request_rate": math.inf, "concurrency": int(rate)}
    return {"request_rate": rate, "concurrency": None}
