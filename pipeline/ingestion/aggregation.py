"""Compute `sql/aggregates/` for the runs whose inputs changed, and reuse the other runs' rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipeline.core.errors import PipelineError
from pipeline.database import sql_catalog
from pipeline.database.quoting import build_parquet_scan_sql
from pipeline.ingestion.aggregate_batches import StaleRun
from pipeline.ingestion.aggregate_runner import AggregateRunner, MemoryLimitError
from pipeline.store import aggregates
from pipeline.store.aggregates import RUN_INDEX
from pipeline.store.manifest import Part
from pipeline.store.parquet_writer import write_query_result
from pipeline.store.parts import StagedPart, StoredFile
from pipeline.store.versions import Version


@dataclass
class AggregatePart:
    """The aggregates of `run_count` runs. `files` is keyed by aggregate, or by `RUN_INDEX`."""

    run_count: int
    files: dict[str, StoredFile]


def load_aggregate_parts(version: Version, parts: dict[int, Part]) -> list[AggregatePart]:
    """Return the reusable aggregate parts of a committed version."""
    return [
        AggregatePart(
            part.source_count,
            {
                name: StoredFile(version.get_file_path(name, number), checksum)
                for name, checksum in part.files.items()
            },
        )
        for number, part in aggregates.find_aggregate_parts(parts).items()
    ]


def update_aggregates(
    connection: DuckDBPyConnection,
    row_parts: dict[int, StagedPart],
    new_source_ids: Collection[str],
    previous_parts: Sequence[AggregatePart],
    output_directory: Path,
) -> list[AggregatePart]:
    """Return the aggregate parts of the next version, of which at most one is new.

    `connection` has the tables of `sql/commit/`. `new_source_ids` are the files that were read.
    """
    _create_run_inputs(connection, row_parts, new_source_ids, previous_parts)
    stale_sql = "select run_id, part_shares from run_inputs where part_index is null"
    stale_rows = connection.execute(f"{stale_sql} order by source_order, run_id").fetchall()
    stale_runs = [StaleRun(*row) for row in stale_rows]
    kept_parts, merged_parts, run_count = _plan_merge(connection, previous_parts, len(stale_runs))
    if kept_parts and not run_count:
        return list(kept_parts.values())

    new_paths: dict[str, list[Path]] = defaultdict(list)
    # Without any stored part, the aggregates of zero runs provide the schemas.
    if stale_runs or not previous_parts:
        inputs = {
            "runs": "from aggregate_runs semi join run_inputs "
            "on aggregate_runs.run_id = run_inputs.run_id and part_index is null",
            "sources": f"select {', '.join(aggregates.SOURCE_COLUMNS)} from sources",
        }
        tables = {name: connection.sql(sql).to_arrow_table() for name, sql in inputs.items()}
        runner = AggregateRunner(
            tables, row_parts, output_directory, needs_schemas=not previous_parts
        )
        try:
            new_paths = runner.compute_aggregates(stale_runs)
        except MemoryLimitError as error:
            raise PipelineError(_describe_memory_error(connection, *error.args)) from error
    files = {}
    for name in sql_catalog.list_aggregate_names():
        old_paths = [part.files[name].path for part in merged_parts if name in part.files]
        if old_paths or new_paths[name]:
            path = output_directory / f"{name}.parquet"
            files[name] = _merge_files(connection, old_paths, new_paths[name], path)
    files[RUN_INDEX] = StoredFile(output_directory / f"{RUN_INDEX}.parquet")
    index_sql = f"""
        select run_id, input_digest from run_inputs
        where part_index is null or not list_contains({list(kept_parts)}, part_index)
    """
    write_query_result(connection, index_sql, files[RUN_INDEX].path)
    return [*kept_parts.values(), AggregatePart(run_count, files)]


def _describe_memory_error(connection: DuckDBPyConnection, run_id: str) -> str:
    sql = """
        select arg_max(root || '/' || path, size_bytes), current_setting('memory_limit')
        from sources semi join (from _partial_runs where run_id = ?) using (source_id)
    """
    [(path, limit)] = connection.execute(sql, [run_id]).fetchall()
    return (
        f"{path}: the aggregates of this run need more than memory_limit ({limit}); "
        "raise it in pipeline.toml"
    )


def _create_run_inputs(
    connection: DuckDBPyConnection,
    row_parts: dict[int, StagedPart],
    new_source_ids: Collection[str],
    previous_parts: Sequence[AggregatePart],
) -> None:
    source_ids = [record.id for part in row_parts.values() for record in part.sources]
    source_parts = {
        "source_id": pa.array(source_ids, pa.string()),
        "part_number": pa.array([n for n, p in row_parts.items() for _ in p.sources], pa.int64()),
        "is_new": pa.array([source_id in new_source_ids for source_id in source_ids], pa.bool_()),
        "source_order": pa.array(range(len(source_ids)), pa.int64()),
    }
    connection.register("source_parts", pa.table(source_parts))
    index_sql = "select '' as run_id, 0::ubigint as input_digest, 0 as part_index where false"
    if previous_parts:
        scan_sql = build_parquet_scan_sql(part.files[RUN_INDEX].path for part in previous_parts)
        index_sql = f"select *, file_index as part_index from {scan_sql}"
    connection.execute(f"""
        create temp view aggregate_runs as select {", ".join(aggregates.RUN_COLUMNS)} from runs;
        create temp view stored_runs as {index_sql};
        {sql_catalog.load_queries("incremental")["run_inputs"].build_create_sql("temp table")}
    """)


def _plan_merge(
    connection: DuckDBPyConnection, parts: Sequence[AggregatePart], stale_count: int
) -> tuple[dict[int, AggregatePart], list[AggregatePart], int]:
    """Return the parts to keep by index, those to merge into the new part, and its run count.

    A part is merged if it has a stale run, or is no larger than the new part. So the number of
    parts, and the number of times that a run's rows are copied, are logarithmic.
    """
    counts_sql = "select part_index, count(*) from run_inputs group by part_index"
    reusable_counts = dict(connection.execute(counts_sql).fetchall())
    kept_parts, merged_parts, run_count = {}, [], stale_count
    for index, part in sorted(enumerate(parts), key=lambda item: item[1].run_count):
        reusable_count = reusable_counts.get(index, 0)
        if reusable_count < part.run_count or 0 < run_count >= part.run_count:
            merged_parts.append(part)
            run_count += reusable_count
        else:
            kept_parts[index] = part
    return kept_parts, merged_parts, run_count


def _merge_files(
    connection: DuckDBPyConnection, old_paths: list[Path], new_paths: list[Path], path: Path
) -> StoredFile:
    """Return a file with the reusable rows of `old_paths` and all rows of `new_paths`."""
    if not old_paths and len(new_paths) == 1:
        return StoredFile(new_paths[0])
    queries = []
    if old_paths:
        reusable_sql = "select run_id from run_inputs where part_index is not null"
        queries.append(f"from {build_parquet_scan_sql(old_paths)} where run_id in ({reusable_sql})")
    if new_paths:
        queries.append(f"from {build_parquet_scan_sql(new_paths)}")
    write_query_result(connection, " union all ".join(queries), path)
    return StoredFile(path)
