"""Throughput per GPU against speed per user, with the Pareto frontier."""

from matplotlib.figure import Figure

from pipeline.figures import layout
from pipeline.figures.columns import Columns, drop_nulls, filter_rows
from pipeline.figures.line_chart import draw_line_chart

MAX_POINT_LABELS = 14


def draw_figure(columns: Columns, title: str) -> Figure:
    """Draw one line per config, and circle the points on the frontier."""
    note = "Means over repetitions. Ringed: valid, and unbeaten on both axes."
    figure, [(axes, _)] = draw_line_chart(columns, title, note, panel_height_in=3.6)
    frontier = filter_rows(columns, "is_frontier")
    axes.scatter(frontier["x"], frontier["y"], 100, "none", edgecolors=layout.BLACK, linewidths=0.8)
    if len(frontier["x"]) <= MAX_POINT_LABELS:
        points = drop_nulls(frontier, "concurrency")
        for x, y, concurrency in zip(points["x"], points["y"], points["concurrency"], strict=True):
            text = f"{concurrency} user{'s' * (concurrency != 1)}"
            axes.annotate(text, (x, y), (6, 5), textcoords="offset points", size=8, c=layout.GRAY)
    return figure
