"""Apply the labels of a run's files and of `[[paths]]` rules to the columns of the same name."""

import functools
import re

from pipeline.grouping.lexer import Lexer
from pipeline.grouping.models import compute_model_key, find_model_key
from pipeline.grouping.names import parse_name
from pipeline.grouping.run import Labels, Run
from pipeline.grouping.vocabulary import SpellingIndex

# The labels that set a column or control the grouping. They are not kept in `labels`.
COLUMN_LABELS = frozenset({
    "tool", "model", "sweep", "config", "rep", "workload", "request_rate", "concurrency",
    "request_count", "gpu_count", "gpu_type", "engine", "engine_version", "timezone", "repetitions",
})  # fmt: skip

_VARIABLE = re.compile(r"\{(\w+)\}")
_LENGTHS = re.compile(r"(\d{1,15})/(\d{1,15})")


def apply_load_labels(run: Run) -> None:
    """Set the model, load and lengths, with which the path is compared."""
    labels = run.labels
    run.concurrency = run.concurrency or _parse_integer(labels.get("concurrency")) or None
    run.request_count = run.request_count or _parse_integer(labels.get("num_prompts"))
    if run.rule_labels:
        _apply_load_rule(run, {k: v for k, v in run.rule_labels.items() if not _VARIABLE.search(v)})
    _declare_lengths(run, run.workload)


def apply_labels(run: Run, lexer: Lexer) -> None:
    """Set the remaining columns. A rule overrides the files, which override the path."""
    labels = run.labels
    if not COLUMN_LABELS.isdisjoint(labels):
        run.rep = _parse_integer(labels.get("rep")) if run.rep is None else run.rep
        run.gpu_count = run.gpu_count or _parse_integer(labels.get("gpu_count")) or None
        run.gpu_type = run.gpu_type or labels.get("gpu_type")
        run.engine = run.engine or labels.get("engine")
        run.engine_version = run.engine_version or labels.get("engine_version")
    if run.rule_labels:
        rule = run.rule_labels = _expand_variables(run)
        _apply_load_rule(run, rule)
        for column in ("tool", "sweep", "workload", "gpu_type", "engine", "engine_version"):
            setattr(run, column, rule.get(column, getattr(run, column)))
        for column in ("rep", "request_count", "gpu_count"):
            if (value := _parse_integer(rule.get(column))) is not None:
                setattr(run, column, value)
        _declare_lengths(run, rule.get("workload"))
        if "config" in rule:
            declare_name(run, rule["config"], lexer)
            run.is_origin_shared = True
        run.labels = labels | {
            key: value for key, value in rule.items() if key not in COLUMN_LABELS
        }
    run.model = run.model and _resolve_model_alias(run.model, lexer.user_words)
    run.model_key = compute_model_key(run.model) if run.model else find_model_key(run.base_config)
    if run.is_count_undeclared:
        run.request_count = run.request_count or run.counted_requests or None
    # At an unlimited rate with no cap, every request is in flight at once.
    if run.concurrency is not None or run.request_rate == float("inf"):
        limits = [count for count in (run.concurrency, run.request_count) if count is not None]
        run.effective_concurrency = min(limits, default=None)


@functools.lru_cache(maxsize=1024)
def _resolve_model_alias(model: str, user_words: SpellingIndex) -> str:
    alias = user_words.get_spelling(model) or user_words.get_spelling(compute_model_key(model))
    return alias.same_as if alias and alias.same_as else model


def declare_name(run: Run, config: str, lexer: Lexer) -> None:
    """Give `run` the name `config`, unchanged."""
    run.name = parse_name(config, lexer)
    run.is_name_declared = True


def _apply_load_rule(run: Run, rule: Labels) -> None:
    run.model = rule.get("model", run.model)
    if (concurrency := _parse_integer(rule.get("concurrency"))) is not None:
        run.concurrency = concurrency
    if re.fullmatch(r"inf|\d+(\.\d+)?", rule.get("request_rate", "")):
        run.request_rate = float(rule["request_rate"])


def _declare_lengths(run: Run, workload: str | None) -> None:
    if workload and (match := _LENGTHS.search(workload)):
        run.declared_input_length, run.declared_output_length = map(int, match.groups())


def _parse_integer(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 16 else None


def _expand_variables(run: Run) -> Labels:
    """Replace each `{name}`. A value that refers to something that the run lacks is left out."""
    templates = {key: value for key, value in run.rule_labels.items() if _VARIABLE.search(value)}
    if not templates:
        return run.rule_labels
    expanded = {key: value for key, value in run.rule_labels.items() if key not in templates}
    columns = {
        **{name: getattr(run, name) for name in ("tool", "model", "workload", "rep", "gpu_count")},
        **{name: getattr(run, name) for name in ("gpu_type", "engine", "engine_version")},
        "sweep": run.sweep or "_".join(time.text for time in run.times if time.is_in_directory),
        "config": run.base_config,
        "concurrency": run.concurrency,
        "request_rate": None if run.request_rate is None else f"{run.request_rate:g}",
    }
    known = {name: str(value) for name, value in columns.items() if value not in (None, "")}
    variables = run.labels | known | expanded
    for key, template in templates.items():
        if variables.keys() >= set(_VARIABLE.findall(template)):
            expanded[key] = _VARIABLE.sub(lambda match: variables[match[1]], template)
    return expanded
