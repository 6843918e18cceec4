"""The doubts of a grouping, each as a question with the setting that answers yes."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

from pipeline.core.thresholds import OUTPUT_LENGTH_TOLERANCE_FRAC
from pipeline.grouping.evidence import (
    has_declared_difference,
    has_evidence_of_difference,
    has_other_prompts,
)
from pipeline.grouping.experiments import Experiment
from pipeline.grouping.lengths import Length
from pipeline.grouping.lexer import Field
from pipeline.grouping.models import is_abbreviation
from pipeline.grouping.question_text import (
    build_repetitions_setting,
    build_words_setting,
    format_examples,
)
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.synonyms import (
    Synonyms,
    find_synonyms,
    has_shared_workload,
    list_differing_fields,
    list_synonym_phrases,
    select_by_patterns,
)
from pipeline.grouping.systems import System
from pipeline.grouping.workloads import INFERRED_PREFIX
from pipeline.settings.word_rules import Role

MAX_QUESTION_COUNT = 12
_MAX_COMPARED_COUNT = 50  # Models of an origin, workloads of a model, or names of a launch.
_MAX_LISTED_NUMBER_COUNT = 8


class Question(NamedTuple):
    """A row of `grouping_questions`."""

    question: str
    run_count: int
    setting: str


class _Doubt(NamedTuple):
    """A question, with the systems that it names and the words that its setting matches."""

    text: str
    run_count: int
    setting: str
    named_systems: Collection[System] = ()
    patterns: Collection[str] = ()


def list_questions(
    experiments: Sequence[Experiment], split_reruns: Sequence[Sequence[Run]]
) -> list[Question]:
    """Return the questions that affect most runs."""
    systems = [system for experiment in experiments for system in experiment.list_systems()]
    synonym_sets = find_synonyms(experiments)
    doubts = [
        *_ask_about_synonyms(synonym_sets),
        *_ask_about_launches(systems, synonym_sets),
        *_ask_about_unranked_systems(experiments),
        *_ask_about_reruns(split_reruns),
        *_ask_about_models(systems),
        *_ask_about_workloads(systems),
    ]
    merged = [
        equal[0]._replace(run_count=sum(doubt.run_count for doubt in equal))
        for setting, equal in group_by(doubts, lambda doubt: doubt.setting).items()
        if setting
    ]
    merged.sort(key=lambda doubt: (-doubt.run_count, doubt.setting))
    return [
        Question(
            doubt.text + _describe_other_matches(doubt, systems), doubt.run_count, doubt.setting
        )
        for doubt in merged[:MAX_QUESTION_COUNT]
    ]


def _describe_other_matches(doubt: _Doubt, systems: Iterable[System]) -> str:
    """Name the other configs that the setting changes, because a word has one role everywhere."""
    asked = set(doubt.named_systems)
    matches = select_by_patterns(systems, doubt.patterns)
    configs = [system.config for system in matches if system not in asked and _count_runs([system])]
    return f" The setting also applies to {format_examples(configs)}." if configs else ""


def _ask_about_words(
    text: str, sets: Sequence[Collection[System]], patterns: Collection[str], role: Role
) -> _Doubt:
    """Return a doubt about `sets`, of which `text` names the largest."""
    setting = build_words_setting(patterns, "role", role)
    return _Doubt(text, sum(map(_count_runs, sets)), setting, max(sets, key=_count_runs), patterns)


def _count_runs(systems: Iterable[System]) -> int:
    return sum(not (run.is_auxiliary or run.is_recording) for each in systems for run in each.runs)


def _merge_by_phrases(synonym_sets: Iterable[Synonyms]) -> list[list[Synonyms]]:
    """Put each set with another whose phrases include its own: one answer decides both."""
    groups: dict[frozenset[str], list[Synonyms]] = {}
    keys_by_phrase: dict[str, list[frozenset[str]]] = defaultdict(list)
    sets_by_phrases = group_by(synonym_sets, lambda each: frozenset(list_synonym_phrases(each)))
    for phrases in sorted(sets_by_phrases, key=len, reverse=True):
        key = next((key for key in keys_by_phrase[min(phrases)] if phrases <= key), phrases)
        for phrase in () if key in groups else phrases:
            keys_by_phrase[phrase].append(key)
        groups.setdefault(key, []).extend(sets_by_phrases[phrases])
    return list(groups.values())


def _list_patterns(synonym_sets: Sequence[Synonyms]) -> list[str]:
    """Return the phrases, with `#` for a keyed number that has many values."""
    phrases = {phrase for synonyms in synonym_sets for phrase in list_synonym_phrases(synonyms)}
    by_pattern = group_by(sorted(phrases), lambda phrase: re.sub(r"\d+", "#", phrase))
    return [
        text
        for pattern, equal in by_pattern.items()
        for text in (
            [pattern] if len(equal) > _MAX_LISTED_NUMBER_COUNT and pattern != "#" else equal
        )
    ]


def _ask_about_synonyms(synonym_sets: Sequence[Synonyms]) -> Iterator[_Doubt]:
    measured_sets = [
        differing
        for synonyms in synonym_sets
        if (measured := [system for system in synonyms if _count_runs([system])])
        and (differing := list_differing_fields(measured))
    ]
    for group in _merge_by_phrases(measured_sets):
        largest = max(group, key=_count_runs)
        names = format_examples(system.config for system in largest)
        patterns = _list_patterns(group)
        role: Role
        fields = [(system, field) for each in group for system in each for field in each[system]]
        if all(system.kinds[field] == "load" for system, field in fields):
            role, text = "load", f"Are {names} one system at different loads?"
        elif all(map(_may_differ_in_workload, group)):
            role, text = "workload", f"Are {names} one system on different workloads?"
        elif all(_is_repetition_number(system, field) for system, field in fields):
            role, text = "repetition", f"Are {names} repetitions of one system?"
        else:
            role, text = "sweep", f"Are {names} one system, measured in different sessions?"
        yield _ask_about_words(text, group, patterns, role)


def _ask_about_launches(
    systems: Sequence[System], synonym_sets: Iterable[Synonyms]
) -> Iterator[_Doubt]:
    """Ask about unrelated names that had the same launch, and are not ranked against each other."""
    synonyms_by_system = {system: synonyms for synonyms in synonym_sets for system in synonyms}
    launched = (s for s in systems if s.launch and s.runs[0].name.text and _count_runs([s]))
    groups = group_by(
        launched, lambda s: (s.runs[0].scope, s.runs[0].suffix, frozenset((s.launch or {}).items()))
    )
    all_names = "\n".join({system.runs[0].name.text for system in systems if _count_runs([system])})
    name_sets = []
    for equal in heapq.nlargest(_MAX_COMPARED_COUNT, groups.values(), key=len):
        first, *others = _select_unranked(equal)
        others = [
            other
            for other in others
            if other not in synonyms_by_system.get(first, ())
            # `same_as` would also replace a name where it is part of a longer one.
            and all_names.count(other.runs[0].name.text) == 1
        ]
        name_sets.append(list_differing_fields([first, *others]))
    for sets in _merge_by_phrases(filter(None, name_sets)):
        name_lists = [[system.runs[0].name.text for system in each] for each in sets]
        further = f", and likewise {len(sets) - 1} more" * (len(sets) > 1)
        yield _Doubt(
            f"Are {format_examples(name_lists[0])}, whose servers had equal options, one system"
            f"{further}?",
            sum(map(_count_runs, sets)),
            "\n".join(build_words_setting(rest, "same_as", name) for name, *rest in name_lists),
        )


def _select_unranked(systems: Iterable[System]) -> list[System]:
    """Return the largest of `systems`, with those that nothing shows to differ from one another."""
    selected: list[System] = []
    for system in sorted(systems, key=lambda s: (-len(s.runs), s.config))[:_MAX_COMPARED_COUNT]:
        if not any(
            has_declared_difference(system, other)
            or (system.points & other.points and has_evidence_of_difference(system, other))
            for other in selected
        ):
            selected.append(system)
    return selected


def _may_differ_in_workload(synonyms: Synonyms) -> bool:
    return not has_shared_workload(synonyms) or all(starmap(has_other_prompts, pairwise(synonyms)))


def _is_repetition_number(system: System, field: Field) -> bool:
    return system.kinds[field] == "counter" and field.amount is not None and field.shape != "v#"


def _ask_about_unranked_systems(experiments: Iterable[Experiment]) -> Iterator[_Doubt]:
    groups = [
        measured
        for experiment in experiments
        for group in experiment.groups
        if len(measured := [s for s in group if _count_runs([s])]) > 1
    ]
    for group in groups:
        names = format_examples(system.config for system in group)
        text = f"Are {names} different systems, to be ranked against each other?"
        keys = {entry.partition("=")[0] for s in group for entry in s.runs[0].suffix.split(",")}
        if len({system.runs[0].name.text for system in group}) == 1 and keys - {""}:
            yield _ask_about_words(text, [group], keys - {""}, "system")
        elif (
            len({system.runs[0].origin for system in group}) > 1
            and len({s.config for s in group}) == 1
        ):
            origins = [system.runs[0].origin.rpartition("/")[2] for system in group]
            text = f"Is {names} a different system in {format_examples(origins)}?"
            yield _ask_about_words(text, [group], origins, "system")
    for sets in _merge_by_phrases(filter(None, map(list_differing_fields, groups))):
        names = format_examples(system.config for system in max(sets, key=_count_runs))
        text = f"Are {names} different systems, to be ranked against each other?"
        yield _ask_about_words(text, sets, _list_patterns(sets), "system")


def _ask_about_reruns(split_reruns: Sequence[Sequence[Run]]) -> Iterator[_Doubt]:
    has_several_origins = len({runs[0].origin for runs in split_reruns}) > 1
    for groups in group_by(split_reruns, lambda runs: (runs[0].origin, runs[0].name.text)).values():
        paths = [run.source_path for runs in groups for run in runs]
        setting = build_repetitions_setting(
            paths, groups[0][0].origin if has_several_origins else None
        )
        names = format_examples(run.config for run in groups[0])
        yield _Doubt(
            f"Are {names} repetitions of one system, although their results disagree?",
            len(paths),
            setting,
        )


def _ask_about_models(systems: Sequence[System]) -> Iterator[_Doubt]:
    named = (system for system in systems if system.runs[0].model and _count_runs([system]))
    for members in group_by(named, lambda system: system.runs[0].origin).values():
        models = sorted(
            group_by(members, lambda system: system.model.key).values(),
            key=lambda each: (not each[0].model.is_hub_id, -len(each[0].model.key or "")),
        )[:_MAX_COMPARED_COUNT]
        for index, alias in enumerate(models):
            name = alias[0].model
            originals = [
                other
                for other in models[:index]
                if not name.is_hub_id
                and name.quantization == other[0].model.quantization
                and is_abbreviation(name, other[0].model)
            ]
            if len(originals) == 1:
                model, original = (each[0].runs[0].model or "" for each in (alias, originals[0]))
                yield _Doubt(
                    f"Is `{model}` another name of the model `{original}`?",
                    min(_count_runs(alias), _count_runs(originals[0])),
                    build_words_setting([model], "same_as", original),
                )


def _ask_about_workloads(systems: Sequence[System]) -> Iterator[_Doubt]:
    """Ask about sampled workloads with similar prompts, which no system ran side by side."""
    for members in group_by(systems, lambda system: system.runs[0].scope).values():
        runs = [run for system in members for run in system.runs if not run.is_auxiliary]
        sampled = [run for run in runs if run.input_length and _has_sampled_prompts(run)]
        workloads = sorted(
            group_by(sampled, lambda run: run.workload or "").items(),
            key=lambda item: -len(item[1]),
        )[:_MAX_COMPARED_COUNT]
        points = [{(run.config, run.load) for run in each} for _, each in workloads]
        for index, (name, workload_runs) in enumerate(workloads):
            for other_index, (other_name, other_runs) in enumerate(workloads[:index]):
                lengths = [each[0].input_length or 0 for each in (workload_runs, other_runs)]
                if (
                    name.startswith(INFERRED_PREFIX)
                    and max(lengths) <= (1 + OUTPUT_LENGTH_TOLERANCE_FRAC) * min(lengths)
                    and points[index].isdisjoint(points[other_index])
                ):
                    configs = format_examples(run.config for run in workload_runs)
                    yield _Doubt(
                        f"Is the workload `{name}` of {configs} the same as `{other_name}`?",
                        len(workload_runs),
                        build_words_setting([name], "same_as", other_name),
                    )
                    break


def _has_sampled_prompts(run: Run) -> bool:
    length = Length(run.mean_input_tokens or 0.0)
    return not (length.is_fixed or length.is_round)
