"""Summarize one MB5 sweep as three figures and a CSV file, without a store."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core.errors import PipelineError, format_error_cause
from pipeline.core.text import build_natural_sort_key
from pipeline.database import sql_catalog
from pipeline.database.connections import limit_memory, open_task_cursor
from pipeline.database.export import export_rows, fetch_columns
from pipeline.database.ingest_problems import format_problem_lines
from pipeline.figures.render_pool import open_render_pool
from pipeline.producers import mb5_layout

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)

FIGURE_NAMES = ("latency_compare", "peak_utilization", "kv_timeline")
MAX_DISPLAYED_PROBLEMS = 20


@dataclass(frozen=True)
class Sweep:
    """The selected runs of one tag under `root`."""

    root: Path
    runs: list[mb5_layout.SweepRun]  # In display order.


def find_sweep(root: Path, tag: str | None, configs: Sequence[str], reps: int | None) -> Sweep:
    """Select runs under `root`. Omitted arguments are inferred from the directory names."""
    try:
        names = [path.name for path in root.iterdir() if path.is_dir()]
    except OSError as error:
        raise PipelineError(f"{root}: {format_error_cause(error)}") from error
    tags = mb5_layout.find_tags(names)
    if not tags:
        raise PipelineError(f"{root} has no directories named <tag>_<config>_rep<N>")
    if tag is None and len(tags) > 1:
        raise PipelineError(
            f"{root} contains multiple sweeps: pass --tag, one of {', '.join(tags)}"
        )
    tag = tags[0] if tag is None else tag

    runs_by_key = defaultdict(list)
    for run in sorted(mb5_layout.find_runs(names, tag)):
        runs_by_key[run.config, run.rep].append(run)
    available_configs = sorted({config for config, _ in runs_by_key}, key=build_natural_sort_key)
    configs = list(dict.fromkeys(configs)) or available_configs
    rep_numbers = sorted({rep for _, rep in runs_by_key}) if reps is None else range(1, reps + 1)
    requested_keys = [(config, rep) for config in configs for rep in rep_numbers]
    if runs_by_key.keys().isdisjoint(requested_keys):
        hint = (
            f"its configs are {', '.join(available_configs)}"
            if available_configs
            else f"the tags are {', '.join(tags)}"
        )
        raise PipelineError(f"{root} has none of the requested runs with tag {tag}: {hint}")
    for config, rep in requested_keys:
        if (config, rep) not in runs_by_key:
            log.warning("missing: %s", root / mb5_layout.build_directory_names(tag, config, rep)[0])
    return Sweep(root, [run for key in requested_keys for run in runs_by_key[key]])


def write_sweep_outputs(
    sweep: Sweep, output_directory: Path, progress: Callable[[int, int], None] | None = None
) -> tuple[list[Path], bool]:
    """Write the outputs. Return their paths, and whether every input file was ingested."""
    figure_paths = {name: output_directory / f"mb5_{name}.png" for name in FIGURE_NAMES}
    csv_path = output_directory / "mb5_summary.csv"
    with (
        open_render_pool() as render_pool,
        open_task_cursor() as connection,
    ):
        # Imported late, so that the render process loads matplotlib concurrently.
        from pipeline.settings import find_settings_file, load_settings
        from pipeline.workflows.mb5_tables import SweepLoader

        def submit_figure(name: str) -> None:
            columns = fetch_columns(connection.sql(sql_catalog.load_queries("figures")[name].sql))
            render_pool.submit_figure(name, columns, [figure_paths[name]])

        limit_memory(connection, load_settings(find_settings_file(None, None)).memory_limit)
        loader = SweepLoader(connection, sweep.root.absolute(), sweep.runs)
        loader.load_replays()
        submit_figure("latency_compare")
        loader.load_snapshots(progress)
        submit_figure("peak_utilization")
        submit_figure("kv_timeline")
        summary_sql = sql_catalog.load_queries("exports")["mb5_summary"].sql
        export_rows(connection.sql(summary_sql), "csv", csv_path)
        has_failed_files = loader.load_problems()
        for line in _collect_warnings(connection):
            log.warning("%s", line.replace(f"{sweep.root.absolute()}/", f"{sweep.root}/"))
    return [*figure_paths.values(), csv_path], not has_failed_files


def _collect_warnings(connection: DuckDBPyConnection) -> list[str]:
    for name in ("problems", "_snapshot_checks"):
        connection.execute(sql_catalog.load_queries()[name].build_deferred_view_sql("temp view"))
    problems = [
        line
        for kind in ("failed", "rejected")
        for line in format_problem_lines(connection, kind, MAX_DISPLAYED_PROBLEMS)
    ]
    rows = connection.execute(sql_catalog.load_queries("exports")["mb5_warnings"].sql).fetchall()
    return [*problems, *(message for (message,) in rows)]
