"""The dependency rules for the queries in `sql/`; see `docs/development/conventions.md`."""

import re

from pipeline.database.sql_catalog import SQL_DIRECTORY, Query, load_queries
from pipeline.tables import TABLES

# The private relations that a query in another directory may read.
SHARED_RELATIONS = {
    "_clock_alignment",
    "_compared_pairs",
    "_compared_points",
    "_duplicate_run_checks",
    "_evaluated_loads",
    "_history_runs",
    "_invalid_runs",
    "_kernel_duplicates",
    "_kernel_rows",
    "_kv_aligned_states",
    "_kv_clocks",
    "_kv_cluster_states",
    "_kv_events",
    "_kv_run_indexes",
    "_kv_valid_snapshots",
    "_kv_windows",
    "_metric_mismatches",
    "_profile_files",
    "_ranked_capacities",
    "_recomputed_request_statistics",
    "_recomputed_totals",
    "_repetition_sets",
    "_request_aggregates",
    "_requests_with_kv_state",
    "_root_groups",
    "_run_counts",
    "_run_energy",
    "_run_metrics",
    "_series_points",
    "_series_runs",
    "_set_members",
    "_snapshot_checks",
    "_summary_limits",
    "_tracked_metrics",
    "_unreached_loads",
    "_verifiable_metrics",
}
PATHS = sorted(path.relative_to(SQL_DIRECTORY) for path in SQL_DIRECTORY.rglob("*.sql"))
QUERIES = {path: load_queries(path.parts[0])[path.stem] for path in PATHS}


def find_definition(relation, reader_path):
    """Return the file that defines `relation`, or None. The reader's command takes precedence."""
    paths = [path for path in PATHS if path.stem == relation and path != reader_path]
    return min(paths, key=lambda path: path.parts[0] != reader_path.parts[0], default=None)


def get_privacy_scope(path):
    """Return the directory within which the private relation at `path` may be read."""
    return path.parent.parts if path.parts[0] == "views" else path.parts[:1]


def parse_required_relations(query):
    lines = re.findall(r"^requires: (.*)", query.header_comment, re.MULTILINE)
    return {name.strip() for line in lines for name in line.split(",")}


def test_relations_include_comma_joins_and_exclude_ctes():
    query = Query("example", "with c as (from a) select * from c, b where x in (from d)")
    assert query.relations == ["a", "b", "d"]


def test_views_read_only_tables_and_other_views():
    views = load_queries()
    assert not {
        (view.name, relation)
        for view in views.values()
        for relation in view.relations
        if relation not in TABLES and relation not in views
    }


def test_private_relations_read_from_other_directories_are_listed_as_shared():
    actual = {
        relation
        for path, query in QUERIES.items()
        for relation in query.relations
        if relation.startswith("_")
        and (definition := find_definition(relation, path))
        and get_privacy_scope(definition) != get_privacy_scope(path)
    }
    assert actual == SHARED_RELATIONS


def test_queries_declare_the_relations_that_python_creates():
    undeclared, unused = set(), set()
    for path, query in QUERIES.items():
        declared = parse_required_relations(query)
        unused |= {(str(path), relation) for relation in declared - set(query.relations)}
        undeclared |= {
            (str(path), relation)
            for relation in set(query.relations) - declared
            if relation not in TABLES and not find_definition(relation, path)
        }
    assert not undeclared
    assert not unused
