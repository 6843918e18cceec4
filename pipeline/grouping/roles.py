"""Give each field of each path a role: by a rule, by the files, by variation or by spelling."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.grouping import quantities
from pipeline.grouping.counters import decide_counters
from pipeline.grouping.decisions import (
    BY_RULE,
    BY_SPELLING,
    DATASET,
    GENERIC,
    HASH,
    IDENTIFIER,
    LOAD_PROFILE,
    MODEL,
    TIME,
    WARM_UP,
    Decision,
    Position,
    RunPath,
)
from pipeline.grouping.lexer import Component, Field, Lexer
from pipeline.grouping.models import find_mention
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.times import TIME_MARK, extract_times
from pipeline.grouping.vocabulary import Quantity
from pipeline.settings.word_rules import Role

_MIN_HASH_LENGTH, _MAX_COMPARED_HASH_COUNT = 7, 3
_SWEEP_SECTION_MARKERS = ("SERVE", "BENCH", "WL")  # Of `vllm bench sweep`.


def assign_roles(runs: Sequence[Run], lexer: Lexer) -> list[RunPath]:
    """Decide the roles in the paths of `runs`, which have one origin and model."""
    runs_by_path = defaultdict(list)
    for run in runs:
        text, run.times = extract_times(run.path)
        runs_by_path[text, _find_declared_words(run)].append(run)
    known_roles = _KnownRoles(runs[0].model)
    paths = []
    for (text, declared_words), path_runs in runs_by_path.items():
        path = RunPath(lexer.split_path(text), path_runs, {})
        for index, component in enumerate(path.components):
            is_file_name = index == len(path.components) - 1
            for field_index, decision in known_roles.decide_fields(
                component, declared_words, is_file_name
            ):
                path.decisions[index, field_index] = decision
        paths.append(path)
    for similar_paths in group_by(paths, _build_template).values():
        _decide_numbers(similar_paths)
    decide_counters(paths)
    for path in paths:
        _decide_generic_names(path)
    _decide_warm_ups(paths)
    return paths


class _DeclaredWords(NamedTuple):
    """The words of a run's files that its path may repeat."""

    dataset: str | None
    load_profile: str | None
    default_prefix: str | None


def _find_declared_words(run: Run) -> _DeclaredWords:
    dataset = run.labels.get("dataset_name")
    if not dataset and run.workload and run.workload[0].isalpha():
        dataset = run.workload.partition(" ")[0]
    return _DeclaredWords(dataset, run.labels.get("strategy"), _find_default_prefix(run))


def _find_default_prefix(run: Run) -> str | None:
    """Return the backend, if it starts the file name as in the defaults of vLLM and SGLang."""
    backend = run.labels.get("backend")
    file_name = run.source_path.rpartition("/")[2]
    if not (backend and file_name.startswith(backend)):
        return None
    rest = file_name[len(backend) :]
    is_vllm_default = rest.startswith("-ramp-up") or (rest[1:].partition("-")[0].endswith("qps"))
    return backend if is_vllm_default or (rest[1:5].isdigit() and rest[5:6] == "_") else None


class _KnownRoles:
    """The roles that one component decides without a comparison of paths."""

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._cache: dict[object, list[tuple[int, Decision]]] = {}

    def decide_fields(
        self, component: Component, declared: _DeclaredWords, is_file_name: bool
    ) -> list[tuple[int, Decision]]:
        key = (id(component), declared, is_file_name)
        if key not in self._cache:
            decisions = {
                index: decision
                for index, field in enumerate(component)
                if (decision := _decide_by_spelling(field))
            }
            if is_file_name:
                decisions |= dict.fromkeys(
                    find_mention(component, declared.default_prefix), GENERIC
                )
            decisions |= {
                index: LOAD_PROFILE
                for index, field in enumerate(component)
                if len(field.word) > 3 and (declared.load_profile or "").startswith(field.word)
            }
            decisions |= dict.fromkeys(find_mention(component, declared.dataset), DATASET)
            decisions |= dict.fromkeys(find_mention(component, self._model), MODEL)
            decisions |= {
                index: Decision(field.spelling.role, BY_RULE)
                for index, field in enumerate(component)
                if field.spelling and field.spelling.is_from_user
            }
            self._cache[key] = list(decisions.items())
        return self._cache[key]


def _decide_by_spelling(field: Field) -> Decision | None:
    spelling = field.spelling
    if field.kind == "time":
        return TIME
    if field.kind in ("uuid", "copy") or field.text in _SWEEP_SECTION_MARKERS:
        return IDENTIFIER
    if spelling is None or spelling.quantities or spelling.certainty != "certain":
        return None
    if spelling.role == "workload":
        return DATASET
    return (
        None if spelling.role in ("system", "auxiliary") else Decision(spelling.role, BY_SPELLING)
    )


def _build_template(path: RunPath) -> tuple[object, ...]:
    """Return a key that is equal for paths that differ only in numbers: one script wrote them."""
    shapes = ["/".join([field.shape for field in component]) for component in path.components]
    return *shapes, *path.decisions


