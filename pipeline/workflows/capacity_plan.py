"""What each config can serve within latency limits: the logic of the `capacity` command."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core.defaults import DEFAULT_STORE_DIRECTORY
from pipeline.core.errors import PipelineError, UsageError
from pipeline.core.text import format_truncated_list
from pipeline.database import run_selectors, sql_catalog
from pipeline.database.connections import materialize_views
from pipeline.settings.slo import Slo, parse_slo
from pipeline.store.connection import connect

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

log = logging.getLogger(__name__)


def capacity(
    *,
    slo: str | Mapping[str, float] | None = None,
    target_rate: float | None = None,
    interactivity: float | Sequence[float] = (),
    where: str | Sequence[str] = (),
    store: str | Path = DEFAULT_STORE_DIRECTORY,
    config: str | Path | None = None,
) -> pl.DataFrame:
    """Find each config's highest load within the limits, or its throughput at a speed per user.

    Configs to which a limit cannot be applied are logged as a warning.

    Args:
        slo: Limits, as in `"ttft_p99_s=1"` or `{"ttft_p99_s": 1}`. They replace `[slo]`.
        target_rate: Requests per second for which to compute the replicas and GPUs needed.
        interactivity: Instead of limits, the output tokens per second per user to compare at.
        where: Selectors that every run must match.
        store: The store directory.
        config: The settings file. By default it is located as for `ingest`.

    Returns:
        The rows of `capacity --format parquet`: one per model, workload and config, and per
        value of `interactivity`.

    Raises:
        PipelineError: An argument is invalid, no limit is set or applies to any run, a selector
            matches no run, or the store cannot be opened.
    """
    speeds = [interactivity] if isinstance(interactivity, int | float) else list(interactivity)
    selectors = [where] if isinstance(where, str) else where
    limits = None if slo is None else parse_slo(slo)
    with connect(store, config=config) as connection:
        frame: pl.DataFrame = plan_capacity(connection, limits, target_rate, speeds, selectors).pl()
        return frame


def plan_capacity(
    connection: DuckDBPyConnection,
    slo: Slo | None,
    target_rate: float | None,
    interactivity: Sequence[float],
    where: Sequence[str],
) -> DuckDBPyRelation:
    """Return the rows that the arguments of `capacity` describe. Filters `connection`."""
    if interactivity and (slo is not None or target_rate is not None):
        raise UsageError("--interactivity cannot be combined with --slo or --target-rate")
    for name, values in (("target-rate", [target_rate]), ("interactivity", interactivity)):
        for value in values:
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name}: expected a finite number above 0, got {value}")
    if terms := run_selectors.parse_selectors(*where):
        run_selectors.require_match(connection, terms)
        # Whether a load was reached depends on the whole curve.
        materialize_views(connection, "_unreached_loads")
        run_selectors.filter_run_views(connection, run_selectors.build_filter_sql(terms))
    materialize_views(connection, "_repetition_sets")
    if connection.sql("select bool_and(is_auxiliary) from _repetition_sets").fetchall() == [
        (True,)
    ]:
        raise PipelineError("every selected run is auxiliary; `status --groups` gives the reason")

    if interactivity:
        speeds = sorted({float(speed) for speed in interactivity})
        connection.execute(f"set variable interactivity = {speeds}::double[]")
        return _create_table(connection, "equal_interactivity")
    if slo is not None:
        connection.execute(";".join(slo.build_set_variable_statements()))
    if target_rate is not None:
        connection.execute(f"set variable target_rate = {float(target_rate)}")
    materialize_views(connection, "_evaluated_loads")
    _check_limit_coverage(connection)
    return _create_table(connection, "capacity_limits")


def _create_table(connection: DuckDBPyConnection, name: str) -> DuckDBPyRelation:
    connection.execute(sql_catalog.load_queries("capacity")[name].build_create_sql("table"))
    return connection.table(name)


def _check_limit_coverage(connection: DuckDBPyConnection) -> None:
    """Raise if no limit applies to any config, and log the configs that skip a limit."""
    coverage_sql = sql_catalog.load_queries("capacity")["limit_coverage"].sql
    [(has_request_limit, evaluated_count, skipped_configs)] = connection.sql(
        coverage_sql
    ).fetchall()
    cause = (
        "limits on each request need a row for every request (vLLM: --save-detailed); "
        "a limit on a statistic, such as ttft_p99_s=1, does not"
    )
    if not evaluated_count:
        raise PipelineError(
            f"no run can be evaluated: {cause}"
            if has_request_limit
            else "no latency limit applies to any run: add --slo, as in --slo ttft_p99_s=1, or "
            "[slo] to pipeline.toml, or use --interactivity"
        )
    if has_request_limit and skipped_configs:
        log.warning("not applied to %s: %s", format_truncated_list(skipped_configs, 5), cause)
