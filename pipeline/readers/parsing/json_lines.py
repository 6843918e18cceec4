"""JSON Lines to validated, typed rows.

A file is first read with DuckDB's strict `read_ndjson`, which stops at an invalid line and reports
no line numbers. What it cannot read is split into numbered lines, which are parsed one by one. Both
passes take their structure and their validation from the same fields.
"""

import glob
import io
import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.database.connections import open_task_cursor
from pipeline.database.quoting import quote_identifier, quote_literal
from pipeline.readers.parsing.batch_queries import BatchStream, ConnectionFactory, query_batches
from pipeline.readers.parsing.fields import Check, Field, build_problem_sql
from pipeline.readers.parsing.line_blocks import (
    BLOCK_BYTES,
    PerFileColumns,
    build_file_columns_sql,
    read_block,
    read_repeated_lines,
    split_lines,
)
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.tables import Table

# Null for invalid UTF-8. A `try` around the decoded text itself would copy it.
DECODED_TEXT_SQL = "if(try(strlen(decode(bytes))) is null, null, decode(bytes, 'replace'))"
INVALID_LINE_ERROR = "not valid JSON: the line is truncated or corrupt"
ALL_LINES = "from numbered_lines"
MIN_STRICT_FILE_BYTES = 64 << 10  # `read_ndjson` has a higher cost per file.
MAX_STRICT_LINE_BYTES = 1 << 20  # `read_ndjson` allocates several times this for each thread.

_LINE_SCHEMA = pa.schema([("file", pa.int64()), ("line", pa.int64()), ("bytes", pa.binary())])
_MERGED_LINE_SCHEMA = _LINE_SCHEMA.append(pa.field("repeat_count", pa.int64()))


def read_lines(
    sources: Sequence[Source],
    output: ReaderOutput,
    table: Table,
    fields: Sequence[Field],
    select: str,
    *,
    per_file: PerFileColumns | None = None,
    lines: str = ALL_LINES,
    keeps_line_numbers: bool = True,
) -> None:
    """Parse the JSON Lines files `sources`, and add the result of `select` to `table`.

    Args:
        sources: The files to read.
        output: Receives the rows, the rejects and the file errors.
        table: The destination table.
        fields: The values to extract and validate.
        select: A query over `records`, which has `fields`, `source_id` and the `per_file`
            columns. It must return one row per record, in order, with `source_id`, `line` and
            `problem`. It can use `line` only as the columns `line` and `position`.
        per_file: Constant columns, each a list with one value per source.
        lines: A query over `numbered_lines` that filters or groups the lines before parsing.
        keeps_line_numbers: If false, the `line` of a valid row may not count blank lines, which
            saves a scan of the file. The line of a reject is always exact.
    """
    strict_sources = {
        file_number: source
        for file_number, source in enumerate(sources, start=1)
        if lines == ALL_LINES and _is_strictly_readable(source, not keeps_line_numbers)
    }
    row_counts: Counter[str] = Counter()
    finished_sources: set[Source] = set()

    def read_until_invalid_line() -> Iterator[pa.RecordBatch]:
        parsed_sql = _build_strict_scan_sql(strict_sources, fields)
        file_columns_sql = build_file_columns_sql(sources, per_file)
        sql = _build_records_sql(parsed_sql, fields, file_columns_sql, is_strict=True)
        # Arrow's reader raises the error of a later batch as an `OSError`.
        with suppress(duckdb.Error, OSError), query_batches(sql + select) as batches:
            for batch in batches:
                if batch["problem"].null_count < len(batch):
                    return
                yield _fill_line_numbers(batch, row_counts)
            finished_sources.update(strict_sources.values())

    if strict_sources:
        output.add_validated_rows(table, read_until_invalid_line())
    if len(finished_sources) < len(sources):
        sql = _build_numbered_sql(sources, fields, select, per_file, lines)
        stream = BatchStream(
            _LINE_SCHEMA,
            lambda: _read_numbered_lines(sources, output, row_counts, finished_sources),
        )
        with query_batches(sql, lines=stream) as batches:
            output.add_validated_rows(table, batches)


