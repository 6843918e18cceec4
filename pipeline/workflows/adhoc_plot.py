"""Draw any metric against any dimension: the logic of the `plot` command."""

from __future__ import annotations

import dataclasses
import importlib
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.analysis import plot_points
from pipeline.analysis.plot_grouping import Grouping
from pipeline.core.atomic_files import replace_atomically
from pipeline.core.defaults import DEFAULT_STORE_DIRECTORY
from pipeline.core.errors import PipelineError, UsageError
from pipeline.database.export import export_rows, fetch_columns
from pipeline.database.quoting import quote_identifier, quote_literal
from pipeline.database.run_selectors import parse_selectors
from pipeline.figures import chart_spec
from pipeline.figures.chart_spec import FigureSpec, Kind
from pipeline.figures.columns import Columns
from pipeline.settings.slo import Slo, parse_slo
from pipeline.store.connection import connect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from matplotlib.figure import Figure

OUTPUT_SUFFIXES = (".png", ".svg", ".pdf", ".html")
MAX_PANELS = 48
MAX_SERIES = 63  # The number of distinct combinations of color and marker.
MAX_BARS = 500

_RENDERER_MODULE = "pipeline.figures.spec_chart"
_TIME_NAMES = ("sweep", "sweep_at", "started_at")
# The note states each of these that has the same value in every row.
_CONTEXT_NAMES = ("model", "workload", "config", "request_rate", "concurrency")


@dataclasses.dataclass(frozen=True)
class PlotRequest:
    """The options of `plot` that determine the figure."""

    x: str
    y: tuple[str, ...]
    series: tuple[str, ...] = ()
    facet: tuple[str, ...] = ()
    kind: Kind | None = None
    where: tuple[str, ...] = ()
    sql: str | None = None
    slo: Slo | None = None
    title: str | None = None


def plot(
    *,
    x: str,
    y: str | Sequence[str],
    series: str | Sequence[str] = (),
    facet: str | Sequence[str] = (),
    kind: Kind | None = None,
    where: str | Sequence[str] = (),
    sql: str | None = None,
    slo: str | Mapping[str, float] | None = None,
    title: str | None = None,
    output: str | Path | None = None,
    store: str | Path = DEFAULT_STORE_DIRECTORY,
    config: str | Path | None = None,
) -> Figure:
    """Draw metrics against a dimension, label or metric. Only repetitions are averaged.

    Args:
        x: The name on the horizontal axis; for bars, the name of the groups.
        y: One or more metrics. Each gets its own panel.
        series: The names whose values get a line or color each; for a heatmap, a row.
        facet: The names whose values get a panel each.
        kind: `line`, `bar`, `scatter` or `heatmap`. By default `bar` if `x` is text, else `line`.
        where: Selectors that every run must match.
        sql: A query whose rows are drawn instead of the runs. The names are then its columns.
        slo: Limits for the goodput metrics. They replace `[slo]`.
        title: The heading. By default it names `y` and `x`.
        output: A `.png`, `.svg`, `.pdf` or `.html` file to write, with a `.csv` of the rows.
        store: The store directory.
        config: The settings file. By default it is located as for `ingest`.

    Returns:
        A matplotlib figure, which a notebook displays.

    Raises:
        PipelineError: A name is unknown, there is nothing or too much to draw, a selector matches
            no run, `output` cannot be written, or the store cannot be opened.
        duckdb.Error: `sql` is invalid.
    """
    from pipeline.figures.spec_chart import draw_figure

    y_names, series_names, facet_names, selectors = (
        (names,) if isinstance(names, str) else tuple(names) for names in (y, series, facet, where)
    )
    limits = None if slo is None else parse_slo(slo)
    request = PlotRequest(
        x, y_names, series_names, facet_names, kind, selectors, sql, limits, title
    )
    if output is not None:
        return draw_figure(*write_plot(request, Path(output), store, config))
    with connect(store, config=config) as connection:
        spec, columns, _ = _query_figure(connection, request)
    return draw_figure(spec, columns)


