"""Scatter plots of FIA kernel duration against KV length."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from pipeline.figures import layout
from pipeline.figures.columns import Columns, find_maximum, group_rows

POINT_COLUMNS = ("kv_len_mean_min", "kv_len_mean_max", "duration_p50_us", "sequence_count")


def draw_figure(columns: Columns, title: str) -> Figure:
    """Draw one panel per capture and kind, with points colored by sequence count."""
    panel_rows = group_rows(columns, "capture", "kind").values()
    note = "Hollow, with a line over its lengths: ambiguous, since several calls share the shape."
    if (capture_count := columns["capture_count"][0]) > len(panel_rows):
        note += f" The largest {len(panel_rows)} of {capture_count:,} captures."
    panel_titles = [f"{rows['capture'][0]} ({rows['kind'][0]})" for rows in panel_rows]
    figure, panels = layout.create_panel_grid(title, note, panel_titles, 2.4)
    max_count = 2 * max(1, find_maximum(columns, "sequence_count"))
    color_scale = ScalarMappable(
        LogNorm(1, max_count), colormaps["viridis"].with_extremes(bad=layout.GRAY)
    )

    for axes, rows in zip(panels, panel_rows, strict=True):
        for (is_ambiguous,), points in group_rows(rows, "is_ambiguous").items():
            low, high, y, sequence_counts = (
                np.array(points[name], float) for name in POINT_COLUMNS
            )
            colors = color_scale.to_rgba(sequence_counts.clip(1)).tolist()
            if is_ambiguous:
                axes.hlines(y, low, high, colors, linewidth=0.8)
            fill = "white" if is_ambiguous else colors
            axes.scatter((low + high) / 2, y, 18, facecolors=fill, edgecolors=colors, zorder=3)
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        axes.set(xlim=0, ylim=0, xlabel="true mean KV length (tokens)")
        axes.set_ylabel("median duration (µs)")
        axes.grid()

    height_in = figure.get_figheight()
    colorbar_axes = figure.add_axes((0.8, 1 - 0.2 / height_in, 0.175, 0.08 / height_in))
    colorbar = figure.colorbar(color_scale, colorbar_axes, orientation="horizontal", format="{x:g}")
    colorbar.set_ticks(LogLocator(2, numticks=5))
    colorbar_axes.xaxis.set_minor_locator(NullLocator())
    figure.text(0.79, 1 - 0.2 / height_in, "sequences in the batch", ha="right")
    return figure