def _decide_numbers(paths: Sequence[RunPath]) -> None:
    for position, field in paths[0].list_remaining_fields():
        if field.kind != "hash" and not quantities.list_possible_quantities(field):
            continue
        fields = [path.components[position[0]][position[1]] for path in paths]
        if field.kind == "hash" and _is_hash(fields, position, paths[0]):
            decision = IDENTIFIER if _is_run_identifier(fields, paths) else HASH
            for path in paths:
                path.decisions[position] = decision
            continue
        runs_by_amount: dict[float, list[Run]] = defaultdict(list)
        for path, each in zip(paths, fields, strict=True):
            if each.amount is not None:
                runs_by_amount[each.amount] += path.runs
        decisions = _decide_amounts(field, runs_by_amount, position, paths[0])
        for path, each in zip(paths, fields, strict=True):
            if each.amount in decisions:
                path.decisions[position] = decisions[each.amount]


def _is_hash(fields: Sequence[Field], position: Position, path: RunPath) -> bool:
    words = {field.word for field in fields}
    # Some hashes are all digits or all letters. The others show that they are hashes.
    if all(word.isdigit() or word.isalpha() for word in words):
        return False
    last_index = len(path.components) - 1
    if position == (last_index, len(path.components[last_index]) - 1):
        return fields[0].word in path.runs[0].source_path.rpartition("/")[2]
    # In a directory name, a few hashes may be the systems under comparison.
    is_dated = path.runs[0].sweep is not None or any(
        time.is_in_directory for time in path.runs[0].times
    )
    is_long = min(map(len, words)) >= _MIN_HASH_LENGTH
    return is_long and (is_dated or len(words) > _MAX_COMPARED_HASH_COUNT)


def _is_run_identifier(fields: Sequence[Field], paths: Sequence[RunPath]) -> bool:
    """A commit is common to the loads that measure it. A hash per load identifies the run."""
    loads_by_hash: dict[str, set[object]] = defaultdict(set)
    for field, path in zip(fields, paths, strict=True):
        loads_by_hash[field.word].update((run.request_rate, run.concurrency) for run in path.runs)
    return len(set().union(*loads_by_hash.values())) > 1 == max(map(len, loads_by_hash.values()))


def _decide_amounts(
    field: Field, runs_by_amount: quantities.RunsByAmount, position: Position, path: RunPath
) -> dict[float, Decision]:
    decisions = {
        # In `100_100_100`, any field could be any quantity, so none declares a value.
        amount: _build_quantity_decision(restated, "the files have the same value")
        for amount, restated in quantities.find_restated_quantities(field, runs_by_amount).items()
    }
    spelling = field.spelling
    if spelling is None or not spelling.quantities or spelling.certainty == "possible":
        return decisions
    is_listed = sum(other.shape == field.shape for other in path.components[position[0]]) > 1
    is_directory = position[0] < len(path.components) - 1
    [quantity] = spelling.quantities
    for amount, runs in runs_by_amount.items():
        if amount in decisions:
            continue
        if spelling.certainty == "certain" and not quantities.is_stated(field, runs):
            decisions[amount] = _build_quantity_decision([quantity], BY_SPELLING)
        # A directory such as `c1c2c4` is named after some of the runs in it.
        elif (is_directory and (is_listed or spelling.certainty == "certain")) and any(
            quantities.is_restating(run, quantity, amount, is_limit=False) for run in runs
        ):
            decisions[amount] = Decision(spelling.role, "a run in the directory has that value")
    return decisions


def _build_quantity_decision(restated: Sequence[Quantity], reason: str) -> Decision:
    if restated[0] == "seed":
        return Decision("ignored", reason)
    role: Role = "workload" if restated[0] in quantities.LENGTHS else "load"
    return Decision(role, reason, restated[0] if len(restated) == 1 else None)


def _decide_generic_names(path: RunPath) -> None:
    """Leave out the components that have only generic words, and one that starts the file name."""
    last_named: list[tuple[Position, Field]] = []
    for _, group in itertools.groupby(path.list_remaining_fields(), lambda entry: entry[0][0]):
        entries = list(group)
        if all(field.is_generic for _, field in entries):
            path.decisions |= {position: GENERIC for position, _ in entries}
        else:
            last_named = entries
    if last_named and last_named[0][1].word in ("bench", "benchmark", "result", "results"):
        (position, _), *rest = last_named
        if any(not field.word.isdigit() for _, field in rest):
            path.decisions[position] = GENERIC


def _decide_warm_ups(paths: Sequence[RunPath]) -> None:
    """`tp4/warmup` is a warm-up of `tp4` if that has other runs, and otherwise a config."""
    names = None
    for path in paths:
        for index, component in enumerate(path.components):
            words = [field.word for field in component if field.text != TIME_MARK]
            if words == ["warmup"] and (index, 0) not in path.decisions:
                names = names or {_list_remaining_words(other) for other in paths}
                if path.runs[0].is_warmup or _list_remaining_words(path, index) in names:
                    path.decisions |= {(index, i): WARM_UP for i in range(len(component))}


def _list_remaining_words(path: RunPath, excluded_index: int | None = None) -> tuple[str, ...]:
    entries = path.list_remaining_fields()
    return tuple(field.word for (index, _), field in entries if index != excluded_index)
