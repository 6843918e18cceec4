"""Decide which runs of one config and load are not repetitions: smoke tests and odd reruns."""

import time
from collections.abc import Iterator, Sequence

from pipeline.core.text import build_natural_sort_key
from pipeline.core.thresholds import (
    RERUN_TOLERANCE_FRAC,
    SMOKE_TEST_MAX_REQUEST_COUNT,
    SMOKE_TEST_MAX_REQUEST_FRAC,
    SMOKE_TEST_MAX_SWEEP_COUNT,
)
from pipeline.grouping.run import Run, group_by


def are_results_equal(first: Run, second: Run, tolerance_frac: float) -> bool:
    """Return whether two runs agree in throughput and in the time per token, where known."""
    pairs = ((first.throughput, second.throughput), (first.token_latency_s, second.token_latency_s))
    return all(max(a, b) <= (1 + tolerance_frac) * min(a, b) for a, b in pairs if a and b)


def separate_repetitions(runs: Sequence[Run]) -> list[list[Run]]:
    """Mark the smoke tests of one scope, and rename the reruns that disagree with the newest.

    Returns:
        Each group of reruns that was split.
    """
    split_groups = []
    for point in group_by(
        (run for run in runs if not run.is_warmup),
        lambda run: (
            *(run.tool, run.model, run.name.text, run.suffix, run.workload),
            *(run.request_rate, run.concurrency, run.load_variant),
        ),
    ).values():
        if len(point) > 1:
            _mark_smoke_tests(point)
            split_groups += [reruns for reruns in _iterate_reruns(point) if _split_reruns(reruns)]
    return split_groups


def _mark_smoke_tests(point: Sequence[Run]) -> None:
    if point[0].concurrency is None and point[0].request_rate in (None, float("inf")):
        return  # The request count is the load.
    by_count = group_by(point, lambda run: run.request_count or 0)
    limit = min(SMOKE_TEST_MAX_REQUEST_COUNT, SMOKE_TEST_MAX_REQUEST_FRAC * max(by_count))
    for count, members in by_count.items():
        if 0 < count < limit and len({run.sweep for run in members}) < SMOKE_TEST_MAX_SWEEP_COUNT:
            for run in members:
                run.is_auxiliary = True


def _iterate_reruns(point: Sequence[Run]) -> Iterator[list[Run]]:
    """Yield the runs that would be averaged, although no marker, seed or rule says so."""
    candidates = (
        run
        for run in point
        if run.rule_labels.get("repetitions") != "true"
        and not (run.is_origin_shared or run.is_auxiliary)
    )
    for members in group_by(
        candidates,
        lambda run: (run.sweep, run.request_count, run.rep, run.repetition_marker),
    ).values():
        if len(members) > 1 and len({run.labels.get("seed") for run in members}) < len(members):
            # Failures explain a different result, and a minority that has them is not averaged.
            complete = [
                run for run in members if (run.success_count or 0) >= (run.request_count or 0)
            ]
            yield complete if 2 * len(complete) >= len(members) else members


def _split_reruns(reruns: list[Run]) -> bool:
    times = {run.time_s and round(run.time_s) for run in reruns}
    has_distinct_times = len(times - {None}) == len(reruns)
    if not has_distinct_times:
        reruns.sort(key=lambda run: (build_natural_sort_key(run.source_path), run.line or 0))
    reruns.sort(key=lambda run: run.time_s or 0)
    numbers = {run: number for number, run in enumerate(reruns, 1)}
    clusters: list[list[Run]] = []
    for run in sorted(reruns, key=lambda run: (run.throughput or 0, run.token_latency_s or 0)):
        if clusters and are_results_equal(clusters[-1][0], run, RERUN_TOLERANCE_FRAC):
            clusters[-1].append(run)
        else:
            clusters.append([run])
    for cluster in clusters:
        if reruns[-1] not in cluster:
            first = min(cluster, key=numbers.__getitem__)
            clock = time.strftime("%H:%M:%S", time.gmtime(first.time_s))
            for run in cluster:
                run.rerun_suffix = f"rerun={clock if has_distinct_times else numbers[first]}"
    return len(clusters) > 1