def write_plot(
    request: PlotRequest, output: Path, store: str | Path, config: str | Path | None
) -> tuple[FigureSpec, Columns]:
    """Write the figure to `output` and its rows to a CSV beside it, and return what was drawn."""
    suffix = output.suffix.lower()
    if suffix not in OUTPUT_SUFFIXES:
        raise UsageError(f"--output {output}: expected one of {', '.join(OUTPUT_SUFFIXES)}")
    csv_path = output.with_suffix(".csv")
    for path in re.findall(r"""['"]([^'"]+\.csv)['"]""", request.sql or ""):
        if Path(path).resolve() == csv_path.resolve():
            raise UsageError(f"--output {output} would overwrite {path}, which --sql reads")

    with ThreadPoolExecutor(1) as executor:
        if suffix != ".html":  # DuckDB releases the GIL, so the query overlaps the import.
            executor.submit(importlib.import_module, _RENDERER_MODULE)
        with connect(store, config=config) as connection:
            spec, columns, rows = _query_figure(connection, request)
            with replace_atomically(output) as path:
                _render_figure(spec, columns, path, suffix)
                export_rows(rows, "csv", csv_path)
    return spec, columns


def _render_figure(spec: FigureSpec, columns: Columns, path: Path, suffix: str) -> None:
    if suffix == ".html":
        from pipeline.figures.browser_charts import render_standalone_page

        path.write_text(render_standalone_page(spec, columns), encoding="utf-8")
    else:
        from pipeline.figures.spec_chart import draw_figure

        draw_figure(spec, columns).savefig(path, format=suffix[1:])


def _query_figure(
    connection: DuckDBPyConnection, request: PlotRequest
) -> tuple[FigureSpec, Columns, DuckDBPyRelation]:
    """Return the spec, the values to draw, and the rows of the CSV."""
    y_names = tuple(dict.fromkeys(request.y))
    spec = FigureSpec(request.x, y_names, kind=request.kind or "line")  # Validates `y` and `kind`.
    axis_names = list(dict.fromkeys([*request.facet, *request.series, request.x]))
    if repeated := set(axis_names) & set(y_names):
        raise UsageError(f"--y {min(repeated)} is also given as --x, --series or --facet")
    if request.slo is not None:
        connection.execute(";".join(request.slo.build_set_variable_statements()))
    terms = parse_selectors(*request.where)
    metric_names: set[str] = set()
    if request.sql is None:
        metric_names = plot_points.create_run_points(connection, axis_names, y_names, terms)
    else:
        plot_points.create_query_points(connection, request.sql, axis_names, y_names, terms)
    rows, notes = _select_drawable_rows(connection, spec)
    setting_names: list[str] = []
    if request.sql is None:
        rows, setting_names = _expand_settings(rows.order(f"{quote_identifier(spec.x)}, set_id"))
    columns = _fetch_drawable_columns(rows, spec)

    kind = request.kind or _choose_kind(spec.x, columns[spec.x])
    grouping = Grouping(columns, spec.x, list(request.series), list(request.facet), kind)
    if request.sql is None:
        grouping.separate_runs(setting_names, spec.x in metric_names)
        notes = [*_describe_runs(columns, grouping, y_names), *notes]
        _number_sweeps(columns)
    else:
        _separate_query_rows(grouping, rows, y_names)
    spec = FigureSpec(
        *(spec.x, y_names, tuple(grouping.series), tuple(grouping.facet), kind),
        title=_format_default_title(spec) if request.title is None else request.title,
        note=" ".join(notes),
    )
    _check_size(spec, grouping)

    names = spec.select_column_names(columns)
    csv_names = dict.fromkeys([*names, *(["n_reps", "set_id"] if request.sql is None else [])])
    csv_rows = rows.project(", ".join(map(quote_identifier, csv_names))).order("all")
    return spec, {name: columns[name] for name in names}, csv_rows


