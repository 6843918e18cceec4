"""Render a `FigureSpec` and its rows with matplotlib."""

import logging
import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator

from pipeline.figures import bar_chart, chart_spec, fonts, layout, line_chart
from pipeline.figures.chart_spec import (
    FigureSpec,
    describe_axis,
    group_in_display_order,
    parse_number,
)
from pipeline.figures.columns import Columns, Key, drop_nulls, take_rows
from pipeline.figures.spec_grid import create_grid
from pipeline.figures.spec_labels import (
    fit_axis,
    format_key,
    format_number,
    format_value,
    list_row_labels,
    wrap_to_two_lines,
)

MAX_MARKED_POINTS = 40  # A longer line is drawn without markers.
MAX_LABELED_CELLS = 300
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+Z?)?")
# Each further pass through the palette gets another line style and hatch.
_LINE_STYLES = ("-", "--", ":", "-.")
_HATCHES = ("", "///", "...", "xxx")

log = logging.getLogger(__name__)


def draw_figure(spec: FigureSpec, columns: Columns) -> Figure:
    """Draw one panel per facet value and `y` column. Every row must have a value for `x`."""
    with mpl.rc_context():
        layout.apply_style()
        mpl.rcParams["savefig.dpi"] = 150
        names = [spec.x, *spec.series, *spec.facet]
        texts = {value for name in names for value in columns[name] if isinstance(value, str)}
        if not fonts.select_fonts("".join([spec.title, spec.note, *names, *spec.y, *texts])):
            log.warning("%s", fonts.MISSING_GLYPH_WARNING)
        return _draw_panels(spec, columns)


def _draw_panels(spec: FigureSpec, columns: Columns) -> Figure:
    panels = [
        (format_key(spec.facet, key), y, rows)
        for key, facet_rows in group_in_display_order(columns, spec.facet).items()
        for y in spec.y
        if (rows := drop_nulls(facet_rows, y))[y]
    ]
    style_indexes = {
        key: index for index, key in enumerate(group_in_display_order(columns, spec.series))
    }
    figure, axes_list = create_grid(spec, panels, _build_legend(spec, columns, style_indexes))
    for axes, (heading, y, rows) in zip(axes_list, panels, strict=True):
        width = axes.get_position().width * figure.get_figwidth() / layout.CHARACTER_WIDTH_IN
        axes.set_title(wrap_to_two_lines(heading, int(width) + 4), size=9, pad=5)
        if spec.kind == "heatmap":
            _draw_heatmap(axes, spec, y, rows)
        elif spec.kind == "bar":
            _draw_bars(axes, spec, y, rows, style_indexes)
        else:
            _draw_lines(axes, spec, y, rows, style_indexes, columns[spec.x])
    return figure


def _build_legend(
    spec: FigureSpec, columns: Columns, style_indexes: dict[Key, int]
) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for key, index in style_indexes.items() if spec.series and spec.kind != "heatmap" else ():
        handle = (
            Patch(**_get_bar_style(index))
            if spec.kind == "bar"
            else Line2D([], [], **_get_line_style(spec, index))
        )
        entries.append((handle, format_key(spec.series, key)))
    return (
        entries if spec.kind == "bar" else entries + line_chart.build_flag_legend_entries(columns)
    )


def _draw_lines(
    axes: Axes,
    spec: FigureSpec,
    y: str,
    rows: Columns,
    style_indexes: dict[Key, int],
    all_x_values: Sequence[Any],
) -> None:
    """Draw a line or scatter panel. All panels have the x axis of `all_x_values`."""
    coordinates, configure_x_axis = _build_x_axis(axes, spec.x, all_x_values)
    for key, line in group_in_display_order(rows, spec.series).items():
        x_values = [coordinates[value] for value in line[spec.x]]
        points = {**_convert_to_points(line, y), "x": x_values}
        style = _get_line_style(spec, style_indexes[key])
        if spec.kind == "line" and len(x_values) > MAX_MARKED_POINTS:
            style["marker"] = ""
        order = sorted(range(len(x_values)), key=x_values.__getitem__)
        line_chart.draw_line(axes, take_rows(points, order), style)
    configure_x_axis()
    line_chart.configure_axis(axes, axes.yaxis, y, fit_axis(y, rows[y]), rows[y])
    axes.grid()


