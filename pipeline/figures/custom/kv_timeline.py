"""KV pool utilization over time."""

from typing import Any

from matplotlib.figure import Figure

from pipeline.figures import layout
from pipeline.figures.columns import Columns, drop_nulls, filter_rows, find_maximum, group_rows

PANEL_HEIGHT_IN = 1.75

STYLES_BY_SERIES: dict[str, dict[str, Any]] = {
    "each repetition": {"color": layout.SKY_BLUE, "linewidth": 0.8},
    "median": {"color": layout.BLUE, "linewidth": 1.8},
    "fullest instance": {"color": layout.ORANGE, "linewidth": 1, "zorder": 1.9},
    "fullest prefill instance": {"color": layout.GREEN, "linewidth": 1, "zorder": 1.9},
    "fullest decode instance": {"color": layout.PINK, "linewidth": 1.2, "zorder": 1.9},
    "exact peak": {"color": layout.RED, "linestyle": "", "marker": "v", "clip_on": False},
    "instance died holding blocks": {"color": layout.BLACK, "linestyle": "", "marker": "X"},
}


def draw_figure(columns: Columns, title: str) -> Figure:
    """Draw one panel per group of runs, on a common time axis."""
    panel_rows = group_rows(columns, "name").values()
    note = "All instances together, at the end of each second. Dashed: 90%."
    figure = layout.create_figure(title, note, PANEL_HEIGHT_IN * len(panel_rows) + 0.1)
    figure.subplots_adjust(hspace=0.3, top=figure.subplotpars.top - 0.1 / figure.get_figheight())
    all_axes = figure.subplots(len(panel_rows), squeeze=False)[:, 0]
    end_s, max_frac = find_maximum(columns, "elapsed_s"), find_maximum(columns, "frac")

    for axes, rows in zip(all_axes, panel_rows, strict=True):
        points = drop_nulls(rows, "frac")
        for series, style in STYLES_BY_SERIES.items():
            for line in group_rows(filter_rows(points, "series", series), "line").values():
                point_style = {"marker": "."} if len(line["frac"]) == 1 else {}
                axes.plot(line["elapsed_s"], line["frac"], label=series, **point_style | style)
        if not points["frac"]:
            layout.draw_empty_placeholder(axes)
        axes.axhline(0.9, color=layout.GRAY, linestyle="--", linewidth=0.8)
        axes.set_title(layout.truncate_middle(rows["name"][0], 100), pad=4)
        axes.set(xlim=(0, end_s or 1), ylim=(0, max(1, max_frac) * 1.05), ylabel="pool in use")
        axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        axes.tick_params(labelbottom=axes is all_axes[-1])
        axes.grid()
    all_axes[-1].set_xlabel("time since the run's first snapshot (s)")
    layout.add_legend(figure)
    return figure
