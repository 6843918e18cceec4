"""Find the names that may be one system in several experiments, and join those that are."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from pipeline.grouping.decisions import Decision, RemovedPhrase
from pipeline.grouping.evidence import has_declared_difference, has_similar_points
from pipeline.grouping.experiments import Experiment, find_experiments
from pipeline.grouping.lexer import Field, Lexer, split_words
from pipeline.grouping.names import list_phrases, parse_name, remove_fields
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.systems import System

_MAX_JOINED_NAME_COUNT = 64
_ANY_NUMBER = "98765"  # Stands for `#` while a pattern is split into words.
_SAME_LAUNCH = Decision("sweep", "the same launch ran other points under another name")
_FILLER = Decision(
    "sweep", "it describes the benchmark, and other points have the same name without it"
)

# The systems whose names are equal apart from the fields given for each.
Synonyms = dict[System, list[Field]]


def find_synonyms(experiments: Iterable[Experiment]) -> list[Synonyms]:
    """Return the sets of names that differ only in words by which nothing is ranked."""
    systems, factor_words = [], set()
    for experiment in experiments:
        systems += experiment.list_systems()
        factor_words |= _find_factor_words(experiment)

    def get_key(system: System) -> tuple[object, ...]:
        run = system.runs[0]
        factors = frozenset(
            word for word in system.descriptive_words if (run.scope, word) in factor_words
        )
        return run.scope, run.tool, run.model, system.declared_words, system.known_words, factors

    candidates = (system for system in systems if not system.is_auxiliary)
    return [
        synonyms
        for similar in group_by(candidates, get_key).values()
        for members in _split_by_declarations(similar)
        if len(synonyms := list_differing_fields(members)) > 1
    ]


def _find_factor_words(experiment: Experiment) -> set[tuple[object, str]]:
    """Return the words, with their scope, in which the ranked systems of one directory differ."""
    group_words = {
        system: words
        for group in experiment.groups
        for words in [frozenset.intersection(*(member.descriptive_words for member in group))]
        for system in group
    }
    factor_words: set[tuple[object, str]] = set()
    for siblings in group_by(group_words, lambda system: system.parent).values():
        common_words = frozenset.intersection(*(system.descriptive_words for system in siblings))
        point_counts = Counter(point for system in siblings for point in system.points)
        for system in siblings:
            if any(point_counts[point] > 1 for point in system.points):
                # The whole of `qk-kv-on` names the system, although only `on` differs.
                leaf = system.runs[0].name.components[len(system.parent) - 1 :][:1]
                leaf_words = {entry.field.word for entries in leaf for entry in entries}
                words = group_words[system] - (common_words - leaf_words)
                factor_words |= {(system.runs[0].scope, word) for word in words}
    return factor_words


def _split_by_declarations(systems: Sequence[System]) -> list[list[System]]:
    groups: list[list[System]] = []
    for system in systems:
        for group in groups[-_MAX_JOINED_NAME_COUNT:]:
            if not any(
                has_declared_difference(system, other) for other in group[:_MAX_JOINED_NAME_COUNT]
            ):
                group.append(system)
                break
        else:
            groups.append([system])
    return groups


def list_differing_fields(systems: Sequence[System]) -> Synonyms:
    """Return the fields of each name that not all of the names have."""
    fields = {system: system.runs[0].name.list_fields() for system in systems}
    common_words = set.intersection(*({field.word for field in each} for each in fields.values()))
    differing = {
        system: [field for field in each if field.word not in common_words]
        for system, each in fields.items()
    }
    return differing if any(differing.values()) else {}


def list_synonym_phrases(synonyms: Synonyms) -> list[str]:
    """Return the distinct sequences of words in which the names differ."""
    phrases = (list_phrases(system.runs[0].name, fields) for system, fields in synonyms.items())
    return list(dict.fromkeys(phrase for each in phrases for phrase in each))


def select_by_patterns(systems: Iterable[System], patterns: Iterable[str]) -> list[System]:
    """Return the systems whose names have the consecutive words of a `[[words]]` pattern."""
    phrases = [
        " ".join(map(re.escape, words)).replace(_ANY_NUMBER, r"[\d.]+")
        for pattern in patterns
        if (words := split_words(pattern.replace("#", _ANY_NUMBER)))
    ]
    if not phrases:
        return []
    search = re.compile(f" ({'|'.join(phrases)}) ").search
    return [s for s in systems if search(f" {' '.join(field.word for field in s.kinds)} ")]


def has_shared_workload(systems: Iterable[System]) -> bool:
    """Return whether two of `systems` ran one workload."""
    workloads = [w for system in systems for w in {workload for workload, _, _ in system.points}]
    return len(workloads) > len(set(workloads))


def join_synonyms(systems: Sequence[System]) -> Iterator[RemovedPhrase]:
    """Give one name to the synonyms that the evidence shows to be one system."""
    if all(each.launch is None and "filler" not in each.kinds.values() for each in systems):
        return
    for synonyms in find_synonyms(find_experiments(systems)):
        if _have_same_server(synonyms) and _may_join_names(synonyms):
            yield from _join_names(synonyms, _SAME_LAUNCH)
            continue
        for similar in group_by(synonyms, _get_meaningful_words).values():
            if (differing := list_differing_fields(similar)) and _may_join_names(differing):
                yield from _join_names(differing, _FILLER)


def _have_same_server(synonyms: Synonyms) -> bool:
    """A word such as `new` or `profiled` may mark a change that the options do not show."""
    spellings = (field.spelling for fields in synonyms.values() for field in fields)
    return all(system.launch is not None for system in synonyms) and not any(
        spelling and spelling.category == "revision" for spelling in spellings
    )


def _get_meaningful_words(system: System) -> frozenset[str]:
    return frozenset(field.word for field, kind in system.kinds.items() if kind != "filler")


def _may_join_names(synonyms: Synonyms) -> bool:
    """Names that ran similar points may be an A/B test."""
    return (
        len(synonyms) <= _MAX_JOINED_NAME_COUNT
        and not any(has_similar_points(*pair) for pair in combinations(synonyms, 2))
        and all(system.kinds[field] != "load" for system in synonyms for field in synonyms[system])
    )


def apply_name_aliases(runs: Sequence[Run], lexer: Lexer) -> None:
    """Rename the configs whose whole name a `same_as` rule matches."""
    for text, members in group_by(runs, lambda run: run.name.text).items():
        alias = lexer.user_words.get_spelling(text)
        if alias and alias.same_as:
            name = parse_name(alias.same_as, lexer)
            for run in members:
                run.name, run.repetition_marker = name, f"{run.repetition_marker} {text}"


def _join_names(synonyms: Synonyms, decision: Decision) -> Iterator[RemovedPhrase]:
    points = [point for system in synonyms for point in system.points]
    first, first_fields = next(iter(synonyms.items()))
    name = remove_fields(first.runs[0].name, first_fields)
    for system, fields in synonyms.items():
        phrases = list_phrases(system.runs[0].name, fields)
        for run in system.runs:
            run.name = name
            # Two experiments that measured one point are not repetitions.
            if len(points) > len(set(points)):
                run.sweep = "_".join(filter(None, [run.sweep, *phrases])) or None
        yield from ((phrase, decision, len(system.runs)) for phrase in phrases)
