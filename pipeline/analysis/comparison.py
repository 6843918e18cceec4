"""Compares the sides or profiles of `compare`, and builds the notes on the result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.analysis import verdicts
from pipeline.analysis.comparability import find_incomparability
from pipeline.analysis.comparison_sides import CROSS_EXPERIMENT_KEYS, Side
from pipeline.analysis.ranking import rank_points
from pipeline.core.errors import PipelineError
from pipeline.core.text import format_truncated_list
from pipeline.database import run_selectors, sql_catalog
from pipeline.database.connections import materialize_views
from pipeline.database.quoting import quote_literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_DISPLAYED_VALUES = 4
MAX_DISPLAYED_POINTS = 8


@dataclass(frozen=True)
class Comparison:
    """The queries that return a comparison's rows, and the notes that accompany them."""

    results_sql: str
    formatted_sql: str  # The rows of `results_sql`, rounded and formatted for display.
    notes: list[str]


def compare_runs(
    connection: DuckDBPyConnection, sides: Sequence[Side], ranked_key: str | None = None
) -> Comparison:
    """Compare each side with the first or, given `ranked_key`, with the winner at each load.

    Filters `connection` to the runs of `sides`.
    """
    _declare_views(connection, "_comparison_rows")
    verdicts.create_table(
        connection,
        "side_runs",
        {"side_id": "integer", "side_name": "varchar", "run_id": "varchar"},
        ((index, side.name, run_id) for index, side in enumerate(sides) for run_id in side.run_ids),
    )
    # A side has auxiliary runs only if its selector matches nothing else.
    connection.execute("set variable includes_auxiliary = true")
    if ranked_key:
        connection.execute(f"""
            set variable ranked_key = {quote_literal(ranked_key)};
            set variable crosses_experiments = {ranked_key in CROSS_EXPERIMENT_KEYS}
        """)
    verdicts.measure_noise(connection)
    run_selectors.filter_run_views(connection, "run_id in (select run_id from side_runs)")
    materialize_views(connection, "runs", "_invalid_runs", "_set_members")
    points = verdicts.create_points(connection)
    if ranked_key:
        pairs = list(verdicts.iterate_ranked_pairs(rank_points(points.values())))
    else:
        pairs = [
            verdicts.Pair(base, candidate, find_incomparability(points[base], points[candidate]))
            for base, candidate in _fetch_rows(connection, "point_matches")
        ]
    verdicts.compute_verdicts(connection, pairs)
    roles = {side.name: side.name for side in sides}
    if not ranked_key:
        roles[sides[0].name] = "the base"
        if len(sides) == 2:
            roles[sides[1].name] = "the candidate"

    notes = list(_describe_sides(connection, roles, is_ranking=bool(ranked_key)))
    subject = f"the values of {ranked_key}" if ranked_key else "BASE and CANDIDATE"
    if not pairs:
        if len(sides) == 2 and not set(sides[0].run_ids).isdisjoint(sides[1].run_ids):
            raise PipelineError("\n".join([f"{subject} select the same runs.", *notes]))
        message = f"{subject} have no model, workload and load in common."
        raise PipelineError("\n".join([message, *notes, _suggest_pairing(connection)]))
    notes += [*_describe_pairs(connection, roles), *_describe_missing_metrics(connection, roles)]
    if ranked_key:
        notes += [
            f"The model names differ: {format_truncated_list(models, MAX_DISPLAYED_VALUES)}. "
            "Their output quality is not compared."
            for (models,) in _fetch_rows(connection, "mixed_models")
        ]
    else:
        notes += _describe_differing_settings(connection, roles)
    if connection.execute("select count(change) from welch_intervals").fetchall() == [(0,)]:
        hint = "For accuracy tests, query the view `accuracy_summary`."
        message = f"{subject} have no latency or throughput metric in common."
        raise PipelineError("\n".join([message, *notes, hint]))
    return Comparison(_get_sql("results"), _get_sql("results_formatted"), notes)


