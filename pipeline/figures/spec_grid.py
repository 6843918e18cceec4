"""The size, margins and panel grid of a `FigureSpec`'s figure."""

import io
import math
import textwrap
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.figures import bar_chart, layout
from pipeline.figures.chart_spec import FigureSpec
from pipeline.figures.columns import Columns
from pipeline.figures.spec_labels import fit_axis, list_row_labels

SINGLE_PANEL_WIDTH_IN = 6.5


class StyledFigure(Figure):
    """A figure that notebooks display, and whose style does not depend on global settings."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._settings = mpl.rcParams.copy()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure. Ticks are created only now, so the settings must apply again."""
        with mpl.rc_context(self._settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `draw_figure` has logged it.
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def create_grid(
    spec: FigureSpec, panels: list[tuple[str, str, Columns]], legend: list[tuple[Artist, str]]
) -> tuple[Figure, list[Axes]]:
    """Return a figure with its heading and legend, and the axes of each panel."""
    is_tabular = spec.kind in ("bar", "heatmap")
    column_count = min(len(panels), 2 if is_tabular or len(panels) == 4 else 3)
    if not is_tabular and 1 < len(spec.y) <= 4 and spec.facet:
        column_count = len(spec.y)
    grid_rows = [panels[i : i + column_count] for i in range(0, len(panels), column_count)]
    is_narrow = column_count == 1 and not is_tabular and len(legend) <= 8
    width_in = SINGLE_PANEL_WIDTH_IN if is_narrow else layout.WIDTH_IN
    width_characters = int(width_in / layout.CHARACTER_WIDTH_IN) - 6

    margin_in, heights_in = 0.85, [3.2 if len(panels) == 1 else 2.2] * len(grid_rows)
    if not is_tabular:
        tick_values = (max(rows[y]) * fit_axis(y, rows[y]).factor for _, y, rows in panels)
        margin_in = max(
            margin_in, 0.45 + layout.CHARACTER_WIDTH_IN * len(f"{max(tick_values):,.0f}")
        )
    else:
        labels = [label for *_, rows in panels for label in list_row_labels(spec, rows)]
        margin_in = 0.55 + layout.CHARACTER_WIDTH_IN * max(
            map(layout.measure_display_width, labels)
        )
        heights_in = [max(_measure_height_in(spec, p[2]) for p in row) for row in grid_rows]
    labels = [layout.truncate_middle(label, width_characters - 8) for _, label in legend]
    label_width = 6 + max(map(layout.measure_display_width, labels), default=0)
    labels_per_row = max(1, width_characters // label_width)
    note_lines = textwrap.wrap(spec.note, width_characters + 10)
    extra_row_count = 0.75 * max(0, len(note_lines) - 1)
    gap_in = 0.95 if spec.facet else 0.65

    figure = layout.create_figure(
        layout.truncate_middle(spec.title, int(0.75 * width_characters)),
        "",
        sum(heights_in) + gap_in * (len(grid_rows) - 1),
        margin_in,
        extra_row_count + math.ceil(len(legend) / labels_per_row) + bool(spec.facet),
        width_in=width_in,
        figure_type=StyledFigure,
    )
    note_top = 1 - 0.37 / figure.get_figheight()
    figure.text(0.015, note_top, "\n".join(note_lines), color=layout.GRAY, va="top")
    if legend:
        offset_in = extra_row_count * layout.LEGEND_ROW_HEIGHT_IN
        layout.draw_legend(
            figure, [entry[0] for entry in legend], labels, labels_per_row, offset_in
        )
    right_margin_in = 0.6 if spec.kind == "heatmap" else 0.0  # For the color bar's labels.
    panel_width_in = 0.975 * width_in / column_count - margin_in - right_margin_in
    grid = figure.add_gridspec(
        len(grid_rows),
        column_count,
        height_ratios=heights_in,
        right=0.975 - right_margin_in / width_in,
        wspace=(margin_in + right_margin_in) / panel_width_in,
        hspace=gap_in * len(heights_in) / sum(heights_in),
    )
    return figure, [figure.add_subplot(grid[index]) for index in range(len(panels))]


def _measure_height_in(spec: FigureSpec, rows: Columns) -> float:
    row_count = len(list_row_labels(spec, rows))
    if spec.kind == "heatmap":
        return max(1.8, 0.36 * row_count)
    return max(
        0.8, 0.32 * row_count, bar_chart.BAR_HEIGHT_IN * (len(rows[spec.x]) + 0.6 * row_count)
    )
