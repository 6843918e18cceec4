"""Find the words of a name that describe the workload instead of the system."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pipeline.grouping.decisions import Decision, RemovedPhrase
from pipeline.grouping.lexer import Field
from pipeline.grouping.names import list_phrases, remove_fields
from pipeline.grouping.run import Run, group_by

_TRAFFIC = Decision("workload", "it describes the traffic, and another name differs only in it")
_CROSSED = Decision("workload", "it follows the workload, for several systems")


def remove_traffic_words(runs: Sequence[Run]) -> Iterator[RemovedPhrase]:
    """Move words such as `shared` and `cold` to the workload, if only they tell two runs apart."""
    inferred = (run for run in runs if not run.is_name_declared)
    runs_by_name = group_by(inferred, lambda run: run.name.text)
    fields_by_name = {text: members[0].name.list_fields() for text, members in runs_by_name.items()}

    def get_key(text: str) -> tuple[object, ...]:
        words = (field.word for field in fields_by_name[text] if not _is_traffic(field))
        return frozenset(run.workload for run in runs_by_name[text]), *words

    varying_words: set[str] = set()
    for names in group_by(fields_by_name, get_key).values():
        varying_words |= _find_varying_words(fields_by_name[text] for text in names)
    for text, members in runs_by_name.items():
        if fields := [field for field in fields_by_name[text] if field.word in varying_words]:
            for run in members:
                run.workload = " ".join([run.workload or "", *(f.text for f in fields)]).lstrip()
            yield from _remove_phrases(members, fields, _TRAFFIC)


def _find_varying_words(names: Iterable[Sequence[Field]]) -> set[str]:
    word_sets = [{field.word for field in fields} for fields in names]
    return set.union(*word_sets) - set.intersection(*word_sets)


def _is_traffic(field: Field) -> bool:
    return bool(field.spelling and field.spelling.category == "traffic")


def _remove_phrases(
    runs: Sequence[Run], fields: list[Field], decision: Decision
) -> list[RemovedPhrase]:
    phrases, name = list_phrases(runs[0].name, fields), remove_fields(runs[0].name, fields)
    for run in runs:
        run.name = name
    return [(phrase, decision, len(runs)) for phrase in phrases]


def remove_workload_words(runs: Sequence[Run]) -> Iterator[RemovedPhrase]:
    """Remove the words that are one-to-one with workloads, and crossed with two or more systems."""
    runs_by_name = group_by(runs, lambda run: run.name.text)
    fields_by_name = {text: members[0].name.list_fields() for text, members in runs_by_name.items()}
    names_by_workload = defaultdict(set)
    workloads_by_word: dict[str, set[str | None]] = defaultdict(set)
    for text, members in runs_by_name.items():
        workloads = {run.workload for run in members}
        for workload in workloads:
            names_by_workload[workload].add(text)
        for field in fields_by_name[text]:
            if not (members[0].is_name_declared or _is_system_or_auxiliary(field)):
                workloads_by_word[field.word] |= workloads
    common_words = {
        workload: set.intersection(
            *({field.word for field in fields_by_name[text]} for text in names)
        )
        for workload, names in names_by_workload.items()
    }
    candidates = {
        word
        for word, workloads in workloads_by_word.items()
        if len(workloads) < len(common_words) and all(word in common_words[w] for w in workloads)
    }
    remainders = group_by(
        fields_by_name,
        lambda text: tuple(f.word for f in fields_by_name[text] if f.word not in candidates),
    )
    crossing_counts = Counter(
        word
        for names in remainders.values()
        for word in _find_varying_words(fields_by_name[text] for text in names)
    )
    for text, members in runs_by_name.items():
        fields = [field for field in fields_by_name[text] if crossing_counts[field.word] > 1]
        if fields:
            yield from _remove_phrases(members, fields, _CROSSED)


def _is_system_or_auxiliary(field: Field) -> bool:
    spelling = field.spelling
    return bool(spelling and spelling.role in ("system", "auxiliary") and not spelling.category)
