"""Run `sql/commit/`: derive `runs`, and assign stored rows to runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from pipeline.database import sql_catalog
from pipeline.ids import stable_id
from pipeline.settings.word_rules import WordRule
from pipeline.store.manifest import SourceRecord
from pipeline.tables import PARTIAL_RUNS, REPORTED_METRICS, RUNS, SOURCES, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The only query of `sql/commit/` that runs per table rather than once.
_REASSIGN_QUERY = "reassign_rows"
_FACTS_QUERY = "run_facts"
# The rows of `_partial_runs` without which each of these queries returns nothing.
_INPUT_CONDITIONS = {
    "console_duplicates": "piece = 'console'",
    "launch_assignments": "piece = 'launch'",
    "recording_assignments": "is_observer",
    "table_assignments": "piece = 'table_row'",
}


def derive_runs(
    connection: DuckDBPyConnection,
    build_original_rows_sql: Callable[[Table], str],
    word_rules: Iterable[WordRule],
) -> None:
    """Create the relations of `sql/commit/` and `GROUPED_TABLES` as temporary tables.

    `build_original_rows_sql` gives the query for a table's rows as they were read.
    """
    # Imported lazily: connecting to a current store needs neither Arrow nor the grouping.
    from pipeline.store import grouped_runs, path_words

    for table, relation_type in (
        (SOURCES, "table"),
        (PARTIAL_RUNS, "table"),
        (REPORTED_METRICS, "view"),
    ):
        query = sql_catalog.Query(table.name, build_original_rows_sql(table))
        connection.execute(query.build_create_sql(f"temp {relation_type}"))
    grouped_runs.create_dated_paths(connection)
    path_words.create_path_words(connection)
    queries = sql_catalog.load_queries("commit")
    empty_queries = _find_empty_queries(connection)
    for query in sql_catalog.sort_by_dependency(queries.keys() - {_REASSIGN_QUERY}, "commit"):
        if query.name in empty_queries:
            connection.execute(
                f"create or replace temp table {query.name} as from ({query.sql}) where false"
            )
        elif query.name != _FACTS_QUERY:
            connection.execute(query.build_create_sql("temp table"))
    grouped_runs.create_grouped_tables(connection, queries[_FACTS_QUERY].sql, word_rules)


def _find_empty_queries(connection: DuckDBPyConnection) -> set[str]:
    """Return the queries that have no input. Planning them is much of a small commit's time."""
    conditions = ", ".join(f"bool_or({each})" for each in _INPUT_CONDITIONS.values())
    [has_input] = connection.execute(f"select {conditions} from _partial_runs").fetchall()
    return {name for name, is_used in zip(_INPUT_CONDITIONS, has_input, strict=True) if not is_used}


def compute_assignment_digests(
    connection: DuckDBPyConnection, records: Iterable[SourceRecord]
) -> dict[int, str]:
    """Return a digest of `row_assignments` for each part that has any, by part number."""
    digests_by_source_id = dict(
        connection.execute("""
            select source_id, md5(list(row_assignments order by row_assignments)::varchar)
            from row_assignments group by source_id
        """).fetchall()
    )
    digests_by_part = defaultdict(list)
    for record in records:
        if record.part is not None and record.id in digests_by_source_id:
            digests_by_part[record.part].append(digests_by_source_id[record.id])
    return {number: stable_id(*sorted(digests)) for number, digests in digests_by_part.items()}


def is_reassignable(table: Table) -> bool:
    """Return whether `row_assignments` applies to the rows of `table`."""
    return table.has_column("run_id") and table not in (RUNS, PARTIAL_RUNS)


def build_reassignment_sql(
    table: Table, rows_sql: str, assignments_relation: str = "temp.row_assignments"
) -> str:
    """Return a query that applies the row assignments to `rows_sql`, the rows as they were read."""
    timestamp = "sampled_at" if table.has_column("sampled_at") else "null::timestamptz"
    shifted_at = "coalesce((sampled_at::timestamp + clock_shift)::timestamptz, sampled_at)"
    shifted_columns = ["run_id as run_id"]
    if table.has_column("sampled_at"):
        shifted_columns.append(f"{shifted_at} as sampled_at")
        if table.has_column("clock_s"):
            shifted_columns.append(f"if(is_from_log, epoch({shifted_at}), clock_s) as clock_s")
    return f"""
        with row_assignments as (from {assignments_relation}),
        original_rows as (select *, {timestamp} as row_at from ({rows_sql}))
        select * exclude (clock_shift) replace ({", ".join(shifted_columns)})
        from ({sql_catalog.load_queries("commit")[_REASSIGN_QUERY].sql})
    """
