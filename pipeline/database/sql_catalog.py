"""The queries in `sql/`, and the order in which their relations must be created.

A file is one `select`, and its stem names the relation. Its header comment is its documentation:
a paragraph on purpose and grain, then a `name: meaning` line for each column that it introduces.
A file in `sql/macros/` is instead one `create macro`, which may call thresholds but no other macro.
"""

import functools
import graphlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.core import thresholds

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has `sql/` inside the package; a checkout has it next to the package.
SQL_DIRECTORY = _PACKAGE_DIRECTORY / "sql"
if not SQL_DIRECTORY.is_dir():
    SQL_DIRECTORY = _PACKAGE_DIRECTORY.parent / "sql"

_COMMENT_OR_LITERAL = re.compile(r"--.*|'[^']*'|distinct\s+from\b")
_RELATION = r"(?!lateral\b)\w+\b(?![.(])(?: as \w+)?"
_FROM_CLAUSE = re.compile(rf"\b(?:from|join)\s+({_RELATION}(?:,\s*{_RELATION})*)")
_CTE_NAME = re.compile(r"\b(\w+)(?: ?\([\w, ]*\))? as (?:(?:not )?materialized )?\(")
_THRESHOLD_TYPES = {int: "bigint", float: "double"}


@dataclass(frozen=True)
class Query:
    """A named `select` statement."""

    name: str
    sql: str

    @functools.cached_property
    def relations(self) -> list[str]:
        """The tables and views that the query reads.

        DuckDB's parser is too slow to run in every command. A test checks that the two agree.
        """
        code = _COMMENT_OR_LITERAL.sub(" ", self.sql)
        clauses = ",".join(_FROM_CLAUSE.findall(code))
        names = set(re.findall(r"(?:^|,)\s*(\w+)", clauses))
        return sorted(names - set(_CTE_NAME.findall(code)))

    @property
    def header_comment(self) -> str:
        """The leading comment, without its `--` markers."""
        lines = itertools.takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        return "\n".join(line[len("-- ") :] for line in lines)

    def build_create_sql(self, relation_type: str = "view") -> str:
        """Return the statement that creates a `view`, `table` or `temp table` from the query."""
        return f"create or replace {relation_type} {self.name} as\n{self.sql}"

    def build_deferred_view_sql(self, relation_type: str = "view") -> str:
        """Return the statement for a view that is bound on first use, so connecting is fast."""
        return f"create or replace {relation_type} {self.name} with (defer_binding) as\n{self.sql}"


def load_queries(directory: str | None = None) -> dict[str, Query]:
    """Return the queries in `sql/<directory>` and its subdirectories, ordered by name.

    The default is the relations of every connection: the views and the aggregates.

    Raises:
        ValueError: Two files have the same stem.
    """
    if directory:
        return _read_directory(directory)
    return _index_by_name(
        [*_read_directory("views").values(), *_read_directory("aggregates").values()]
    )


@functools.cache
def _read_directory(directory: str) -> dict[str, Query]:
    paths = (SQL_DIRECTORY / directory).rglob("*.sql")
    return _index_by_name(Query(path.stem, path.read_text(encoding="utf-8")) for path in paths)


def _index_by_name(queries: Iterable[Query]) -> dict[str, Query]:
    queries_by_name: dict[str, Query] = {}
    for query in sorted(queries, key=lambda query: query.name):
        if queries_by_name.setdefault(query.name, query) is not query:
            raise ValueError(f"sql/ defines the relation {query.name} twice")
    return queries_by_name


def sort_by_dependency(
    names: Iterable[str] | None = None, directory: str | None = None
) -> list[Query]:
    """Return the named queries (by default all) and their dependencies, in creation order."""
    queries = load_queries(directory)
    return sort_queries(queries if names is None else names, queries)


def sort_queries(names: Iterable[str], queries: dict[str, Query]) -> list[Query]:
    """Return the named `queries` and those that they depend on, in creation order."""
    dependencies: dict[str, list[str]] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in dependencies:
            # A report table is named after its file, which can be the name of the table it reads.
            dependencies[name] = [
                other for other in queries[name].relations if other in queries and other != name
            ]
            pending += dependencies[name]
    return [queries[name] for name in graphlib.TopologicalSorter(dependencies).static_order()]


def build_macros_sql() -> str:
    """Return the statements that create the macros of `sql/macros/`, and one per threshold.

    The threshold `MIN_NOISE_FRAC` is the macro `min_noise_frac()`.
    """
    statements = [
        f"create or replace macro {name.lower()}() as {value}::{_THRESHOLD_TYPES[type(value)]}"
        for name, value in vars(thresholds).items()
        if type(value) in _THRESHOLD_TYPES
    ]
    statements += [macro.sql.rstrip() for macro in load_queries("macros").values()]
    return ";\n".join(statements)


def list_aggregate_names() -> list[str]:
    """Return the names of the stored aggregates. Each has a `run_id` column."""
    return list(load_queries("aggregates"))
