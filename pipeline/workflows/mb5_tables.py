"""The relations that `sweep` reads, computed in memory by the store's readers and SQL."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from pipeline.core.errors import format_error_cause
from pipeline.database import sql_catalog
from pipeline.database.connections import open_task_cursor
from pipeline.ingestion.executors import ExecutorFactory, ProgressCallback
from pipeline.producers.mb5_layout import SweepRun
from pipeline.readers import kv_snapshots
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.registry import Reader, detect_format
from pipeline.readers.replay import requests, summary
from pipeline.readers.shared.replay_runs import compute_run_id
from pipeline.tables import KV_SNAPSHOTS, REJECTS, REPORTED_METRICS, REQUESTS, SOURCES, Table

# The raw size of the snapshots that are aggregated together. A larger run is a batch by itself.
BATCH_BYTES = 256 << 20

_SNAPSHOT_FORMAT = "kv_snapshots"
_READERS: dict[str, Reader] = {
    _SNAPSHOT_FORMAT: kv_snapshots,
    "replay_rows": requests,
    "replay_summary": summary,
}
_KV_AGGREGATES = ("_kv_chunks", "_kv_windows", "kv_instances", "kv_timeline", "kv_summary")

SourcesByFormat = Mapping[str, Sequence[Source]]


@dataclass
class _SnapshotBatch:
    run_ids: dict[Source, str] = field(default_factory=dict)
    size_bytes: int = 0


class SweepLoader:
    """Reads the files of `runs`, and creates their relations in `connection`."""

    def __init__(self, connection: DuckDBPyConnection, root: Path, runs: Sequence[SweepRun]):
        self._connection = connection
        self._file_errors: dict[Source, Exception] = {}
        self._rejects = [REJECTS.schema.empty_table()]
        self._requests = REQUESTS.schema.empty_table()
        run_ids = [compute_run_id(root / run.name) for run in runs]
        self._sources = {
            run_id: self._detect_formats(root, run)
            for run_id, run in zip(run_ids, runs, strict=True)
        }
        configs = [run.config for run in runs]
        selected_runs = {
            "run_id": run_ids,
            "name": configs,
            "position": [configs.index(config) for config in configs],
            "rep": [run.rep for run in runs],
        }
        connection.register("selected_runs", pa.table(selected_runs))

    def load_replays(self) -> None:
        """Create `_run_metrics` from the request rows and the summaries."""
        sources = {
            name: [source for run in self._sources.values() for source in run[name]]
            for name in _READERS.keys() - {_SNAPSHOT_FORMAT}
        }
        tables = self._read_tables(sources, (REQUESTS, REPORTED_METRICS))
        self._requests = tables[REQUESTS.name]
        self._connection.register(
            "_run_metrics", _compute_aggregates(["_run_metrics"], tables)["_run_metrics"]
        )

    def load_snapshots(self, progress: ProgressCallback | None) -> None:
        """Create `_KV_AGGREGATES`. Call `load_replays` first: the requests identify stale files."""
        batches = list(self._split_into_batches())
        batch_bytes = [batch.size_bytes for batch in batches]
        results = []
        with ExecutorFactory(None, False, None).open_executor(0, batch_bytes, 0) as executor:
            for result in executor.map(self._aggregate_snapshots, batches):
                results.append(result)
                if progress:
                    progress(sum(batch_bytes[: len(results)]), sum(batch_bytes))
        for name in _KV_AGGREGATES:
            self._connection.register(name, pa.concat_tables(result[name] for result in results))

    def load_problems(self) -> bool:
        """Create `sources` and `rejects`, and return whether a file failed."""
        errors = {
            source: format_error_cause(error)
            for source, error in self._file_errors.items()
            if not isinstance(error, SkipFileError)
        }
        sources = {s for run in self._sources.values() for files in run.values() for s in files}
        rows = [
            {
                "source_id": source.id,
                "root": str(source.root),
                "path": source.relative_path,
                "status": "failed" if source in errors else "ingested",
                "reason": errors.get(source),
            }
            for source in sources | errors.keys()
        ]
        self._connection.register(SOURCES.name, pa.Table.from_pylist(rows, SOURCES.schema))
        self._connection.register(REJECTS.name, pa.concat_tables(self._rejects))
        return bool(errors)

    def _detect_formats(self, root: Path, run: SweepRun) -> SourcesByFormat:
        """Return the run's files. Of `a.jsonl` and `a.jsonl.gz`, only the first is read."""
        output = ReaderOutput(lambda table, batch: None)
        sources_by_key: dict[tuple[str, str], Source] = {}
        paths = (path for name in run.directory_names for path in (root / name).rglob("[!.]*"))
        for path in sorted(paths, key=lambda path: (len(str(path)), path)):
            if path.is_file():
                source = Source(root, path.relative_to(root).as_posix())
                with output.capture_file_errors(source):
                    sources_by_key.setdefault(
                        (detect_format(source, _READERS), source.stem), source
                    )
        self._file_errors |= output.file_errors
        sources = defaultdict(list)
        for (format_name, _), source in sources_by_key.items():
            sources[format_name].append(source)
        # A `scrape` recording beside the servers' own files would count the servers twice.
        if process_files := list(filter(kv_snapshots.is_process_file, sources[_SNAPSHOT_FORMAT])):
            sources[_SNAPSHOT_FORMAT] = process_files
        return sources

    def _split_into_batches(self) -> Iterator[_SnapshotBatch]:
        batch = _SnapshotBatch()
        for run_id, sources in self._sources.items():
            size_bytes = sum(source.path.stat().st_size for source in sources[_SNAPSHOT_FORMAT])
            if batch.run_ids and batch.size_bytes + size_bytes > BATCH_BYTES:
                yield batch
                batch = _SnapshotBatch()
            batch.run_ids |= dict.fromkeys(sources[_SNAPSHOT_FORMAT], run_id)
            batch.size_bytes += size_bytes
        yield batch

    def _aggregate_snapshots(self, batch: _SnapshotBatch) -> dict[str, pa.Table]:
        def read_snapshots(sources: Sequence[Source], output: ReaderOutput) -> None:
            run_ids = [batch.run_ids[source] for source in sources]
            kv_snapshots.read_rows(sources, run_ids, output, keeps_line_numbers=False)

        sources = {_SNAPSHOT_FORMAT: list(batch.run_ids)}
        tables = self._read_tables(sources, (KV_SNAPSHOTS,), read_snapshots)
        return _compute_aggregates(_KV_AGGREGATES, tables | {REQUESTS.name: self._requests})

    def _read_tables(
        self,
        sources_by_format: SourcesByFormat,
        tables: Sequence[Table],
        read: Callable[[Sequence[Source], ReaderOutput], None] | None = None,
    ) -> dict[str, pa.Table]:
        """Return the rows of `tables`, except those of failed files. `read` replaces the reader."""
        batches: dict[Table, list[pa.RecordBatch]] = defaultdict(list)
        output = ReaderOutput(lambda table, batch: batches[table].append(batch))
        for format_name, sources in sources_by_format.items():
            if sources:
                (read or _READERS[format_name].read)(sources, output)
            for source in sources:
                with output.capture_file_errors(source):
                    output.check_reject_limit(source)
        output.flush()
        self._file_errors.update(output.file_errors)
        rows = {t.name: pa.Table.from_batches(batches[t], t.schema) for t in (*tables, REJECTS)}
        if failed_ids := [source.id for source in output.file_errors]:
            is_valid = ~pc.field("source_id").isin(failed_ids)
            rows = {name: table.filter(is_valid) for name, table in rows.items()}
        self._rejects.append(rows.pop(REJECTS.name))
        return rows


def _compute_aggregates(
    names: Collection[str], tables: Mapping[str, pa.Table]
) -> dict[str, pa.Table]:
    """Return the relations `names`. The other relations that they read are not materialized."""
    results = {}
    with open_task_cursor() as cursor:
        for name, rows in tables.items():
            cursor.register(name, rows)
        for query in sql_catalog.sort_by_dependency(names):
            if query.name in names:
                cursor.execute(query.build_create_sql("temp table"))
                results[query.name] = cursor.table(query.name).to_arrow_table()
            else:
                cursor.execute(query.build_deferred_view_sql("temp view"))
    return results
