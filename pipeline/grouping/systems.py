"""What is known about each system: its points, its settings and the kinds of its words."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pipeline.grouping import quantities
from pipeline.grouping.lexer import Field, Lexer
from pipeline.grouping.models import ModelName, parse_model_name
from pipeline.grouping.run import Labels, Run, group_by
from pipeline.grouping.settings import classify_label

# declared: A rule says that it names a system. known: So does its default spelling.
# descriptive: Any other word or number. The remaining kinds are no evidence.
WordKind = Literal["declared", "known", "descriptive", "counter", "load", "filler"]
Point = tuple[str | None, float | None, int | None]  # Workload, rate and concurrency.

_COUNTER_CATEGORIES = ("counter", "revision")
_MIN_IDENTIFIER = 10_000
_MAX_COUNTER_SPREAD = 1.5  # The range of the numbers over their count: a counter may have gaps.
_SYNONYMS = {"sgl": "sglang", "trt": "trtllm", "tensorrt": "trtllm", "tensorrtllm": "trtllm"}


@dataclass(eq=False, slots=True)
class System:
    """The runs of one origin, tool, model and config, with its reruns.

    Attributes:
        newest_runs: The newest run at each point.
        settings: The declared settings of the server that all of those runs have.
        launch: The options of the server's launch, if it is known.
        labels: The values that the name gives to each property, such as `tp`.
        parent: The components of the name above the last one in which it has siblings.
    """

    runs: list[Run]
    model: ModelName
    newest_runs: dict[Point, Run]
    points: frozenset[Point]
    settings: Labels
    launch: Labels | None
    kinds: dict[Field, WordKind]
    labels: dict[str, set[str]]
    declared_words: frozenset[str]
    known_words: frozenset[str]
    descriptive_words: frozenset[str]
    is_auxiliary: bool
    parent: tuple[str, ...] = ()

    @property
    def config(self) -> str:
        """The config, apart from the suffix of a rerun."""
        return self.runs[0].system_name


def build_systems(
    runs: Iterable[Run], lexer: Lexer, doubtful_keys: Collection[str]
) -> list[System]:
    """Describe the systems of `runs`. The settings in `doubtful_keys` are no evidence."""
    groups = group_by(
        runs, lambda run: (*run.scope, run.tool, run.model, run.name.text, run.suffix)
    ).values()
    has_several_origins = len({members[0].scope[0] for members in groups}) > 1
    paths = [_list_components(members[0], lexer, has_several_origins) for members in groups]
    counter_keys = _find_counter_keys(paths)
    systems = [
        _build_system(members, _classify_fields(path, members, counter_keys), lexer, doubtful_keys)
        for members, path in zip(groups, paths, strict=True)
    ]
    names = [
        (system.runs[0].scope[0] or "", *system.runs[0].name.text.split("/")) for system in systems
    ]
    children = defaultdict(set)
    for name in names:
        for end in range(len(name)):
            children[name[:end]].add(name[end])
        children[name].add("")
    for system, name in zip(systems, names, strict=True):
        prefixes = (name[:end] for end in reversed(range(len(name) + 1)))
        system.parent = next((prefix for prefix in prefixes if len(children[prefix]) > 1), ())
    return systems


def _list_components(run: Run, lexer: Lexer, includes_origin: bool) -> list[list[Field]]:
    components = [[entry.field for entry in entries] for entries in run.name.components]
    components += [[entry.field for entry in entries] for entries in run.tag.components]
    if includes_origin and not run.is_origin_shared:
        components.insert(0, list(lexer.split_component(run.origin.rpartition("/")[2])))
    return components


def _iterate_keyed_fields(
    path: Iterable[Sequence[Field]],
) -> Iterable[tuple[str, Field, Field | None]]:
    """Yield each field with its key and its predecessor, which is the key of a bare number."""
    for component in path:
        for previous, field in zip([None, *component], component, strict=False):
            is_bare = previous is not None and quantities.is_unkeyed(field)
            yield (previous.shape if previous and is_bare else "") + field.shape, field, previous


def _find_counter_keys(paths: Iterable[Iterable[Sequence[Field]]]) -> set[str]:
    """Return the keys whose numbers are nearly consecutive, unlike the values of a setting."""
    amounts_by_key = defaultdict(set)
    for path in paths:
        for key, field, _ in _iterate_keyed_fields(path):
            if field.amount is not None:
                amounts_by_key[key].add(field.amount)
    return {
        key
        for key, amounts in amounts_by_key.items()
        if all(amount.is_integer() for amount in amounts)
        and max(amounts) - min(amounts) + 1 <= _MAX_COUNTER_SPREAD * len(amounts)
        and (len(amounts) > 1 or max(amounts) < 10)
        and not (len(amounts) >= 3 and all(a and math.log2(a).is_integer() for a in amounts))
    }


def _classify_fields(
    path: Iterable[Sequence[Field]], runs: Sequence[Run], counter_keys: Collection[str]
) -> dict[Field, WordKind]:
    return {
        field: _classify_field(field, previous, runs, is_counting=key in counter_keys)
        for key, field, previous in _iterate_keyed_fields(path)
    }


def _classify_field(
    field: Field, previous: Field | None, runs: Sequence[Run], *, is_counting: bool
) -> WordKind:
    if kind := _classify_by_spelling(field, runs):
        return kind
    previous_category = previous.spelling.category if previous and previous.spelling else None
    if field.amount is not None:
        is_numbered = field.shape == "#" and previous_category in _COUNTER_CATEGORIES
        is_counter = is_counting or is_numbered or _is_identifier_number(field, field.amount)
    else:
        is_letter = len(field.word) == 1 and previous_category is not None  # `session_a`
        is_counter = is_letter or (field.kind != "text" and not field.word.isalpha())
    return "counter" if is_counter else "descriptive" if field.word else "filler"


def _classify_by_spelling(field: Field, runs: Sequence[Run]) -> WordKind | None:
    spelling = field.spelling
    if spelling and spelling.is_from_user:
        return "declared" if spelling.role == "system" else "filler"
    if "." in field.word and (field.amount is None or field.shape == "v#"):  # A release.
        return "known"
    if spelling is None:
        return None
    if spelling.category or spelling.role == "auxiliary":
        return "counter" if spelling.category in _COUNTER_CATEGORIES else "filler"
    if spelling.role == "system":
        return "known"
    # `bs256` is a setting of the server only if the files show another load.
    is_ambiguous = spelling.certainty == "possible" or (
        spelling.certainty == "likely" and spelling.role == "load"
    )
    is_contradicted = is_ambiguous and quantities.is_stated(field, runs[:1])
    return "load" if spelling.role in ("load", "workload") and not is_contradicted else None


def _is_identifier_number(field: Field, amount: float) -> bool:
    is_large = _MIN_IDENTIFIER <= amount < math.inf and 0 not in (amount % 1000, amount % 1024)
    is_padded = field.text[0] == "0" and field.text[1:2].isdigit()
    is_code = amount < 10 and len(field.shape.partition("#")[0]) == 1  # `S1`, `A1b`
    return is_large or is_padded or is_code


def _build_system(
    runs: list[Run], kinds: dict[Field, WordKind], lexer: Lexer, doubtful_keys: Collection[str]
) -> System:
    first = runs[0]
    ordered_runs = sorted(runs, key=lambda run: (not run.is_auxiliary, run.sweep_s or 0))
    newest_runs = {_get_point(run): run for run in ordered_runs}
    current = list(newest_runs.values())
    settings = {
        name: value
        for name, value in _intersect_labels([run.settings for run in current]).items()
        if classify_label(name, lexer.user_words) in ("system", "hardware", "version")
        and name not in doubtful_keys
    }
    launches = [run.launch_settings for run in current if run.launch_settings is not None]
    labels = defaultdict(set)
    words: dict[WordKind, set[str]] = defaultdict(set)
    for field, kind in kinds.items():
        word = _SYNONYMS.get(field.word, field.word)
        words[kind].add(word)
        if kind == "known" and (label := field.spelling and field.spelling.label):
            labels[label].add(word)
        elif kind == "known" and field.amount is not None:
            labels[field.shape].add(word)
        elif kind == "counter" and field.spelling is None and field.kind == "text":
            # The number of `medusa2` may count, but its key describes.
            key = field.shape.replace("#", "")
            words["descriptive"].update([key] if field.amount is not None and len(key) > 2 else [])
    return System(
        runs=runs,
        model=parse_model_name(first.model_key, first.model, first.tokenizer),
        newest_runs=newest_runs,
        points=frozenset(newest_runs),
        settings=settings,
        launch=_intersect_labels(launches) if launches else None,
        kinds=kinds,
        is_auxiliary=all(run.is_auxiliary for run in runs),
        labels=labels,
        declared_words=frozenset(
            [first.base_config] if first.is_name_declared else words["declared"]
        ),
        known_words=frozenset(words["known"]),
        descriptive_words=frozenset(words["descriptive"]),
    )


def _get_point(run: Run) -> Point:
    """Return a key that is equal wherever `compare` may pair two runs."""
    workload = run.workload_group or run.workload
    if run.effective_concurrency is not None:
        return workload, None, run.effective_concurrency
    return workload, run.request_rate, None


def _intersect_labels(labels: Sequence[Labels]) -> Labels:
    common = labels[0]
    for other in labels:
        if other is not common and other != common:
            common = {name: value for name, value in common.items() if other.get(name) == value}
    return common
