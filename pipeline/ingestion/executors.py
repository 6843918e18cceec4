"""Select the executor for staging tasks: threads, processes, or the caller's executor."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pipeline.database.connections import share_threads

T = TypeVar("T")

# Called with the bytes read so far and the bytes to read.
ProgressCallback = Callable[[int, int], None]

# DuckDB parallelizes each task. A few concurrent tasks use the idle cores; more only add memory.
MAX_THREADS = 4
# Only processes parallelize Python code. Each of these amounts of work repays starting one.
FILES_PER_PROCESS = 3000
DOCUMENT_BYTES_PER_PROCESS = 128 << 20


class _LocalFirstExecutor(ThreadPoolExecutor):
    """Runs one task at a time in this process, and the others in `processes`.

    This process has already imported the readers, so it works while the others start.
    """

    def __init__(self, processes: Executor, concurrent_task_count: int) -> None:
        super().__init__(concurrent_task_count)
        self._processes = processes
        self._local_lock = threading.Lock()

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Schedule `function`, which must be picklable."""

        def run_task() -> T:
            if not self._local_lock.acquire(blocking=False):
                return self._processes.submit(function, *args, **kwargs).result()
            try:
                return function(*args, **kwargs)
            finally:
                self._local_lock.release()

        return super().submit(run_task)


@dataclass(frozen=True)
class ExecutorFactory:
    """The execution options of one ingest."""

    executor: Executor | None
    may_start_processes: bool
    progress: ProgressCallback | None

    @contextmanager
    def open_executor(
        self, file_count: int, task_bytes: Sequence[int], document_bytes: int
    ) -> Iterator[Executor]:
        """Yield an executor for `file_count` files, in tasks of the sizes `task_bytes`.

        `document_bytes` is the part of those bytes that Python parses, rather than DuckDB.
        """
        core_count = os.cpu_count() or 1
        python_work = file_count / FILES_PER_PROCESS + document_bytes / DOCUMENT_BYTES_PER_PROCESS
        process_count = min(core_count, len(task_bytes), int(python_work))
        if self.executor:
            yield self.executor
        elif self.may_start_processes and process_count > 1:
            from pipeline.core.process_pool import create_process_pool

            with (
                share_threads(process_count),
                create_process_pool(process_count - 1) as processes,
                _LocalFirstExecutor(processes, process_count) as executor,
            ):
                yield executor
        else:
            thread_count = min(MAX_THREADS, core_count)
            concurrent_task_count = min(thread_count, sum(task_bytes) // max([1, *task_bytes]))
            with (
                share_threads(concurrent_task_count),
                ThreadPoolExecutor(thread_count) as threads,
            ):
                yield threads
