"""Run the queries of each report section, and stage its figures and CSV files."""

import functools
import hashlib
import importlib.metadata
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from pipeline import figures
from pipeline.core import units
from pipeline.database import sql_catalog
from pipeline.database.export import export_rows, fetch_columns
from pipeline.database.quoting import quote_identifier, quote_literal
from pipeline.figures.chart_spec import format_title
from pipeline.figures.render_pool import RenderPool
from pipeline.report import cell_format
from pipeline.report.publisher import ReportTransaction
from pipeline.report.sections import FigureGroupSpec, SectionSpec, TableSpec

# Doubles are rounded: the last digits of a parallel sum are nondeterministic, and would change
# a figure's fingerprint.
CSV_SIGNIFICANT_DIGITS = 10
PAGE_SIGNIFICANT_DIGITS = 7
_NORMALIZATION_SQL_BY_TYPE = {
    "double": "printf('%.{digits}g', {name})::double",
    "decimal": "{name}::double",
    "timestamp with time zone": "{name}::timestamp",
}

Columns = dict[str, Sequence[Any]]


@dataclass(frozen=True)
class RenderedFigure:
    """A figure's file stem, name and caption."""

    stem: str
    description: str
    note: str


@dataclass(frozen=True)
class RenderedTable:
    """A table with `row_count` rows in its CSV file. The page embeds those in `values`."""

    stem: str
    title: str
    note: str
    row_count: int
    columns: list[dict[str, Any]]  # From `describe_column`.
    constants: list[tuple[str, str]]  # Titles and values that are displayed once, above the table.
    values: Columns  # Includes `link_id`, `is_valid` and the row's group `heading`, if present.


@dataclass
class RenderedSection:
    """A section's non-empty figures and tables, and notes on omitted figures."""

    spec: SectionSpec
    figures: list[RenderedFigure] = field(default_factory=list)
    tables: list[RenderedTable] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)


