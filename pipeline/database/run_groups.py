"""Describe how the runs are grouped, so that a user can check and correct the grouping."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from pipeline.core.text import format_truncated_list
from pipeline.database.sql_catalog import load_queries

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_LISTED_FIELDS = 8


def format_group_lines(connection: DuckDBPyConnection) -> Iterator[str]:
    """Yield the configs of each experiment, the reasons for the roles, and the open questions."""
    rows = connection.sql(load_queries("status")["groups"].sql)
    curves = [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]
    has_several_origins = len({curve["origin"] for curve in curves} - {None}) > 1
    for experiment, experiment_curves in itertools.groupby(curves, itemgetter("experiment")):
        yield f"Experiment {experiment}"
        for _, group in itertools.groupby(
            experiment_curves, itemgetter("config", "model", "tool", "origin")
        ):
            yield from _format_config(list(group), has_several_origins)
    roles = connection.sql(load_queries("status")["roles"].sql).fetchall()
    if roles:
        yield "Roles (every other field of a path has the role `system`)"
        for role, reason, fields in roles:
            yield f"  {role:<11} {format_truncated_list(fields, MAX_LISTED_FIELDS)}: {reason}"
    questions = connection.sql(
        "from grouping_questions order by run_count desc, setting"
    ).fetchall()
    if questions:
        yield "\nQuestions (to say yes, append the setting or run `status --groups --confirm`)"
        for question in questions:
            yield from ("", *format_question_lines(*question))


def format_question_lines(question: str, run_count: int, setting: str) -> list[str]:
    """Return a row of `grouping_questions` as text."""
    heading = f"{question} ({run_count:,} run{'s' * (run_count != 1)})"
    return [heading, *(f"    {line}" for line in setting.splitlines())]


def _format_config(curves: list[dict[str, Any]], names_origin: bool) -> Iterator[str]:
    first = curves[0]
    location = f", in {first['origin']}" if first["origin"] and names_origin else ""
    model = first["model"] or "unknown"
    yield f"{first['config']}  (model {model}, tool {first['tool']}{location})"
    yield from map(_format_curve, curves)
    yield f"  example: {first['example_path']}"
    separations = (text for curve in curves for text in curve["separations"] if text)
    yield from (f"  kept apart from {text}" for text in dict.fromkeys(separations))
    if first["unranked_with"]:
        yield f"  not ranked against {first['unranked_with']}: nothing shows that they differ"
    yield ""


def _format_curve(curve: dict[str, Any]) -> str:
    rep_counts = sorted({curve["min_rep_count"], curve["max_rep_count"]})
    facts = [
        f"loads: {', '.join(load or 'unknown' for load in curve['loads'])}",
        f"repetitions: {' to '.join(map(str, rep_counts))}",
        f"sweeps: {curve['sweep_count']}",
    ]
    if curve["auxiliary_count"]:
        facts.append(f"auxiliary runs: {curve['auxiliary_count']}")
    if curve["invalid_count"]:
        facts.append(f"invalid runs: {curve['invalid_count']}")
    return f"  {curve['workload'] or 'unknown workload'}  {'; '.join(facts)}"