def query_lines(
    sources: Sequence[Source],
    output: ReaderOutput,
    fields: Sequence[Field],
    select: str,
    *,
    per_file: PerFileColumns | None = None,
    lines: str = ALL_LINES,
    connect: ConnectionFactory = open_task_cursor,
    merge_repeats: bool = False,
) -> AbstractContextManager[pa.RecordBatchReader]:
    """Run only the numbered pass of `read_lines`, and return the batches of `select`.

    With `merge_repeats`, `lines` gets the first of consecutive equal lines, with a `repeat_count`.
    """
    sql = _build_numbered_sql(sources, fields, select, per_file, lines)
    stream = BatchStream(_LINE_SCHEMA, lambda: _read_numbered_lines(sources, output))
    if merge_repeats:
        stream = BatchStream(_MERGED_LINE_SCHEMA, lambda: _read_merged_lines(sources, output))
    return query_batches(sql, connect, lines=stream)


def _read_merged_lines(sources: Sequence[Source], output: ReaderOutput) -> Iterator[pa.RecordBatch]:
    """Yield the non-blank lines, with one row for each sequence of equal lines."""
    for file_number, source in enumerate(sources, start=1):
        with output.capture_file_errors(source), source.open() as file:
            first_line = 1
            for lines, repeat_counts in read_repeated_lines(file):
                counts = np.array(repeat_counts, np.int64)
                line_numbers = first_line + counts.cumsum() - counts
                columns = [np.full_like(counts, file_number), line_numbers, lines, counts]
                yield _drop_blank_lines(pa.record_batch(columns, _MERGED_LINE_SCHEMA))
                first_line += int(counts.sum())


def _build_numbered_sql(
    sources: Sequence[Source],
    fields: Sequence[Field],
    select: str,
    per_file: PerFileColumns | None,
    lines: str,
) -> str:
    structure_sql = quote_literal(json.dumps(_build_structure(fields)))
    parsed_sql = f"""
        with numbered_lines as (select * exclude (bytes), {DECODED_TEXT_SQL} as text from lines)
        select *, try(json_transform(text, {structure_sql})) as record from ({lines})
    """
    return (
        _build_records_sql(parsed_sql, fields, build_file_columns_sql(sources, per_file)) + select
    )


def _build_records_sql(
    parsed_sql: str, fields: Sequence[Field], file_columns_sql: str, *, is_strict: bool = False
) -> str:
    """Build the `with` clause for `records`, from rows with `file`, `line`, `text` and `record`."""
    values = [
        f"{field.build_cast_sql(_build_field_text_sql(field))} as v{index}"
        for index, field in enumerate(fields)
    ]
    names = [f"v{index} as {quote_identifier(field.name)}" for index, field in enumerate(fields)]
    problem_sql = build_problem_sql(_build_checks(fields, is_strict=is_strict), is_strict=is_strict)
    return f"""
        with
            typed as (select *, {", ".join(values)} from ({parsed_sql})),
            records as (
                select
                    * exclude (text, record) rename ({", ".join(names)}),
                    {file_columns_sql},
                    {problem_sql} as problem
                from typed
            )
    """


