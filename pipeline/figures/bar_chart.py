"""Grouped horizontal bars, from the columns `name`, `series`, `mean`, `low` and `high`."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.figures import layout
from pipeline.figures.chart_spec import FLAG_LABELS
from pipeline.figures.columns import Columns, filter_rows, find_maximum

BAR_HEIGHT_IN = 0.17
MAX_LABEL_WIDTH = 40


def draw_bar_chart(
    columns: Columns,
    title: str,
    note: str,
    colors: Mapping[str, str],
    value_format: str,
    x_label: str,
) -> tuple[Figure, Axes]:
    """Draw one group per name, with one bar per series in `colors`, labeled by `value_format`."""
    names = list(dict.fromkeys(columns["name"]))
    labels = [layout.wrap_label(name, MAX_LABEL_WIDTH) for name in names]
    group_height = max(3, len(colors) + 1)
    left_margin_in = 0.3 + layout.CHARACTER_WIDTH_IN * max(
        map(layout.measure_display_width, labels), default=0
    )
    figure = layout.create_figure(
        title, note, max(1, len(names) * group_height * BAR_HEIGHT_IN), left_margin_in
    )
    axes = figure.subplots()

    for offset, (series, color) in enumerate(colors.items()):
        bars = filter_rows(columns, "series", series)
        bars["y"] = [names.index(name) * group_height + offset for name in bars["name"]]
        draw_bars(axes, bars, value_format.format, color=color, label=series)

    center_offset = (len(colors) - 1) / 2
    axes.set_yticks([index * group_height + center_offset for index in range(len(names))], labels)
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(max(1, len(names)) * group_height - 1, -1)
    axes.set_xlim(0, 1.1 * (find_maximum(columns, "high") or 1))
    axes.grid(axis="x")
    axes.set_xlabel(x_label)
    layout.add_legend(figure)
    return figure, axes


def draw_bars(
    axes: Axes, bars: Columns, format_value: Callable[[float], str], **style: Any
) -> None:
    """Draw a labeled bar of length `mean` at each `y`, with a line from `low` to `high`.

    A bar whose optional flag column is false is pale, and its label names the flag.
    """
    indexes = [index for index, mean in enumerate(bars["mean"]) if mean is not None]
    y, mean, low, high = ([bars[name][i] for i in indexes] for name in ("y", "mean", "low", "high"))
    patches = dict(zip(indexes, axes.barh(y, mean, 0.9, **style), strict=True)) if indexes else {}
    if low != high:
        axes.hlines(y, low, high, color=layout.BLACK, linewidth=1)
    for index, value in enumerate(bars["mean"]):
        text = "no data" if value is None else format_value(value)
        for flag, label in FLAG_LABELS.items():
            if flag in bars and bars[flag][index] is False and index in patches:
                patches[index].set_alpha(0.3)
                text += f" ({label})"
                break
        text_x = max(0, bars["high"][index] or 0)
        axes.text(text_x, bars["y"][index], f" {text}", va="center", size=8, color=layout.BLACK)
