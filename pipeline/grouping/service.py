"""`group_runs`: the steps of the grouping, in order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.grouping import label_columns, settings, workload_groups
from pipeline.grouping.decisions import BY_RULE, MODEL, Decision, RunPath
from pipeline.grouping.experiments import find_experiments, name_experiments
from pipeline.grouping.lexer import Lexer
from pipeline.grouping.path_dimensions import apply_path, parse_system_labels
from pipeline.grouping.questions import Question, list_questions
from pipeline.grouping.repetitions import separate_repetitions
from pipeline.grouping.roles import assign_roles
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.sweeps import assign_sweeps
from pipeline.grouping.synonyms import apply_name_aliases, join_synonyms
from pipeline.grouping.systems import build_systems
from pipeline.grouping.vocabulary import index_user_words
from pipeline.grouping.workload_words import remove_traffic_words, remove_workload_words
from pipeline.grouping.workloads import assign_workloads
from pipeline.settings.word_rules import WordRule


class FieldRole(NamedTuple):
    """A row of `field_roles`."""

    field: str
    role: str
    reason: str
    run_count: int


class Grouping(NamedTuple):
    """The reasons for a grouping, and its doubts."""

    field_roles: list[FieldRole]
    questions: list[Question]


def group_runs(runs: Sequence[Run], word_rules: Iterable[WordRule] = ()) -> Grouping:
    """Set the dimensions of `runs` from their facts. The order of `runs` has no effect."""
    lexer = Lexer(index_user_words(word_rules))
    runs = sorted(runs, key=lambda run: (run.source_path, run.run_id))
    role_counts = _read_paths(runs, lexer)
    doubtful_keys: set[str] = set()
    split_reruns = []
    for scope in group_by(runs, lambda run: run.scope).values():
        assign_sweeps(scope)
        assign_workloads(scope, lexer.user_words)
        removed_phrases = list(remove_traffic_words(scope))
        doubtful_keys |= settings.assign_settings(scope, lexer)
        settings.assign_suffixes(scope, lexer.user_words)
        if _has_several_grids(scope):
            removed_phrases += remove_workload_words(scope)
            removed_phrases += join_synonyms(build_systems(scope, lexer, doubtful_keys))
        for phrase, decision, run_count in removed_phrases:
            role_counts[phrase, decision] += run_count
        apply_name_aliases(scope, lexer)
        split_reruns += separate_repetitions(scope)

    workload_groups.assign_workload_groups(runs)
    experiments = find_experiments(build_systems(runs, lexer, doubtful_keys))
    name_experiments(experiments)
    workload_groups.name_workload_groups(runs)
    return Grouping(_list_field_roles(role_counts), list_questions(experiments, split_reruns))


def _read_paths(runs: Sequence[Run], lexer: Lexer) -> Counter[tuple[str, Decision]]:
    """Apply the paths, labels and rules. Return the number of runs with each field and role."""
    for run in runs:
        label_columns.apply_load_labels(run)
    role_counts: Counter[tuple[str, Decision]] = Counter()
    unnamed_runs = (run for run in runs if run.sweep_directory is None)
    for (origin, _), members in group_by(unnamed_runs, lambda run: (run.origin, run.model)).items():
        origin_name = lexer.split_component(origin.rpartition("/")[2])
        for path in assign_roles(members, lexer):
            apply_path(path, origin_name)
            _count_roles(path, role_counts)
    _name_mb5_runs([run for run in runs if run.sweep_directory is not None], lexer)
    for run in runs:
        label_columns.apply_labels(run, lexer)
    for members in group_by(runs, lambda run: run.origin).values():
        # Whoever ingests only smoke tests means to look at them.
        has_main_runs = not all(run.is_auxiliary or run.is_warmup for run in members)
        declared_names = {run.name.text for run in members if run.is_origin_shared}
        for run in members:
            run.is_auxiliary = run.is_warmup or (run.is_auxiliary and has_main_runs)
            run.is_origin_shared = run.name.text in declared_names
    return role_counts


def _name_mb5_runs(runs: Sequence[Run], lexer: Lexer) -> None:
    """An MB5 directory name gives the config. Two sweeps in one tree can have the same tag."""
    for members in group_by(runs, lambda run: (run.origin, run.sweep, run.path)).values():
        is_ambiguous = len({run.sweep_directory for run in members}) > 1
        for run in members:
            directory = (run.sweep_directory or "").rpartition("/")[2]
            label_columns.declare_name(
                run, f"{directory}/{run.path}" if is_ambiguous else run.path, lexer
            )
            components = lexer.split_path(f"{run.origin.rpartition('/')[2]}/{run.path}")
            run.labels = parse_system_labels(components) | run.labels


def _has_several_grids(runs: Sequence[Run]) -> bool:
    by_name = group_by(runs, lambda run: run.name.text).values()
    return len({frozenset([(run.workload, run.load) for run in each]) for each in by_name}) > 1


def _count_roles(path: RunPath, role_counts: Counter[tuple[str, Decision]]) -> None:
    for (component_index, field_index), decision in path.decisions.items():
        field = path.components[component_index][field_index]
        is_literal = field.kind == "text" and (decision.reason == BY_RULE or decision is MODEL)
        text = (
            field.text if is_literal else field.shape if field.kind == "text" else f"<{field.kind}>"
        )
        role_counts[text, decision] += len(path.runs)


def _list_field_roles(role_counts: Counter[tuple[str, Decision]]) -> list[FieldRole]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for (text, decision), run_count in role_counts.items():
        counts[text, decision.role, decision.reason] += run_count
    return sorted(FieldRole(*key, run_count) for key, run_count in counts.items())
