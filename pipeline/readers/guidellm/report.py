"""Reader of GuideLLM reports (0.1 and later) in JSON or YAML. Each load point is a run.

{"args": {"data": ["prompt_tokens=256,output_tokens=128"]}, "benchmarks": [{
  "config": {"id_": "c87537cd", "strategy": {"type_": "concurrent", "streams": 4}},
  "scheduler_metrics": {...}, "metrics": {...}, "requests": {"successful": [...]}}]}
"""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypedDict

import msgspec

from pipeline.ids import stable_id
from pipeline.readers.guidellm import load_points
from pipeline.readers.guidellm.requests import (
    LAYOUTS,
    LegacyRequest,
    LegacyRequestKey,
    Request,
    RequestBuffer,
)
from pipeline.readers.guidellm.workload import parse_workload
from pipeline.readers.identity import identify
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import (
    BadRecordError,
    Document,
    read_documents,
    read_list_items,
)
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.record_validation import validate_records
from pipeline.readers.parsing.source import Source
from pipeline.readers.parsing.yaml_documents import (
    Read,
    find_first_yaml_key,
    read_json_or_yaml,
    read_single_document,
)
from pipeline.readers.shared.prompt_filter import remove_prompts
from pipeline.readers.shared.request_metrics import MetricValues
from pipeline.secrets import redact_json, safe_labels

MAX_REPORT_BYTES = 1 << 30
_SEARCH_BLOCK_BYTES = 1 << 20
_TOP_LEVEL_KEYS = ("args", "benchmarks", "config", "metadata")
_FIRST_JSON_KEY = re.compile(r'\{\s*"(\w+)"')
_SIGNATURE_KEYS = (b"scheduler_metrics", b"run_stats", b"decode_times")
_STATUSES = ("successful", "errored", "incomplete")


class _RequestLists(TypedDict, total=False):
    successful: list[Request] | None
    errored: list[Request] | None
    incomplete: list[Request] | None


class _LegacyPoint(TypedDict, total=False):
    mode: Any
    rate: Any
    results: list[LegacyRequest]
    errors: list[LegacyRequest]


class _Benchmark(TypedDict, total=False):
    id_: Any
    args: Any
    config: Any
    worker: Any
    request_loader: Any
    extras: Any
    start_time: Any
    end_time: Any
    duration: Any
    request_totals: Any
    scheduler_metrics: Any
    metrics: Any
    requests: _RequestLists | None
    benchmarks: list[_LegacyPoint]


class _Report(TypedDict, total=False):
    """The keys to decode. Skipping all others saves most of the time and memory."""

    metadata: Any
    args: Any
    config: Any
    benchmarks: list[_Benchmark]


@dataclass(frozen=True)
class _LoadPoint:
    run_id: str
    run: PartialRun
    metric_values: MetricValues
    layout: type[msgspec.Struct]
    requests: dict[str, list[Any]]  # By status.
    window_s: tuple[float | None, float | None] = (None, None)


def recognises(head: FileHead) -> bool:
    """Return whether the file is a GuideLLM report."""
    if head.text.startswith("{"):
        if head.lines[0].rstrip().endswith("}") and any(map(str.strip, head.lines[1:])):
            # JSON Lines: one document per line.
            return head.mentions("benchmarks") and _has_signature_key(head.data)
        first_key = _FIRST_JSON_KEY.match(head.text)
        is_candidate = head.mentions("benchmarks") or bool(
            first_key and first_key[1] in _TOP_LEVEL_KEYS
        )
    else:
        key = find_first_yaml_key(head)
        is_candidate = key in _TOP_LEVEL_KEYS or (key is not None and "\nbenchmarks:" in head.text)
    return is_candidate and _scan_for_signature_key(head.source)


def _has_signature_key(data: bytes) -> bool:
    return any(key + end in data for key in _SIGNATURE_KEYS for end in (b'"', b":"))


