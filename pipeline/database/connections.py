"""Creating and configuring DuckDB connections."""

from __future__ import annotations

import functools
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core.errors import PipelineError
from pipeline.database.quoting import quote_literal
from pipeline.database.sql_catalog import build_macros_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_shared_database_lock = threading.Lock()


def create_database() -> DuckDBPyConnection:
    """Return an in-memory database with the macros, time zone UTC and no extension downloads."""
    import duckdb  # Lazy import: it takes longer than an entire no-op ingest.

    spill_directory = Path(tempfile.gettempdir(), f"benchlake-{os.urandom(8).hex()}")
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(spill_directory)}
    )
    database.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return database.execute(build_macros_sql())


_get_shared_database = functools.cache(create_database)


def open_task_cursor() -> DuckDBPyConnection:
    """Return a cursor on the process-wide database. A task must create only temporary objects."""
    with _shared_database_lock:
        return _get_shared_database().cursor().execute("set enable_progress_bar = false")


@contextmanager
def share_threads(task_count: int) -> Iterator[None]:
    """Reduce DuckDB's `threads` setting by `task_count - 1`, to at least 1, within the block.

    Each task thread also executes query work. Oversubscription slows reading by about 20%.
    """
    with open_task_cursor() as connection:
        [(thread_count,)] = connection.execute("select current_setting('threads')").fetchall()
        connection.execute(f"set threads = {max(1, thread_count - max(0, task_count - 1))}")
        try:
            yield
        finally:
            connection.execute("reset threads")


def limit_memory(connection: DuckDBPyConnection, limit: str | None) -> None:
    """Set the memory limit above which DuckDB spills to disk. None restores 80% of system RAM."""
    import duckdb

    try:
        connection.execute(
            f"set memory_limit = {quote_literal(limit)}" if limit else "reset memory_limit"
        )
    except duckdb.Error as error:
        raise PipelineError(
            f"invalid memory_limit = {limit!r}: expected a size such as '4GB'"
        ) from error


def materialize_views(connection: DuckDBPyConnection, *view_names: str) -> None:
    """Replace each view with a table of its rows, so that repeated reads compute it only once."""
    for name in view_names:
        connection.execute(
            f"create table _rows as from {name}; drop view {name}; "
            f"alter table _rows rename to {name}"
        )
