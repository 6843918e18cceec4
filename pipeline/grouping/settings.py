"""Keep apart the runs that have one name but differ in a declared setting."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from pipeline.grouping import quantities
from pipeline.grouping.decisions import HASH_LABEL
from pipeline.grouping.label_columns import COLUMN_LABELS
from pipeline.grouping.lexer import Lexer
from pipeline.grouping.names import Name, build_name, select_fields
from pipeline.grouping.run import Labels, Run, group_by
from pipeline.grouping.times import extract_times
from pipeline.grouping.vocabulary import SpellingIndex

UNKNOWN_KEY_PREFIX = "?"  # A reader's mark on a number that may be a setting or a result.

# identifier: Never separates runs. tag: Free text that is read like a path.
# load: Separates loads. client: Separates runs, but is no evidence that their systems differ.
# version: Changes over time by its nature. hardware: Is never an event in a config's history.
Category = Literal["identifier", "tag", "load", "client", "version", "hardware", "system"]

_CATEGORY_PATTERNS: dict[Category, str] = {
    "identifier": (
        "benchmark_name|backend_parameters|price_per_gpu_hour|state|interrupted|was_cancelled"
        "|client_saturated|num_prompts|id|time|user(name)?|sweep|concurrency|request_(rate|count)"
        "|(.*_)?(uuid|pid|port|seed|date|datetime|timestamp|at|host(_?name)?|ip|address|url)"
        "|(.*_)?(start|end|launch|finish|creation)_?time"
        "|(.*_)?(run|job|request|benchmark|trace|session|task|pipeline|workflow|build|container"
        "|pod|node|instance|machine|experiment|test|gpu|device)_?ids?"
        "|(node|pod|runner|machine|container)(_?name)?"
        "|(rep|repeat|repetition|run|trial|iter|iteration|attempt)_?(idx|index|num|number)?"
    ),
    "tag": "tag|label|name|run_name|section",
    "load": "strategy|arrival_pattern|burstiness|ramp_up_.*|time_scale",
    "client": (
        "(api_)?backend|endpoint(_type)?|stream(ing)?|best_of|guidellm_version|goodput_slos_ms"
        "|dataset.*|(gsp|random|sharegpt)_.*|shared_prefix|ignore_eos|temperature|top_[pk]"
    ),
    "version": "(.*_)?(commit|sha|hash|rev(ision)?|version|build|image|redacted)(_.*)?",
    "hardware": (
        "gpu_(type|count)|engine|[tdpe]p(_size)?|tensor_parallel_size|precision|quantization"
    ),
}
_IDENTIFIER_VALUE = re.compile(
    r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|20\d\d-?\d\d-?\d\d[-_T ]\d\d:?\d\d.*", re.IGNORECASE
)
_ROUND_NUMBER = re.compile(r"-?(\d+(\.0)?|\d{1,2}\.\d{1,2}|0\.0*\d{1,3})")
_MAX_UNREPEATED_VALUE_COUNT = 3
_SERVER_COLUMNS = ("gpu_type", "gpu_count", "engine", "engine_version")


@functools.lru_cache(maxsize=4096)
def classify_label(name: str, user_words: SpellingIndex) -> Category:
    """Return what a label means for the grouping. A `[[words]]` rule may name it."""
    if spelling := user_words.get_spelling(name):
        if spelling.role != "system":
            return "load" if spelling.role == "load" else "identifier"
        return "system"
    snake_case = re.sub(r"[-. ]|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    for category, pattern in _CATEGORY_PATTERNS.items():
        if re.fullmatch(pattern, snake_case):
            return category
    return "system"


def assign_settings(runs: Sequence[Run], lexer: Lexer) -> set[str]:
    """Set `settings`, `tag` and `load_variant` of the runs of one scope, and complete `labels`.

    Returns:
        The keys that are kept as settings although they may be results or identifiers.
    """
    result_keys, doubtful_keys = _classify_unknown_keys(runs, lexer.user_words)
    cache: dict[object, tuple[Labels, Labels, str]] = {}
    for run in runs:
        key = (*run.labels.items(), run.gpu_type, run.gpu_count, run.engine, run.engine_version)
        if key not in cache:
            cache[key] = _split_labels(run, result_keys, lexer.user_words)
        run.labels, run.settings, tag_key = cache[key]
        if tag_key:
            run.tag = _parse_tag(run.settings[tag_key], run, lexer)
            run.settings = run.settings | {tag_key: run.tag.text}
    _number_redacted_settings(runs)
    if not lexer.user_words.get_spelling(HASH_LABEL):
        doubtful_keys.add(HASH_LABEL)
    _assign_load_variants(runs, lexer.user_words)
    return doubtful_keys


def _classify_unknown_keys(
    runs: Iterable[Run], user_words: SpellingIndex
) -> tuple[set[str], set[str]]:
    """Return the unknown keys that vary as results do, and those that may be either."""
    values_by_key = defaultdict(list)
    for run in runs:
        for key, value in run.labels.items():
            if key[:1] == UNKNOWN_KEY_PREFIX and not user_words.get_spelling(key):
                values_by_key[key].append(value)
    result_keys, doubtful_keys = set(), set()
    for key, values in values_by_key.items():
        counts = [len(equal) for equal in group_by(values, str).values()]
        varies_freely = len(counts) > max(_MAX_UNREPEATED_VALUE_COUNT, len(values) / 2)
        if varies_freely or not all(map(_ROUND_NUMBER.fullmatch, set(values))):
            result_keys.add(key)
        elif min(counts) == 1:
            doubtful_keys.add(key[1:])
    return result_keys, doubtful_keys


def _split_labels(
    run: Run, result_keys: set[str], user_words: SpellingIndex
) -> tuple[Labels, Labels, str]:
    """Return the run's labels, its settings, and the name of its free-text label."""
    labels = {
        key.removeprefix(UNKNOWN_KEY_PREFIX): value
        for key, value in run.labels.items()
        if key not in result_keys
    }
    columns = {name: getattr(run, name) for name in _SERVER_COLUMNS}
    settings = {
        name: str(value)
        for name, value in sorted((labels | columns).items())
        if value is not None
        and classify_label(name, user_words) != "identifier"
        and not _IDENTIFIER_VALUE.fullmatch(str(value))
    }
    tag_key = next((name for name in settings if classify_label(name, user_words) == "tag"), "")
    return {k: v for k, v in labels.items() if k not in COLUMN_LABELS}, settings, tag_key


