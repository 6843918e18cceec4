"""Give each run its workload: the declared one, or else one that is named by its lengths."""

import math
import statistics
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from pipeline.core.thresholds import (
    INPUT_LENGTH_TOLERANCE_FRAC,
    OUTPUT_LENGTH_TOLERANCE_FRAC,
    STATED_LENGTH_TOLERANCE_FRAC,
)
from pipeline.grouping.lengths import (
    Length,
    are_lengths_equal,
    cluster_by_length,
    is_sampling_error,
)
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.vocabulary import SpellingIndex

INFERRED_PREFIX = "~"


class _Sample(NamedTuple):
    run: Run
    input: Length
    output: Length


def assign_workloads(runs: Sequence[Run], user_words: SpellingIndex) -> None:
    """Set `workload`, `input_length` and `output_length` of the runs of one scope."""
    for run in runs:
        _add_path_lengths(run)
    _adopt_declared_workloads(runs)
    samples = [sample for run in runs if run.workload is None and (sample := _build_sample(run))]
    for workload, members in group_by(runs, lambda run: run.workload).items():
        if workload is not None:
            _set_workload(members, workload, _find_representative(members))
    for dataset, cluster in _iterate_clusters(_average_reseeded_repetitions(samples)):
        members = [sample.run for sample in cluster]
        representative = _find_representative(members)
        sample = cluster[members.index(representative)]
        lengths = (sample.input.tokens, sample.output.tokens)
        name = "/".join(f"{length:.3g}" if length < 100 else f"{length:.0f}" for length in lengths)
        workload = " ".join(filter(None, (INFERRED_PREFIX + name, dataset)))
        _set_workload(members, workload, representative, lengths)
    _assign_failed_runs(runs)
    _apply_words(runs, user_words)


def _add_path_lengths(run: Run) -> None:
    """Complete a declared workload that has no lengths, or only an approximate total."""
    lengths = (run.declared_input_length, run.declared_output_length)
    is_complete = "/" in (run.workload or "") or "workload" in run.rule_labels
    if run.workload and all(lengths) and not is_complete:
        run.workload = "{} {}/{}".format(run.workload.partition(f" {INFERRED_PREFIX}")[0], *lengths)


def _adopt_declared_workloads(runs: Sequence[Run]) -> None:
    """Complete a curve in which one run lacks the log that declares the workload of the others."""
    if len({run.workload is None for run in runs}) == 1:
        return
    for members in group_by(runs, _get_curve).values():
        declared = [run for run in members if run.workload]
        if len({run.workload for run in declared}) == 1 and 2 * len(declared) > len(members):
            for run in members:
                if run.workload is None and run.mean_input_tokens and run.mean_output_tokens:
                    run.workload = declared[0].workload


def _get_curve(run: Run) -> object:
    lengths = [round(mean or 0) for mean in (run.mean_input_tokens, run.mean_output_tokens)]
    return run.tool, run.name.text, run.sweep, run.dataset, *lengths


def _build_sample(run: Run) -> _Sample | None:
    sample_size = run.success_count or 0
    input_length = _build_length(run.declared_input_length, run.mean_input_tokens, sample_size)
    output_length = _build_length(run.declared_output_length, run.mean_output_tokens, sample_size)
    # The few requests that survive in a failing run are a biased sample.
    if not 0 < input_length.tokens < math.inf or (_has_failed(run) and not input_length.is_round):
        return None
    return _Sample(run, input_length, output_length)


@lru_cache(maxsize=4096)
def _build_length(declared: int | None, mean: float | None, sample_size: int) -> Length:
    if declared:
        return Length(float(declared), is_declared=True)
    return Length(mean or 0.0, sample_size=sample_size)


def _has_failed(run: Run) -> bool:
    return run.success_count is not None and run.success_count < max(
        1, (run.request_count or 0) / 2
    )


def _get_point(sample: _Sample) -> object:
    run = sample.run
    return run.name.text, run.sweep, run.load, run.request_count, run.dataset


def _average_reseeded_repetitions(samples: Sequence[_Sample]) -> list[_Sample]:
    """Give one length to numbered repetitions that each drew another sample of a dataset."""
    averaged = [sample for sample in samples if sample.run.rep is None or sample.input.is_declared]
    numbered = [s for s in samples if s.run.rep is not None and not s.input.is_declared]
    for members in group_by(numbered, _get_point).values():
        inputs = [sample.input for sample in members]
        if (
            min(inputs) < max(inputs)
            and len({sample.run.rep for sample in members}) == len(members)
            and not all(length.is_round for length in inputs)
            and is_sampling_error(min(inputs), max(inputs))
        ):
            means = [
                lengths[0]._replace(tokens=statistics.fmean(each.tokens for each in lengths))
                for lengths in (inputs, [sample.output for sample in members])
            ]
            members = [_Sample(sample.run, *means) for sample in members]
        averaged += members
    return averaged


