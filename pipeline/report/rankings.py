"""Rank the current sets as `compare --by config` does, for the report's staging queries."""

from collections.abc import Iterator, Mapping, Sequence

from duckdb import DuckDBPyConnection

from pipeline.analysis import verdicts
from pipeline.analysis.comparability import Point, Roles, find_incomparability
from pipeline.analysis.ranking import Ranking, rank_points
from pipeline.database import sql_catalog

# The page names the candidate first: "b is not comparable with a".
_ROLES = Roles(base="the latter", candidate="the former")
_RANKED_POINT_TYPES = {
    "point_id": "varchar",
    "base_id": "varchar",
    "ranking_position": "integer",
    "metric": "varchar",
    "qualifier": "varchar",
    "status": "varchar",
    "config_rank": "bigint",
    "mismatch": "varchar",
    "group_leader_id": "varchar",
}


def create_ranking_tables(connection: DuckDBPyConnection) -> None:
    """Create `ranked_points`, and the tables of `verdicts`."""
    queries = sql_catalog.load_queries("report")
    connection.execute("set variable ranked_key = 'config'")
    connection.execute(queries["side_runs"].build_create_sql("table"))
    points = verdicts.create_points(connection)
    rankings = rank_points(points.values(), _ROLES)
    verdicts.create_table(connection, "ranked_points", _RANKED_POINT_TYPES, _iterate_rows(rankings))
    capacity_ids = connection.execute(queries["capacity_pairs"].sql).fetchall()
    capacity_pairs = [_build_capacity_pair(points, *ids) for ids in capacity_ids]
    verdicts.compute_verdicts(
        connection, [*verdicts.iterate_ranked_pairs(rankings), *capacity_pairs]
    )


def _iterate_rows(rankings: Sequence[Ranking]) -> Iterator[tuple[object, ...]]:
    for ranking in rankings:
        for standing in ranking.standings:
            yield (
                standing.point.point_id,
                ranking.standings[0].point.point_id,
                ranking.position,
                ranking.metric,
                ranking.qualifier,
                standing.status,
                standing.rank,
                standing.cause,
                standing.group_leader and standing.group_leader.point_id,
            )


def _build_capacity_pair(
    points: Mapping[str, Point], base_id: str, candidate_id: str
) -> verdicts.Pair:
    base, candidate = points[base_id], points[candidate_id]
    is_same_load = base.load_key == candidate.load_key
    cause = find_incomparability(
        base, candidate, _ROLES, is_ranking=True, is_same_load=is_same_load
    )
    return verdicts.Pair(base_id, candidate_id, cause, family_id="capacity")