def _parse_tag(text: str, run: Run, lexer: Lexer) -> Name:
    """Return the fields of a tag such as `agg_n50_c32_rep2` that may name the system."""
    component = lexer.split_component(extract_times(text)[0].replace("/", "_"))
    removed = set()
    for index, field in enumerate(component):
        spelling = field.spelling
        has_other_role = spelling and spelling.role not in ("system", "auxiliary")
        is_explicit = spelling and spelling.certainty == "certain" and not spelling.quantities
        may_restate = quantities.is_unkeyed(field) or (spelling and spelling.quantities)
        if (
            field.kind in ("time", "uuid")
            or (has_other_role and is_explicit)
            or any(
                quantities.is_restating(run, quantity, field.amount or 0, is_limit=False)
                for quantity in (quantities.list_possible_quantities(field) if may_restate else ())
            )
        ):
            removed.add(index)
            if spelling and spelling.role == "repetition":
                run.repetition_marker += field.word
    return build_name([select_fields(component, removed)])


def _number_redacted_settings(runs: Sequence[Run]) -> None:
    """Tell secrets apart by an ordinal, so that nothing derived from them is displayed."""
    redacted = [run for run in runs if run.redacted_digest]
    for members in group_by(redacted, lambda run: (run.model, run.name.text)).values():
        members.sort(key=lambda run: (run.started_s is None, run.started_s, run.redacted_digest))
        by_digest = group_by(members, lambda run: run.redacted_digest)
        for number, equal_runs in enumerate(by_digest.values() if len(by_digest) > 1 else (), 1):
            for run in equal_runs:
                entries = (*run.settings.items(), ("redacted_settings", str(number)))
                run.settings = dict(sorted(entries))


