"""Decide whether there is evidence that two systems differ."""

from collections.abc import Mapping

from pipeline.core.thresholds import (
    DISTINCT_PROMPT_FRAC,
    DISTINCT_RESULT_FRAC,
    EQUAL_RESULT_FRAC,
    MIN_SHARED_POINT_FRAC,
)
from pipeline.grouping.models import may_be_same_model
from pipeline.grouping.repetitions import are_results_equal
from pipeline.grouping.run import Run
from pipeline.grouping.systems import System
from pipeline.grouping.workloads import INFERRED_PREFIX


def _has_conflict(first: Mapping[str, object], second: Mapping[str, object]) -> bool:
    for name, value in first.items():  # noqa: SIM110 (`any` takes three times as long.)
        if second.get(name, value) != value:
            return True
    return False


def has_declared_difference(first: System, second: System) -> bool:
    """Return whether a rule, the files or a known word gives one property two values."""
    if first.declared_words != second.declared_words:
        return True
    if first.model != second.model:
        quantizations = first.model.quantization, second.model.quantization
        is_known = all(quantizations) or first.model.family == second.model.family
        if not may_be_same_model(first.model, second.model) or (
            is_known and quantizations[0] != quantizations[1]
        ):
            return True
    if _has_conflict(first.labels, second.labels) or _has_conflict(first.settings, second.settings):
        return True
    # An absent setting has its default, in a known launch and among the runs of one name.
    differing_names = first.settings.keys() ^ second.settings.keys()
    if first.launch is not None and second.launch is not None:
        return not differing_names.isdisjoint(first.launch.keys() | second.launch.keys())
    first_run, second_run = first.runs[0], second.runs[0]
    is_split = first_run.suffix != second_run.suffix and first_run.name.text == second_run.name.text
    return is_split and first.launch == second.launch and bool(differing_names)


def has_similar_points(first: System, second: System) -> bool:
    """Return whether two systems mostly ran the same workloads and loads, as in an A/B test."""
    shared_count = len(first.points & second.points)
    total_count = len(first.points) + len(second.points) - shared_count
    return shared_count >= MIN_SHARED_POINT_FRAC * total_count


def has_evidence_of_difference(first: System, second: System) -> bool:
    """Return whether two systems that share a point may be ranked against each other."""
    if has_declared_difference(first, second):
        return True
    is_similar, are_siblings = has_similar_points(first, second), first.parent == second.parent
    has_equal_launch = first.launch is not None and first.launch == second.launch
    has_known_difference = first.known_words != second.known_words
    if has_known_difference:
        if not (is_similar or first.points <= second.points or second.points <= first.points):
            return False
        is_only_difference = _get_unknown_words(first) == _get_unknown_words(second)
        if (are_siblings or (is_only_difference and is_similar)) and not has_equal_launch:
            return True
    # A word that only one of two different experiments has may name the experiment.
    elif first.descriptive_words == second.descriptive_words or not is_similar:
        return False
    pairs = _pair_runs(first, second)
    if not has_known_difference and has_other_prompts(first, second):
        return False
    # One server was measured twice, for different durations.
    if has_equal_launch and all(run.request_count != other.request_count for run, other in pairs):
        return False
    words, other_words = (each.known_words | each.descriptive_words for each in (first, second))
    is_substitution = not (words <= other_words or other_words <= words)
    is_contrast = are_siblings and (
        (first.points == second.points and len(pairs) > 1)
        or (is_substitution and (has_known_difference or not has_equal_launch))
    )
    if is_contrast and (has_known_difference or _has_own_words(first, second)):
        return True
    # `fp8_bis` may be a rerun of `fp8`, and `s42` and `s123` may be seeds.
    tolerance_frac = EQUAL_RESULT_FRAC if is_contrast else DISTINCT_RESULT_FRAC
    return not all(are_results_equal(*pair, tolerance_frac) for pair in pairs)


def _get_unknown_words(system: System) -> set[str]:
    return {field.word for field, kind in system.kinds.items() if kind != "known"}


def _has_own_words(first: System, second: System) -> bool:
    """Return whether each name has a word that the other lacks, apart from numbers and letters."""
    shapes, other_shapes = (
        {field.shape for field in system.kinds if len(field.shape) > 1}
        for system in (first, second)
    )
    return not (shapes <= other_shapes or other_shapes <= shapes)


def has_other_prompts(first: System, second: System) -> bool:
    """Return whether each point has prompts of another length, so the names may be datasets."""
    lengths = [
        sorted((run.mean_input_tokens or 0, other.mean_input_tokens or 0))
        for run, other in _pair_runs(first, second)
        if run.request_count == other.request_count
        and (run.workload or "").startswith(INFERRED_PREFIX)
    ]
    return bool(lengths) and all(0 < (1 + DISTINCT_PROMPT_FRAC) * a < b for a, b in lengths)


def _pair_runs(first: System, second: System) -> list[tuple[Run, Run]]:
    return [(first.newest_runs[p], second.newest_runs[p]) for p in first.points & second.points]
