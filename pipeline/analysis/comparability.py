"""The single definition of "comparable", for a pair of load points and for a ranking."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.core import thresholds

# Per dimension. It bounds the search for a comparable subset to O(n log n).
MAX_SEARCHED_WINDOWS = 6


class Point(NamedTuple):
    """The repetitions of one side at one load: a row of `sql/compare/_compared_points.sql`."""

    point_id: str
    side_id: int = 0
    cohort_index: int = 0
    load_key: str = ""
    load_order: tuple[float, ...] = ()
    name_order: str = ""
    recency_index: int = 0
    system_group: str = ""
    tool: str = ""
    load_rate: float | None = None
    request_rate: float | None = None
    concurrency: int | None = None
    request_count: int | None = None
    is_valid: bool = True
    is_auxiliary: bool = False
    is_duplicate: bool = False
    is_reached: bool = True
    invalid_cause: str | None = None
    n_success: float | None = None
    wall_clock_s: float | None = None
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    output_tokens_per_s: float | None = None
    total_tokens_per_s: float | None = None
    requests_per_s: float | None = None
    latency_p99_s: float | None = None
    ttft_p99_s: float | None = None


class Roles(NamedTuple):
    """How a cause refers to the two points."""

    base: str = "the base"
    candidate: str = "the candidate"


DEFAULT_ROLES = Roles()
_TOLERANCE_FRAC_BY_FIELD = {
    "mean_input_tokens": thresholds.INPUT_LENGTH_TOLERANCE_FRAC,
    "mean_output_tokens": thresholds.OUTPUT_LENGTH_TOLERANCE_FRAC,
    "n_success": thresholds.REQUEST_COUNT_TOLERANCE_FRAC,
    "wall_clock_s": thresholds.DURATION_TOLERANCE_FRAC,
}


def find_incomparability(
    base: Point,
    candidate: Point,
    roles: Roles = DEFAULT_ROLES,
    *,
    is_ranking: bool = False,
    is_same_load: bool = True,
) -> str | None:
    """Return why the points are not comparable, or None if they are.

    Only a ranking requires agreeing output lengths, because it reduces a point to one metric.
    Request counts must agree only at the same load.
    """
    for point, role in ((candidate, roles.candidate), (base, roles.base)):
        if not point.is_valid:
            return ": ".join(filter(None, [f"{role} is invalid", point.invalid_cause]))
    for direction in ("input", "output") if is_ranking else ("input",):
        field = f"mean_{direction}_tokens"
        if _is_different(base, candidate, field):
            return (
                f"the mean {direction} length is {getattr(base, field):.0f} tokens in {roles.base} "
                f"and {getattr(candidate, field):.0f} in {roles.candidate}"
            )
    if (
        is_same_load
        and _is_different(base, candidate, "n_success")
        and not (
            _has_fixed_duration([base, candidate])
            and not _is_different(base, candidate, "wall_clock_s")
        )
    ):
        return (
            f"{roles.base} completed {base.n_success:.0f} requests "
            f"and {roles.candidate} {candidate.n_success:.0f}"
        )
    return None


def select_comparable_points(points: Sequence[Point]) -> list[Point]:
    """Return the mutually comparable subset of valid `points` with the most system groups.

    A tie goes to the subset with the most points, then with the most completed requests.
    """
    subsets = (
        subset
        for same_input in _iterate_windows(points, "mean_input_tokens")
        for same_lengths in _iterate_windows(same_input, "mean_output_tokens")
        for subset in _iterate_equal_work(same_lengths)
    )
    return max(subsets, key=_score_subset)


def _score_subset(points: Sequence[Point]) -> tuple[int, int, float]:
    request_count = sum(point.n_success or 0 for point in points)
    return len({point.system_group for point in points}), len(points), request_count


def _has_fixed_duration(points: Sequence[Point]) -> bool:
    """Return whether each pair has a run without a request limit, so that its count is a result."""
    return all(point.wall_clock_s for point in points) and (
        sum(point.request_count is not None for point in points) <= 1
    )


def _iterate_equal_work(points: Sequence[Point]) -> Iterator[list[Point]]:
    yield from _iterate_windows(points, "n_success")
    for window in _iterate_windows([p for p in points if p.wall_clock_s], "wall_clock_s"):
        yield (
            window
            if _has_fixed_duration(window)
            else [p for p in window if p.request_count is None]
        )


def _iterate_windows(points: Sequence[Point], field: str) -> Iterator[list[Point]]:
    """Yield the largest subsets that agree in `field`. An unknown value agrees with every other."""
    get_value = operator.attrgetter(field)
    unknown = [point for point in points if not get_value(point)]
    known = sorted(filter(get_value, points), key=get_value)
    values = list(map(get_value, known))
    start_by_end: dict[int, int] = {}
    for start, value in enumerate(values):
        start_by_end.setdefault(bisect.bisect_right(values, _add_tolerance(value, field)), start)
    ends = sorted(start_by_end, key=lambda end: (start_by_end[end] - end, -end))
    for end in ends[:MAX_SEARCHED_WINDOWS]:
        yield known[start_by_end[end] : end] + unknown
    if not known:
        yield unknown


def _add_tolerance(value: float, field: str) -> float:
    return value * (1 + _TOLERANCE_FRAC_BY_FIELD[field])


def _is_different(first: Point, second: Point, field: str) -> bool:
    values = getattr(first, field), getattr(second, field)
    return all(values) and max(values) > _add_tolerance(min(values), field)
