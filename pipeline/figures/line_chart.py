"""Line charts, from the columns `name`, `style`, `place`, `line`, `x_name`, `x`, `y_name`, `y`.

Each pair of `x_name` and `y_name` is a panel. The optional `low` and `high` define a band.
`place` is a name's rank. Ranks beyond the palette size are drawn in gray, without a legend entry.
The optional `is_valid` and `is_reached` flag points that get a distinct marker.
"""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from pipeline.core.units import split_unit_suffix
from pipeline.figures import layout
from pipeline.figures.chart_spec import FLAG_LABELS, LOG_SCALE_RATIO, AxisSpec
from pipeline.figures.columns import Columns, group_rows

MAX_COLORED_NAMES = len(layout.COLORS)
LEGEND_WIDTH_CHARACTERS = 122
OVERFLOW_STYLE: dict[str, Any] = {
    "color": layout.LIGHT_GRAY,
    "marker": ".",
    "linewidth": 0.8,
    "zorder": 1.8,
}
# The marker of the points for which a column is false.
FLAG_STYLES: dict[str, dict[str, Any]] = {
    "is_reached": {"marker": "o", "markerfacecolor": "white"},
    "is_valid": {"marker": "x", "markersize": 7, "markeredgewidth": 1.8},
}
# Ticks on these axes are integers, and powers of 2 on a log scale.
_COUNT_SUFFIXES = ("concurrency", "_count", "_length", "input_tokens", "waiting")

AXIS_LABELS = {
    "attainment_frac": "requests within the limits",
    "concurrency": "concurrency (requests)",
    "goodput_requests_per_s": "goodput (requests/s)",
    "input_tokens": "mean input length (tokens)",
    "instance_frac": "fullest instance in use",
    "latency_p50_s": "latency p50 ({unit})",
    "latency_p99_s": "latency p99 ({unit})",
    "latency_s": "end-to-end latency ({unit})",
    "output_tokens_per_s": "throughput (output tokens/s)",
    "pool_frac": "whole pool in use",
    "request_rate": "offered load (requests/s)",
    "requests_frac": "requests at or below",
    "requests_per_s": "throughput (requests/s)",
    "tokens_per_s_per_gpu": "throughput (output tokens/s per GPU)",
    "tokens_per_s_per_user": "speed (output tokens/s per user)",
    "tpot_p99_s": "TPOT p99 ({unit})",
    "tpot_s": "TPOT ({unit})",
    "ttft_p99_s": "TTFT p99 ({unit})",
    "ttft_s": "TTFT ({unit})",
    "waiting": "queue (requests)",
}


def draw_line_chart(
    columns: Columns, title: str, note: str, panel_height_in: float = 2.7, **line_style: Any
) -> tuple[Figure, list[tuple[Axes, Columns]]]:
    """Return the figure, and each panel's axes and data. `line_style` overrides line properties."""
    handles, labels = _build_legend_entries(columns)
    labels_per_row = max(
        1, LEGEND_WIDTH_CHARACTERS // (7 + max(map(layout.measure_display_width, labels)))
    )
    panel_rows = list(group_rows(columns, "x_name", "y_name").values())
    y_count = len(set(columns["y_name"]))
    column_count = y_count if y_count > 1 else len(panel_rows)
    row_count = math.ceil(len(panel_rows) / column_count)
    figure = layout.create_figure(
        title,
        note,
        row_count * (panel_height_in + 0.6) - 0.6,
        legend_row_count=math.ceil(len(labels) / labels_per_row),
    )
    figure.subplots_adjust(wspace=0.11 * column_count, hspace=0.6 / panel_height_in)
    layout.draw_legend(figure, handles, labels, labels_per_row)

    panels = [
        (figure.add_subplot(row_count, column_count, index), rows)
        for index, rows in enumerate(panel_rows, start=1)
    ]
    for axes, rows in panels:
        for line in group_rows(rows, "name", "line").values():
            style = get_line_style(line["style"][0], line["place"][0]) | line_style
            points = dict(line)
            if line["place"][0] > MAX_COLORED_NAMES:
                points.pop("low", None)
            draw_line(axes, points, style)
        for axis, column in ((axes.xaxis, "x"), (axes.yaxis, "y")):
            name = rows[f"{column}_name"][0]
            configure_axis(axes, axis, name, _describe_axis(name), rows[column])
        axes.grid()
    return figure, panels


