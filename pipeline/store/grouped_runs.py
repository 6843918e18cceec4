"""Pass the rows of `run_facts` through `pipeline.grouping`, and create the tables of the result."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa

from pipeline.core.garbage_collection import pause_garbage_collection
from pipeline.grouping.run import Labels, Run
from pipeline.grouping.service import group_runs
from pipeline.grouping.times import extract_times
from pipeline.settings.word_rules import WordRule
from pipeline.tables import FIELD_ROLES, GROUPING_QUESTIONS, RUNS, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The columns of `runs` that are not the attribute of the same name.
_COLUMN_GETTERS = {
    "started_at": lambda run: run.started_us,
    "sweep_at": lambda run: None if run.sweep_s is None else round(run.sweep_s * 1e6),
    "origin": lambda run: run.scope[0],
}


def create_dated_paths(connection: DuckDBPyConnection) -> None:
    """Create `dated_paths`: the paths with a dated directory, of the runs that have copies."""
    rows = connection.execute("""
        select distinct config from _partial_runs
        where config is not null
        qualify count(*) over (partition by coalesce(content_digest, run_id)) > 1
    """).fetchall()
    paths = [path for (path,) in rows if any(t.is_in_directory for t in extract_times(path)[1])]
    connection.register("dated_paths", pa.table({"path": pa.array(paths, pa.string())}))


@pause_garbage_collection()
def create_grouped_tables(
    connection: DuckDBPyConnection, facts_sql: str, word_rules: Iterable[WordRule]
) -> None:
    """Create `runs`, `field_roles` and `grouping_questions` as temporary tables."""
    # Most runs have the labels of another, and then share one dictionary.
    decode = functools.cache(lambda text: text and msgspec.json.decode(text, type=Labels))
    rows = connection.execute(f"from ({facts_sql}) order by source_path, run_id").fetchall()
    runs = [Run(*row[:-3], *map(decode, row[-3:])) for row in rows]
    grouping = group_runs(runs, word_rules)
    getters = [_COLUMN_GETTERS.get(c.name) or operator.attrgetter(c.name) for c in RUNS.columns]
    _create_table(connection, RUNS, [list(map(get_value, runs)) for get_value in getters])
    for table, table_rows in (
        (FIELD_ROLES, grouping.field_roles),
        (GROUPING_QUESTIONS, grouping.questions),
    ):
        columns = [[row[index] for row in table_rows] for index in range(len(table.columns))]
        _create_table(connection, table, columns)


def _create_table(
    connection: DuckDBPyConnection, table: Table, columns: Sequence[Sequence[object]]
) -> None:
    connection.register("grouped_rows", pa.table(columns, schema=table.schema))
    connection.execute(f"create or replace temp table {table.name} as from grouped_rows")
    connection.unregister("grouped_rows")
