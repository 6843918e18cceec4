"""Reader of `probe` reports and of `worker_context_probe.py` reports, whose schema they extend.

{"platform": "Linux-6.1", "verification_ms": 310.2, "worker_sha256": "10e0...", "samples": [
  {"repeat": 0, "role": "query", "hello": {"context_tokens": 512}, "startup_ms": 125.7,
   "ready_memory": {"Pss_bytes": 112452608}, "first_query_ms": 18.2, "worker": {"encode_ms": 17},
   "after_query_memory": {"Pss_bytes": 112636928}}],
 "failures": [{"repeat": 0, "role": "indexing", "failure": "no hello within 120 s"}]}
"""

import sys
from collections.abc import Sequence
from typing import Any

from pipeline.ids import stable_id
from pipeline.readers.identity import split_identity
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document, read_documents
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.collector_runs import get_unix_time
from pipeline.secrets import is_secret
from pipeline.tables import WORKER_SAMPLES
from pipeline.tables.collected import MEMORY, MOMENTS


def recognises(head: FileHead) -> bool:
    """Return whether the file is a worker probe report."""
    return head.looks_like_json and (
        head.mentions("samples", "worker_sha256") or head.mentions("samples", "ready_memory")
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add one `worker_samples` row per sample or failure to `output`."""
    seen_keys: set[tuple[object, ...]] = set()

    def read_report(source: Source, report: Document) -> None:
        report_columns = _parse_report_columns(source, report)
        rows, errors = [], []
        for key in ("samples", "failures"):
            for item_number, item in enumerate(report.get_list(key) or [], start=1):
                try:
                    row = report_columns | _parse_sample(Document(item, report.line))
                    sample_key = (source, row["probe_id"], row["rep"], row["role"])
                    if sample_key in seen_keys:
                        raise BadRecordError(f"duplicate repeat={row['rep']}, role={row['role']}")
                    seen_keys.add(sample_key)
                    rows.append(row)
                except BadRecordError as error:
                    errors.append(f"{key}, item {item_number}: {error}")
        if not rows:
            raise BadRecordError(errors[0] if errors else "the report has no samples")
        for row in rows:
            output.add_row(WORKER_SAMPLES, source, **row)
        for reason in errors:
            output.reject_record(source, report.line, reason)

    read_documents(sources, output, read_report)


def _parse_report_columns(source: Source, report: Document) -> dict[str, Any]:
    text_keys = ("platform", "worker_sha256", "model", "model_sha256")
    values = {
        **{key: report.text(key) for key in text_keys},
        "started_at": get_unix_time(report, "started_unix"),
        "cpu_count": report.get_integer("cpu_count"),
        "verification_s": _parse_duration_s(report, "verification_ms"),
    }
    # `verification_s` has nanosecond resolution, so it distinguishes reports without a timestamp.
    has_unique_values = values["started_at"] or values["verification_s"]
    probe_id = stable_id(values, None if has_unique_values else (source.id, report.line))
    config = split_identity(source.folders, source.stem).config or source.root.name
    return {"probe_id": probe_id, "config": config, **values}


def _parse_sample(sample: Document) -> dict[str, Any]:
    key_columns = {"rep": sample.get_integer("repeat"), "role": sample.text("role")}
    if key_columns["rep"] is None or key_columns["role"] not in ("indexing", "query"):
        raise BadRecordError("repeat is required, and role must be indexing or query")
    if failure := sample.text("failure"):
        return {**key_columns, "failure": failure}
    memory = {}
    for phase in MOMENTS:
        counters = sample.get_object(f"{phase}_memory")
        for key in counters.values:
            if key.lower() in MEMORY:
                memory[f"{phase}_{key.lower()}"] = counters.get_integer(key)
    return {
        **key_columns,
        **memory,
        "context_tokens": sample.get_object("hello").get_integer("context_tokens"),
        "startup_s": _parse_duration_s(sample, "startup_ms"),
        "first_query_s": _parse_duration_s(sample, "first_query_ms"),
        "performance": _flatten_numbers(sample.values.get("worker")),
    }


def _parse_duration_s(document: Document, key: str) -> float | None:
    milliseconds = document.number(key)
    if milliseconds is not None and not 0 <= milliseconds <= 1e15:
        raise BadRecordError(f"{key} must be between 0 and 1e15, found {milliseconds}")
    return None if milliseconds is None else milliseconds / 1000


def _flatten_numbers(value: object, name: str = "") -> dict[str, float]:
    """Return an object's numbers by dotted key. Strings may be sensitive and are dropped."""
    if isinstance(value, dict):
        numbers: dict[str, float] = {}
        for key, item in value.items():
            if key.isprintable() and not is_secret(key):
                numbers |= _flatten_numbers(item, f"{name}.{key}" if name else key)
        return numbers
    if isinstance(value, bool) or not isinstance(value, int | float):
        return {}
    return {name: float(value)} if abs(value) <= sys.float_info.max else {}
