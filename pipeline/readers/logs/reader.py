"""Detection of logs, and their conversion to runs and KV snapshots."""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from pipeline.ids import stable_id
from pipeline.readers.logs import markdown, server_lines
from pipeline.readers.logs.scanner import (
    BANNER,
    SERVER_MARKERS,
    LogScanner,
    has_any_marker,
    has_launch,
)
from pipeline.readers.parsing.batch_queries import BatchStream, query_batches
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.line_blocks import BLOCK_BYTES, build_file_columns_sql
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.bench_serving_runs import BenchServingRun
from pipeline.readers.shared.directory_runs import DirectoryRun
from pipeline.readers.shared.local_recordings import track_time_ranges
from pipeline.tables import KV_SNAPSHOTS

_MARKERS = (BANNER, *SERVER_MARKERS)
_MAX_MARKER_BYTES = max(map(len, _MARKERS))
# Documentation and source code quote logs.
_QUOTING_FILE_NAME = re.compile(
    r"\.(mdx|rst|adoc|tex|html?|ipynb|py|sh|rs|go|[jt]s|ya?ml|toml|patch|diff)"
    r"(\.gz|\.zst)?$",
    re.IGNORECASE,
)
_LOG_EXTENSION = re.compile(r"(\.log|\.txt)?(\.gz|\.zst)?$")
_DATA_FILE_NAME = re.compile(r"\.(jsonl?|[ct]sv)(\.gz|\.zst)?$", re.IGNORECASE)


def recognises(head: FileHead) -> bool:
    """Return whether a text file has a result block or a statistics line, or starts a server."""
    path = head.source.relative_path
    if _QUOTING_FILE_NAME.search(path):
        return False
    if markdown.FILE_NAME.search(path):
        return _has_marker(head, [BANNER])
    if _DATA_FILE_NAME.search(path):  # A client's output can be redirected to `result.json`.
        return not head.looks_like_json and BANNER in head.data
    if b"\0" in head.data and ".log" not in path:
        return False
    return has_launch(head.data) or _has_marker(head, _MARKERS)


def _has_marker(head: FileHead, markers: Sequence[bytes]) -> bool:
    if head.is_whole_file:
        return has_any_marker(head.data, markers)
    with head.source.open() as file:
        tail = b""
        while block := file.read(BLOCK_BYTES):
            boundary = tail + block[:_MAX_MARKER_BYTES]
            if has_any_marker(block, markers) or has_any_marker(boundary, markers):
                return True
            tail = block[-_MAX_MARKER_BYTES:]
    return False


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add each result block as a run, each launch, and each file's statistics as a recording."""
    logs = []
    for source in sources:
        if markdown.FILE_NAME.search(source.relative_path):
            with output.capture_file_errors(source):
                _add_runs(source, output, markdown.parse_runs(source))
        else:
            logs.append(source)
    if logs:
        _read_logs(logs, output)


def _add_runs(source: Source, output: ReaderOutput, runs: Sequence[BenchServingRun]) -> None:
    for run in runs:
        if output.add_partial_run(source, run.run_id, run.partial_run):
            output.add_figures(source, run.run_id, run.metrics)


def _read_logs(sources: Sequence[Source], output: ReaderOutput) -> None:
    # Not `stem`, which is the same for `server.log.1` and `server.log.2`.
    server_names = [_LOG_EXTENSION.sub("", source.relative_path) for source in sources]
    recordings = [
        DirectoryRun(source, "server_log", name.rpartition("/")[2], source.folders)
        for source, name in zip(sources, server_names, strict=True)
    ]
    per_file = {"run_id": [recording.id for recording in recordings], "server": server_names}
    file_columns_sql = build_file_columns_sql(sources, per_file)
    with track_time_ranges(output) as (log_output, time_ranges):
        scanners = [LogScanner(each, number, log_output) for number, each in enumerate(sources, 1)]
        batches = (
            (scanner.engine, batch) for scanner in scanners for batch in scanner.scan_lines()
        )
        # One query for each sequence of files from the same engine.
        for engine, group in itertools.groupby(batches, key=lambda item: str(item[0])):
            lines = BatchStream(server_lines.LINE_SCHEMA, partial(_drop_engines, group))
            sql = server_lines.build_snapshots_sql(engine, file_columns_sql)
            with query_batches(sql, lines=lines) as snapshots:
                log_output.add_validated_rows(KV_SNAPSHOTS, snapshots)

    for scanner, recording in zip(scanners, recordings, strict=True):
        source = scanner.source
        _add_runs(source, output, scanner.list_runs())
        for launch in scanner.list_launches():
            output.add_partial_run(source, stable_id(source.id, "launch", launch.line), launch)
        if source.id in time_ranges:
            started_at, ended_at = time_ranges[source.id]
            recording.add(
                output,
                "snapshots",
                engine=scanner.engine,
                started_at=started_at,
                ended_at=ended_at,
                request_count=scanner.request_count or None,
            )


def _drop_engines(items: Iterator[tuple[object, pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    return (batch for _, batch in items)
