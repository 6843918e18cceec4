"""Render the HTML page, with its data, and with CSV files embedded up to `MAX_PAGE_BYTES`."""

import base64
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from pipeline.analysis.regression_summary import RegressionSummary, summarize_regressions
from pipeline.figures import browser_charts
from pipeline.figures.chart_spec import format_title
from pipeline.report import cell_format
from pipeline.report.section_builder import RenderedSection, SectionBuilder
from pipeline.report.sections import COHORT_QUERIES, OVERVIEW_QUERIES

MAX_PAGE_BYTES = 9_500_000
MAX_EMBEDDED_CSV_BYTES = 1_000_000
MAX_DISPLAYED_FINDINGS = 6  # Of the history, and of the warnings.
MAX_DISPLAYED_COHORTS = 200
MAX_DISPLAYED_QUESTIONS = 3


def collect_overview_data(builder: SectionBuilder) -> dict[str, Any]:
    """Return the template variables of `overview.html`."""
    cohorts: dict[str, dict[str, Any]] = {
        row["cohort_id"]: row | {query: [] for query in COHORT_QUERIES}
        for row in builder.fetch_records("best_configs")[:MAX_DISPLAYED_COHORTS]
    }
    for query in COHORT_QUERIES:
        for row in builder.fetch_records(query):
            if row["cohort_id"] in cohorts:
                cohorts[row["cohort_id"]][query].append(row)
    summary = summarize_regressions(builder.connection)
    return {
        # Without the date, the headline omits the sweep's age, which is wrong a day later.
        "regression_summary": dataclasses.replace(summary, newest_date=None),
        "history_lines": _format_history_lines(summary),
        "cohorts": list(cohorts.values()),
        **{query: builder.fetch_records(query) for query in OVERVIEW_QUERIES},
    }


def _format_history_lines(summary: RegressionSummary) -> list[dict[str, str]]:
    """Return the text and link of the first findings. Suspect ones have their own limit."""
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for finding in summary.findings:
        key = (finding["series_id"], finding["finding"], finding["since_sweep"])
        groups.setdefault(key, []).append(finding)
    suspect_keys = [key for key in groups if key[1] == "suspect"]
    keys = dict.fromkeys([*groups][:MAX_DISPLAYED_FINDINGS] + suspect_keys[:MAX_DISPLAYED_FINDINGS])
    lines = []
    for series_id, finding_type, sweep in keys:
        findings = groups[series_id, finding_type, sweep]
        [text] = dataclasses.replace(summary, findings=findings).format_finding_lines()
        has_runs_in_sweep = finding_type != "missing" and sweep is not None
        link_id = f"{series_id}/{sweep}" if has_runs_in_sweep else series_id
        lines.append({"text": text, "series_id": series_id, "link_id": link_id})
    return lines


def render_page(
    staging_directory: Path,
    overview_data: Mapping[str, Any],
    payloads: Mapping[str, str],
    sections: Sequence[RenderedSection],
    where: Mapping[str, str],
    formats: Sequence[str],
) -> str:
    """Return the page's HTML, embedding files from `staging_directory`."""
    data_urls: dict[str, str] = {}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_text": cell_format.format_text,
        "format_number": cell_format.format_number,
        "format_quantity": cell_format.format_quantity,
        "format_scaled": cell_format.format_scaled,
        "format_unit": cell_format.format_unit,
        "format_title": format_title,
    }
    environment.globals |= {
        "max_findings": MAX_DISPLAYED_FINDINGS,
        "max_questions": MAX_DISPLAYED_QUESTIONS,
        "formats": formats,
        "data_urls": data_urls,
    }
    non_empty_sections = [section for section in sections if section.figures or section.tables]
    template = environment.get_template("page.html")
    variables = {"sections": non_empty_sections, "where": where, **overview_data}
    variables |= {"chart_head": browser_charts.render_head(), "payloads": payloads}
    available_bytes = MAX_PAGE_BYTES - len(template.render(variables).encode())
    if available_bytes < 0:
        variables["payloads"] = {**payloads, "run-details": browser_charts.encode_payload({})}
    data_urls |= _build_data_urls(staging_directory, min(available_bytes, MAX_EMBEDDED_CSV_BYTES))
    return template.render(variables)


def _build_data_urls(staging_directory: Path, available_bytes: int) -> dict[str, str]:
    """Encode CSV files by ascending size, until `available_bytes` is used up."""
    urls = {}
    for size_bytes, path in sorted((p.stat().st_size, p) for p in staging_directory.glob("*.csv")):
        available_bytes -= size_bytes * 4 // 3
        if available_bytes < 0:
            break
        urls[path.name] = f"data:text/csv;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return urls