def compare_captures(connection: DuckDBPyConnection, *captures: str) -> Comparison:
    """Compare the kernels of the base's profile with those of the candidate's."""
    _declare_views(connection, "_capture_sizes", "_kernel_comparison")
    rows = connection.execute("select distinct capture from kernel_executions order by 1")
    available_captures = [name for (name,) in rows.fetchall()]
    notes = []
    for side, capture in zip(("base", "candidate"), captures, strict=True):
        if capture not in available_captures:
            raise PipelineError(
                f"capture={capture} matches no profile with one row per kernel execution. "
                f"Available captures: {format_truncated_list(available_captures or ['none'])}"
            )
        connection.execute(f"set variable {side}_capture = {quote_literal(capture)}")
        notes.append(f"{side.title()}: capture={capture}.")
    materialize_views(connection, "_capture_sizes")
    notes.append("change_us is the candidate's total time minus the base's, averaged over ranks.")
    step_counts_sql = "select base_step_count, candidate_step_count from _capture_sizes"
    for base_count, candidate_count in connection.execute(
        f"{step_counts_sql} where is_per_step"
    ).fetchall():
        notes.append(
            f"Counts and totals are per step: the base has {base_count:g} steps "
            f"and the candidate {candidate_count:g}."
        )
    return Comparison("from _kernel_comparison", _get_sql("kernels_formatted"), notes)


def _get_sql(query_name: str) -> str:
    return sql_catalog.load_queries("compare")[query_name].sql


def _fetch_rows(connection: DuckDBPyConnection, query_name: str) -> list[tuple[Any, ...]]:
    return connection.execute(_get_sql(query_name)).fetchall()


def _declare_views(connection: DuckDBPyConnection, *names: str) -> None:
    for name in names:
        connection.execute(sql_catalog.load_queries("compare")[name].build_deferred_view_sql())


def _suggest_pairing(connection: DuckDBPyConnection) -> str:
    """Return the remedy for sides that have no pair of points."""
    [(models, experiments)] = connection.execute("""
        select
            list(distinct model_key order by model_key),
            list(distinct experiment order by experiment)
        from _compared_points
    """).fetchall()
    if len(models) > 1:
        names = format_truncated_list(
            [model or "unknown" for model in models], MAX_DISPLAYED_VALUES
        )
        return (
            f"If the models ({names}) are the same, give them one `model` label in pipeline.toml."
        )
    if len(experiments) > 1:
        names = format_truncated_list(experiments, MAX_DISPLAYED_VALUES)
        return f"The runs are in different experiments ({names}); see `status --groups`."
    return "If the workloads are the same, give both one `workload` label in pipeline.toml."


def _describe_sides(
    connection: DuckDBPyConnection, roles: Mapping[str, str], *, is_ranking: bool
) -> Iterator[str]:
    """Yield each side's runs, then its failures, its excluded runs and its unpaired points."""
    summaries = _fetch_rows(connection, "side_summaries")
    for index, (_, run_count, dimensions, *_) in enumerate([] if is_ranking else summaries):
        attributes = ", ".join(
            f"{key} {format_truncated_list(known_values, MAX_DISPLAYED_VALUES)}"
            for key, values in dimensions.items()
            if (known_values := [value for value in values if value])
        )
        title = "Candidate" if index else "Base"
        yield f"{title}: {run_count} run{'s' * (run_count > 1)} of {attributes}."
    for name, _, _, unpaired_points, failures, exclusions in summaries:
        if failures:
            yield (
                f"Requests failed in {roles[name]}, and its timings exclude them: "
                f"{format_truncated_list(failures, MAX_DISPLAYED_VALUES)}."
            )
        if exclusions:
            excluded = format_truncated_list(exclusions, MAX_DISPLAYED_VALUES)
            yield f"Invalid runs left out of {roles[name]}: {excluded}."
        if unpaired_points:
            names = [point or "no reported workload or load" for point in unpaired_points]
            unpaired = format_truncated_list(names, MAX_DISPLAYED_POINTS)
            yield f"Not paired, only in {roles[name]}: {unpaired}."


def _describe_pairs(connection: DuckDBPyConnection, roles: Mapping[str, str]) -> Iterator[str]:
    for name, title, descriptions in _fetch_rows(connection, "pair_notes"):
        scope = f" for {name}" * (roles[name] == name)
        yield f"{title}{scope}: {format_truncated_list(descriptions, MAX_DISPLAYED_VALUES)}."


def _describe_missing_metrics(
    connection: DuckDBPyConnection, roles: Mapping[str, str]
) -> Iterator[str]:
    for name, metrics in _fetch_rows(connection, "unpaired_metrics"):
        yield f"Omitted where only {roles[name]} has them: {', '.join(metrics)}."
    if _fetch_rows(connection, "goodput_status") == [(True,)]:
        yield "No goodput: it requires one row per request, and no paired run has those rows."


def _describe_differing_settings(
    connection: DuckDBPyConnection, roles: Mapping[str, str]
) -> Iterator[str]:
    for name, setting, *sides in _fetch_rows(connection, "differing_settings"):
        base, candidate = (
            format_truncated_list(values or ["not reported"], MAX_DISPLAYED_VALUES)
            for values in sides
        )
        yield f"{setting} differs: {base} in the base, {candidate} in {roles[name]}."
