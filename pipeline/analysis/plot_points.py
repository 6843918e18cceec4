"""Query the points of an ad hoc figure into the table `points`.

The select list depends on the names that the user chose, so the statements are built here.
"""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pipeline.core.errors import PipelineError, UsageError
from pipeline.core.text import format_truncated_list
from pipeline.database import run_selectors, sql_catalog
from pipeline.database.quoting import quote_identifier, quote_literal
from pipeline.tables import RUNS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_POINTS = 100_000
NUMERIC_TYPES = {
    *("double", "float", "decimal", "hugeint", "bigint", "integer", "smallint", "tinyint"),
    *("uhugeint", "ubigint", "uinteger", "usmallint", "utinyint"),
}
# Selected even if they are not on the chart, so that rows which differ in them can be separated.
IDENTITY_COLUMNS = (
    *("model", "workload", "config", "request_rate", "concurrency", "effective_concurrency"),
    *(
        "tool",
        "origin",
        "model_spelling",
        "workload_spelling",
        "nominal_output_length",
        "input_length",
        "load_variant",
    ),
    *(
        "config_pattern",
        "sweep",
        "sweep_at",
        "settings",
        "set_id",
        "curve_id",
        "is_valid",
        "is_reached",
    ),
)
# Views with one row per set, searched in this order for a metric that runs do not have.
_SET_VIEWS = ("pareto", "goodput_summary", "config_summary")
_DIMENSION_COLUMNS = {*(column.name for column in RUNS.columns), *IDENTITY_COLUMNS}


def create_run_points(
    connection: DuckDBPyConnection,
    axis_names: Sequence[str],
    y_names: Sequence[str],
    terms: Mapping[str, str],
) -> set[str]:
    """Average each set of repetitions, and keep the newest set at each load and position.

    Returns:
        The names among `axis_names` that are metrics.
    """
    run_selectors.require_match(connection, terms)
    run_filter = run_selectors.build_filter_sql(terms)
    connection.execute(
        f"create view matching_runs as select run_id from runs where {run_filter};"
        + sql_catalog.load_queries("plot")["plot_runs"].build_create_sql("table")
    )
    sources = _resolve_names(connection, [*axis_names, *y_names])
    expressions = {name: quote_identifier(name) for name in IDENTITY_COLUMNS}
    expressions |= {
        name: f"labels[{quote_literal(name)}]" if source == "labels" else quote_identifier(name)
        for name, source in sources.items()
    }
    metric_names = {
        name
        for name, source in sources.items()
        if source != "labels" and name not in _DIMENSION_COLUMNS
    }
    selections = {name: f"any_value({expressions[name]})" for name in IDENTITY_COLUMNS}
    dimension_names = [name for name in axis_names if name not in metric_names]
    selections |= {name: expressions[name] for name in dimension_names}
    for name in [*metric_names, *y_names]:
        value = f"try_cast({expressions[name]} as double)"
        selections[name] = f"avg({value})"
        if name in y_names and sources[name] not in _SET_VIEWS:
            for bound, function in (("low", "min"), ("high", "max")):
                selections[f"{name}_{bound}"] = f"if(count({value}) > 1, {function}({value}), null)"

    joins = "".join(
        f" left join (select set_id, {quote_identifier(name)} from {source}) using (set_id)"
        for name, source in sources.items()
        if source in _SET_VIEWS
    )
    # Repetitions are separate points of one set, so they must not keep an older set.
    position = [expressions[name] for name in dimension_names if name not in ("rep", "run_id")]
    load = ["curve_id", "load_identity(plot_runs)"]
    auxiliary_filter = "is_auxiliary is not true or (select bool_and(is_auxiliary) from plot_runs)"
    select_list = ", ".join(
        f"{sql} as {quote_identifier(name)}" for name, sql in selections.items()
    )
    connection.execute(f"""
        create table points as
        select {select_list}, count(*) as n_reps
        from (
            from plot_runs
            where {"true" if "is_auxiliary" in axis_names else auxiliary_filter}
            qualify dense_rank() over (
                partition by {", ".join(load + position)}
                order by recency_index desc
            ) = 1
        ){joins}
        group by {", ".join(["set_id", *(expressions[name] for name in dimension_names)])}
    """)
    return metric_names


def create_query_points(
    connection: DuckDBPyConnection,
    sql: str,
    axis_names: Sequence[str],
    y_names: Sequence[str],
    terms: Mapping[str, str],
) -> None:
    """Store the rows of `sql` unchanged. The views that it reads contain only matching runs."""
    if terms:
        run_selectors.require_match(connection, terms)
        run_selectors.filter_run_views(connection, run_selectors.build_filter_sql(terms))
    rows = connection.sql(sql)
    if rows is None:
        raise UsageError("--sql: the last statement returns no rows; expected a select")
    types = dict(zip(rows.columns, rows.types, strict=True))
    for name in [*axis_names, *y_names]:
        if name not in types:
            raise PipelineError(_describe_unknown_name(name, "column of --sql", rows.columns))
    rows.limit(MAX_POINTS + 1).create("points")


def _resolve_names(connection: DuckDBPyConnection, names: Sequence[str]) -> dict[str, str]:
    """Return the source of each name: `plot_runs`, `labels` or a view in `_SET_VIEWS`."""
    sources: dict[str, str] = {}
    for source in ("plot_runs", "labels", *_SET_VIEWS):
        if source == "labels":
            label_keys = connection.sql("select distinct unnest(map_keys(labels)) from runs")
            available = [key for (key,) in label_keys.fetchall()]
        else:
            rows = connection.sql(f"from {source}")
            available = [
                name
                for name, column_type in zip(rows.columns, rows.types, strict=True)
                if column_type.id in NUMERIC_TYPES
                or (source == "plot_runs" and column_type.id != "map")
            ]
        sources = dict.fromkeys(available, source) | sources
        if all(name in sources for name in names):
            return {name: sources[name] for name in names}
    unknown_name = next(name for name in names if name not in sources)
    raise PipelineError(
        _describe_unknown_name(unknown_name, "dimension, label or metric", list(sources))
    )


def _describe_unknown_name(name: str, noun: str, known_names: Sequence[str]) -> str:
    closest = difflib.get_close_matches(name.lower(), known_names, n=5)
    closest += [other for other in known_names if name.lower() in other and other not in closest]
    if closest:
        return f"{name!r} is not a {noun}. Closest names: {format_truncated_list(closest, 8)}"
    return f"{name!r} is not a {noun}. Names: {format_truncated_list(known_names, 80)}"
