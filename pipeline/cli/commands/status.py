"""Show the store's file and row counts, and the reason for each skipped file or rejected record.

python -m pipeline status --all
python -m pipeline status --groups --confirm
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.cli import options
from pipeline.cli.exit_codes import EXIT_SUCCESS
from pipeline.core.errors import UsageError
from pipeline.database.ingest_problems import format_problem_lines
from pipeline.database.run_groups import format_group_lines, format_question_lines
from pipeline.secrets import redact_text
from pipeline.settings.path_rules import describe_unmatched_rules
from pipeline.store.connection import connect, load_store_settings
from pipeline.tables import PUBLIC_TABLES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_DISPLAYED_PROBLEMS = 20
MAX_SUGGESTED_MAPPINGS = 3
MAX_INSPECTED_FILES = 200


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `status`."""
    options.add_store_options(parser)
    parser.add_argument("--all", action="store_true", help="list every problem, not the first 20")
    parser.add_argument("--groups", action="store_true", help="show how the runs are grouped")
    parser.add_argument(
        "--confirm",
        action="store_true",
        help="with --groups: ask each question, and append the accepted settings to pipeline.toml",
    )


def run_command(args: Namespace) -> int:
    """Print the contents of the store or its grouping, and the path rules that match no file."""
    if args.confirm:
        if not args.groups:
            raise UsageError("--confirm needs --groups")
        from pipeline.workflows.grouping_answers import confirm_questions

        confirm_questions(args.store, args.config, _ask_question)
    rules = load_store_settings(args.store, args.config).paths
    with connect(args.store, config=args.config) as connection:
        if args.groups:
            print("\n".join(format_group_lines(connection)))
        else:
            _print_contents(connection, None if args.all else MAX_DISPLAYED_PROBLEMS)
            _print_mapping_suggestions(connection, None if args.all else MAX_SUGGESTED_MAPPINGS)
        locations = connection.execute("select root, path from sources").fetchall() if rules else []
    if message := describe_unmatched_rules(rules, locations):
        print(redact_text(message))
    return EXIT_SUCCESS


def _ask_question(question: str, run_count: int, setting: str) -> bool | None:
    """Return the user's answer, or None to stop."""
    print("\n".join(format_question_lines(question, run_count, setting)))
    answers = {"y": True, "yes": True, "n": False, "no": False, "q": None}
    try:
        while (answer := input("Append this setting? [y/n/q] ").strip().lower()) not in answers:
            pass
    except EOFError:
        answer = "q"
    print()
    return answers[answer]


def _print_contents(connection: DuckDBPyConnection, max_problem_count: int | None) -> None:
    table_names = [table.name for table in PUBLIC_TABLES]
    row_counts_sql = " union all ".join(
        f"select '{name}', count(*) from {name}" for name in table_names
    )
    queries_by_title = {
        "files by path": "select root, count(*) from sources group by all order by all",
        "files by format": (
            "select if(status = 'ingested', format, status), count(*) from sources "
            "group by all order by all"
        ),
        "rows": row_counts_sql,
    }
    for title, sql in queries_by_title.items():
        print(title)
        for name, count in connection.execute(sql).fetchall():
            print(f"{count:>14,}  {name}")
    for kind in ("failed", "rejected", "skipped"):
        for line in format_problem_lines(connection, kind, max_problem_count):
            print(line)


def _print_mapping_suggestions(connection: DuckDBPyConnection, max_count: int | None) -> None:
    """Print a draft mapping for each set of columns among the files of no known format."""
    locations = connection.execute(
        """
        select root, path from sources
        where status = 'skipped' and ends_with(reason, 'no known format')
            -- Without the files that it names, a run table may be the only record of the results.
            or (format = 'run_tables' and not exists (from runs))
        order by regexp_matches(path, '(?i)\\.(csv|tsv|jsonl|ndjson)') desc, root, path limit ?
        """,
        [max_count and MAX_INSPECTED_FILES],
    ).fetchall()
    if not locations:
        return
    # Lazy imports, because most stores have no such file.
    from pipeline.readers.mapped.suggestions import suggest_mapping
    from pipeline.readers.parsing.source import Source

    printed_columns: set[tuple[str, ...]] = set()
    for root, path in locations:
        suggestion = suggest_mapping(source := Source(Path(root), path))
        if suggestion is None or suggestion.column_names in printed_columns:
            continue
        if len(printed_columns) == max_count:
            print("\nOther files have different columns: see `status --all`.")
            return
        printed_columns.add(suggestion.column_names)
        columns = ", ".join(suggestion.column_names)
        print(redact_text(f"\n{source.location} has the columns {columns}"))
        print('To read it, check this mapping, replace any "?", and add it to pipeline.toml:\n')
        print("\n".join(suggestion.toml_lines))
