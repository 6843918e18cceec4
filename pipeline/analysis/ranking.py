"""The single definition of the winner: the ranking metric, the order, and the ranked loads."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pipeline.analysis.comparability import (
    DEFAULT_ROLES,
    Point,
    Roles,
    find_incomparability,
    select_comparable_points,
)
from pipeline.core import thresholds

THROUGHPUT_METRICS = ("output_tokens_per_s", "total_tokens_per_s", "requests_per_s")
LATENCY_METRICS = ("latency_p99_s", "ttft_p99_s")
# `vllm bench latency` does not record its batch size or lengths.
UNRANKED_TOOLS = ("vllm_latency",)
MAX_RANKINGS_PER_LOAD = 8  # It bounds the search for comparable subsets to O(n log n).

Status = Literal[
    "ranked",
    "unconfirmed",
    "not comparable",
    "other load",
    "no metric",
    "duplicate",
    "invalid",
    "auxiliary",
    "superseded",
]


@dataclass
class Standing:
    """A point's rank at its load, or the reason why it has none."""

    point: Point
    status: Status
    rank: int | None = None
    cause: str | None = None  # Why it is not comparable with the base of its ranking.
    group_leader: Point | None = None  # If `unconfirmed`, the best other point of its group.


@dataclass
class Ranking:
    """A comparable subset of a cohort's points at one load, and the points that it excludes."""

    standings: list[Standing]  # Best first. The first is the base of every comparison.
    metric: str | None
    qualifier: str | None = None  # The work of a subset that is not the largest at its load.
    position: int | None = None  # Among the cohort's rankings that the report shows, from 1.

    def list_ranked_groups(self) -> list[str]:
        """Return the system groups that have a rank, best first."""
        return [standing.point.system_group for standing in self.standings if standing.rank]


def rank_points(points: Iterable[Point], roles: Roles = DEFAULT_ROLES) -> list[Ranking]:
    """Return the rankings of each cohort and load. Auxiliary points get no rank."""
    rankings = []
    for cohort in _partition_points(points, lambda point: (point.cohort_index, point.is_auxiliary)):
        if cohort[0].is_auxiliary:
            rankings.append(Ranking([Standing(point, "auxiliary") for point in cohort], None))
            continue
        has_many_sides = len({point.side_id for point in cohort if point.is_valid}) > 1
        cohort_rankings = [
            ranking
            for load_points in _partition_points(cohort, lambda point: point.load_key)
            for ranking in _rank_load(load_points, roles, has_many_sides=has_many_sides)
        ]
        _assign_positions(cohort_rankings)
        rankings += cohort_rankings
    return rankings


def choose_metric(points: Sequence[Point]) -> str | None:
    """Return the metric that ranks comparable `points` at one load, or None if they have none."""
    counts = {
        metric: sum(bool(getattr(point, metric)) for point in points)
        for metric in (*THROUGHPUT_METRICS, *LATENCY_METRICS)
    }
    latency_metric = max(LATENCY_METRICS, key=counts.__getitem__)
    if _is_closed_loop(points):
        metrics = (*THROUGHPUT_METRICS, latency_metric)
    else:
        metrics = (latency_metric, *THROUGHPUT_METRICS)
    shared_metrics = (metric for metric in metrics if counts[metric] > 1)
    return next(shared_metrics, None) or next((m for m in metrics if counts[m]), None)


def _is_closed_loop(points: Sequence[Point]) -> bool:
    """Return whether throughput is a result, and not a restatement of the offered rate."""
    point = points[0]
    if point.load_rate is None:  # Without any limit, a trace sets the rate.
        return point.request_rate is not None or point.concurrency is not None
    rates = [other.requests_per_s for other in points if other.requests_per_s]
    is_saturated = bool(rates) and min(rates) < thresholds.MIN_ACHIEVED_RATE_FRAC * point.load_rate
    if point.concurrency is not None:  # Latency omits the wait for a free slot.
        return is_saturated or len(points) == 1
    spread_factor = 1 + thresholds.SATURATED_THROUGHPUT_SPREAD_FRAC
    return is_saturated and max(rates) > spread_factor * min(rates)


def _rank_load(points: Sequence[Point], roles: Roles, *, has_many_sides: bool) -> list[Ranking]:
    eligible, excluded = _exclude_ineligible(sorted(points, key=lambda point: point.name_order))
    (largest_subset, *further_subsets), outliers = _split_comparable(eligible)
    ranking = _rank_subset(largest_subset)
    standings = ranking.standings
    standings += [Standing(point, "not comparable") for point in outliers] + excluded

    base = standings[0]
    for standing in standings[1:]:
        if standing.status in ("not comparable", "invalid"):
            standing.cause = (
                find_incomparability(base.point, standing.point, roles, is_ranking=True)
                or f"{roles.candidate} differs from a third system in its lengths or request count"
            )
    # A rank without an opponent would claim a win over the systems that could not be compared.
    if len(ranking.list_ranked_groups()) == 1:
        if any(point.system_group != base.point.system_group for point in outliers):
            base.status, base.rank = "not comparable", None
        elif others := [each.point for each in standings if each.status == "unconfirmed"]:
            base.status, base.rank, base.group_leader = "unconfirmed", None, others[0]
        elif has_many_sides and len({point.side_id for point in points}) == 1:
            base.status, base.rank = "other load", None
    return [ranking, *map(_rank_further_subset, further_subsets)]