def _is_strictly_readable(source: Source, allow_blank_lines: bool) -> bool:
    """Return whether `source` is large, plain UTF-8 and not truncated.

    `read_ndjson` skips blank lines, after which a row's ordinal is not its line number.
    """
    with suppress(OSError), io.FileIO(source.location) as file:
        if os.fstat(file.fileno()).st_size < MIN_STRICT_FILE_BYTES or file.read(2) != b'{"':
            return False
        file.seek(-4, os.SEEK_END)
        if not file.read().rstrip().endswith(b"}"):
            return False
        file.seek(0)
        # The first byte of `buffer` is the last byte of the previous block.
        buffer = np.zeros(1 + BLOCK_BYTES // 2, np.uint8)
        while not allow_blank_lines and (size_bytes := file.readinto(buffer[1:].data)):
            is_line_start = buffer[:size_bytes] == ord("\n")
            if (is_line_start & (buffer[1 : size_bytes + 1] != ord("{"))).any():
                return False
            buffer[0] = buffer[size_bytes]
        return True
    return False


def _build_strict_scan_sql(sources: Mapping[int, Source], fields: Sequence[Field]) -> str:
    """Build the `parsed_sql` that reads `sources`, whose keys are the values of `file`."""
    structure = _build_structure(fields, is_strict=True)
    patterns = [quote_literal(glob.escape(source.location)) for source in sources.values()]
    columns = [
        f"{quote_literal(key)}: {quote_literal(_build_type_sql(value))}"
        for key, value in structure.items()
    ]
    return f"""
        select
            {list(sources)}[file_index::bigint + 1] as file, null::bigint as line, '' as text,
            struct_pack({", ".join(map(quote_identifier, structure))}) as record
        from read_ndjson(
            [{", ".join(patterns)}], columns = {{{", ".join(columns)}}},
            compression = 'uncompressed', hive_partitioning = false,
            maximum_object_size = {MAX_STRICT_LINE_BYTES}
        )
    """


def _fill_line_numbers(batch: pa.RecordBatch, row_counts: Counter[str]) -> pa.RecordBatch:
    """Number each file's rows, and add them to `row_counts`. In SQL, this would use one thread."""
    files = pc.run_end_encode(batch["source_id"])
    line_numbers, start = np.arange(1, len(batch) + 1), 0
    for source_id, end in zip(files.values.to_pylist(), files.run_ends.to_pylist(), strict=True):
        line_numbers[start:end] += row_counts[source_id] - start
        row_counts[source_id] += end - start
        start = end
    for index, name in enumerate(batch.schema.names):
        if name in ("line", "position"):
            batch = batch.set_column(index, name, pa.array(line_numbers))
    return batch


def _read_numbered_lines(
    sources: Sequence[Source],
    output: ReaderOutput,
    skip_counts: Mapping[str, int] | None = None,
    finished_sources: Collection[Source] = (),
) -> Iterator[pa.RecordBatch]:
    """Yield the non-blank lines, except the first `skip_counts[source.id]` of each file."""
    for file_number, source in enumerate(sources, start=1):
        if source in finished_sources:
            continue
        with output.capture_file_errors(source), source.open() as file:
            line, skip_count = 1, (skip_counts or {}).get(source.id, 0)
            while block := read_block(file):
                output.check_reject_limit(source)
                lines = split_lines(block)
                line_numbers = np.arange(line, line + len(lines))
                columns = [np.full_like(line_numbers, file_number), line_numbers, lines]
                batch = _drop_blank_lines(pa.record_batch(columns, _LINE_SCHEMA))
                if skip_count < len(batch):
                    yield batch.slice(skip_count)
                line, skip_count = line + len(lines), max(0, skip_count - len(batch))


def _drop_blank_lines(batch: pa.RecordBatch) -> pa.RecordBatch:
    lines = batch["bytes"]
    _, offsets, data = lines.buffers()
    first_bytes = np.frombuffer(data, np.uint8)[np.frombuffer(offsets, np.int32)[:-1]]
    if first_bytes.min() > ord(" "):
        return batch
    return batch.filter(pc.match_substring_regex(lines, r"\S"))


def _build_structure(fields: Sequence[Field], *, is_strict: bool = False) -> dict[str, Any]:
    structure: dict[str, Any] = {}
    for field in fields:
        parent = structure
        for key in field.keys[:-1]:
            parent = parent.setdefault(key, {})
        is_double = is_strict and field.kind.is_rarely_0_or_1
        parent[field.keys[-1]] = "double" if is_double else field.kind.json
    return structure


def _build_type_sql(structure: str | tuple[str] | dict[str, Any]) -> str:
    if isinstance(structure, dict):
        members = (f"{quote_identifier(k)} {_build_type_sql(v)}" for k, v in structure.items())
        return f"struct({', '.join(members)})"
    if isinstance(structure, tuple):
        return f"{_build_type_sql(structure[0])}[]"
    return quote_identifier(structure)


def _build_field_text_sql(field: Field) -> str:
    return ".".join(["record", *map(quote_identifier, field.keys)])


def _build_checks(fields: Sequence[Field], *, is_strict: bool) -> Iterator[Check]:
    all_fields_null = " and ".join(f"{_build_field_text_sql(field)} is null" for field in fields)
    if not is_strict:
        yield Check("text is null", "'not UTF-8 text'")
        yield Check("record is null", quote_literal(INVALID_LINE_ERROR))
    yield Check(all_fields_null, "'the record has none of the expected fields'")
    for index, field in enumerate(fields):
        text_sql = _build_field_text_sql(field)
        if is_strict and field.kind.is_rarely_0_or_1:
            yield Check(f"{text_sql} in (0, 1)", field.type_error_sql)
        if not is_strict and isinstance(field.kind.json, tuple):
            # `json_transform` returns null both for an absent list and for a value of another type.
            path = quote_literal("/" + "/".join(field.keys))
            quoted_key = quote_literal(f'"{field.keys[0]}"')
            yield Check(
                f"{text_sql} is null and contains(text, {quoted_key}) "
                f"and try(json_type(text, {path})) != 'NULL'",
                field.type_error_sql,
            )
        yield from field.build_checks(text_sql, f"v{index}")