@dataclass
class SectionBuilder:
    """Writes the files of each section to the transaction's staging directory."""

    connection: DuckDBPyConnection
    transaction: ReportTransaction
    render_pool: RenderPool
    formats: Sequence[str]
    rendered_count: int = 0
    # The rows of each query in `sql/report/charts/`, in one part per figure.
    chart_parts: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def build_section(self, spec: SectionSpec) -> RenderedSection:
        """Write the section's CSV files, and submit its changed figures for rendering."""
        section = RenderedSection(spec)
        if spec.input_tables and not any(map(self._has_rows, spec.input_tables)):
            return section
        for group in spec.figures:
            self._add_figure_group(group, section)
        section.tables = list(filter(None, map(self._build_table, spec.tables)))
        return section

    def fetch_records(self, query_name: str) -> list[dict[str, Any]]:
        """Return the rows of a query in `sql/report/`."""
        rows = self.connection.sql(sql_catalog.load_queries("report")[query_name].sql)
        return [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]

    def fetch_columns(self, query_name: str) -> Columns:
        """Return the rounded columns of a query in `sql/report/`, except those with only nulls."""
        sql = sql_catalog.load_queries("report")[query_name].sql
        self.connection.execute(f"create or replace table page_rows as\n{sql}")
        rows = self.connection.table("page_rows")
        select_list = _build_normalization_sql(rows, PAGE_SIGNIFICANT_DIGITS)
        columns = fetch_columns(rows.project(select_list))
        return {
            name: values for name, values in columns.items() if values.count(None) < len(values)
        }

    def _has_rows(self, table_name: str) -> bool:
        return bool(self.connection.execute(f"select 1 from {table_name} limit 1").fetchall())

    def _add_figure_group(self, group: FigureGroupSpec, section: RenderedSection) -> None:
        if group.run_filter is None:
            section.figures += self._build_figures(group)
            return
        queries = sql_catalog.load_queries("report")
        execute = self.connection.execute
        execute(f"create or replace view filtered_runs as\n{queries[group.run_filter].sql}")
        execute(queries["ranked_runs"].build_create_sql("table"))
        execute(f"set variable max_names = {group.max_names}")
        execute(f"set variable max_cohorts = {group.max_cohorts}")
        cohorts = execute(queries["ranked_cohorts"].sql).fetchall()
        for cohort_id, cohort, name_count, _ in cohorts:
            execute(f"set variable selected_cohort_id = {quote_literal(cohort_id)}")
            execute(queries["selected_runs"].build_create_sql("table"))
            note = ""
            if name_count > group.max_names:
                note = f"Shows {group.max_names} of {name_count:,}: {group.selection_note}."
            section.figures += self._build_figures(group, cohort_id, cohort, note)
        if cohorts and (omitted_count := cohorts[0][-1] - len(cohorts)):
            section.omissions.append(f"Models and workloads that are not drawn: {omitted_count:,}.")

    def _build_figures(
        self, group: FigureGroupSpec, cohort_id: str = "", subject: str = "", note: str = ""
    ) -> Iterator[RenderedFigure]:
        staging_directory = self.transaction.staging_directory
        slug = "-".join(re.findall("[a-z0-9]+", subject.lower()))[:48].strip("-")
        for name in group.names:
            stem = f"{name}-{slug}-{cohort_id}" if cohort_id else name
            if not self._write_csv(sql_catalog.load_queries("figures")[name].sql, stem):
                continue
            inputs = subject.encode() + (staging_directory / f"{stem}.csv").read_bytes()
            fingerprint = hashlib.sha256(_hash_rendering_code() + inputs).hexdigest()
            paths = [staging_directory / f"{stem}.{extension}" for extension in self.formats]
            stale_paths = [
                path for path in paths if not self.transaction.reuse_file(path.name, fingerprint)
            ]
            if stale_paths:
                columns = fetch_columns(self.connection.table("exported_rows"))
                self.render_pool.submit_figure(name, columns, stale_paths, subject)
                self.rendered_count += 1
            if (chart_name := f"{name}_chart") in sql_catalog.load_queries("report"):
                self.chart_parts.setdefault(chart_name, []).append(
                    {
                        "cohort_id": cohort_id,
                        "cohort": subject,
                        "columns": self.fetch_columns(chart_name),
                    }
                )
            description = ": ".join(filter(None, [format_title(name), subject]))
            yield RenderedFigure(stem, description, note)

    def _build_table(self, spec: TableSpec) -> RenderedTable | None:
        row_count = self._write_csv(sql_catalog.load_queries("report")[spec.query].sql, spec.query)
        if not row_count:
            return None
        self.connection.execute("alter table unrounded_rows add column if not exists link_id text")
        values = self.fetch_columns("page_table")
        hidden_names = {"link_id", "set_id", "heading"}
        if self.connection.table("unrounded_rows").columns[:2] == ["model", "workload"]:
            values["heading"] = _pop_headings(values)
        if all(values.get("is_valid", ())) or "note" in values:  # A note states invalidity.
            hidden_names.add("is_valid")
        constants = [
            (format_title(name), cell_format.format_text(values.pop(name)[0]))
            for name in spec.context_columns
            if row_count > 1
            and len(values.get(name, ())) == row_count
            and len({*values[name]}) == 1
        ]
        columns = [
            cell_format.describe_column(name, column)
            for name, column in values.items()
            if name not in hidden_names
        ]
        if "request_rate" in values:  # JSON has no infinity.
            values["request_rate"] = ["inf" if x == math.inf else x for x in values["request_rate"]]
        return RenderedTable(
            spec.query, spec.title, spec.note, row_count, columns, constants, values
        )

    def _write_csv(self, sql: str, stem: str) -> int:
        """Store the result as the table `exported_rows` and, unless empty, as `<stem>.csv`.

        Returns the row count.
        """
        self.connection.execute(f"create or replace table unrounded_rows as\n{sql}")
        rows = self.connection.table("unrounded_rows")
        select_list = _build_normalization_sql(rows, CSV_SIGNIFICANT_DIGITS, "link_id")
        [(row_count,)] = self.connection.execute(
            f"create or replace table exported_rows as select {select_list} from unrounded_rows"
        ).fetchall()
        if row_count:
            csv_path = self.transaction.staging_directory / f"{stem}.csv"
            export_rows(self.connection.table("exported_rows"), "csv", csv_path)
        return int(row_count)


def _build_normalization_sql(
    rows: DuckDBPyRelation, significant_digits: int, *excluded_names: str
) -> str:
    """Return the select list that rounds the doubles of `rows`, and removes time zones."""
    return ", ".join(
        _NORMALIZATION_SQL_BY_TYPE.get(column_type.id, "{name}").format(
            name=quote_identifier(name), digits=significant_digits
        )
        + f" as {quote_identifier(name)}"
        for name, column_type in zip(rows.columns, rows.types, strict=True)
        if name not in excluded_names
    )


def _pop_headings(values: Columns) -> Sequence[str]:
    """Remove the columns that identify a row's cohort, and return each row's group heading."""
    nulls = [None] * len(values["link_id"])
    pairs = zip(values.pop("model", nulls), values.pop("workload", nulls), strict=True)
    return values.pop("cohort", None) or [
        f"{model or 'unknown model'} · {workload or 'unknown workload'}"
        for model, workload in pairs
    ]


@functools.cache
def _hash_rendering_code() -> bytes:
    paths = [*sorted(Path(figures.__file__).parent.rglob("*.py")), Path(units.__file__)]
    version = importlib.metadata.version("matplotlib")
    return hashlib.sha256(version.encode() + b"".join(map(Path.read_bytes, paths))).digest()