def _split_comparable(points: Sequence[Point]) -> tuple[list[list[Point]], list[Point]]:
    """Return the largest comparable subset, those with two system groups, and the rest."""
    subsets: list[list[Point]] = []
    remaining = list(points)
    while remaining and len(subsets) < MAX_RANKINGS_PER_LOAD:
        subset = select_comparable_points(remaining)
        if subsets and len({point.system_group for point in subset}) < 2:
            break
        subsets.append(subset)
        subset_ids = {point.point_id for point in subset}
        remaining = [point for point in remaining if point.point_id not in subset_ids]
    return subsets or [[]], remaining


def _rank_subset(points: Sequence[Point]) -> Ranking:
    rankable = [point for point in points if point.tool not in UNRANKED_TOOLS]
    metric = choose_metric(rankable) if rankable else None
    return Ranking(_order_by_metric(points, metric), metric)


def _rank_further_subset(points: Sequence[Point]) -> Ranking:
    ranking = _rank_subset(points)
    base = ranking.standings[0].point
    request_count, input_length, output_length = (
        f"{value:.0f}" if value else "?"
        for value in (base.n_success, base.mean_input_tokens, base.mean_output_tokens)
    )
    ranking.qualifier = f"{request_count} requests of {input_length}/{output_length} tokens"
    return ranking


def _exclude_ineligible(points: Sequence[Point]) -> tuple[list[Point], list[Standing]]:
    """Return the points that can be ranked, and the standings of the others."""
    eligible, excluded, superseded = [], [], []
    # A measurement that two tools saved is ranked once.
    duplicate_tool = min((p.tool for p in points if p.is_duplicate and p.is_valid), default=None)
    for side_points in _partition_points(points, lambda point: point.side_id):
        # Concurrency limits above the request count are all the same load.
        point, *others = sorted(
            side_points, key=lambda p: (not p.is_valid, p.concurrency or 0, -p.recency_index)
        )
        superseded += [Standing(other, "superseded") for other in others]
        if not point.is_valid:
            excluded.append(Standing(point, "invalid"))
        elif point.is_duplicate and point.tool != duplicate_tool:
            excluded.append(Standing(point, "duplicate"))
        else:
            eligible.append(point)
    return eligible, excluded + superseded


def _order_by_metric(points: Sequence[Point], metric: str | None) -> list[Standing]:
    """Rank the best point of each system group."""
    sign = 1 if metric in LATENCY_METRICS else -1
    values = {
        point.point_id: sign * value
        for point in points
        if metric and point.tool not in UNRANKED_TOOLS and (value := getattr(point, metric))
    }
    standings = []
    group_leaders: dict[str, Point] = {}
    for point in sorted(
        points, key=lambda p: (p.point_id not in values, values.get(p.point_id, 0), p.name_order)
    ):
        group_leader = group_leaders.setdefault(point.system_group, point)
        if point.point_id not in values:
            standings.append(Standing(point, "no metric"))
        elif group_leader is point:
            standings.append(Standing(point, "ranked", len(group_leaders)))
        else:
            standings.append(Standing(point, "unconfirmed", group_leader=group_leader))
    return standings


def _assign_positions(rankings: Sequence[Ranking]) -> None:
    """Number a cohort's main ranking, then each that has a new pair of system groups."""
    position_masks: dict[str, int] = defaultdict(int)
    position = 0
    for ranking in sorted(rankings, key=_score_load, reverse=True):
        groups = ranking.list_ranked_groups()
        masks = {position_masks[group] for group in groups}
        has_new_pair = len(groups) > 1 and any(
            not first & second
            for first, second in itertools.combinations_with_replacement(masks, 2)
        )
        if has_new_pair or not position:
            ranking.position = position = position + 1
            for group in groups:
                position_masks[group] |= 1 << position


def _score_load(ranking: Ranking) -> tuple[int, int, bool, tuple[float, ...], str]:
    """Prefer the most ranks, the most valid points, a load that all reached, then the highest."""
    points = [standing.point for standing in ranking.standings if standing.status != "superseded"]
    return (
        max(1, len(ranking.list_ranked_groups())),
        sum(point.is_valid for point in points),
        all(point.is_reached for point in points),
        points[0].load_order,
        points[0].load_key,
    )


def _partition_points(
    points: Iterable[Point], get_key: Callable[[Point], Hashable]
) -> list[list[Point]]:
    partitions = defaultdict(list)
    for point in points:
        partitions[get_key(point)].append(point)
    return list(partitions.values())
