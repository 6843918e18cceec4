"""Decide which numbers of a path count repetitions or builds, by how they vary."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pipeline.core.thresholds import (
    MIN_BUILD_COUNT,
    RERUN_TOLERANCE_FRAC,
    RUN_NUMBER_TOLERANCE_FRAC,
    SWEEP_PAUSE_S,
)
from pipeline.grouping.decisions import (
    BUILD_NUMBER,
    BY_SPELLING,
    COUNTER,
    Decision,
    Position,
    RunPath,
)
from pipeline.grouping.lexer import Field
from pipeline.grouping.run import Run

_Siblings = Sequence[tuple[RunPath, Position, Field]]  # One field, in the paths equal in all else.


def decide_counters(paths: Sequence[RunPath]) -> None:
    """Decide the numbers that may count repetitions or builds, from the paths equal in all else."""
    siblings = defaultdict(list)
    for path in paths:
        remaining = path.list_remaining_fields()
        for index, (position, field) in enumerate(remaining):
            if field.amount is not None and _may_count(field):
                # The `r3` of a directory and the `r1` to `r3` within it are decided separately.
                words = [
                    field.shape
                    if other is field or (field.spelling and other.shape == field.shape)
                    else other.word
                    for _, other in remaining
                ]
                siblings[index, *words].append((path, position, field))
    for members in siblings.values():
        decision = _decide_counter(members)
        if decision and (
            decision is not COUNTER or _have_equal_results(members, RERUN_TOLERANCE_FRAC)
        ):
            for path, position, _ in members:
                path.decisions[position] = decision
    _revoke_run_numbers(paths)


def _revoke_run_numbers(paths: Iterable[RunPath]) -> None:
    """Keep the directories `run1` and `run2` apart if their whole curves are far apart."""
    siblings = defaultdict(list)
    for path in paths:
        for position, decision in path.decisions.items():
            field = path.components[position[0]][position[1]]
            is_directory = position[0] < len(path.components) - 1
            if field.shape == "run#" and decision.reason == BY_SPELLING and is_directory:
                words = [other.word for _, other in path.list_remaining_fields()]
                siblings[position, *words].append((path, position, field))
    for members in siblings.values():
        points = {_get_point(run) for path, _, _ in members for run in path.runs}
        if len(points) > 1 and not _have_equal_results(members, RUN_NUMBER_TOLERANCE_FRAC):
            for path, position, _ in members:
                del path.decisions[position]


def _may_count(field: Field) -> bool:
    return field.shape == "#" or bool(
        field.spelling and field.spelling.role in ("repetition", "sweep")
    )


def _decide_counter(members: _Siblings) -> Decision | None:
    path, position, field = members[0]
    amounts = {member.amount or 0 for _, _, member in members}
    is_counting = min(amounts) <= 1 and max(amounts) - min(amounts) + 1 == len(amounts)
    component = path.components[position[0]]
    if field.spelling and field.spelling.role == "sweep":
        return Decision("sweep", BY_SPELLING)
    if field.spelling is None:
        # `result_1` to `result_3` are repetitions. `result_8` and `result_64` are not.
        if len(component) == 2 and component[0].is_generic and max(amounts) <= len(amounts) + 1:
            return COUNTER
        return BUILD_NUMBER if len(component) == 1 and _is_build_number(members) else None
    if field.spelling.certainty == "likely":
        return COUNTER if max(amounts) <= len(amounts) + 1 else None
    # Replicas also count from 1, but they are set before the load, and rarely reach 3.
    follows_load = any(
        decision.role == "load" and other < position for other, decision in path.decisions.items()
    )
    if is_counting and follows_load:
        return Decision("repetition", "it counts runs of one load")
    if is_counting and (len(amounts) >= 3 or min(amounts) == 0):
        return COUNTER
    marker_count = len({member.components[-1][-1].word for member, _, _ in members})
    if follows_load and position[0] < len(path.components) - 1 and marker_count >= max(amounts):
        return Decision("ignored", "it is the number of repetitions in the directory")
    return None


def _get_point(run: Run) -> object:
    means = (run.mean_input_tokens, run.mean_output_tokens)
    lengths = [round(2 * math.log1p(mean or 0)) for mean in means]
    dates = [time.text for time in run.times if time.is_in_directory and not time.has_clock]
    return run.request_rate, run.concurrency, run.request_count, run.workload, *lengths, *dates


def _have_equal_results(members: _Siblings, tolerance_frac: float) -> bool:
    """`round1` and `round2` may be rounds of tuning, which one average over the points shows."""
    values_by_point = defaultdict(list)
    for path, _, field in members:
        for run in path.runs:
            if run.throughput and (run.success_count or 0) >= (run.request_count or 0):
                values_by_point[_get_point(run)].append((field.amount, math.log(run.throughput)))
    deviations = defaultdict(list)
    for values in values_by_point.values():
        mean = sum(value for _, value in values) / len(values)
        for amount, value in values:
            deviations[amount].append(value - mean)
    means = [sum(each) / len(each) for each in deviations.values()] or [0]
    return max(means) - min(means) <= math.log1p(tolerance_frac)


def _is_build_number(members: _Siblings) -> bool:
    runs_by_amount: dict[float, list[Run]] = defaultdict(list)
    for path, _, field in members:
        runs_by_amount[field.amount or 0] += path.runs
    amounts = sorted(runs_by_amount)
    # Sizes and counts grow by factors, and build numbers by steps.
    steps = [later - earlier for earlier, later in itertools.pairwise(amounts)]
    if len(amounts) < MIN_BUILD_COUNT or steps[-1] >= amounts[-2]:
        return False
    for earlier, later in itertools.pairwise(runs_by_amount[amount] for amount in amounts):
        starts_s = [[run.started_s or 0 for run in runs] for runs in (earlier, later)]
        loads = [{(run.request_rate, run.concurrency) for run in runs} for runs in (earlier, later)]
        if min(starts_s[1]) - max(starts_s[0]) < SWEEP_PAUSE_S or loads[0].isdisjoint(loads[1]):
            return False
    return True