def draw_line(axes: Axes, points: Columns, style: dict[str, Any]) -> None:
    """Draw `x` and `y`, the band from `low` to `high`, and flag markers. Skip invalid points."""
    is_valid = points.get("is_valid", [True] * len(points["x"]))

    def select_valid(name: str) -> list[Any]:
        return [
            value for value, flag in zip(points[name], is_valid, strict=True) if flag is not False
        ]

    x_values = select_valid("x")
    axes.plot(x_values, select_valid("y"), clip_on=False, **style)
    for column in find_flagged_columns(points):
        indexes = [index for index, flag in enumerate(points[column]) if flag is False]
        x, y = ([points[name][index] for index in indexes] for name in "xy")
        flag_style = {"color": style["color"], "linestyle": "", **FLAG_STYLES[column]}
        axes.plot(x, y, clip_on=False, zorder=3, **flag_style)
    if "low" in points and (low := select_valid("low")) != (high := select_valid("high")):
        if style.get("linestyle") == "" or len(x_values) == 1:  # A band would have no width.
            axes.vlines(x_values, low, high, color=style["color"], linewidth=1)
        else:
            axes.fill_between(x_values, low, high, color=style["color"], alpha=0.15, linewidth=0)


def find_flagged_columns(points: Columns) -> list[str]:
    """Return the flag columns that are false for at least one point."""
    return [column for column in FLAG_STYLES if False in points.get(column, ())]


def build_flag_legend_entries(points: Columns) -> list[tuple[Artist, str]]:
    """Return the legend handle and label of each flag marker that `points` need."""
    return [
        (Line2D([], [], color=layout.GRAY, linestyle="", **FLAG_STYLES[flag]), FLAG_LABELS[flag])
        for flag in find_flagged_columns(points)
    ]


def get_line_style(style_index: int, rank: int = 1) -> dict[str, Any]:
    """Return the line properties of a series."""
    if rank > MAX_COLORED_NAMES:
        return OVERFLOW_STYLE
    color = layout.COLORS[style_index % MAX_COLORED_NAMES]
    marker = layout.MARKERS[style_index % len(layout.MARKERS)]
    return {"color": color, "marker": marker, "markersize": 4, "linewidth": 1.5}


def _build_legend_entries(columns: Columns) -> tuple[list[Artist], list[str]]:
    names = sorted(set(zip(columns["style"], columns["place"], columns["name"], strict=True)))
    colored = [(index, rank, name) for index, rank, name in names if rank <= MAX_COLORED_NAMES]
    styles = [get_line_style(style_index, rank) for style_index, rank, _ in colored]
    labels = [layout.truncate_middle(name, 112) for *_, name in colored]
    if len(names) > len(colored):
        styles.append(OVERFLOW_STYLE)
        labels.append(f"{len(names) - len(colored)} more")
    handles: list[Artist] = [Line2D([], [], **style) for style in styles]
    for handle, label in build_flag_legend_entries(columns):
        handles.append(handle)
        labels.append(label)
    return handles, labels


def _describe_axis(name: str) -> AxisSpec:
    unit = split_unit_suffix(name)[1]
    log_scale_ratio = None if "per_s" in name or unit.symbol == "%" else LOG_SCALE_RATIO
    return AxisSpec(AXIS_LABELS[name].format(unit=unit.symbol), unit.factor, log_scale_ratio)


def configure_axis(
    axes: Axes, axis: Axis, name: str, spec: AxisSpec, values: Sequence[float]
) -> None:
    """Label the axis of the column `name`. Use a log scale if `spec` says so, else include 0."""
    axis_name = "x" if axis is axes.xaxis else "y"
    axis.set_label_text(spec.title)
    minimum, maximum = min(values), max(values)
    if split_unit_suffix(name)[1].symbol == "%" and minimum >= 0:
        axes.set(**{f"{axis_name}lim": (0, 1.03 * max(1, maximum))})
        axis.set_major_formatter(PercentFormatter(1))
        return
    is_count = name.endswith(_COUNT_SUFFIXES)
    if spec.is_log_scale(minimum, maximum):
        axes.set(**{f"{axis_name}scale": "log"})
        tick_multiples = (1,) if maximum > (60 if axis_name == "x" else 1000) * minimum else (1, 3)
        axis.set_major_locator(
            LogLocator(2, numticks=8) if is_count else LogLocator(10, tick_multiples)
        )
        axis.set_minor_locator(NullLocator())
    else:
        if minimum >= 0:
            axes.set(**{f"{axis_name}lim": (0, max(1.05 * maximum, axis.get_view_interval()[1]))})
        if is_count:
            axis.set_major_locator(MaxNLocator(5, integer=True))
    axis.set_major_formatter(lambda value, _: f"{value * spec.factor:,.7g}")
