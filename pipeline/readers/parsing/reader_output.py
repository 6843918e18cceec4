"""The sink for a reader's rows, rejected records and file errors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.source import FILE_ERRORS, BadFileError, SkipFileError, Source
from pipeline.secrets.batches import redact_batch
from pipeline.secrets.labels import compute_secrets_digest, list_label_secrets
from pipeline.secrets.values import split_path_secrets
from pipeline.tables import PARTIAL_RUNS, REJECTS, REPORTED_METRICS, Table

MAX_REJECTS = 100_000  # Per file.
MAX_LABELS = 500  # Per run.


@lru_cache(maxsize=256)
def _list_root_secrets(root: Path) -> tuple[str, ...]:
    """Return the secrets in `root`, without which two roots could have the same `origin`."""
    return split_path_secrets(str(root)).secrets


class _MetricBuffer:
    """Reported metrics, buffered as one tuple per run: most runs have the same metric names."""

    def __init__(self) -> None:
        self._runs_by_names: dict[tuple[tuple[str, str], ...], list[tuple[Any, ...]]] = defaultdict(
            list
        )

    def add_run(self, source_id: str, run_id: str, metrics: Mapping[tuple[str, str], Any]) -> None:
        if metrics:
            self._runs_by_names[tuple(metrics)].append((run_id, source_id, *metrics.values()))

    def build_batches(self) -> Iterator[pa.RecordBatch]:
        for names, runs in self._runs_by_names.items():
            matrix = np.array(runs, object)
            values = matrix[:, 2:].astype(np.float64)
            run_indexes, name_indexes = np.nonzero(np.isfinite(values))
            text_columns = [*matrix[run_indexes, :2].T, *np.array(names, object)[name_indexes].T]
            yield pa.record_batch(
                [*text_columns, values[run_indexes, name_indexes]], schema=REPORTED_METRICS.schema
            )


class ReaderOutput:
    """Collects the output of a reader and passes it to `write` as redacted Arrow batches."""

    def __init__(self, write: Callable[[Table, pa.RecordBatch], None]) -> None:
        self._write = write
        self._buffered_rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        self._metric_buffer = _MetricBuffer()
        self._reject_counts: Counter[str] = Counter()
        self._run_keys: set[tuple[str, str]] = set()
        self.file_errors: dict[Source, Exception] = {}

    @contextmanager
    def capture_file_errors(self, source: Source) -> Iterator[None]:
        """Record a file error in the block against `source`. The caller discards its rows."""
        try:
            yield
        except (SkipFileError, *FILE_ERRORS) as error:
            self.file_errors[source] = error

    def add_batch(self, table: Table, batch: pa.RecordBatch) -> None:
        """Add rows in bulk. Declared columns that are absent from `batch` are null."""
        if not batch.num_rows:
            return
        if table is REJECTS:
            self._reject_counts.update(batch["source_id"].to_pylist())
        present_names = set(batch.schema.names)
        if unknown_names := present_names - set(table.schema.names):
            raise KeyError(f"table {table.name} has no columns {sorted(unknown_names)}")
        columns = [
            batch[field.name] if field.name in present_names else pa.nulls(len(batch), field.type)
            for field in table.schema
        ]
        self._write(table, redact_batch(pa.record_batch(columns, schema=table.schema)))

    def add_validated_rows(self, table: Table, batches: pa.RecordBatchReader) -> None:
        """Add rows with `line` and `problem` columns. A non-null `problem` rejects the row."""
        for batch in batches:
            if batch["problem"].null_count < len(batch):
                rejected = batch.select(["source_id", "line", "problem"]).drop_null()
                self.add_batch(REJECTS, rejected.rename_columns(REJECTS.schema.names))
                batch = batch.filter(batch["problem"].is_null())
            extra_columns = ["problem"] if table.has_column("line") else ["problem", "line"]
            self.add_batch(table, batch.drop_columns(extra_columns))

    def add_row(self, table: Table, source: Source, /, **values: Any) -> None:
        """Buffer one row. Use only for tables with few rows per file."""
        self._buffered_rows[table].append({"source_id": source.id, **values})

    def has_run(self, source: Source, run_id: str) -> bool:
        """Return whether `source` has already added `run_id`."""
        return (source.id, run_id) in self._run_keys

    def add_run(self, source: Source, run_id: str, **values: Any) -> bool:
        """Add what `source` reports about a run.

        Args:
            source: The file being read.
            run_id: The id of the run.
            **values: Fields of `PartialRun`. An omitted field is null.

        Returns:
            False, without adding a row, if `source` has already added `run_id`.

        Raises:
            TypeError: A keyword is not a field of `PartialRun`.
        """
        return self.add_partial_run(source, run_id, PartialRun(**values))

    def add_partial_run(self, source: Source, run_id: str, run: PartialRun) -> bool:
        """Add `run`. Return False, without adding it, if `source` has already added `run_id`.

        Raises:
            BadFileError: `run` has more than `MAX_LABELS` labels.
        """
        if self.has_run(source, run_id):
            return False
        if run.labels and len(run.labels) > MAX_LABELS:
            raise BadFileError(
                f"a run has {len(run.labels):,} labels, which exceeds the limit of {MAX_LABELS}"
            )
        self._run_keys.add((source.id, run_id))
        if run.tokenizer and run.tokenizer == run.model:
            run = msgspec.structs.replace(run, tokenizer=None)
        if secrets := [*list_label_secrets(run.labels), *_list_root_secrets(source.root)]:
            run = msgspec.structs.replace(run, redacted_digest=compute_secrets_digest(secrets))
        self.add_row(PARTIAL_RUNS, source, run_id=run_id, **msgspec.structs.asdict(run))
        return True

    def add_figures(
        self, source: Source, run_id: str, figures: Mapping[tuple[str, str], float | None]
    ) -> None:
        """Add the metric values that the producer reported for a run.

        Args:
            source: The file being read.
            run_id: The id of the run.
            figures: Values by metric and statistic. None and non-finite values are omitted.
        """
        self._metric_buffer.add_run(source.id, run_id, figures)

    def reject_record(self, source: Source, line: int, reason: str) -> None:
        """Record that the record at `line` is invalid. `reason` must not quote its text."""
        self._reject_counts[source.id] += 1
        self.add_row(REJECTS, source, line=line, reason=reason)

    def check_reject_limit(self, source: Source) -> None:
        """Raise `BadFileError` if `source` has more than `MAX_REJECTS` rejected records."""
        if self._reject_counts[source.id] > MAX_REJECTS:
            raise BadFileError(
                f"rejected record count exceeds the limit of {MAX_REJECTS:,}; "
                "ingest a smaller sample and query the rejects table"
            )

    def flush(self) -> None:
        """Write the buffered rows and metrics."""
        for table, rows in self._buffered_rows.items():
            self._write(table, redact_batch(pa.RecordBatch.from_pylist(rows, schema=table.schema)))
        self._buffered_rows.clear()
        for batch in self._metric_buffer.build_batches():
            self.add_batch(REPORTED_METRICS, batch)
        self._metric_buffer = _MetricBuffer()
