"""Decide which workloads of different origins and models are ranked together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.core.thresholds import INPUT_LENGTH_TOLERANCE_FRAC, OUTPUT_LENGTH_TOLERANCE_FRAC
from pipeline.grouping.lengths import Length, are_lengths_equal
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.workloads import INFERRED_PREFIX


@dataclass(eq=False)
class _Group:
    run: Run  # Its workload is the first of the group.
    dataset: str
    inferring_scopes: set[object]
    model_keys: set[str | None]


def assign_workload_groups(runs: Sequence[Run]) -> None:
    """Set `workload_group`.

    Two origins can name one workload `~1023/128` and `~1024/128`, and a third can declare it as
    `random 1024/128`. These are joined, unless two are declared, or one scope has told two apart.
    """
    workloads = group_by(
        (run for run in runs if run.workload), lambda run: (run.workload, run.scope)
    )
    groups_by_bucket: dict[int, list[_Group]] = defaultdict(list)
    declared_groups: dict[str | None, _Group] = {}
    for (name, scope), members in sorted(
        workloads.items(), key=lambda item: (_is_inferred(item[1][0]), -len(item[1]), str(item[0]))
    ):
        run = max(members, key=lambda member: member.success_count or 0)
        bucket = _get_bucket(run)
        if _is_inferred(run):
            nearby = [g for b in range(bucket - 1, bucket + 2) for g in groups_by_bucket[b]]
            candidates = [group for group in nearby if _may_join_workloads(run, group)]
            group = min(candidates, key=lambda each: _measure_distance(run, each), default=None)
        else:
            group = declared_groups.get(name)
        if group is None:
            group = _Group(run, _get_dataset(run), set(), set())
            groups_by_bucket[bucket].append(group)
            if not _is_inferred(run):
                declared_groups[name] = group
        group.dataset = group.dataset or _get_dataset(run)
        group.model_keys.add(run.model_key)
        if _is_inferred(run):
            group.inferring_scopes.add(scope)
        for member in members:
            member.workload_group = group.run.run_id


def name_workload_groups(runs: Sequence[Run]) -> None:
    """Name each group after a workload of its own experiment, a declared one if there is one."""
    used_names = set()
    grouped = (run for run in runs if run.workload_group)
    for (experiment, _), members in group_by(
        grouped, lambda run: (run.experiment, run.workload_group)
    ).items():
        name = min(
            {run.workload or "" for run in members},
            key=lambda w: (w.startswith(INFERRED_PREFIX), w),
        )
        while (experiment, name) in used_names:
            name += "'"
        used_names.add((experiment, name))
        for run in members:
            run.workload_group = name


def _is_inferred(run: Run) -> bool:
    return (run.workload or "").startswith(INFERRED_PREFIX)


def _get_bucket(run: Run) -> int:
    return round(math.log(_get_lengths(run)[0].tokens or 1, 1 + 2 * INPUT_LENGTH_TOLERANCE_FRAC))


def _get_dataset(run: Run) -> str:
    """Return what the name says apart from the lengths."""
    first_word, _, rest = (run.workload or "").partition(" ")
    return rest if _is_inferred(run) else first_word


def _get_lengths(run: Run) -> tuple[Length, Length]:
    """Return the measured lengths, or else those of the workload."""
    return (
        Length(float(run.mean_input_tokens or run.input_length or 0)),
        Length(float(run.mean_output_tokens or run.output_length or 0)),
    )


def _may_join_workloads(run: Run, group: _Group) -> bool:
    dataset = _get_dataset(run)
    inputs, outputs = zip(_get_lengths(run), _get_lengths(group.run), strict=True)
    has_equal_lengths = are_lengths_equal(
        inputs[0], inputs[1], INPUT_LENGTH_TOLERANCE_FRAC
    ) and are_lengths_equal(outputs[0], outputs[1], OUTPUT_LENGTH_TOLERANCE_FRAC)
    return (
        run.scope not in group.inferring_scopes
        and (not dataset or group.dataset in ("", dataset))
        and (has_equal_lengths or run.workload == group.run.workload)
    )


def _measure_distance(run: Run, group: _Group) -> tuple[bool, bool, float]:
    return (
        run.model_key not in group.model_keys,
        run.workload != group.run.workload,
        math.dist(*([length.tokens for length in _get_lengths(each)] for each in (run, group.run))),
    )
