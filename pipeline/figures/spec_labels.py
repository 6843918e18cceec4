"""The axis titles, legend entries and row labels of a `FigureSpec`."""

import dataclasses
from collections.abc import Sequence

from pipeline.figures import chart_spec, layout
from pipeline.figures.chart_spec import (
    FigureSpec,
    describe_axis,
    format_title,
    group_in_display_order,
    parse_number,
)
from pipeline.figures.columns import Columns, Key


def fit_axis(name: str, values: Sequence[float]) -> chart_spec.AxisSpec:
    """Return the axis of a column, in seconds instead of milliseconds if `values` reach 10 s."""
    axis = describe_axis(name)
    if axis.unit == "ms" and max(values) >= 10:
        return dataclasses.replace(axis, title=f"{format_title(name)} (s)", factor=1, unit="s")
    return axis


def list_row_labels(spec: FigureSpec, rows: Columns) -> list[str]:
    """Return the labels on the vertical axis of a bar chart or heatmap."""
    if spec.kind == "bar":
        labels = [
            format_value(spec.x, value) for (value,) in group_in_display_order(rows, [spec.x])
        ]
    else:
        labels = [format_key(spec.series, key) for key in group_in_display_order(rows, spec.series)]
    return [wrap_to_two_lines(label, 30) for label in labels]


def format_key(names: Sequence[str], key: Key) -> str:
    """Return a legend entry or panel heading. A number or boolean follows its column's title."""
    parts = []
    for name, value in zip(names, key, strict=True):
        text = format_value(name, value)
        if parse_number(value) is not None or text.lower() in ("true", "false"):
            axis = describe_axis(name)
            is_rate = axis.unit.startswith("/")
            words = (axis.title, text) if is_rate else (format_title(name), text, axis.unit)
            text = " ".join(words).rstrip()
        if value is not None:
            parts.append(text)
    return " · ".join(parts) or ("unknown" if names else "")


def format_value(name: str, value: object) -> str:
    """Return a value of the column `name`, in the unit of its axis."""
    if isinstance(value, float):
        return f"{value * describe_axis(name).factor:,.7g}"
    return "unknown" if value is None else str(value)


def format_number(value: float) -> str:
    """Return `value` with three significant digits, or as a whole number from 100."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def wrap_to_two_lines(label: str, width: int) -> str:
    """Return `label` on up to two lines. Break it between words only if no text is lost."""
    wrapped = layout.wrap_label(label, width)
    if wrapped.count("\n") < 2:
        return wrapped
    label = layout.truncate_middle(label, 2 * width)
    return f"{label[: len(label) // 2]}\n{label[len(label) // 2 :]}"
