"""Export query results as a table, CSV, JSON, Markdown or Parquet, with text escaped."""

from __future__ import annotations

import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.core.atomic_files import replace_atomically
from pipeline.core.errors import PipelineError
from pipeline.database.quoting import quote_identifier, quote_literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation
    from duckdb.sqltypes import DuckDBPyType

FORMATS = ("table", "csv", "json", "markdown", "parquet")
MAX_DISPLAYED_ROWS = 1000

_FORMATS_BY_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".parquet": "parquet"}
_FLOAT_TYPES = {"double", "float"}
_NUMERIC_TYPES = {*_FLOAT_TYPES, "decimal", "hugeint", "bigint", "integer", "smallint", "tinyint"}
# An underscore inside a word, as in most column names, is not markup and needs no escape.
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_PREFIXES = tuple("=+-@\t\r")

log = logging.getLogger(__name__)


def resolve_output_format(format: str | None, output: Path | None) -> str:
    """Return `format` if given, else the format for the extension of `output`, else `table`."""
    return format or _FORMATS_BY_SUFFIX.get(output.suffix.lower() if output else "", "table")


def fetch_columns(rows: DuckDBPyRelation) -> dict[str, list[Any]]:
    """Return `rows` as plain values by column name."""
    columns = list(zip(*rows.fetchall(), strict=True)) or [()] * len(rows.columns)
    return dict(zip(rows.columns, map(list, columns), strict=True))


def export_rows(
    rows: DuckDBPyRelation,
    format: str | None = None,
    output: Path | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write `rows` to `output` or stdout. `notes` are embedded in Markdown, otherwise logged."""
    format = resolve_output_format(format, output)
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise PipelineError("cannot write --format parquet to a terminal: add --output FILE")
    with replace_atomically(output) if output else _stream_to_stdout() as path:
        if format == "markdown":
            path.write_text(_render_markdown(rows, notes), encoding="utf-8")
        else:
            _WRITERS[format](rows, path)
    if format != "markdown":
        for note in notes:
            log.info("%s", note)


@contextmanager
def _stream_to_stdout() -> Iterator[Path]:
    """Yield a temporary path, and copy its content to stdout when the block exits."""
    with tempfile.TemporaryDirectory() as directory:
        yield (path := Path(directory, "result"))
        sys.stdout.flush()
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def build_formula_escape_sql(text: str) -> str:
    """Return SQL that prefixes `text` with `'` if a spreadsheet would evaluate it as a formula."""
    is_formula = f"regexp_matches({text}, '^[=+@\\t\\r-]') and try_cast({text} as double) is null"
    return f"if({is_formula}, '''' || {text}, {text})"


def _render_markdown(rows: DuckDBPyRelation, notes: Sequence[str]) -> str:
    def escape_markup(text: str | None) -> str:
        return _MARKUP_PATTERN.sub(r"\\\g<0>", " ".join((text or "").splitlines()))

    type_ids = [column_type.id for column_type in rows.types]
    expressions = (
        f"printf('%.6g', #{position})" if type_id in _FLOAT_TYPES else f"#{position}::varchar"
        for position, type_id in enumerate(type_ids, start=1)
    )
    delimiter_row = ["---:" if type_id in _NUMERIC_TYPES else "---" for type_id in type_ids]
    table = [rows.columns, delimiter_row, *rows.project(", ".join(expressions)).fetchall()]
    lines = [f"| {' | '.join(map(escape_markup, row))} |" for row in table]
    if notes:
        lines = [*(f"- {escape_markup(note)}" for note in notes), "", *lines]
    return "\n".join(lines) + "\n"


def _write_table(rows: DuckDBPyRelation, path: Path) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 100_000
    with path.open("w", encoding="utf-8") as file, redirect_stdout(file):
        rows.show(max_rows=MAX_DISPLAYED_ROWS, max_width=width, null_value="")


def _write_csv(rows: DuckDBPyRelation, path: Path) -> None:
    expressions = (
        build_formula_escape_sql(f"#{position}::varchar")
        if column_type.id in ("varchar", "enum")
        else f"#{position}"
        for position, column_type in enumerate(rows.types, start=1)
    )
    # After a pivot, column names contain text from input files.
    names = (f"'{name}" if name.startswith(_FORMULA_PREFIXES) else name for name in rows.columns)
    _project_columns(rows, expressions, names).write_csv(str(path), header=True, use_tmp_file=False)


def _write_json(rows: DuckDBPyRelation, path: Path) -> None:
    expressions = (
        _build_json_value_sql(f"#{position}", column_type)
        for position, column_type in enumerate(rows.types, start=1)
    )
    copy_sql = f"copy _exported to {quote_literal(path)} (format json, array, use_tmp_file false)"
    _project_columns(rows, expressions, rows.columns).query("_exported", copy_sql)


def _build_json_value_sql(value: str, column_type: DuckDBPyType) -> str:
    """Return SQL that encodes infinity, which JSON lacks, as a string.

    Null would make an unlimited request rate indistinguishable from a missing one.
    """
    if column_type.id in _FLOAT_TYPES:
        return (
            f"case when isfinite({value}) then to_json({value}) "
            f"when isinf({value}) then to_json({value}::varchar) end"
        )
    if not re.search("DOUBLE|FLOAT|JSON|VARIANT", str(column_type)):
        return value
    # Nested types. The pattern also consumes string literals, so their content is not modified.
    token_pattern = r"""'"((?:[^"\\]|\\.)*)"|(-?Infinity|NaN)'"""
    return rf"""regexp_replace(to_json({value}), {token_pattern}, '"\1\2"', 'g')::json"""


def _write_parquet(rows: DuckDBPyRelation, path: Path) -> None:
    rows.write_parquet(str(path), use_tmp_file=False)


def _project_columns(
    rows: DuckDBPyRelation, expressions: Iterable[str], names: Iterable[str]
) -> DuckDBPyRelation:
    pairs = zip(expressions, names, strict=True)
    return rows.project(
        ", ".join(f"{expression} as {quote_identifier(name)}" for expression, name in pairs)
    )


_WRITERS = {
    "table": _write_table,
    "csv": _write_csv,
    "json": _write_json,
    "parquet": _write_parquet,
}
