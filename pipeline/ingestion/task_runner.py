"""Run the staging tasks of one ingest."""

from collections.abc import Sequence
from concurrent.futures import as_completed
from contextlib import suppress

from pipeline.database.connections import limit_memory, open_task_cursor
from pipeline.ingestion.change_detection import ChangeSet
from pipeline.ingestion.executors import ExecutorFactory
from pipeline.ingestion.staging import StagingTask, split_into_batches, stage_files
from pipeline.readers.registry import DOCUMENT_FORMATS, detect_format, load_readers
from pipeline.settings import Settings
from pipeline.store.manifest import DERIVED_PART, Manifest
from pipeline.store.parts import PartFile, StagedPart, load_parts
from pipeline.store.versions import Store
from pipeline.tables import TABLES


def _estimate_document_bytes(tasks: Sequence[StagingTask]) -> int:
    """Return the total size of the tasks whose largest file has one of the `DOCUMENT_FORMATS`."""
    if len(tasks) < 2:  # A single task cannot run in parallel.
        return 0
    readers, size_bytes = load_readers(tasks[0].mappings), 0
    for task in tasks:
        largest_file = max(task.files, key=lambda file: file.size_bytes)
        with suppress(Exception):  # The task reports the error against the file.
            if detect_format(largest_file.source, readers) in DOCUMENT_FORMATS:
                size_bytes += sum(file.size_bytes for file in task.files)
    return size_bytes


def read_pending_files(
    store: Store,
    previous_manifest: Manifest | None,
    changes: ChangeSet,
    settings: Settings,
    executor_factory: ExecutorFactory,
) -> dict[int, StagedPart]:
    """Read the pending files, record the results in `changes`, and return the old and new parts."""
    with open_task_cursor() as connection:
        limit_memory(connection, settings.memory_limit)
    store.staging_directory.mkdir(exist_ok=True)
    parts = load_parts(store, previous_manifest) if previous_manifest else {}
    first_number = max([DERIVED_PART, *parts]) + 1
    tasks = [
        StagingTask(number, files, store.staging_directory, settings.mappings)
        for number, files in enumerate(split_into_batches(changes.pending_files), first_number)
    ]
    task_bytes = [sum(file.size_bytes for file in task.files) for task in tasks]
    completed_bytes, total_bytes = 0, sum(task_bytes)
    progress = executor_factory.progress
    file_count, document_bytes = len(changes.pending_files), _estimate_document_bytes(tasks)
    with executor_factory.open_executor(file_count, task_bytes, document_bytes) as executor:
        tasks_by_future = {executor.submit(stage_files, task): task for task in tasks}
        try:
            if progress and tasks:
                progress(completed_bytes, total_bytes)
            for future in as_completed(tasks_by_future):
                task, result = tasks_by_future[future], future.result()
                for file, record in zip(task.files, result.records, strict=True):
                    changes.record_result(file.source, record)
                    completed_bytes += file.size_bytes
                files = {
                    name: PartFile(TABLES[name], stored.path, stored.checksum)
                    for name, stored in result.files.items()
                }
                parts[task.part_number] = StagedPart(result.source_count, files)
                if progress:
                    progress(completed_bytes, total_bytes)
        finally:
            for future in tasks_by_future:
                future.cancel()
    return dict(sorted(parts.items()))