def _assign_load_variants(runs: Sequence[Run], user_words: SpellingIndex) -> None:
    """Separate the loads that have equal numbers, but differ in a label or word of the load."""
    names = {name for keys in {tuple(run.settings) for run in runs} for name in keys}
    load_names = sorted(name for name in names if classify_label(name, user_words) == "load")
    for members in group_by(runs, lambda run: (run.tool, run.workload, run.load)).values():
        varying = [
            name
            for name in load_names
            if len({run.settings[name] for run in members if name in run.settings}) > 1
        ]
        has_words = len({run.load_words for run in members}) > 1
        for run in members if varying or has_words else ():
            values = [(name, run.settings[name]) for name in varying if name in run.settings]
            parts = [value if value.isalpha() else f"{name}={value}" for name, value in values]
            run.load_variant = " ".join(filter(None, [*parts, run.load_words * has_words])) or None


def assign_suffixes(runs: Sequence[Run], user_words: SpellingIndex) -> None:
    """Append to a name the settings in which its runs differ at one load.

    A setting that has two values in one sweep separates them throughout the config's history. So
    does one that differs between sweeps, if it is hardware or nothing names the sweeps. A version
    separates runs only within one sweep.
    """
    candidates = [run for run in runs if not (run.is_warmup or run.is_origin_shared)]
    for curve in group_by(candidates, lambda run: (run.tool, run.model, run.name.text)).values():
        first = curve[0].settings
        if all(run.settings is first or run.settings == first for run in curve):
            continue
        permanent_names: set[str] = set()
        names_by_sweep: dict[str | None, set[str]] = defaultdict(set)
        for point in group_by(curve, lambda run: (run.workload, run.load)).values():
            for sweep, members in group_by(point, lambda run: run.sweep).items():
                names_by_sweep[sweep] |= _find_differing_names(
                    members, user_words, is_one_sweep=True
                )
            is_history = any(run.is_sweep_named for run in point)
            permanent_names.update(
                name
                for name in _find_differing_names(point, user_words, is_one_sweep=False)
                if not is_history or classify_label(name, user_words) == "hardware"
            )
        permanent_names = {
            name
            for name in permanent_names.union(*names_by_sweep.values())
            if classify_label(name, user_words) != "version"
        }
        for run in curve:
            _append_settings(run, permanent_names | names_by_sweep[run.sweep], user_words)


def _find_differing_names(
    runs: Sequence[Run], user_words: SpellingIndex, *, is_one_sweep: bool
) -> set[str]:
    variants = {(*run.settings.items(), run.launch_settings is None): run for run in runs}.values()
    if len(variants) == 1:
        return set()
    launch_names = {name for run in variants for name in run.launch_settings or ()}
    differing = set()
    for name in {name for run in variants for name in run.settings}:
        category = classify_label(name, user_words)
        # An absent setting has its default, except where it is merely not recorded.
        if name in launch_names:
            declaring = [run for run in variants if run.launch_settings is not None]
        elif category == "client" or (launch_names and name in _SERVER_COLUMNS) or not is_one_sweep:
            declaring = []
        else:
            declaring = list(variants)
        values = {run.settings.get(name) for run in declaring}
        values |= {run.settings[name] for run in variants if name in run.settings}
        if len(values) > 1 and category != "load":
            differing.add(name)
    return differing


def _append_settings(run: Run, names: set[str], user_words: SpellingIndex) -> None:
    # A launch repeats SGLang's `tp_size` as `tp`.
    entries = [(k, v) for k, v in run.settings.items() if k in names and f"{k}_size" not in names]
    tags = [entry for entry in entries if classify_label(entry[0], user_words) == "tag"][:1]
    if tags:
        run.name = build_name([*run.name.components, *run.tag.components])
        run.is_tag_in_name = True
    run.suffix = ",".join(f"{name}={value}" for name, value in entries if (name, value) not in tags)
