"""Decide which numbers of a path restate the run's load, request count, lengths or seed.

One run can match by coincidence, as `spec4` does at concurrency 4. So a number is compared in all
runs whose paths differ only in numbers.
"""

import math
from collections.abc import Mapping, Sequence
from typing import get_args

from pipeline.core.thresholds import MIN_RESTATING_FRAC, STATED_LENGTH_TOLERANCE_FRAC
from pipeline.grouping.lexer import Field
from pipeline.grouping.run import Run
from pipeline.grouping.vocabulary import Quantity

LENGTHS: tuple[Quantity, ...] = ("input_length", "output_length")
_QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)

RunsByAmount = Mapping[float, Sequence[Run]]


def list_possible_quantities(field: Field) -> tuple[Quantity, ...]:
    """Return what the number of `field` may restate. A known setting restates nothing."""
    if field.amount is None:
        return ()
    if field.spelling is None or field.spelling.category:
        return _QUANTITIES
    return field.spelling.quantities


def is_unkeyed(field: Field) -> bool:
    """Return whether `field` is a number alone. The `x` of `1024x128` is a separator."""
    return field.shape in ("#", "#x", "<hash>")


def is_restating(run: Run, quantity: Quantity, amount: float, *, is_limit: bool) -> bool | None:
    """Return whether the run's `quantity` is `amount`, or None if its files do not state it.

    If `is_limit`, responses of varying length may have stopped before `amount` output tokens.
    """
    request_count = run.request_count or run.counted_requests
    value: float | None
    if quantity == "concurrency":
        is_burst = run.concurrency is None and run.request_rate == math.inf
        value = amount if is_burst and amount == request_count else run.concurrency
    elif quantity == "request_rate":
        value = run.request_rate
    elif quantity == "request_count":
        value = request_count or None
    elif quantity == "seed":
        return None if "seed" not in run.labels else run.labels["seed"] == f"{amount:.0f}"
    else:
        is_input = quantity == "input_length"
        mean = run.mean_input_tokens if is_input else run.mean_output_tokens
        declared = run.declared_input_length if is_input else run.declared_output_length
        if is_limit and not is_input and mean and mean < amount and mean != round(mean):
            return True
        errors = [abs(length - amount) for length in (mean, declared) if length is not None]
        return min(errors) <= STATED_LENGTH_TOLERANCE_FRAC * amount if errors else None
    return None if value is None else value == amount


def find_restated_quantities(
    field: Field, runs_by_amount: RunsByAmount
) -> dict[float, list[Quantity]]:
    """Return the quantities that each amount restates, for the fields of one shape and position."""
    spelling = field.spelling
    has_known_key = bool(spelling and spelling.quantities)
    is_explicit = bool(has_known_key and spelling and spelling.certainty != "possible")
    must_vary = not (has_known_key or is_unkeyed(field))
    restated: dict[float, list[Quantity]] = {}
    if must_vary and len(runs_by_amount) == 1:
        return restated
    for quantity in list_possible_quantities(field):
        consistent_amounts, matched_amount_count, match_count, compared_count = [], 0, 0, 0
        for amount, runs in runs_by_amount.items():
            results = [is_restating(run, quantity, amount, is_limit=is_explicit) for run in runs]
            matches, mismatches = results.count(True), results.count(False)
            # A faulty run has wrong lengths or none, but its path means the same as the others.
            is_load = quantity in ("concurrency", "request_rate")
            if matches > mismatches if is_load else matches or not mismatches:
                consistent_amounts.append(amount)
            elif not is_explicit:
                break
            matched_amount_count += matches > 0
            match_count += matches
            compared_count += matches + mismatches
        else:
            is_general = match_count >= MIN_RESTATING_FRAC * compared_count
            min_amount_count = 2 if must_vary or quantity == "seed" else 1
            if matched_amount_count >= min_amount_count and (is_explicit or is_general):
                for amount in consistent_amounts:
                    restated.setdefault(amount, []).append(quantity)
    return restated


def is_stated(field: Field, runs: Sequence[Run]) -> bool:
    """Return whether the files of any run state a quantity that `field` may restate."""
    return any(
        is_restating(run, quantity, field.amount or 0, is_limit=False) is not None
        for run in runs
        for quantity in list_possible_quantities(field)
    )