def _select_drawable_rows(
    connection: DuckDBPyConnection, spec: FigureSpec
) -> tuple[DuckDBPyRelation, list[str]]:
    """Return the points that have an `x` and a finite `y`, and a note on the others."""
    points = connection.table("points")
    has_x = f"{quote_identifier(spec.x)} is not null"
    has_y = [f"isfinite(try_cast({quote_identifier(name)} as double))" for name in spec.y]
    condition = f"{has_x} and ({' or '.join(has_y)})"
    counts_sql = ", ".join(
        f"count(*) filter ({test})" for test in ("true", condition, has_x, *has_y)
    )
    [(total_count, drawn_count, *counts)] = points.aggregate(counts_sql).fetchall()
    if total_count > plot_points.MAX_POINTS:
        raise PipelineError(
            f"the figure has over {plot_points.MAX_POINTS:,} points; filter or aggregate the rows"
        )
    if not total_count:
        raise PipelineError("nothing to draw: the query returned no rows")
    for name, count in zip((spec.x, *spec.y), counts, strict=True):
        if not count:
            hint = "; goodput needs --slo and request rows" * (
                "goodput" in name or "attain" in name
            )
            noun = "value" if name == spec.x else "numeric value"
            raise PipelineError(f"nothing to draw: no row has a {noun} for {name}{hint}")
    if not drawn_count:
        raise PipelineError(f"nothing to draw: no row has both {spec.x} and {' or '.join(spec.y)}")
    omitted_count = total_count - drawn_count
    notes = [f"Not shown: {omitted_count} of {total_count} points, which lack a value."]
    return points.filter(condition), notes if omitted_count else []


def _expand_settings(rows: DuckDBPyRelation) -> tuple[DuckDBPyRelation, list[str]]:
    """Replace the map `settings` with a column per key. Also return the names of those columns."""
    keys = rows.project("unnest(map_keys(settings))").distinct().order("1").fetchall()
    taken_names = {name.casefold() for name in rows.columns}
    names = {key.casefold(): key for (key,) in keys if key.casefold() not in taken_names}.values()
    values = [f"settings[{quote_literal(name)}] as {quote_identifier(name)}" for name in names]
    return rows.project(", ".join(["* exclude (settings)", *values])), list(names)


def _fetch_drawable_columns(rows: DuckDBPyRelation, spec: FigureSpec) -> dict[str, list[Any]]:
    """Return each column as floats, integers, booleans or text, which every renderer accepts."""
    value_names = {name for y in spec.y for name in (y, *chart_spec.get_interval_names(y))}
    expressions = []
    for name, column_type in zip(rows.columns, rows.types, strict=True):
        column = quote_identifier(name)
        if name in value_names:
            number = f"try_cast({column} as double)"
            column = f"if(isfinite({number}), {number}, null)"
        elif column_type.id in ("double", "float", "decimal"):
            column = f"nullif({column}::double, 'nan')"
        elif column_type.id.startswith("timestamp"):
            column = f"strftime({column}, '%Y-%m-%dT%H:%M:%S.%g')"
        elif column_type.id not in (*plot_points.NUMERIC_TYPES, "boolean"):
            column = f"{column}::varchar"
        expressions.append(f"{column} as {quote_identifier(name)}")
    columns = fetch_columns(rows.project(", ".join(expressions)))
    for name, values in columns.items():
        # An unlimited request rate has no coordinate, and JSON has no infinity.
        if float("inf") in values:
            columns[name] = ["inf" if value == float("inf") else value for value in values]
    return columns


def _format_default_title(spec: FigureSpec) -> str:
    titles = [chart_spec.describe_axis(name).title.split(" (")[0] for name in (*spec.y, spec.x)]
    # Acronyms keep their capitals.
    titles[1:] = [re.sub("^[A-Z](?![A-Z])", lambda match: match[0].lower(), t) for t in titles[1:]]
    return f"{', '.join(titles[:-1])} by {titles[-1]}"