def _scan_for_signature_key(source: Source) -> bool:
    """Search beyond the head: long `args` or sorted keys can put the key at any offset."""
    tail = b""
    with source.open() as file:
        for _ in range(MAX_REPORT_BYTES // _SEARCH_BLOCK_BYTES):
            block = file.read(_SEARCH_BLOCK_BYTES)
            if not block or _has_signature_key(tail + block):
                return bool(block)
            tail = block[-32:]
    return False


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add each load point's run, reported metrics and requests to `output`."""
    buffers = {layout: RequestBuffer(layout, output) for layout in LAYOUTS}

    def read_report(source: Source, report: Document) -> None:
        points = _parse_load_points(source, output, report)
        for point_number, point in enumerate(points, start=1):
            if _add_run(source, output, point):
                _add_requests(
                    source, output, point, buffers[point.layout], report.line, point_number
                )

    read_json_or_yaml(sources, output, read_report, _read_json)
    for request_buffer in buffers.values():
        request_buffer.flush()


def _read_json(sources: Sequence[Source], output: ReaderOutput, read: Read) -> None:
    for source in sources:
        if (report := _decode_report(source)) is None:
            # The generic parser accepts NaN and reports the position of a syntax error.
            read_documents([source], output, read)
        else:
            read_single_document(source, report, read)


def _decode_report(source: Source) -> _Report | None:
    with source.open() as file:
        data = file.read(MAX_REPORT_BYTES).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(data, type=_Report)
    except (ValueError, RecursionError):
        return None


def _parse_load_points(source: Source, output: ReaderOutput, report: Document) -> list[_LoadPoint]:
    def parse_benchmark(benchmark: Document) -> list[_LoadPoint]:
        if "benchmarks" not in benchmark.values:
            return [_parse_load_point(report, benchmark)]
        parse_point = partial(_parse_legacy_point, benchmark.get_object("args"))
        return read_list_items(source, output, benchmark, "benchmarks", parse_point)

    points = list(chain(*read_list_items(source, output, report, "benchmarks", parse_benchmark)))
    if not points:
        raise BadRecordError("the report has no benchmarks")
    return points


def _parse_load_point(report: Document, point: Document) -> _LoadPoint:
    if not point.get_object("metrics").values:
        raise BadRecordError("metrics is missing")
    report_config = report.get_object("config")
    if "config" in point.values:
        config = point.get_object("config")
        point_id, model = config.text("id_"), config.get_object("backend").text("model")
        spec = report_config.get_object("spec")
        data = spec.values.get("data") or report.get_object("args").values.get("data")
        labels = report_config.get_object("metadata").get_object("labels").values
    else:  # GuideLLM 0.2 and 0.3.
        config = point.get_object("args")
        point_id, model = point.text("id_"), point.get_object("worker").text("backend_model")
        data = point.get_object("request_loader").values.get("data")
        labels = point.get_object("extras").values
    strategy, metric_values = config.get_object("strategy"), load_points.parse_metric_values(point)
    version = report.get_object("metadata").text("guidellm_version")
    labels = remove_prompts(labels)
    labels |= {"strategy": strategy.text("type_"), "guidellm_version": version}
    if (time_scale := strategy.number("time_scale")) is not None:
        labels["time_scale"] = f"{time_scale:g}"
    run = PartialRun(
        **load_points.get_measured_columns(point, metric_values),
        **load_points.parse_load_columns(strategy),
        **parse_workload(data),
        request_count=load_points.parse_request_count(config),
        model=model,
        tokenizer=report.find_text("config", "spec", "tokenizer", "model")
        or report.find_text("args", "processor")
        or point.find_text("request_loader", "processor"),
        labels=safe_labels(labels),
    )
    requests = {status: point.get_object("requests").get_list(status) or [] for status in _STATUSES}
    window_s = (
        load_points.get_non_negative_number(point, "start_time"),
        load_points.get_non_negative_number(point, "end_time"),
    )
    # Stored ids were computed without these metrics.
    excluded_keys = (load_points.GOODPUT, load_points.PEAK_IN_FLIGHT)
    id_values = {key: value for key, value in metric_values.items() if key not in excluded_keys}
    run_id = stable_id("guidellm", point_id or (window_s, id_values))
    return _LoadPoint(run_id, run, metric_values, Request, requests, window_s)


def _parse_legacy_point(args: Document, point: Document) -> _LoadPoint:
    """Parse a GuideLLM 0.1 point, which has no summary metrics, id or fixed output length."""
    requests = {
        "successful": point.get_list("results") or [],
        "errored": point.get_list("errors") or [],
    }
    mode = point.text("mode")
    strategy = Document({"type_": mode, "rate": point.values.get("rate")}, point.line)
    # `run_id` hashes this dictionary, including its key order.
    columns = {
        **load_points.parse_load_columns(strategy),
        "workload": parse_workload(args.values.get("data")).get("workload"),
        "model": redact_json(args.text("model")),
        "labels": safe_labels({"strategy": mode}),
    }
    first_request_keys = [
        [LegacyRequestKey(request) for request in segment[:1]]
        for records in requests.values()
        for _, segment in validate_records(records, LegacyRequest, [])
    ]
    run_id = stable_id("guidellm", columns, first_request_keys[:1])
    return _LoadPoint(run_id, PartialRun(**columns), {}, LegacyRequest, requests)


def _add_run(source: Source, output: ReaderOutput, point: _LoadPoint) -> bool:
    run = msgspec.structs.replace(
        point.run,
        tool="guidellm",
        piece="report",
        # Among duplicates, prefer the report with the most requests.
        precedence=sum(map(len, point.requests.values())),
        folder=str(source.path.parent),
        is_warmup="__satprobe" in source.stem,  # GPUStack's file name for a saturation probe.
        **vars(identify(source.folders, source.stem)),
    )
    is_new = output.add_partial_run(source, point.run_id, run)
    if is_new:
        output.add_figures(source, point.run_id, point.metric_values)
    return is_new


def _add_requests(
    source: Source,
    output: ReaderOutput,
    point: _LoadPoint,
    request_buffer: RequestBuffer,
    line: int,
    point_number: int,
) -> None:
    point_columns: dict[str, Any] = {"run_id": point.run_id, "source_id": source.id}
    point_columns |= dict(zip(("window_start_s", "window_end_s"), point.window_s, strict=True))
    position = 1
    for status, records in point.requests.items():
        errors = request_buffer.add_records(records, position, point_columns | {"status": status})
        for index, reason in errors:
            location = f"point {point_number}, {status} request {index + 1}"
            output.reject_record(source, line, f"{location}: {reason}")
        position += len(records)
