"""Run the report's queries, stage its figures and CSV files, and render its page."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from pipeline.analysis import regression_check, verdicts
from pipeline.database import run_selectors, sql_catalog
from pipeline.database.connections import materialize_views
from pipeline.figures.render_pool import open_render_pool
from pipeline.report import html_renderer, page_data, rankings
from pipeline.report.publisher import ReportTransaction
from pipeline.report.section_builder import SectionBuilder
from pipeline.report.sections import SECTIONS
from pipeline.settings import Settings

MAX_RENDER_PROCESSES = 4
# Views that are read more than once, in dependency order. The first cover every run.
ALL_RUN_VIEWS = (
    *("repetitions", "_unreached_loads", "run_checks", "run_summary"),
    *("_set_members", "_repetition_sets"),
)
CURRENT_RUN_VIEWS = (
    "requests",
    "goodput",
    "goodput_summary",
    "pareto",
    "_ranked_capacities",
    "kernel_summary",
)
# The relations with a row per request, snapshot or second.
ROW_RELATIONS = ("requests", "kv_snapshots", "gpu_samples", "_kv_cluster_states", "kv_timeline")


@dataclass(frozen=True)
class StagedReport:
    """The result of `stage_report`."""

    html: str
    rendered_count: int
    is_reusable: bool  # False if a font was missing, since it may be installed later.


def stage_report(
    connection: DuckDBPyConnection,
    transaction: ReportTransaction,
    settings: Settings,
    where: Mapping[str, str],
    formats: Sequence[str],
) -> StagedReport:
    """Write the figures and CSV files to the staging directory, and return the page.

    Do not reuse `connection` afterwards: its views are filtered and materialized.
    """
    verdicts.measure_noise(connection)
    if where:
        run_selectors.require_match(connection, where)
        run_selectors.filter_run_views(connection, run_selectors.build_filter_sql(where))
    section_specs = [section for section in SECTIONS if section.is_about_runs or not where]
    process_count = min(MAX_RENDER_PROCESSES, os.cpu_count() or 1)
    # An update of a published report may redraw only a few figures.
    initial_count = 1 if transaction.published else process_count
    with open_render_pool(process_count, initial_count) as render_pool:
        _create_staging_tables(connection, settings)
        builder = SectionBuilder(connection, transaction, render_pool, formats)
        sections = [builder.build_section(section) for section in section_specs]
        overview_data = html_renderer.collect_overview_data(builder)
        payloads = page_data.encode_payloads(builder, sections)
        missing_glyph_outputs = render_pool.find_missing_glyph_outputs()
    for path in missing_glyph_outputs:
        del transaction.fingerprints[path.name]
    html = html_renderer.render_page(
        transaction.staging_directory, overview_data, payloads, sections, where, formats
    )
    return StagedReport(html, builder.rendered_count, is_reusable=not missing_glyph_outputs)


def _create_staging_tables(connection: DuckDBPyConnection, settings: Settings) -> None:
    materialize_views(connection, *ALL_RUN_VIEWS)
    regression_check.find_regressions(connection, settings)
    _restrict_rows_to_current_runs(connection)
    materialize_views(connection, *CURRENT_RUN_VIEWS)
    rankings.create_ranking_tables(connection)
    for view in sql_catalog.sort_by_dependency(directory="report"):
        if view.name.startswith("_"):
            connection.execute(view.build_create_sql("table"))
    connection.execute(sql_catalog.load_queries("figures")["load_curves"].build_deferred_view_sql())


def _restrict_rows_to_current_runs(connection: DuckDBPyConnection) -> None:
    """Hide the rows of superseded runs, so that the remaining queries do not grow with history."""
    current_runs = sql_catalog.load_queries("report")["current_run_ids"]
    connection.execute(current_runs.build_create_sql("table"))
    for name in ROW_RELATIONS:
        connection.execute(f"alter view {name} rename to _unrestricted_{name}")
        # No later query reads the token gaps, which are most of the request data.
        columns = "* replace (cast_to_type(null, itl_s) as itl_s)" if name == "requests" else "*"
        sql = f"select {columns} from _unrestricted_{name} semi join current_run_ids using (run_id)"
        connection.execute(sql_catalog.Query(name, sql).build_deferred_view_sql())