def _choose_kind(x: str, values: Sequence[Any]) -> Kind:
    is_ordered = x == "sweep" or all(
        chart_spec.parse_number(value) is not None or re.match(r"\d{4}-\d\d-\d\d", str(value))
        for value in set(values)
    )
    return "line" if is_ordered else "bar"


def _separate_query_rows(
    grouping: Grouping, rows: DuckDBPyRelation, y_names: Sequence[str]
) -> None:
    """Separate the rows of `--sql` by its text columns, then by its integer columns."""
    types = {name: type_.id for name, type_ in zip(rows.columns, rows.types, strict=True)}
    candidates = [
        name
        for name, type_id in types.items()
        if name not in y_names and not name.endswith("_id")
        if type_id in ("varchar", "enum", "boolean")
        or name in ("request_rate", "concurrency")
        or ("int" in type_id and grouping.kind != "scatter")
    ]
    candidates = [name for name in candidates if name not in chart_spec.FLAG_LABELS]
    candidates.sort(key=lambda name: (types[name] != "varchar", grouping.count_groups(name)))
    grouping.separate_duplicates(candidates)
    if grouping.kind != "scatter" and grouping.has_duplicate_positions():
        raise PipelineError(
            f"--sql returns several rows for one value of {grouping.x}, and they are never "
            "averaged; select a column that distinguishes them, aggregate, or use --kind scatter"
        )


def _describe_runs(columns: Columns, grouping: Grouping, y_names: Sequence[str]) -> list[str]:
    """Return the sentences that say what the points have in common, and what they are."""
    context = [
        value
        if name in ("model", "config")
        else f"{chart_spec.format_title(name)} {str(value).removesuffix('.0')}"
        for name in _CONTEXT_NAMES
        if grouping.count_groups(name) == 1 and (value := columns[name][0]) not in (None, "inf")
    ]
    notes = [f"{' · '.join(context)}."] if context else []
    if grouping.count_groups("curve_id", "sweep") > grouping.count_groups("curve_id") and (
        {grouping.x, *grouping.series, *grouping.facet}.isdisjoint(_TIME_NAMES)
    ):
        notes.append("Each point is the newest at its load; a curve can span several sweeps.")
    if max(columns["n_reps"]) > 1:
        has_interval = any(chart_spec.get_interval_names(y)[0] in columns for y in y_names)
        notes.append(f"Mean over repetitions{'; the interval spans them' * has_interval}.")
    pairs = set(zip(columns["model"], columns["model_spelling"], strict=True))
    if joined_names := sorted({model for model, spelling in pairs if model != spelling}):
        notes.append(f"Joined from several spellings: {', '.join(joined_names)}.")
    return notes


def _number_sweeps(columns: dict[str, list[Any]]) -> None:
    """Renderers sort by name, so prefix each sweep with its position if that is not time order."""
    times = dict(zip(columns["sweep"], columns["sweep_at"], strict=True))
    by_name = sorted(filter(None, times), key=chart_spec.compute_sort_key)
    by_time = sorted(by_name, key=lambda sweep: times[sweep] or "")
    if by_time != by_name:
        labels = {sweep: f"{index}: {sweep}" for index, sweep in enumerate(by_time, start=1)}
        columns["sweep"] = list(map(labels.get, columns["sweep"]))


def _check_size(spec: FigureSpec, grouping: Grouping) -> None:
    sizes = [
        (grouping.count_groups(*spec.facet) * len(spec.y), MAX_PANELS, "panels", spec.facet),
        (grouping.count_groups(*spec.series), MAX_SERIES, "series", spec.series),
    ]
    if spec.kind == "bar":
        sizes.append((len(grouping.columns[spec.x]), MAX_BARS, "bars", (spec.x, *spec.series)))
    for count, limit, noun, names in sizes:
        if count > limit:
            raise PipelineError(
                f"the figure would have {count} {noun} (by {', '.join(names) or '--y'}), which "
                f"exceeds the limit of {limit}; select fewer runs with --where"
            )
