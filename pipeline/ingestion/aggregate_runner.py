"""Run the queries of `sql/aggregates/` over batches of runs, within the memory limit."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.database import sql_catalog
from pipeline.database.connections import open_task_cursor, share_threads
from pipeline.database.quoting import build_parquet_scan_sql
from pipeline.ingestion.aggregate_batches import (
    ROW_TABLES,
    Batch,
    StaleRun,
    estimate_run_bytes,
    split_into_batches,
)
from pipeline.store.parquet_writer import write_query_result
from pipeline.store.parts import StagedPart
from pipeline.store.table_scans import build_table_scan_sql
from pipeline.tables import KV_SNAPSHOTS

MAX_BATCH_BYTES = 64 << 20  # The decoded size of a batch's rows.
MAX_THREADS = 4
# An exact quantile cannot spill, and needs a multiple of its input's size.
MEMORY_PER_INPUT_BYTE = 8

# Planning a query only for its schema costs as much as running it on a small batch.
_empty_aggregates: dict[str, pa.Table] = {}


class MemoryLimitError(Exception):
    """A batch exceeds the memory limit. The argument is the `run_id` of its first run."""


class AggregateRunner:
    """Writes aggregates to `output_directory`.

    `tables` has the readable columns of `runs` and `sources`. An aggregate that cannot have rows
    gets no file, unless `needs_schemas` is set.
    """

    def __init__(
        self,
        tables: dict[str, pa.Table],
        parts: dict[int, StagedPart],
        output_directory: Path,
        *,
        needs_schemas: bool,
    ) -> None:
        self._tables, self._parts = tables, parts
        self._output_directory, self._needs_schemas = output_directory, needs_schemas
        self._paths: dict[str, list[Path]] = {}
        with open_task_cursor() as cursor:
            [(limit_bytes, self._thread_count)] = cursor.execute(f"""
                select parse_formatted_bytes(current_setting('memory_limit')),
                    least(current_setting('threads'), {MAX_THREADS})
            """).fetchall()
        self._max_bytes = min(
            MAX_BATCH_BYTES, limit_bytes / MEMORY_PER_INPUT_BYTE / self._thread_count
        )

    def compute_aggregates(self, runs: Sequence[StaleRun]) -> dict[str, list[Path]]:
        """Write the aggregates of `runs`, and return each one's files."""
        # Only the aggregates that hold list items need small batches. The others get their own,
        # larger ones, because every batch plans its queries again.
        for holds_lists in (True, False):
            queries = sql_catalog.load_queries("aggregates").values()
            names = [query.name for query in queries if _holds_list_items(query) == holds_lists]
            run_bytes = estimate_run_bytes(runs, self._parts, holds_lists=holds_lists)
            batches = split_into_batches(runs, run_bytes, self._max_bytes, self._thread_count)
            tasks = [
                (batch, self._plan_outputs(names, index, batch))
                for index, batch in enumerate(list(batches) or [Batch()])
            ]
            self._run_tasks([(batch, paths) for batch, paths in tasks if paths])
            for name in names:
                self._paths[name] = [paths[name] for _, paths in tasks if name in paths]
                if self._needs_schemas:
                    self._provide_schema(name)
        return self._paths

    def _run_tasks(self, tasks: list[tuple[Batch, dict[str, Path]]]) -> None:
        def run_task(batch: Batch, output_paths: dict[str, Path]) -> None:
            try:
                self._aggregate_batch(batch, output_paths)
            except duckdb.OutOfMemoryException as error:
                if not batch.run_ids:
                    raise
                raise MemoryLimitError(batch.run_ids[0]) from error

        # DuckDB plans a query, and scans a row group, on one thread. So batches run concurrently,
        # except for a single run that exceeds the batch size.
        small_tasks = [(b, paths) for b, paths in tasks if b.size_bytes <= self._max_bytes]
        with (
            share_threads(min(self._thread_count, len(small_tasks))),
            ThreadPoolExecutor(self._thread_count) as pool,
        ):
            list(pool.map(lambda task: run_task(*task), small_tasks))
        for batch, paths in tasks:
            if batch.size_bytes > self._max_bytes:
                run_task(batch, paths)

    def _provide_schema(self, name: str) -> None:
        """Write an empty file if the aggregate has none, and otherwise cache its schema."""
        if self._paths[name]:
            _empty_aggregates.setdefault(name, pq.read_schema(self._paths[name][0]).empty_table())
        else:
            self._paths[name] = [self._output_directory / f"{name}-empty.parquet"]
            pq.write_table(_empty_aggregates[name], self._paths[name][0])

    def _plan_outputs(self, names: Sequence[str], index: int, batch: Batch) -> dict[str, Path]:
        """Return the output path of each aggregate that the batch must compute."""
        table_names = {name for n in batch.part_numbers for name in self._parts[n].original_files}
        return {
            name: self._output_directory / f"{name}-{index}.parquet"
            for name in names
            if _find_required_tables(name) <= table_names
            or (self._needs_schemas and index == 0 and name not in _empty_aggregates)
        }

    def _aggregate_batch(self, batch: Batch, output_paths: dict[str, Path]) -> None:
        """Write each aggregate of the runs in `batch` to its path in `output_paths`."""
        visible_files = [
            self._parts[number].original_files | self._parts[number].reassigned_files
            for number in sorted(batch.part_numbers)
        ]
        scans = {n: f"from {build_parquet_scan_sql(p)}" for n, p in self._paths.items() if p}
        for table in ROW_TABLES:
            paths = [files[table.name].path for files in visible_files if table.name in files]
            scans[table.name] = build_table_scan_sql(table, paths)
        queries = sql_catalog.load_queries() | {
            name: sql_catalog.Query(name, f"from ({sql}) semi join runs using (run_id)")
            for name, sql in scans.items()
        }
        runs, run_ids = self._tables["runs"], pa.array(batch.run_ids, pa.string())
        # The relations are temporary, so closing the cursor drops them.
        with open_task_cursor() as cursor:
            cursor.register("stale_runs", runs.filter(pc.is_in(runs["run_id"], run_ids)))
            cursor.register("sources", self._tables["sources"])
            cursor.execute("create temp table runs as from stale_runs")
            for query in sql_catalog.sort_queries(output_paths, queries):
                if query.name in output_paths:
                    cursor.execute(query.build_create_sql("temp table"))
                    write_query_result(cursor, f"from {query.name}", output_paths[query.name])
                else:
                    cursor.execute(query.build_deferred_view_sql("temp view"))


def _holds_list_items(query: sql_catalog.Query) -> bool:
    return "holds list items" in query.header_comment.splitlines()


def _find_required_tables(name: str) -> set[str]:
    """Return the tables without which the aggregate has no rows."""
    queries = sql_catalog.sort_by_dependency([name])
    if any(KV_SNAPSHOTS.name in query.relations for query in queries):
        return {KV_SNAPSHOTS.name}
    return set(re.findall(r"^only with: (\w+)", queries[-1].header_comment, re.MULTILINE))
