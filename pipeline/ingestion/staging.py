"""Read raw files into staged Parquet files. A task requires only a shared file system."""

import os
import socket
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.errors import PipelineError, format_error_cause
from pipeline.database.connections import open_task_cursor
from pipeline.database.quoting import build_parquet_scan_sql
from pipeline.ingestion.archives import extract_members
from pipeline.ingestion.change_detection import PendingFile
from pipeline.ingestion.file_copies import compute_head_checksum, is_prefix_of_file
from pipeline.ingestion.run_digests import compute_run_digests
from pipeline.readers.parsing.file_head import UnknownFormatError
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import BadFileError, SkipFileError, Source
from pipeline.readers.registry import Reader, detect_format, load_readers
from pipeline.settings.mappings import FormatMapping
from pipeline.store.manifest import SourceRecord
from pipeline.store.parquet_writer import TableWriter, open_table_writer
from pipeline.store.parts import StoredFile, flush_file
from pipeline.tables import KERNELS, KV_SNAPSHOTS, PARTIAL_RUNS, REJECTS, REQUESTS, Table

# A part is the unit that one task reads, and that is rewritten when one of its files changes.
MAX_PART_BYTES = 128 << 20
MAX_PART_FILES = 2000

# SQL for the earliest and latest timestamp of a file's rows, in Unix microseconds.
_TIME_RANGE_SQL = {
    REQUESTS.name: (
        "epoch_us(min(started_at) filter (where not is_warmup))",
        "max(epoch_us(started_at) + (least(coalesce(latency_s, 0), 1e9) * 1e6)::bigint)",
    ),
    KV_SNAPSHOTS.name: ("epoch_us(min(sampled_at))", "epoch_us(max(sampled_at))"),
    KERNELS.name: ("epoch_us(min(started_at))", "epoch_us(max(started_at))"),
}


@dataclass(frozen=True)
class StagingTask:
    """The raw files to read into one part."""

    part_number: int
    files: Sequence[PendingFile]
    staging_directory: Path
    mappings: Sequence[FormatMapping]


@dataclass(frozen=True)
class StagingResult:
    """The output of a `StagingTask`."""

    records: list[SourceRecord]  # One for each file of the task.
    files: dict[str, StoredFile]  # By table name.
    source_count: int  # Files with rows in `files`, including those that failed afterwards.


def split_into_batches(files: Sequence[PendingFile]) -> Iterator[list[PendingFile]]:
    """Yield batches within `MAX_PART_BYTES` and `MAX_PART_FILES`. A larger file is one batch."""
    batch: list[PendingFile] = []
    size_bytes = 0
    for file in files:
        if batch and (
            size_bytes + file.size_bytes > MAX_PART_BYTES or len(batch) == MAX_PART_FILES
        ):
            yield batch
            batch, size_bytes = [], 0
        batch.append(file)
        size_bytes += file.size_bytes
    if batch:
        yield batch


def stage_files(task: StagingTask) -> StagingResult:
    """Read the task's files, and write one Parquet file per table."""
    if not task.staging_directory.is_dir():
        raise PipelineError(
            f"{socket.gethostname()} cannot access {task.staging_directory}: "
            "the store must be on a shared file system"
        )
    if not any(file.archive_path for file in task.files):
        return _stage_regular_files(task, {})
    with tempfile.TemporaryDirectory(dir=task.staging_directory) as directory:
        files, errors_by_source = _extract_archive_members(task.files, Path(directory))
        return _stage_regular_files(replace(task, files=files), errors_by_source)


def _extract_archive_members(
    files: Sequence[PendingFile], directory: Path
) -> tuple[list[PendingFile], dict[Source, Exception]]:
    """Extract the files that are in archives. Return all files, and the extraction errors."""
    members_by_archive: dict[str, dict[str, PendingFile]] = defaultdict(dict)
    for file in files:
        if file.archive_path:
            name = file.source.relative_path.removeprefix(f"{file.archive_path}/")
            members_by_archive[f"{file.source.root}/{file.archive_path}"][name] = file
    sources, errors_by_source = {}, {}
    for index, (archive_path, members) in enumerate(members_by_archive.items()):
        output_directory = directory / str(index)
        errors = extract_members(archive_path, members, output_directory)
        for name, file in members.items():
            sources[file.source] = replace(file.source, extracted_path=f"{output_directory}/{name}")
            if name in errors:
                errors_by_source[file.source] = errors[name]
    extracted = [replace(file, source=sources.get(file.source, file.source)) for file in files]
    return extracted, errors_by_source


