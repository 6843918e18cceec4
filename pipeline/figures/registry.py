"""The built-in figures, by the stem of their query in `sql/figures/`.

This module imports matplotlib, so only the render processes import it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pipeline.figures import layout
from pipeline.figures.bar_chart import draw_bar_chart
from pipeline.figures.columns import Columns
from pipeline.figures.custom import fia_by_length, kernel_time, kv_timeline, pareto_frontier, trends
from pipeline.figures.line_chart import draw_line_chart

layout.apply_style()


@dataclass(frozen=True)
class BuiltInFigure:
    """A figure's title, and the function that draws it from its rows and that title."""

    title: str
    draw_function: Callable[[Columns, str], Figure]

    def draw_figure(self, columns: Columns) -> Figure:
        """Draw the result of the figure's query."""
        return self.draw_function(columns, self.title)


def _draw_load_curves(columns: Columns, title: str) -> Figure:
    return draw_line_chart(columns, title, "Mean over repetitions; the band spans them.")[0]


def _draw_ttft_by_pressure(columns: Columns, title: str) -> Figure:
    note = "Median of the requests that were sent in each state; the band spans p10 to p90."
    return draw_line_chart(columns, title, note)[0]


def _draw_latency_distributions(columns: Columns, title: str) -> Figure:
    load = columns["load"][0]
    note = f"{f'At {load}. ' if load else ''}Marked: p50, p90 and p99."
    return draw_line_chart(columns, title, note, panel_height_in=2.3, markevery=[50, 90, 99])[0]


def _draw_goodput_curves(columns: Columns, title: str) -> Figure:
    note = "All repetitions together. Dashed: the share that must be within the limits."
    figure, panels = draw_line_chart(columns, title, note)
    for axes, rows in panels:
        for threshold in set(rows["threshold"]) - {None}:
            axes.axhline(threshold, color=layout.GRAY, linestyle="--", linewidth=0.8)
    return figure


def _draw_latency_compare(columns: Columns, title: str) -> Figure:
    note = "Mean of the runs' own percentiles, not pooled; the black line spans the repetitions."
    colors = {"p50": layout.SKY_BLUE, "p90": layout.BLUE, "p99": layout.RED}
    return draw_bar_chart(columns, title, note, colors, "{:.4g} s", "latency (s)")[0]


def _draw_worker_memory(columns: Columns, title: str) -> Figure:
    note = "Mean over the starts of each of the ten newest probes; the black line spans them."
    colors = {"indexing": layout.BLUE, "query": layout.ORANGE}
    return draw_bar_chart(columns, title, note, colors, "{:,.0f} MB", "resident memory (MB)")[0]


def _draw_peak_utilization(columns: Columns, title: str) -> Figure:
    note = "Mean over repetitions; the black line spans them. Dashed: 90%."
    colors = {
        "steady (median of 10-90% of the run)": layout.SKY_BLUE,
        "peak at a second's end": layout.BLUE,
        "exact peak": layout.RED,
        "fullest instance": layout.ORANGE,
    }
    x_label = "KV blocks in use (% of pool)"
    figure, axes = draw_bar_chart(columns, title, note, colors, "{:.0%}", x_label)
    axes.axvline(0.9, color=layout.GRAY, linestyle="--", linewidth=0.8, zorder=0.7)
    axes.set_xlim(0, max(1.06, axes.get_xlim()[1] / 1.04))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


FIGURES: dict[str, BuiltInFigure] = {
    "fia_by_length": BuiltInFigure("Attention against KV length", fia_by_length.draw_figure),
    "goodput_curves": BuiltInFigure("Goodput against load", _draw_goodput_curves),
    "input_length_curves": BuiltInFigure("Against input length", _draw_load_curves),
    "kernel_time": BuiltInFigure("Where kernel time goes", kernel_time.draw_figure),
    "kv_timeline": BuiltInFigure("KV pool use over time", kv_timeline.draw_figure),
    "latency_compare": BuiltInFigure("End-to-end latency", _draw_latency_compare),
    "latency_distributions": BuiltInFigure("Latency distributions", _draw_latency_distributions),
    "load_curves": BuiltInFigure("Against load", _draw_load_curves),
    "pareto_frontier": BuiltInFigure("Throughput against speed", pareto_frontier.draw_figure),
    "peak_utilization": BuiltInFigure("KV pool pressure", _draw_peak_utilization),
    "trends": BuiltInFigure("Trends", trends.draw_figure),
    "ttft_by_pressure": BuiltInFigure("TTFT against pressure", _draw_ttft_by_pressure),
    "worker_memory": BuiltInFigure("Worker memory by role", _draw_worker_memory),
}
