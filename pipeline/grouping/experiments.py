"""Partition the systems into experiments, and those into groups that nothing shows to differ."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from pipeline.core.text import build_natural_sort_key
from pipeline.grouping.evidence import has_evidence_of_difference, has_similar_points
from pipeline.grouping.models import may_be_same_model
from pipeline.grouping.names import remove_fields
from pipeline.grouping.run import group_by
from pipeline.grouping.systems import System

# A system is compared with this many of its neighbors by name, and with those that have the same
# words. That keeps the time linear.
_MAX_NEIGHBOR_COUNT = 32
_MAX_CANDIDATE_COUNT = 8  # Experiments that another one tries to join.
_MAX_NAMED_MODEL_COUNT = 3

SystemGroup = list[System]


@dataclass(eq=False)
class Experiment:
    """Systems that ran the same workloads. Those of different `groups` are known to differ."""

    groups: list[SystemGroup]
    workloads: set[str | None]
    groups_by_words: dict[object, list[SystemGroup]]
    run_count: int

    def list_systems(self) -> list[System]:
        """Return the systems of all groups."""
        return [system for group in self.groups for system in group]


def find_experiments(systems: Iterable[System]) -> list[Experiment]:
    """Join the systems step by step: equal curves, one directory, one model, then other models."""
    ordered = sorted(
        systems, key=lambda system: (build_natural_sort_key(system.config), system.runs[0].run_id)
    )
    experiments = []
    for family in group_by(ordered, lambda system: system.model.family).values():
        by_directory = []
        for siblings in group_by(family, lambda system: system.parent).values():
            curves = group_by(siblings, lambda system: system.points).values()
            by_directory += _join_experiments(
                each
                for curve in curves
                for each in _join_experiments(map(_build_experiment, curve), keeps_order=True)
            )
        experiments += _join_experiments(by_directory)
    return _join_experiments(experiments, _may_join_other_model)


def _build_experiment(system: System) -> Experiment:
    group = [system]
    workloads = {workload for workload, _, _ in system.points}
    return Experiment([group], workloads, {_get_words(system): [group]}, len(system.runs))


def _get_words(system: System) -> object:
    return system.model.key, system.declared_words, system.known_words, system.descriptive_words


def _may_join_other_model(target: Experiment, other: Experiment) -> bool:
    """The model is the factor where each has one system. Otherwise it must be an alias."""
    first, second = target.groups[0][0], other.groups[0][0]
    if first.model.family == second.model.family or not has_similar_points(first, second):
        return False
    if may_be_same_model(first.model, second.model):
        return first.model.key is not None or first.runs[0].origin == second.runs[0].origin
    return first.runs[0].origin == second.runs[0].origin and all(
        len({group[0].model.family for group in groups}) == len(groups)
        for groups in (target.groups[:_MAX_NEIGHBOR_COUNT], other.groups)
    )


def _join_experiments(
    experiments: Iterable[Experiment],
    may_join: Callable[[Experiment, Experiment], bool] = lambda target, other: True,
    *,
    keeps_order: bool = False,
) -> list[Experiment]:
    joined: list[Experiment] = []
    by_workload: dict[str | None, dict[Experiment, None]] = defaultdict(dict)
    for other in experiments if keeps_order else sorted(experiments, key=lambda e: -len(e.groups)):
        candidates = {
            candidate: None
            for workload in sorted(other.workloads, key=str)
            for candidate, _ in zip(
                by_workload[workload], range(_MAX_CANDIDATE_COUNT), strict=False
            )
        }
        target = next(
            (c for c in candidates if may_join(c, other) and _merge_experiment(c, other)), other
        )
        if target is other:
            joined.append(other)
        for workload in other.workloads:
            by_workload[workload][target] = None
    return joined


def _merge_experiment(target: Experiment, other: Experiment) -> bool:
    """Add `other` to `target`, unless a doubt would then join two groups that differ."""
    doubted_groups = []
    for group in other.groups:
        similar = [
            g
            for s in group
            for g in target.groups_by_words.get(_get_words(s), [])[-_MAX_NEIGHBOR_COUNT:]
        ]
        neighbors = {id(g): g for g in (*similar, *target.groups[-_MAX_NEIGHBOR_COUNT:])}
        doubted = [neighbor for neighbor in neighbors.values() if _has_doubt(group, neighbor)]
        if len(doubted) > 1:
            return False
        doubted_groups.append(doubted[0] if doubted else None)
    identities = [id(group) for group in doubted_groups if group]
    if len(identities) > len(set(identities)):
        return False
    for group, doubted_group in zip(other.groups, doubted_groups, strict=True):
        if doubted_group:
            doubted_group += group
        else:
            target.groups.append(group)
        for words in {_get_words(system) for system in group}:
            similar = target.groups_by_words.setdefault(words, [])
            if not similar or similar[-1] is not (doubted_group or group):
                similar.append(doubted_group or group)
    target.workloads |= other.workloads
    target.run_count += other.run_count
    return True


def _has_doubt(group: SystemGroup, other_group: SystemGroup) -> bool:
    for first, second in product(group[-_MAX_NEIGHBOR_COUNT:], other_group[-_MAX_NEIGHBOR_COUNT:]):
        can_be_ranked = not (
            first.is_auxiliary or second.is_auxiliary or first.points.isdisjoint(second.points)
        )
        if can_be_ranked and not has_evidence_of_difference(first, second):
            return True
    return False


def name_experiments(experiments: Sequence[Experiment]) -> None:
    """Set `experiment` and `system_group`. The largest experiment of a model has its name alone."""
    name_counts: Counter[str] = Counter()
    for experiment in sorted(experiments, key=lambda each: -each.run_count):
        systems = experiment.list_systems()
        name = _format_models(systems)
        if name_counts[name]:
            common_words = set.intersection(*({f.word for f in s.kinds} for s in systems))
            fields = [field for field in systems[0].kinds if field.word not in common_words]
            name += f": {remove_fields(systems[0].runs[0].name, fields).text or systems[0].config}"
        name = _make_unique(name, name_counts)
        group_name_counts: Counter[str] = Counter()
        for group in experiment.groups:
            group_name = _make_unique(group[0].config, group_name_counts)
            for system in group:
                for run in system.runs:
                    run.experiment, run.system_group = name, group_name


def _make_unique(name: str, counts: Counter[str]) -> str:
    counts[name] += 1
    return name if counts[name] == 1 else f"{name} ({counts[name]})"


def _format_models(systems: Sequence[System]) -> str:
    keys = [
        min(
            (system.model.key or "unknown model" for system in family),
            key=lambda key: (len(key), key),
        )
        for family in group_by(systems, lambda system: system.model.family).values()
    ]
    omitted_count = len(keys) - _MAX_NAMED_MODEL_COUNT
    return " + ".join(
        [*keys[:_MAX_NAMED_MODEL_COUNT], *[f"{omitted_count} more"] * (omitted_count > 0)]
    )
