"""The rows of a figure, as plain values by column name.

A figure has few rows, so a data frame library would take longer to import than it saves.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Columns = Mapping[str, Sequence[Any]]
Key = tuple[Any, ...]  # The values of a row in some of the columns.


def take_rows(columns: Columns, indexes: Iterable[int]) -> dict[str, list[Any]]:
    """Return the rows at `indexes`."""
    index_list = list(indexes)
    return {name: [values[index] for index in index_list] for name, values in columns.items()}


def filter_rows(columns: Columns, name: str, value: object = True) -> dict[str, list[Any]]:
    """Return the rows in which the column `name` equals `value`."""
    return take_rows(columns, (index for index, item in enumerate(columns[name]) if item == value))


def drop_nulls(columns: Columns, name: str) -> Columns:
    """Return the rows in which the column `name` has a value."""
    return take_rows(columns, (i for i, item in enumerate(columns[name]) if item is not None))


def group_rows(columns: Columns, *names: str) -> dict[Key, Columns]:
    """Partition the rows by their values in the columns `names`, in order of first appearance."""
    if not names:
        return {(): columns}
    indexes_by_key: dict[Key, list[int]] = {}
    for index, key in enumerate(zip(*(columns[name] for name in names), strict=True)):
        indexes_by_key.setdefault(key, []).append(index)
    return {key: take_rows(columns, indexes) for key, indexes in indexes_by_key.items()}


def find_maximum(columns: Columns, name: str) -> float:
    """Return the largest value of the column `name`, or 0 if it has none."""
    return max((value for value in columns[name] if value is not None), default=0.0)
