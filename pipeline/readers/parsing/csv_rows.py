"""CSV to validated, typed rows: the counterpart of `json_lines`. Detect a format as follows.

def recognises(head):
    header = find_header(head, "latency", "tokens")
    return header is not None and header.has_columns("latency", "tokens")
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

from pipeline.database.quoting import quote_identifier, quote_literal
from pipeline.readers.parsing.batch_queries import BatchStream, query_batches
from pipeline.readers.parsing.csv_header import CsvHeader, find_header
from pipeline.readers.parsing.csv_numbers import (
    AMBIGUOUS_NUMBER,
    has_decimal_separator,
    remove_digit_grouping,
)
from pipeline.readers.parsing.csv_strict_scan import build_strict_scan_sql, is_strictly_readable
from pipeline.readers.parsing.csv_tokenizer import (
    CsvErrorCode,
    build_cell_schema,
    read_cell_tables,
)
from pipeline.readers.parsing.fields import INTEGER, NUMBER, Check, Field, build_problem_sql
from pipeline.readers.parsing.file_head import HEAD_LINE_COUNT, FileHead
from pipeline.readers.parsing.line_blocks import PerFileColumns, build_file_columns_sql
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import BadFileError, Source
from pipeline.tables import Table

__all__ = ["CsvHeader", "find_header", "has_decimal_commas", "read_rows"]

_AMBIGUOUS_SEPARATOR_ERROR = (
    "the {} may be a decimal or thousands separator; save the file without digit grouping"
)


@dataclass(frozen=True)
class _Layout:
    """The column layout. Files with equal layouts are read by one query."""

    positions: tuple[int | None, ...]  # The column index of each field.
    has_decimal_commas: bool
    has_decimal_points: bool
    with_first_cell: bool

    @property
    def present_positions(self) -> list[int]:
        positions = (*self.positions, 0 if self.with_first_cell else None)
        return sorted({position for position in positions if position is not None})


def read_rows(
    sources: Sequence[Source],
    output: ReaderOutput,
    table: Table,
    fields: Sequence[Field],
    select: str,
    *,
    per_file: PerFileColumns | None = None,
    headers: Mapping[Source, CsvHeader] | None = None,
    pad_short_rows: bool = False,
    with_first_cell: bool = False,
    strict_first: bool = False,
) -> None:
    """Parse the CSV files `sources`, and add the result of `select` to `table`.

    Args:
        sources: The files to read.
        output: Receives the rows, the rejects and the file errors.
        table: The destination table.
        fields: The columns to validate, by name or `path`. An absent optional column is null.
        select: A query over `records`, which has `fields`, `source_id` and the `per_file`
            columns. It must also return `line` and `problem`.
        per_file: Constant columns, each a list with one value per source.
        headers: The header of each source, if already detected.
        pad_short_rows: Pad a row that has too few cells with nulls instead of rejecting it.
        with_first_cell: Add the unvalidated text of the first column to `records`, as `first_cell`.
        strict_first: Read a large file with typed columns, and as text only from its first invalid
            row. Both passes validate `fields`. `select` must then return one row per record, in
            order, and use `line` only as the columns `line` and `position`.
    """
    files_by_layout = defaultdict(list)
    for file_number, source in enumerate(sources, start=1):
        with output.capture_file_errors(source):
            names = (field.keys[0] for field in fields)
            header = headers[source] if headers else find_header(FileHead(source), *names)
            if header is None:
                raise BadFileError(f"no header found in the first {HEAD_LINE_COUNT} lines")
            layout = _detect_layout(header, fields, with_first_cell)
            files_by_layout[layout].append((file_number, source, header))

    error_code_sql = (
        f"nullif(error_code, {CsvErrorCode.TOO_FEW_CELLS})" if pad_short_rows else "error_code"
    )
    file_columns_sql = build_file_columns_sql(sources, per_file)

    def build_sql(layout: _Layout, cells_sql: str, *, is_strict: bool = False) -> str:
        first_cell_sql = "c0::varchar as first_cell," if with_first_cell else ""
        typed_columns_sql = _build_typed_columns_sql(
            fields, layout, error_code_sql, cells_sql, is_strict=is_strict
        )
        return f"""
            with records as (select line, {file_columns_sql}, {first_cell_sql} {typed_columns_sql})
            {select}
        """

    for layout, files in files_by_layout.items():
        pending_files = []
        for file_number, source, header in files:
            first_line: int | None = header.line + 1
            if (
                strict_first
                and not layout.has_decimal_commas
                and is_strictly_readable(source, header)
            ):
                numeric_positions = _find_double_positions(fields, layout)
                scan_sql = build_strict_scan_sql(
                    source, header, layout.present_positions, numeric_positions
                )
                cells_sql = f"(select *, {file_number} as file from ({scan_sql}))"
                sql = build_sql(layout, cells_sql, is_strict=True)
                first_line = _add_rows_until_invalid(sql, header.line + 1, output, table)
            if first_line is not None:
                pending_files.append((file_number, source, header, first_line))
        if pending_files:
            schema = build_cell_schema(layout.present_positions).append(
                pa.field("file", pa.int64())
            )
            cells = BatchStream(
                schema, partial(_read_cell_batches, pending_files, fields, layout, output)
            )
            with query_batches(build_sql(layout, "cells"), cells=cells) as batches:
                output.add_validated_rows(table, batches)


def _find_double_positions(fields: Sequence[Field], layout: _Layout) -> set[int]:
    """Return the columns whose fields need no more than the value as a double."""
    doubles: set[int | None] = set()
    others: set[int | None] = set()
    for field, position in zip(fields, layout.positions, strict=True):
        is_double = NUMBER.value in field.kind.value or field.kind.value == INTEGER.value
        (doubles if is_double else others).add(position)
    return {position for position in doubles - others if position is not None}


def _add_rows_until_invalid(sql: str, line: int, output: ReaderOutput, table: Table) -> int | None:
    """Add the rows of `sql`, numbered from `line`. Return the first line not added, if any."""
    with ExitStack() as stack:
        try:
            batches = stack.enter_context(query_batches(sql))
        except duckdb.Error:
            return line
        while True:
            try:
                batch = batches.read_next_batch()
            except StopIteration:
                return None
            except (duckdb.Error, OSError):  # Arrow raises the error of a batch as an `OSError`.
                return line
            if batch["problem"].null_count < len(batch):
                return line
            for index, name in enumerate(batch.schema.names):
                if name in ("line", "position"):
                    batch = batch.set_column(index, name, pa.arange(line, line + len(batch)))
            output.add_validated_rows(table, [batch])
            line += len(batch)


def has_decimal_commas(header: CsvHeader, fields: Iterable[Field]) -> bool:
    """Return whether the first rows have a number such as 0,25, with an unambiguous comma."""
    return has_decimal_separator(header, fields, ",")


def _detect_layout(header: CsvHeader, fields: Sequence[Field], with_first_cell: bool) -> _Layout:
    missing_names = [
        field.keys[0]
        for field in fields
        if field.required and not header.has_columns(field.keys[0])
    ]
    if missing_names:
        raise BadFileError(f"required column {missing_names[0]} is missing")
    positions = tuple(header.find_column_index(field.keys[0]) for field in fields)
    return _Layout(
        positions,
        has_decimal_commas(header, fields),
        has_decimal_separator(header, fields, "."),
        with_first_cell,
    )


def _read_cell_batches(
    files: Sequence[tuple[int, Source, CsvHeader, int]],
    fields: Sequence[Field],
    layout: _Layout,
    output: ReaderOutput,
) -> Iterator[pa.RecordBatch]:
    """Yield the cells of each file from its given first line, without digit grouping."""
    for file_number, source, header, first_line in files:
        with output.capture_file_errors(source):
            for rows in read_cell_tables(source, header, layout.present_positions):
                output.check_reject_limit(source)
                rows = rows[rows["line"].to_numpy().searchsorted(first_line) :]
                rows = rows.append_column("file", pa.array(np.full(len(rows), file_number)))
                for batch in rows.combine_chunks().to_batches():
                    yield _ungroup_numbers(batch, fields, layout)


def _ungroup_numbers(
    batch: pa.RecordBatch, fields: Sequence[Field], layout: _Layout
) -> pa.RecordBatch:
    separator = "." if layout.has_decimal_commas else ","
    has_only_points = layout.has_decimal_points and not layout.has_decimal_commas
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for field, position in zip(fields, layout.positions, strict=True):
        if position is not None and field.kind.is_number:
            is_unambiguous = has_only_points or field.kind.value == INTEGER.value
            columns[f"c{position}"] = remove_digit_grouping(
                columns[f"c{position}"], separator, is_unambiguous=is_unambiguous
            )
    return pa.record_batch(list(columns.values()), schema=batch.schema)


def _build_typed_columns_sql(
    fields: Sequence[Field],
    layout: _Layout,
    error_code_sql: str,
    cells_sql: str,
    *,
    is_strict: bool,
) -> str:
    """Build the select list of `fields` and `problem`, and the `from` clause over `cells_sql`."""
    values, names, checks = [], [], [Check(f"{error_code_sql} is not null", "error_message")]
    for index, (field, position) in enumerate(zip(fields, layout.positions, strict=True)):
        cell, value = "null::varchar" if position is None else f"c{position}", f"v{index}"
        text, field_checks = _build_cell_sql(field, cell, value, layout)
        values.append(f"{field.build_cast_sql(text)} as {value}")
        names.append(f"{value} as {quote_identifier(field.name)}")
        if position is not None:
            checks += field_checks
    return (
        f"{', '.join(names)}, {build_problem_sql(checks, is_strict=is_strict)} as problem "
        f"from (select *, {', '.join(values)} from {cells_sql})"
    )


def _build_cell_sql(
    field: Field, cell: str, value: str, layout: _Layout
) -> tuple[str, list[Check]]:
    """Return SQL for the normalized text of `cell`, and its checks."""

    def build_ambiguity_error_sql(separator: str) -> str:
        return quote_literal(
            f"{field.name} is ambiguous: {_AMBIGUOUS_SEPARATOR_ERROR.format(separator)}"
        )

    if isinstance(field.kind.json, tuple):
        text = f"string_split_regex(nullif(trim({cell}, '[] '), ''), '[,;]')"
        return text, list(field.build_checks(text, value))
    if not field.kind.is_number:
        is_padded = f"starts_with({cell}, ' ') or ends_with({cell}, ' ')"  # `trim` is slow.
        text = f"if({is_padded}, nullif(trim({cell}), ''), {cell})"
        encoding_check = Check(f"contains({cell}, '\ufffd')", "'not UTF-8 text'")
        return text, [encoding_check, *field.build_checks(text, value)]
    if layout.has_decimal_commas:
        text = f"replace({cell}, ',', '.')"
        pattern = AMBIGUOUS_NUMBER % r"\."
        grouping_check = Check(
            f"regexp_full_match({cell}, '{pattern}')", build_ambiguity_error_sql("point")
        )
        return text, [grouping_check, *field.build_checks(text, value)]
    has_comma = rf"regexp_full_match({cell}::varchar, '\s*[-+]?\d+,\d+\s*')"
    return cell, list(
        field.build_checks(
            cell, value, f"case when {has_comma} then {build_ambiguity_error_sql('comma')} end"
        )
    )
