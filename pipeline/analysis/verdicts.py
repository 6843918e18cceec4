"""From runs to load points, rankings and verdicts: the steps that `compare` and the report share.

The caller creates the table `side_runs`. The variable `ranked_key` is the key of a ranking.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pipeline.analysis import welch
from pipeline.analysis.comparability import Point
from pipeline.analysis.ranking import Ranking
from pipeline.database import sql_catalog
from pipeline.database.quoting import quote_literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

UNCONFIRMED_CAUSE = "nothing shows that the two systems differ; see `status --groups`"


class Pair(NamedTuple):
    """Two points that get a verdict. The fields are the columns of `point_pairs`."""

    base_id: str
    candidate_id: str
    cause: str | None
    is_unconfirmed: bool = False
    rank: int | None = None
    status: str | None = None
    ranked_metric: str | None = None
    qualifier: str | None = None
    family_id: str | None = None


_PAIR_TYPES = dict.fromkeys(Pair._fields, "varchar") | {
    "is_unconfirmed": "boolean",
    "rank": "bigint",
}


def create_table(
    connection: DuckDBPyConnection,
    name: str,
    column_types: Mapping[str, str],
    rows: Iterable[Sequence[object]],
) -> None:
    """Create a table from `rows`, passed as JSON because DuckDB binds list parameters slowly."""
    records = json.dumps([dict(zip(column_types, row, strict=True)) for row in rows])
    structure = json.dumps([column_types])
    connection.execute(f"""
        create or replace table {name} as
        select unnest(record)
        from unnest(from_json({quote_literal(records)}, '{structure}')) as records (record)
    """)


def create_query_tables(connection: DuckDBPyConnection, *names: str) -> None:
    """Store the result of each named query of `sql/compare` as a table."""
    queries = sql_catalog.load_queries("compare")
    connection.execute(";".join(queries[name].build_create_sql("table") for name in names))


def measure_noise(connection: DuckDBPyConnection) -> None:
    """Create `_repetition_noise`. Call it before filtering, so that it covers the whole store."""
    create_query_tables(connection, "_repetition_noise")


def create_points(connection: DuckDBPyConnection) -> dict[str, Point]:
    """Create `_compared_points`, and return its rows by `point_id`."""
    create_query_tables(connection, "_compared_runs", "_compared_metrics", "_compared_points")
    sql = f"select {', '.join(Point._fields)} from _compared_points order by point_id"
    return {row[0]: Point(*row) for row in connection.execute(sql).fetchall()}


def iterate_ranked_pairs(rankings: Iterable[Ranking]) -> Iterator[Pair]:
    """Pair each point with the base of its ranking."""
    for ranking in rankings:
        base, *others = ranking.standings
        for standing in others:
            if standing.status in ("auxiliary", "superseded"):
                continue
            is_unconfirmed = (
                not standing.cause and standing.point.system_group == base.point.system_group
            )
            yield Pair(
                base.point.point_id,
                standing.point.point_id,
                UNCONFIRMED_CAUSE if is_unconfirmed else standing.cause,
                is_unconfirmed,
                standing.rank,
                standing.status,
                ranking.metric,
                ranking.qualifier,
            )


def compute_verdicts(connection: DuckDBPyConnection, pairs: Iterable[Pair]) -> None:
    """Create `_compared_pairs`, and `welch_intervals` with one row per pair and metric."""
    create_table(connection, "point_pairs", _PAIR_TYPES, pairs)
    create_query_tables(connection, "_compared_pairs", "_compared_statistics")
    welch.compute_welch_intervals(connection, "_compared_statistics")
