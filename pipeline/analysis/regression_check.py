"""Runs change-point detection on the series of `history`, and stores the findings in tables."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from pipeline.analysis.change_points import MIN_SEGMENT_LENGTH
from pipeline.analysis.result_cache import create_cached_tables
from pipeline.analysis.unresolved_regressions import find_unresolved_regressions
from pipeline.core.errors import PipelineError
from pipeline.database import sql_catalog
from pipeline.database.connections import materialize_views

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipeline.settings import Settings
    from pipeline.settings.regression_check import CheckSettings

_SERIES_VIEWS = ("_history_runs", "_series_runs", "_series_points")
_RESULT_TABLES = (
    *("segments", "unresolved_regressions", "missing_results", "series_status", "regressions"),
)


def find_regressions(connection: DuckDBPyConnection, settings: Settings) -> None:
    """Create the tables `regressions`, `segments` and `series_status`, unless they exist.

    Raises:
        PipelineError: The `[check]` settings name an unknown metric.
    """
    if connection.execute("select getvariable('is_check_complete')").fetchall() == [(True,)]:
        return
    _load_settings(connection, settings.check)
    create_cached_tables(
        connection,
        ("_series_runs", "_series_points", "accepted_sweeps", *_RESULT_TABLES),
        settings.check,
        lambda: _create_result_tables(connection, settings.check),
    )
    connection.execute("set variable is_check_complete = true")


def _create_result_tables(connection: DuckDBPyConnection, check: CheckSettings) -> None:
    queries = sql_catalog.load_queries("check")
    # Planned as one query, these take twice as long. The caller may have materialized some.
    view_rows = connection.execute("select view_name from duckdb_views() where not internal")
    view_names = {name for (name,) in view_rows.fetchall()}
    materialize_views(connection, *(name for name in _SERIES_VIEWS if name in view_names))
    for name in ("accepted_sweeps", "change_point_inputs"):
        connection.execute(queries[name].build_create_sql("table"))
    _detect_change_points(connection, check.min_effect_frac)
    for name in _RESULT_TABLES:
        connection.execute(queries[name].build_create_sql("table"))


def _load_settings(connection: DuckDBPyConnection, check: CheckSettings) -> None:
    rows = connection.execute("select metric from _tracked_metrics order by position").fetchall()
    tracked_metrics = [metric for (metric,) in rows]
    for metric in (*check.ignored_metrics, *(entry.metric for entry in check.accepted)):
        if metric is not None and metric not in tracked_metrics:
            raise PipelineError(
                f"[check] has an unknown metric {metric!r}. "
                f"Valid metrics: {', '.join(tracked_metrics)}"
            )
    connection.execute("set variable ignored_metrics = ?::varchar[]", [list(check.ignored_metrics)])
    connection.execute(f"""
        set variable min_sweep_count = {MIN_SEGMENT_LENGTH + 1};
        set variable min_effect_frac = {check.min_effect_frac!r};
        create table accepted (
            entry int, sweep text, tool text, model text, config text, workload text,
            request_rate double, concurrency hugeint, metric text, reason text
        )
    """)
    for entry_number, entry in enumerate(check.accepted, start=1):
        values = [entry_number, *msgspec.structs.astuple(entry)]
        connection.execute(f"insert into accepted values ({', '.join('?' * len(values))})", values)


def _detect_change_points(connection: DuckDBPyConnection, min_effect_frac: float) -> None:
    """Create the tables `detected_segments` and `detected_regressions`.

    A series' `rowid` in `change_point_inputs` is its index in the arrays.
    """

    def fetch_arrays(columns_sql: str) -> list[np.ndarray]:
        result = connection.execute(f"select {columns_sql} from change_point_inputs")
        return [np.asarray(array) for array in result.fetchnumpy().values()]

    [values] = fetch_arrays('unnest("values")')
    lengths, is_lower_better, noise_groups = fetch_arrays(
        "len(nights), is_lower_better, noise_group"
    )
    starts = np.cumsum(lengths) - lengths
    series_indices, positions = fetch_arrays("rowid, unnest(accepted_indexes)")
    is_accepted = np.zeros(len(values), bool)
    is_accepted[(starts[series_indices] + positions - 1)[positions > 0]] = True
    segments_by_series, regressions_by_series = find_unresolved_regressions(
        values,
        lengths,
        is_lower_better=is_lower_better,
        noise_groups=noise_groups,
        is_accepted=is_accepted,
        min_effect_frac=min_effect_frac,
    )
    segment_rows = [
        {
            "series_index": index,
            "start_offset": segment.start - int(starts[index]),
            "median": math.exp(segment.median),
        }
        for index, segments in segments_by_series.items()
        for segment in segments
    ]
    columns_sql = "series_index bigint, start_offset bigint, median double"
    _create_table(connection, "detected_segments", columns_sql, segment_rows)
    regression_rows = [
        {
            "series_index": index,
            "start_offset": regression.start - int(starts[index]),
            "median": math.exp(regression.current.median),
            "baseline": math.exp(regression.baseline.median),
            "is_suspect": regression.is_suspect,
        }
        for index, regression in regressions_by_series.items()
    ]
    columns_sql += ", baseline double, is_suspect boolean"
    _create_table(connection, "detected_regressions", columns_sql, regression_rows)


def _create_table(
    connection: DuckDBPyConnection, name: str, columns_sql: str, rows: list[dict[str, float]]
) -> None:
    rows_sql = f"unnest(?::json::struct({columns_sql})[], recursive := true)"
    connection.execute(
        f"create table {name} as select {rows_sql}", [msgspec.json.encode(rows).decode()]
    )