def _build_x_axis(
    axes: Axes, name: str, values: Sequence[Any]
) -> tuple[dict[Any, float], Callable[[], None]]:
    """Return the coordinate of each value, and a function that labels the axis after drawing."""
    distinct = sorted(set(values), key=chart_spec.compute_sort_key)
    numbers = [n for n in map(parse_number, distinct) if n is not None and math.isfinite(n)]
    is_numeric = len(numbers) == len(distinct)
    is_time = all(_TIMESTAMP.fullmatch(str(value)) for value in distinct)
    if is_time:
        times = [datetime.fromisoformat(value.removesuffix("Z")) for value in distinct]
        numbers = list(dates.date2num(times))  # type: ignore[no-untyped-call]
    elif not is_numeric:
        numbers = list(range(len(distinct)))

    def configure_axis() -> None:
        axes.update_datalim([(min(numbers), 0), (max(numbers), 0)], updatey=False)
        axes.autoscale_view()
        if is_numeric:
            line_chart.configure_axis(axes, axes.xaxis, name, fit_axis(name, numbers), numbers)
            _place_ticks_at_values(axes, numbers)
        elif is_time:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
            axes.set_xlabel(describe_axis(name).title)
        else:
            _label_categories(axes, name, distinct)

    return dict(zip(distinct, numbers, strict=True)), configure_axis


def _place_ticks_at_values(axes: Axes, values: list[float]) -> None:
    """Put the x ticks at the measured values, if they are integers and their labels fit."""
    transform = axes.xaxis.get_transform()
    start, end = transform.transform(axes.get_xlim())
    min_gap_frac = np.diff(transform.transform(values)).min(initial=end - start) / (end - start)
    label_width = len(f"{values[-1]:,.0f}") + 1
    if all(n == int(n) for n in values) and min_gap_frac * _measure_width(axes) >= label_width:
        axes.set_xticks(values)
    elif isinstance(locator := axes.xaxis.get_major_locator(), LogLocator):
        locator.set_params(numticks=max(4, min(8, int(_measure_width(axes) / label_width))))


def _label_categories(axes: Axes, name: str, categories: Sequence[Any]) -> None:
    """Label the x positions 0, 1, ..., or every nth one if the labels would overlap."""
    labels = [format_value(name, value) for value in categories]
    label_width = min(12, max(map(layout.measure_display_width, labels))) + 1
    step = math.ceil(len(labels) * label_width / _measure_width(axes))
    width = max(label_width, int(_measure_width(axes) * step / len(labels)) - 1)
    labels = [layout.truncate_middle(label, width) for label in labels]
    axes.set_xticks(range(0, len(labels), step), labels[::step])
    axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.set_xlabel(describe_axis(name).title)


def _draw_bars(
    axes: Axes, spec: FigureSpec, y: str, rows: Columns, style_indexes: dict[Key, int]
) -> None:
    """Draw horizontal bars, so that long names stay readable: one group per value of `x`."""
    positions: dict[Key, float] = {}
    centers, start = [], 0.0
    for key, group in group_in_display_order(rows, [spec.x]).items():
        series_keys = list(group_in_display_order(group, spec.series))
        positions |= {key + other: start + index for index, other in enumerate(series_keys)}
        centers.append(start + (len(series_keys) - 1) / 2)
        start += len(series_keys) + 0.6
    axis = fit_axis(y, rows[y])
    for key, members in group_in_display_order(rows, spec.series).items():
        bars = _convert_to_points(members, y)
        bars |= {"mean": bars["y"], "y": [positions[(x, *key)] for x in members[spec.x]]}
        style = _get_bar_style(style_indexes[key])
        bar_chart.draw_bars(axes, bars, lambda value: format_number(value * axis.factor), **style)
    points = _convert_to_points(rows, y)
    is_flagged = bool(line_chart.find_flagged_columns(rows))
    minimum, maximum = min(0, *points["low"]), max(0, *points["high"])
    label_frac = min(0.6, (28 if is_flagged else 8) / _measure_width(axes))
    axes.set_xlim(1.05 * minimum, minimum + (maximum - minimum or 1) / (1 - label_frac))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value * axis.factor:,.7g}")
    axes.set_xlabel(axis.title)
    _label_rows(axes.yaxis, centers, list_row_labels(spec, rows), spec.x)
    axes.set_ylim(start - 0.8, -0.8)
    axes.grid(axis="x")