def _iterate_clusters(samples: Sequence[_Sample]) -> Iterator[tuple[str | None, list[_Sample]]]:
    """Yield the samples of each workload, with the dataset that any of them names."""
    for inputs in cluster_by_length(samples, lambda s: s.input, INPUT_LENGTH_TOLERANCE_FRAC):
        # Natural responses scatter, unless one config was given two output lengths at one load.
        is_chained = all(
            are_lengths_equal(min(outputs), max(outputs), OUTPUT_LENGTH_TOLERANCE_FRAC)
            for members in group_by(inputs, _get_point).values()
            if len(outputs := {sample.output for sample in members}) > 1
        )
        for cluster in cluster_by_length(
            inputs, lambda s: s.output, OUTPUT_LENGTH_TOLERANCE_FRAC, is_chained=is_chained
        ):
            by_dataset = group_by(
                cluster, lambda s: s.run.labels.get("dataset_name", s.run.dataset)
            )
            datasets = [dataset for dataset in by_dataset if dataset]
            if len(datasets) <= 1:
                by_dataset = {next(iter(datasets), None): cluster}
            for dataset, members in by_dataset.items():
                yield from ((dataset, each) for each in _split_by_prompts(members))


def _split_by_prompts(samples: list[_Sample]) -> list[list[_Sample]]:
    """Separate samples of similar length if one launch got them under different names.

    The names then describe the traffic, since they cannot describe the server.
    """
    launched = [s for s in samples if s.run.launch_settings is not None and not s.input.is_fixed]
    by_name = group_by(launched, lambda sample: sample.run.name.text).values()
    if any(len(each) == 1 or len({sample.input for sample in each}) > 1 for each in by_name):
        return [samples]  # The seed may differ from run to run.
    by_launch = group_by(
        (each[0] for each in by_name),
        lambda s: (frozenset((s.run.launch_settings or {}).items()), s.input.sample_size),
    )
    if all(len({sample.input for sample in each}) == 1 for each in by_launch.values()):
        return [samples]
    return list(group_by(samples, lambda sample: sample.input.tokens).values())


def _find_representative(runs: Sequence[Run]) -> Run:
    """Return the largest run of the first sweep, so that later sweeps do not rename a workload."""
    return min(
        runs,
        key=lambda run: (
            *(run.is_warmup, run.mean_input_tokens is None, _has_failed(run)),
            *(math.inf if run.sweep_s is None else run.sweep_s, -(run.success_count or 0)),
            *(run.mean_input_tokens or 0, run.mean_output_tokens or 0, run.run_id),
        ),
    )


def _set_workload(
    runs: Sequence[Run], workload: str, representative: Run, lengths: Sequence[float] = ()
) -> None:
    stated = lengths or (
        representative.declared_input_length,
        representative.declared_output_length,
    )
    means = (representative.mean_input_tokens, representative.mean_output_tokens)
    input_length, output_length = map(_select_typical_length, stated, means)
    for run in runs:
        run.workload, run.input_length, run.output_length = workload, input_length, output_length


def _select_typical_length(stated: float | None, mean: float | None) -> int | None:
    # SGLang's `random 1024/128 from 0%` averages half of its declared input length.
    is_true = stated and (mean is None or abs(mean / stated - 1) <= STATED_LENGTH_TOLERANCE_FRAC)
    length = stated if is_true else mean
    return round(length) if length is not None and length < 1e15 else None


def _assign_failed_runs(runs: Sequence[Run]) -> None:
    """Give a failed run the inferred workload of its config's nearest sweep, if it has only one."""
    failed = [run for run in runs if run.workload is None and _has_failed(run)]
    if not failed:
        return
    measured = {
        (run.tool, run.name.text, run.sweep, run.workload): run
        for run in runs
        if run.workload and not run.is_warmup
    }
    by_config = group_by(measured.values(), lambda run: (run.tool, run.name.text))
    by_tool = group_by(measured.values(), lambda run: run.tool)
    for (tool, name, _), members in group_by(
        failed, lambda run: (run.tool, run.name.text, run.sweep)
    ).items():
        candidates = by_tool.get(tool, [])
        if (tool, name) in by_config:
            by_distance = group_by(by_config[tool, name], partial(_measure_delay, members[0]))
            candidates = by_distance[min(by_distance)]
        workloads = {run.workload or "" for run in candidates}
        if len(workloads) == 1 and min(workloads).startswith(INFERRED_PREFIX):
            for run in members:
                _copy_workload(candidates[0], run)


def _measure_delay(run: Run, other: Run) -> tuple[bool, bool, float]:
    """Order other runs: those of the same sweep, then the latest before it."""
    delay_s = (other.sweep_s or 0) - (run.sweep_s or 0)
    return other.sweep != run.sweep, delay_s > 0, abs(delay_s)


def _copy_workload(source: Run, target: Run) -> None:
    target.workload = source.workload
    target.input_length, target.output_length = source.input_length, source.output_length


def _apply_words(runs: Sequence[Run], user_words: SpellingIndex) -> None:
    """Apply `same_as` to the workloads' names, and split them by words of the role `workload`."""
    by_workload = group_by(runs, lambda run: run.workload)
    for workload, members in by_workload.items():
        alias = user_words.get_spelling(workload)
        if alias and alias.same_as in by_workload:
            for run in members:
                _copy_workload(by_workload[alias.same_as][0], run)
    for members in group_by(runs, lambda run: run.workload).values():
        if len({run.workload_words for run in members}) > 1:
            for run in members:
                run.workload = " ".join(filter(None, (run.workload, run.workload_words))) or None
