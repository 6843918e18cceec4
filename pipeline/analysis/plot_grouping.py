"""Choose the series and facets that keep unlike rows of a figure apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.tables import RUNS

_LOAD_NAMES = ("concurrency", "effective_concurrency", "request_count", "num_prompts")
_LENGTH_NAMES = (
    *("input_length", "declared_input_length", "mean_input_tokens", "random_input_len"),
    *("output_length", "declared_output_length", "mean_output_tokens", "random_output_len"),
)
_SYSTEM_COLUMNS = ("gpu_count", "gpu_type", "engine", "engine_version")
_RUN_COLUMNS = {column.name for column in RUNS.columns}


@dataclass
class Grouping:
    """The series and facet columns of a figure. Its methods add to them."""

    columns: Mapping[str, Sequence[Any]]
    x: str
    series: list[str]
    facet: list[str]
    kind: str

    def count_groups(self, *names: str) -> int:
        """Return the number of distinct combinations of values in the columns `names`."""
        return len(set(zip(*(self.columns[name] for name in names), strict=True))) if names else 1

    def has_duplicate_positions(self) -> bool:
        """Return whether two rows have the same facet, series and `x`."""
        return self.count_groups(*self.facet, *self.series, self.x) < len(self.columns[self.x])

    def separate_duplicates(self, names: Sequence[str]) -> None:
        """Add each of `names` as a series if it distinguishes rows at the same position."""
        for name in names:
            if self._is_varying(name, *self.facet, *self.series, self.x):
                self.series.append(name)

    def separate_runs(self, setting_names: Sequence[str], is_x_metric: bool) -> None:
        """Separate rows that differ in a dimension which does not change along `x`."""
        is_length_x = self.x in _LENGTH_NAMES
        # Along a metric, such as a latency, a line follows the load that was swept.
        parameter = self.x
        if is_x_metric and not is_length_x:
            parameter = max(
                ("concurrency", "request_rate"),
                key=lambda name: self.count_groups("curve_id", name),
            )
        is_setting_x = parameter in _SYSTEM_COLUMNS or not (
            parameter in _RUN_COLUMNS or parameter in _LOAD_NAMES or is_length_x
        )

        self._separate_context("model", self.facet)
        if not is_length_x:
            self._separate_context("workload", self.facet)
        elif not any("output" in name for name in (self.x, *self.series, *self.facet)):
            self._separate_context("nominal_output_length", self.facet)
        elif not any("input" in name for name in (self.x, *self.series, *self.facet)):
            self._separate_context("input_length", self.facet)

        if is_setting_x:
            # A setting that changes with `x` and nothing else, as `tp` can with `gpu_count`,
            # belongs to the axis. The GPU type never does.
            for name in sorted(setting_names, key=lambda name: name not in _SYSTEM_COLUMNS):
                if name == "gpu_type" or not self._is_in_lockstep(name, self.x):
                    self._separate_lines(name)
            if all(str(value).isdecimal() for value in self.columns[self.x]):
                self._separate_lines("config_pattern")
        elif self.x not in ("config", "base_config", "origin", "tool", "model", "model_key"):
            for name in ("config", "model_spelling", "tool", "origin"):
                self._separate_lines(name)

        self._separate_lines("load_variant")
        is_load_x = parameter in (*_LOAD_NAMES, "request_rate")
        along_x = "concurrency" if parameter in _LOAD_NAMES else parameter
        for name in ("request_rate", "concurrency"):
            if name != along_x and not (is_load_x and self._is_in_lockstep(name, parameter)):
                self._separate_context(name, self.facet if self.series else self.series)
        if not is_x_metric or is_length_x or self.kind in ("bar", "heatmap"):
            self.separate_duplicates(
                [
                    *("config", "workload", "model_spelling", "tool", "origin"),
                    *("workload_spelling", "request_rate", "concurrency", "effective_concurrency"),
                    *("sweep", "set_id"),
                ]
            )

    def _separate_context(self, name: str, target: list[str]) -> None:
        """Make a dimension visible if it varies within a panel. It splits lines into `target`."""
        if name in (self.x, *self.series) or not self._is_varying(name, *self.facet):
            return
        if f"{name}_key" in (self.x, *self.series):
            return
        # If each line or bar already has a single value, the legend only needs to name it.
        bar_names = [self.x] if self.kind == "bar" else []
        is_split = self._is_varying(name, *self.facet, *self.series, *bar_names)
        (target if is_split else self.series).append(name)

    def _separate_lines(self, name: str) -> None:
        if name != self.x and self._is_varying(name, *self.facet, *self.series):
            self.series.append(name)

    def _is_varying(self, name: str, *group_names: str) -> bool:
        return self.count_groups(*group_names, name) > self.count_groups(*group_names)

    def _is_in_lockstep(self, name: str, other_name: str) -> bool:
        """Return whether the columns determine each other in every line in which `name` varies."""
        line_columns = [self.columns[column] for column in (*self.facet, *self.series)]
        rows = set(zip(self.columns[name], self.columns[other_name], *line_columns, strict=True))
        pair_counts = Counter(row[2:] for row in rows)
        counts, other_counts = (
            Counter(line for _, line in {(row[index], row[2:]) for row in rows}) for index in (0, 1)
        )
        return any(count > 1 for count in counts.values()) and all(
            count == 1 or count == other_counts[line] == pair_counts[line]
            for line, count in counts.items()
        )