def _stage_regular_files(task: StagingTask, known_errors: dict[Source, Exception]) -> StagingResult:
    readers = load_readers(task.mappings)
    try:
        return _write_part(task, readers, known_errors)
    except (PipelineError, MemoryError, duckdb.OutOfMemoryException):
        raise
    except Exception:
        # A reader raised an unexpected exception. Read each file in isolation to find those that
        # raise it, then retry the task without them.
        errors_by_source = {
            f.source: error for f in task.files if (error := _read_in_isolation(f, readers))
        }
        if not errors_by_source or sys.flags.dev_mode:
            raise
        return _write_part(task, readers, errors_by_source | known_errors)


def _read_in_isolation(file: PendingFile, readers: dict[str, Reader]) -> Exception | None:
    try:
        _read_files(
            {file.source: _create_source_record(file)},
            readers,
            ReaderOutput(lambda table, batch: None),
        )
    except Exception as error:
        # Report only the exception type: a library's message may contain a prompt or a secret.
        return BadFileError(f"file content is not as expected ({type(error).__name__})")
    return None


def _write_part(
    task: StagingTask, readers: dict[str, Reader], errors_by_source: dict[Source, Exception]
) -> StagingResult:
    # One directory per attempt, because a worker that timed out may still be writing.
    output_directory = task.staging_directory / os.urandom(8).hex()
    records = {file.source: _create_source_record(file) for file in task.files}
    copies = {file.source: file.original_path for file in task.files if _is_copy(file)}
    writers: dict[Table, TableWriter] = {}
    run_batches: list[pa.RecordBatch] = []  # Written last, with digests of the other tables.
    with ExitStack() as open_files:

        def write_batch(table: Table, batch: pa.RecordBatch) -> None:
            if table is PARTIAL_RUNS:
                run_batches.append(batch)
                return
            with _abort_on_write_error(output_directory):
                if table not in writers:
                    output_directory.mkdir(exist_ok=True)
                    path = output_directory / f"{table.name}.parquet"
                    writers[table] = open_files.enter_context(open_table_writer(table, path))
                writers[table].write(batch)

        output = ReaderOutput(write_batch)
        excluded = errors_by_source.keys() | copies.keys()
        _read_files({s: file for s, file in records.items() if s not in excluded}, readers, output)
        with _abort_on_write_error(output_directory):
            open_files.close()

    paths = {table.name: output_directory / f"{table.name}.parquet" for table in writers}
    if run_batches:
        partial_runs = _complete_partial_runs(run_batches, task.files, records, paths)
        paths[PARTIAL_RUNS.name] = output_directory / f"{PARTIAL_RUNS.name}.parquet"
        with _abort_on_write_error(output_directory):
            output_directory.mkdir(exist_ok=True)
            with open_table_writer(PARTIAL_RUNS, paths[PARTIAL_RUNS.name]) as writer:
                for batch in partial_runs.to_batches():
                    writer.write(batch)
    source_count = _count_rows(
        paths, {file.id: file for file in records.values()}, task.part_number
    )
    for source, error in (output.file_errors | errors_by_source).items():
        records[source] = _create_failure_record(records[source], error)
    for source, original_path in copies.items():
        records[source].status, records[source].reason = "ignored", f"copy of {original_path}"
    # Flushed here rather than by the commit, so that the disk works while other tasks read.
    with _abort_on_write_error(output_directory):
        files = {name: StoredFile(path, flush_file(path)) for name, path in paths.items()}
    return StagingResult(list(records.values()), files, source_count)


def _create_source_record(file: PendingFile) -> SourceRecord:
    return SourceRecord(file.source.id, file.size_bytes, file.mtime_ns, ctime_ns=file.ctime_ns)


