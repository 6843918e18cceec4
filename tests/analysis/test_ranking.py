"""Comparability, the ranking metric and the ranked loads, on points that need no store."""

import itertools
import random

import pytest

from pipeline.analysis.comparability import Point, find_incomparability, select_comparable_points
from pipeline.analysis.ranking import choose_metric, rank_points


def make_point(name, tokens_per_s=100.0, concurrency=8, **overrides):
    fields = {
        "side_id": name,
        "system_group": name,
        "name_order": name,
        "load_key": str(concurrency),
        "load_order": (concurrency,),
        "concurrency": concurrency,
        "request_count": 100,
        "n_success": 100,
        "mean_input_tokens": 1024,
        "mean_output_tokens": 128,
        "output_tokens_per_s": tokens_per_s,
    }
    return Point(name, **fields | overrides)


def list_standings(*points):
    return [
        (standing.point.point_id, standing.rank or standing.status)
        for ranking in rank_points(points)
        for standing in ranking.standings
    ]


@pytest.mark.parametrize(
    ("overrides", "expected_cause"),
    [
        ({"n_success": 60}, "completed 100 requests and the candidate 60"),
        ({"mean_input_tokens": 1100}, "input length is 1024 tokens in the base and 1100"),
        ({"mean_output_tokens": 230}, "output length is 128 tokens in the base and 230"),
    ],
)
def test_ranking_explains_outlier_and_ranks_the_others(overrides, expected_cause):
    points = [make_point("a"), make_point("b", 200), make_point("c", 900, **overrides)]
    assert list_standings(*points) == [("b", 1), ("a", 2), ("c", "not comparable")]
    assert expected_cause in rank_points(points)[0].standings[-1].cause
    assert {status for _, status in list_standings(*points[1:])} == {"not comparable"}


def test_ranking_accepts_request_counts_of_fixed_duration():
    points = [
        make_point(name, count, n_success=count, request_count=None, wall_clock_s=60)
        for name, count in {"a": 100, "b": 300}.items()
    ]
    assert list_standings(*points) == [("b", 1), ("a", 2)]


def test_ranking_ranks_only_best_of_system_group():
    points = [make_point("a"), make_point("a_v2", 130, system_group="a"), make_point("b", 90)]
    assert list_standings(*points) == [("a_v2", 1), ("a", "unconfirmed"), ("b", 2)]


def test_auxiliary_points_neither_win_nor_choose_load():
    points = [make_point(name, concurrency=64) for name in "ab"]
    points += [make_point(name, 900, 1, is_auxiliary=True) for name in "cde"]
    main_ranking, auxiliary_ranking = rank_points(points)
    assert (main_ranking.position, main_ranking.list_ranked_groups()) == (1, ["a", "b"])
    assert (auxiliary_ranking.position, auxiliary_ranking.list_ranked_groups()) == (None, [])


@pytest.mark.parametrize(
    ("load", "rates", "expected_metric"),
    [
        ({"concurrency": 8}, (9, 10), "output_tokens_per_s"),
        ({"load_rate": 10}, (9.9, 10), "latency_p99_s"),
        ({"load_rate": 10}, (5, 5.2), "latency_p99_s"),
        ({"load_rate": 10}, (5, 6), "output_tokens_per_s"),
        ({"load_rate": 10, "concurrency": 8}, (5, 5.2), "output_tokens_per_s"),
        ({}, (5, 6), "latency_p99_s"),
    ],
)
def test_metric_depends_on_load_and_achieved_rate(load, rates, expected_metric):
    points = [
        Point("a", requests_per_s=rate, output_tokens_per_s=rate, latency_p99_s=1, **load)
        for rate in rates
    ]
    assert choose_metric(points) == expected_metric


def test_offline_points_are_ranked_by_total_throughput():
    points = [
        make_point(name, None, None, total_tokens_per_s=total)
        for name, total in {"a": 100, "b": 200}.items()
    ]
    assert list_standings(*points) == [("b", 1), ("a", 2)]


def is_mutually_comparable(points):
    pairs = itertools.combinations(points, 2)
    return not any(find_incomparability(*pair, is_ranking=True) for pair in pairs)


@pytest.mark.parametrize("seed", range(30))
def test_comparable_subset_is_as_large_as_exhaustive_search_finds(seed):
    rng = random.Random(seed)
    points = [
        make_point(
            name,
            mean_input_tokens=rng.choice([1000, 1040, 1080, None]),
            mean_output_tokens=rng.choice([100, 120, 140]),
            n_success=rng.choice([96, 100, 104, 200]),
        )
        for name in "abcdefg"
    ]
    subset = select_comparable_points(points)
    assert is_mutually_comparable(subset)
    assert not any(map(is_mutually_comparable, itertools.combinations(points, len(subset) + 1)))


@pytest.mark.parametrize("seed", range(30))
def test_systems_that_share_load_meet_in_positioned_ranking(seed):
    rng = random.Random(seed)
    loads = {name: set(rng.sample(range(1, 8), rng.randint(1, 3))) for name in "abcdef"}
    points = [make_point(name, concurrency=load) for name in loads for load in loads[name]]
    rankings = sorted((r for r in rank_points(points) if r.position), key=lambda r: r.position)
    met_pairs = set()
    for ranking in rankings:
        pairs = set(itertools.combinations(sorted(ranking.list_ranked_groups()), 2))
        assert pairs - met_pairs
        met_pairs |= pairs
    assert met_pairs == {(a, b) for a, b in itertools.combinations(loads, 2) if loads[a] & loads[b]}
