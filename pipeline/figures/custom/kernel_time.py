"""Bar charts of each operator's fraction of total kernel time."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pipeline.figures import layout
from pipeline.figures.columns import Columns, group_rows

BAR_HEIGHT_IN = 0.27


def draw_figure(columns: Columns, title: str) -> Figure:
    """Draw one panel per capture, with one bar per operator."""
    panel_rows = group_rows(columns, "capture").values()
    note = "The costliest operators, over all ranks. Kernels of unknown shape are included."
    if (capture_count := columns["capture_count"][0]) > len(panel_rows):
        note += f" The newest {len(panel_rows)} of {capture_count:,} captures."
    max_bar_count = max(len(rows["operator"]) for rows in panel_rows)
    figure, panels = layout.create_panel_grid(
        title,
        note,
        [rows["capture"][0] for rows in panel_rows],
        max_bar_count * BAR_HEIGHT_IN,
    )
    for axes, rows in zip(panels, panel_rows, strict=True):
        axes.barh(
            range(len(rows["operator"])),
            rows["total_frac"],
            0.8,
            color=layout.SKY_BLUE,
            alpha=0.6,
        )
        for y, (operator, fraction) in enumerate(
            zip(rows["operator"], rows["total_frac"], strict=True)
        ):
            axes.text(0.01, y, layout.truncate_middle(operator, 50), va="center", size=8)
            axes.text(-0.01, y, f"{fraction:.1%}", ha="right", va="center", size=8)
        axes.set(
            xlim=(0, 1), ylim=(max_bar_count - 0.4, -0.6), yticks=[], xlabel="of summed durations"
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