def _is_copy(file: PendingFile) -> bool:
    """Compare the bytes, because a backup made before a rerun holds a different run."""
    if file.original_path is not None and file.size_bytes:
        with suppress(OSError):  # Reading the file reports the error.
            return is_prefix_of_file(
                file.source.location, f"{file.source.root}/{file.original_path}"
            )
    return False


def _complete_partial_runs(
    batches: list[pa.RecordBatch],
    files: Sequence[PendingFile],
    records: dict[Source, SourceRecord],
    paths: dict[str, Path],
) -> pa.Table:
    """Set the columns that no reader sets: `root_origin`, `mtime_ns` and `content_digest`."""
    partial_runs = pa.Table.from_batches(batches)
    source_ids = pa.array([file.source.id for file in files])
    file_indexes = pc.index_in(partial_runs["source_id"], source_ids)
    head_checksums = pa.array([records[file.source].head_crc32 for file in files], pa.int64())
    columns = {
        "root_origin": pa.array([file.root_origin for file in files]).take(file_indexes),
        "mtime_ns": pa.array([file.mtime_ns for file in files], pa.int64()).take(file_indexes),
        "content_digest": compute_run_digests(
            partial_runs, head_checksums.take(file_indexes), paths
        ),
    }
    other_columns = {name: partial_runs[name] for name in partial_runs.column_names}
    return pa.table(other_columns | columns, PARTIAL_RUNS.schema)


@contextmanager
def _abort_on_write_error(output_directory: Path) -> Iterator[None]:
    """Abort the ingest on a write error, such as a full disk, instead of failing the raw file."""
    try:
        yield
    except OSError as error:
        raise PipelineError(
            f"cannot write {output_directory}: {format_error_cause(error)}"
        ) from error


def _read_files(
    files: dict[Source, SourceRecord], readers: dict[str, Reader], output: ReaderOutput
) -> None:
    sources_by_format: dict[str, list[Source]] = defaultdict(list)
    for source, file in files.items():
        with output.capture_file_errors(source):
            file.format = detect_format(source, readers)
            file.head_crc32 = compute_head_checksum(source)
            sources_by_format[file.format].append(source)
    for name, sources in sources_by_format.items():
        readers[name].read(sources, output)
        for source in sources:
            with output.capture_file_errors(source):
                output.check_reject_limit(source)
                _check_not_rewritten(source, files[source])
    output.flush()


def _check_not_rewritten(source: Source, record: SourceRecord) -> None:
    """Fail a file that was rewritten during the read, which may mix two runs. Appends are safe."""
    if source.extracted_path:
        return
    file_stat = os.stat(source.location)  # noqa: PTH116
    if file_stat.st_mtime_ns != record.mtime_ns and file_stat.st_size <= (record.size_bytes or 0):
        raise BadFileError("file was modified while it was being read")


def _count_rows(paths: dict[str, Path], files: dict[str, SourceRecord], part_number: int) -> int:
    """Set the row counts and time range of each record, and return how many have rows."""
    with open_task_cursor() as connection:
        for name, path in paths.items():
            earliest, latest = _TIME_RANGE_SQL.get(name, ("null", "null"))
            counts = connection.execute(f"""
                select source_id, count(*), {earliest}, {latest}
                from {build_parquet_scan_sql([path])} group by source_id
            """)
            for source_id, count, earliest_us, latest_us in counts.fetchall():
                file = files[source_id]
                file.part = part_number
                if name == REJECTS.name:
                    file.reject_count = count
                elif name != PARTIAL_RUNS.name:
                    file.row_count += count
                if earliest_us is not None:
                    file.earliest_us = min(earliest_us, file.earliest_us or earliest_us)
                    file.latest_us = max(latest_us, file.latest_us or latest_us)
    return sum(file.part is not None for file in files.values())


def _create_failure_record(file: SourceRecord, error: Exception) -> SourceRecord:
    if isinstance(error, SkipFileError):
        status = "unknown" if isinstance(error, UnknownFormatError) else "skipped"
    else:
        status = "failed"
    is_retryable = isinstance(error, OSError) and error.errno is not None
    return SourceRecord(
        file.id,
        file.size_bytes,
        file.mtime_ns,
        status,
        file.format,
        format_error_cause(error),
        is_retryable,
        ctime_ns=file.ctime_ns,
    )
