"""Compare configs or profiles of a store: the logic of the `compare` command."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.analysis import comparison, comparison_sides
from pipeline.core.defaults import DEFAULT_STORE_DIRECTORY
from pipeline.core.errors import UsageError
from pipeline.database.run_selectors import parse_selectors
from pipeline.settings.slo import parse_slo
from pipeline.store.connection import connect

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)


def compare(
    *selectors: str,
    by: str | None = None,
    where: str | Sequence[str] = (),
    slo: str | Mapping[str, float] | None = None,
    store: str | Path = DEFAULT_STORE_DIRECTORY,
    config: str | Path | None = None,
) -> pl.DataFrame:
    """Compare candidates with a base, or rank the values of a key, at equal workload and load.

    The notes that the command prints are logged at level INFO.

    Args:
        *selectors: The base, then one or more candidates, each as `KEY=VALUE[,KEY=VALUE]`. Two
            `capture=NAME` selectors compare the kernels of two profiles.
        by: Instead of `selectors`, a column of `runs` or a label whose values are ranked.
        where: Selectors that every compared run must match.
        slo: Goodput limits, as in `"ttft_s=0.5"` or `{"ttft_s": 0.5}`. They replace `[slo]`.
        store: The store directory.
        config: The settings file. By default it is located as for `ingest`.

    Returns:
        The rows of `compare --format parquet`: one per candidate, load point and metric, or one
        per operator and input shapes for profiles.

    Raises:
        PipelineError: An argument is invalid, a selector matches no run or is ambiguous, the
            sides have nothing in common, or the store cannot be opened.
    """
    with connect(store, config=config) as connection:
        if slo is not None:
            connection.execute(";".join(parse_slo(slo).build_set_variable_statements()))
        result = build_comparison(
            connection, selectors, by, [where] if isinstance(where, str) else where
        )
        for note in result.notes:
            log.info("%s", note)
        frame: pl.DataFrame = connection.sql(result.results_sql).pl()
        return frame


def build_comparison(
    connection: DuckDBPyConnection, selectors: Sequence[str], by: str | None, where: Sequence[str]
) -> comparison.Comparison:
    """Run the comparison that the arguments of `compare` describe. Filters `connection`."""
    if len(selectors) == 1 or bool(selectors) == bool(by):
        raise UsageError("expected either BASE and at least one CANDIDATE, or --by KEY")
    if captures := parse_captures(selectors):
        if len(captures) != len(selectors):
            raise UsageError("capture= must be given in both BASE and CANDIDATE, or in neither")
        if len(captures) > 2 or where:
            raise UsageError("capture= takes exactly one CANDIDATE, and no --where")
        return comparison.compare_captures(connection, *captures)
    where_terms = parse_selectors(*where)
    terms = [{by: "*"}] if by else [parse_selectors(selector) for selector in selectors]
    if by:
        sides = comparison_sides.select_ranked_sides(connection, by, where_terms)
    else:
        sides = comparison_sides.select_sides(connection, terms, where_terms)
    omitted_count = comparison_sides.count_omitted_auxiliary_runs(
        connection, terms, where_terms, sides
    )
    result = comparison.compare_runs(connection, sides, by)
    if omitted_count:
        result.notes.append(f"Auxiliary runs left out: {omitted_count}. See `status --groups`.")
    return result


def parse_captures(selectors: Sequence[str]) -> list[str]:
    """Return the profile names of the `capture=` selectors."""
    return [text.removeprefix("capture=") for text in selectors if text.startswith("capture=")]
