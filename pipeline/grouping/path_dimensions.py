"""Fill in the dimensions that the fields of a run's path state, according to their roles."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

from pipeline.grouping import decisions
from pipeline.grouping.decisions import Decision, RunPath
from pipeline.grouping.lexer import Component, Field
from pipeline.grouping.names import build_name, select_fields
from pipeline.grouping.run import Labels, Run
from pipeline.grouping.vocabulary import Quantity

_NUMERIC_LABELS = ("tp", "dp", "pp", "ep", "gpu_count")
_select_fields = functools.lru_cache(maxsize=4096)(select_fields)
_build_name = functools.lru_cache(maxsize=4096)(build_name)


def apply_path(path: RunPath, origin_name: Component) -> None:
    """Set the name, repetition, labels and declared quantities of the runs of `path`."""
    removed: dict[int, list[int]] = defaultdict(list)
    words_by_role: dict[str, list[str]] = defaultdict(list)
    amounts: dict[Quantity, float] = {}
    labels = parse_system_labels([origin_name, *path.components])
    rep, dataset, is_auxiliary, is_warmup = None, None, False, False
    for position, field in path.fields:
        decision = path.decisions.get(position)
        role = decision.role if decision else field.spelling.role if field.spelling else "system"
        is_auxiliary |= role == "auxiliary"
        if field.replaced_text:
            words_by_role["repetition"].append(field.replaced_text)
        stays_in_name = role in ("system", "auxiliary") and decision is not decisions.WARM_UP
        if decision is None or stays_in_name:
            continue
        removed[position[0]].append(position[1])
        is_warmup |= decision is decisions.WARM_UP
        if decision is decisions.HASH:
            labels = labels | {decisions.HASH_LABEL: field.word}
        elif decision is decisions.DATASET:
            dataset = field.word if field.spelling and field.spelling.role == role else dataset
        elif decision.quantity and field.amount is not None and not field.is_rounded:
            amounts[decision.quantity] = field.amount
        elif role == "repetition" and field.amount is not None and field.amount < 1e9:
            rep = int(field.amount)
        if _is_marker(decision, field):
            words_by_role["repetition" if role == "ignored" else role].append(field.text)
    selections = (_select_fields(each, tuple(removed[i])) for i, each in enumerate(path.components))
    name = _build_name(tuple(selections))
    for run in path.runs:
        run.name, run.dataset, run.is_auxiliary = name, dataset, is_auxiliary
        run.is_warmup |= is_warmup
        run.rep = rep if run.rep is None else run.rep
        if labels:
            run.labels = labels | run.labels
        if amounts:
            _declare_quantities(run, amounts)
        if words_by_role:
            run.repetition_marker = " ".join(words_by_role["repetition"])
            run.sweep_words = "_".join(words_by_role["sweep"])
            run.workload_words = " ".join(words_by_role["workload"])
            run.load_words = " ".join(words_by_role["load"])


def _is_marker(decision: Decision, field: Field) -> bool:
    """Return whether the field says something that the run's files do not."""
    if decision.role in ("repetition", "sweep"):
        return field.kind == "text"
    is_unstated_load = decision.role == "load" and decision.reason == decisions.BY_SPELLING
    return decision.reason == decisions.BY_RULE or is_unstated_load or field.shape == "seed#"


def _declare_quantities(run: Run, amounts: dict[Quantity, float]) -> None:
    """Take from the path what the run's files do not state."""
    counts = {name: int(amount) for name, amount in amounts.items() if 0 < amount < 1e15}
    run.declared_input_length = run.declared_input_length or counts.get("input_length")
    run.declared_output_length = run.declared_output_length or counts.get("output_length")
    run.request_count = run.request_count or counts.get("request_count")
    if run.request_rate is None and run.concurrency is None:
        run.request_rate, run.concurrency = amounts.get("request_rate"), counts.get("concurrency")


def parse_system_labels(components: Iterable[Component]) -> Labels:
    """Return the labels that a path states. The last component that has a label decides.

    A component with two values, such as `prefill_tp2_decode_tp4`, makes the label unknown.
    """
    values_by_label: dict[str, set[str]] = {}
    for component in components:
        values_by_label |= _find_label_values(component)
    return {label: min(values) for label, values in values_by_label.items() if len(values) == 1}


@functools.lru_cache(maxsize=4096)
def _find_label_values(component: Component) -> dict[str, set[str]]:
    values = defaultdict(set)
    for field in component:
        label = field.spelling and field.spelling.label
        if label in _NUMERIC_LABELS and field.amount and field.amount.is_integer():
            values[label].add(f"{field.amount:.0f}")
        elif label == "disaggregation":
            for role, count in zip(
                ("prefill", "decode"), re.findall(r"\d+", field.word), strict=True
            ):
                values[f"{role}_count"].add(count)
        elif label == "precision":
            values[label].add(field.word)
        elif label == "gpu_type":
            values[label].add(field.word.upper())
    for first, second in itertools.pairwise(component):
        is_gpu = [each.spelling and each.spelling.label == "gpu_type" for each in (first, second)]
        is_unknown_gpu = not (second.separator or second.spelling) and re.fullmatch(
            "[a-z]{3,}", second.word
        )
        if first.shape == "#x" and (is_gpu[1] or is_unknown_gpu):  # `8xH100`, `1xRNGD`
            values["gpu_count"].add(first.word.removesuffix("x"))
            values["gpu_type"].add(second.word.upper())
        elif is_gpu[0] and second.shape == "x#":
            values["gpu_count"].add(second.word.removeprefix("x"))
    return values
