"""Metric history by sweep, with change points and unresolved regressions."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.core.units import split_unit_suffix
from pipeline.figures import layout
from pipeline.figures.columns import Columns, filter_rows, group_rows, take_rows

PANEL_HEIGHT_IN = 1.85
TITLE_HEIGHT_IN = 0.35


def draw_figure(columns: Columns, title: str) -> Figure:
    """Draw one panel per series and metric, two per row."""
    panels = group_rows(columns, "panel").values()
    column_count = min(2, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    series_summary = f"{len(set(columns['series']))} of {columns['series_count'][0]:,} series"
    note = (
        f"{series_summary}: the regressed first, then those that changed. "
        "Axes do not start at zero."
    )
    figure = layout.create_figure(title, note, PANEL_HEIGHT_IN * row_count, left_margin_in=0.85)
    top = figure.subplotpars.top - TITLE_HEIGHT_IN / figure.get_figheight()
    figure.subplots_adjust(hspace=0.72, wspace=0.2, top=top)
    for index, panel in enumerate(panels, start=1):
        _draw_panel(figure.add_subplot(row_count, column_count, index), panel, 112 // column_count)
    layout.add_legend(figure)
    return figure


def _get_first_row(columns: Columns) -> dict[str, Any]:
    return {name: values[0] for name, values in columns.items()}


def _draw_panel(axes: Axes, panel: Columns, title_width: int) -> None:
    first_row, sweep_indexes = _get_first_row(panel), panel["night"]
    axes.plot(
        sweep_indexes, panel["value"], ".-", color=layout.SKY_BLUE, lw=0.7, ms=3.5, label="sweep"
    )
    if first_row["level"] is not None:
        axes.step(sweep_indexes, panel["level"], where="mid", color=layout.BLUE, label="level")
    for sweep_index in filter_rows(panel, "is_change_point")["night"]:
        axes.axvline(
            sweep_index - 0.5, color=layout.GRAY, linestyle=":", lw=1, label="change point"
        )

    subject = (
        f"{first_row['title']} ({'higher' if first_row['higher_is_better'] else 'lower'} is better)"
    )
    if is_regressed := any(panel["is_regressed"]):
        onset = _get_first_row(filter_rows(panel, "is_regressed"))
        span = (onset["night"] - 0.5, sweep_indexes[-1] + 0.5)
        axes.axvspan(*span, color=layout.RED, alpha=0.15, lw=0, label="open regression")
        change = "0" if onset["change_frac"] is None else f"{onset['change_frac']:+.1%}"
        subject = f"{first_row['title']}: {change} since {onset['sweep']}"
        if onset["baseline"] is not None:
            axes.hlines(onset["baseline"], *span, layout.BLACK, "--", lw=1, label="baseline")
    heading = "\n".join(
        layout.truncate_middle(line, title_width) for line in (first_row["series"], subject)
    )
    axes.set_title(heading, size=9, pad=4, color=layout.RED if is_regressed else layout.BLACK)

    tick_step = math.ceil(len(sweep_indexes) / (title_width // 14))
    ticks = take_rows(panel, range(0, len(sweep_indexes), tick_step))
    sweeps = [layout.truncate_middle(sweep or "undated", 15) for sweep in ticks["sweep"]]
    axes.set_xticks(ticks["night"], sweeps)
    axes.yaxis.set_major_formatter("{x:,.5g}")
    axes.locator_params(axis="y", nbins=4)
    axes.tick_params(labelsize=8)
    _, unit = split_unit_suffix(first_row["metric"])
    axes.set_ylabel(unit.stored_unit)
    axes.margins(x=0.02, y=0.15)
    axes.grid(axis="y")