def _draw_heatmap(axes: Axes, spec: FigureSpec, y: str, rows: Columns) -> None:
    x_values = [value for (value,) in group_in_display_order(rows, [spec.x])]
    groups = group_in_display_order(rows, spec.series)
    axis = fit_axis(y, rows[y])
    cells = np.full((len(groups), len(x_values)), np.nan)
    flag_points: dict[str, list[tuple[float, float]]] = {}
    column_indexes = {value: index for index, value in enumerate(x_values)}
    for row_index, group in enumerate(groups.values()):
        for index, value in enumerate(group[y]):
            column_index = column_indexes[group[spec.x][index]]
            cells[row_index, column_index] = value * axis.factor
            for flag in line_chart.FLAG_STYLES:
                if flag in group and group[flag][index] is False:
                    flag_points.setdefault(flag, []).append((column_index + 0.36, row_index - 0.3))

    is_log = axis.is_log_scale(np.nanmin(cells), np.nanmax(cells))
    image = axes.imshow(cells, aspect="auto", norm="log" if is_log else None, interpolation="none")
    color_bar = axes.figure.colorbar(image, fraction=0.04, pad=0.02, label=axis.title)
    color_bar.ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.7g}")
    if cells.size <= MAX_LABELED_CELLS and _measure_width(axes) >= 4.5 * len(x_values):
        for row_index, column_index in np.argwhere(~np.isnan(cells)):
            value = cells[row_index, column_index]
            color = layout.BLACK if np.asarray(image.norm(value)) > 0.55 else "white"
            text = format_number(value)
            axes.text(column_index, row_index, text, ha="center", va="center", size=7, color=color)
    for flag, points in flag_points.items():
        style = {**line_chart.FLAG_STYLES[flag], "markersize": 4.5}
        axes.plot(*zip(*points, strict=True), linestyle="", color=layout.RED, **style)
    _label_categories(axes, spec.x, x_values)
    _label_rows(axes.yaxis, range(len(groups)), list_row_labels(spec, rows), "")


def _label_rows(axis: Axis, positions: Sequence[float], labels: list[str], name: str) -> None:
    axis.set_ticks(positions, labels)
    axis.set_tick_params(length=0)
    axis.set_label_text(describe_axis(name).title)


def _measure_width(axes: Axes) -> float:
    """Return the width of `axes` in characters."""
    return axes.bbox.width / axes.figure.dpi / layout.CHARACTER_WIDTH_IN


def _get_line_style(spec: FigureSpec, index: int) -> dict[str, Any]:
    line_style = _LINE_STYLES[index // len(layout.COLORS) % len(_LINE_STYLES)]
    return line_chart.get_line_style(index) | {"linestyle": line_style * (spec.kind == "line")}


def _get_bar_style(index: int) -> dict[str, Any]:
    cycle, color_index = divmod(index, len(layout.COLORS))
    hatch = _HATCHES[cycle % len(_HATCHES)]
    return {"facecolor": layout.COLORS[color_index], "hatch": hatch, "edgecolor": "white"}


def _convert_to_points(rows: Columns, y: str) -> dict[str, Sequence[Any]]:
    """Return the columns `y`, `low` and `high`, and the flags. A missing bound equals `y`."""
    points = {"y": rows[y], **{flag: rows[flag] for flag in chart_spec.FLAG_LABELS if flag in rows}}
    for bound, name in zip(("low", "high"), chart_spec.get_interval_names(y), strict=True):
        pairs = zip(rows.get(name, rows[y]), rows[y], strict=True)
        points[bound] = [value if limit is None else limit for limit, value in pairs]
    return points
