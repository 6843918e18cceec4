"""The description of a figure, and the axis rules that every renderer applies to it.

A figure is a `FigureSpec` and `Columns` with one row per point. Renderers never aggregate rows.
Besides the columns that the spec names, the rows may have:

- `<y>_low` and `<y>_high`: the interval of a `y` column.
- `is_valid`: if false, the point is marked and is not part of its line.
- `is_reached`: if false, the point is marked as a load that the client never reached.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pipeline.core.errors import PipelineError
from pipeline.core.units import split_unit_suffix
from pipeline.figures.columns import Columns, Key, group_rows

Kind = Literal["line", "bar", "scatter", "heatmap"]
KINDS: tuple[Kind, ...] = get_args(Kind)

FLAG_LABELS = {"is_valid": "invalid", "is_reached": "load never reached"}
# The Okabe-Ito palette, distinguishable under the common types of color blindness.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#222222")
LOG_SCALE_RATIO = 15

_ACRONYMS = {
    word.lower(): word
    for word in ("TTFT", "TPOT", "ITL", "GPU", "ID", "KV", "RSS", "PSS", "TP", "DP", "PP", "EP")
}
# The units that a column's suffix does not state.
_UNITS_BY_COLUMN = {
    "request_rate": "requests/s",
    "input_length": "tokens",
    "output_length": "tokens",
    "gpu_power": "W",
}


@dataclass(frozen=True)
class FigureSpec:
    """Maps columns to a figure with one panel per facet value and `y` column.

    In a heatmap, `x` gives the columns, `series` the rows, and `y` the color.
    """

    x: str
    y: tuple[str, ...]
    series: tuple[str, ...] = ()  # Each combination of values is one line, or one color.
    facet: tuple[str, ...] = ()
    kind: Kind = "line"
    title: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise PipelineError(f"kind: {self.kind!r} is not one of {', '.join(KINDS)}")
        if not self.y:
            raise PipelineError("y: expected at least one column")

    def select_column_names(self, available_names: Iterable[str]) -> list[str]:
        """Return the spec's columns, then its interval and flag columns in `available_names`."""
        optional_names = [*(name for y in self.y for name in get_interval_names(y)), *FLAG_LABELS]
        available = set(available_names)
        names = [*self.facet, *self.series, self.x, *self.y]
        return list(dict.fromkeys(names + [name for name in optional_names if name in available]))


@dataclass(frozen=True)
class AxisSpec:
    """How a column is displayed on an axis."""

    title: str  # Includes the unit: `TTFT p99 (ms)`.
    factor: float  # Converts a stored value to the unit in `title`.
    # The scale is logarithmic if maximum / minimum exceeds this. If None, it is always linear.
    log_scale_ratio: float | None
    unit: str = ""

    def is_log_scale(self, minimum: float, maximum: float) -> bool:
        """Return whether values from `minimum` to `maximum` need a logarithmic scale."""
        ratio = self.log_scale_ratio
        return ratio is not None and minimum > 0 and maximum > ratio * minimum


def describe_axis(column_name: str) -> AxisSpec:
    """Return the axis of a column. Throughputs and fractions are linear, and start at 0.

    So does the value axis of a bar chart, whatever its column.
    """
    unit = split_unit_suffix(column_name)[1]
    symbol = _UNITS_BY_COLUMN.get(column_name, unit.symbol)
    title = format_title(column_name)
    if symbol:
        title += symbol if symbol.startswith("/") else f" ({symbol})"
    is_linear = symbol.startswith("/") or symbol == "%"
    return AxisSpec(title, unit.factor, None if is_linear else LOG_SCALE_RATIO, symbol)


def format_title(column_name: str) -> str:
    """Return a column's name as a heading, without its unit: `TTFT p99` for `ttft_p99_s`."""
    stem = split_unit_suffix(column_name)[0]
    title = " ".join(_ACRONYMS.get(word, word) for word in stem.split("_"))
    return title[:1].upper() + title[1:]


def get_interval_names(y_name: str) -> tuple[str, str]:
    """Return the names of the columns with the lower and upper bound of column `y_name`."""
    return f"{y_name}_low", f"{y_name}_high"


def parse_number(value: object) -> float | None:
    """Return the value of a number or of a numeric label such as `"16"`, otherwise None."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return None if math.isnan(number) else number


def compute_sort_key(value: object) -> tuple[int, float, list[str | int]]:
    """Order numeric labels by value, then text with `tp2` before `tp16`, then null."""
    if value is None:
        return 2, 0, []
    if (number := parse_number(value)) is not None:
        return 0, number, []
    parts = re.split(r"(\d+)", str(value).casefold())
    return 1, 0, [int(part) if index % 2 else part for index, part in enumerate(parts)]


def group_in_display_order(columns: Columns, names: Sequence[str]) -> dict[Key, Columns]:
    """Partition the rows by their values in the columns `names`, ordered by `compute_sort_key`."""
    groups = group_rows(columns, *names)
    keys = sorted(groups, key=lambda key: list(map(compute_sort_key, key)))
    return {key: groups[key] for key in keys}
