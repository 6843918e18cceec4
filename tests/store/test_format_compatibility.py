"""A store of any format keeps all its rows. See `tests/fixtures/stores/README.md`."""

import json
import shutil

import pytest

import pipeline
from pipeline import readers
from pipeline.database import sql_catalog
from pipeline.store.manifest import FORMAT, read_header
from tests.store.fixture_writer import STORES_DIRECTORY, fetch_text_rows, write_store_fixture
from tests.support.mb5_builders import make_snapshot


def install_store(workspace, store_format):
    """Copy a store fixture into the workspace, and return its expected rows."""
    directory, name = STORES_DIRECTORY, f"format-{store_format}"
    if store_format == FORMAT and not (directory / name).exists():
        directory = workspace.directory
        write_store_fixture(directory)
    shutil.copytree(directory / name, workspace.store, symlinks=True)
    return json.loads((directory / f"{name}.json").read_text())


def drop_derived_columns(expected):
    """Drop the columns that the current grouping may derive differently from an older one.

    These are a run's inferred dimensions, and the choice among duplicate files.
    """
    result = {}
    for table_name, (names, *rows) in expected.items():
        dropped = {"source_id"} if "run_id" in names else set()
        if table_name == "runs":
            dropped |= {"config", "base_config", "sweep", "workload", "labels", "settings"}
        indexes = [index for index, name in enumerate(names) if name not in dropped]
        result[table_name] = [[row[index] for index in indexes] for row in (names, *rows)]
    return result


def assert_rows_equal(workspace, expected):
    with pipeline.connect(workspace.store) as connection:
        for table_name, (column_names, *rows) in expected.items():
            actual_rows = fetch_text_rows(connection, table_name, column_names)
            assert sorted(actual_rows, key=str) == sorted(rows, key=str), table_name


def get_modification_times(directory):
    return {path: path.lstat().st_mtime_ns for path in (directory, *directory.rglob("*"))}


@pytest.mark.parametrize("store_format", range(1, FORMAT + 1))
def test_store_keeps_all_rows_without_raw_files(workspace, monkeypatch, store_format):
    expected = install_store(workspace, store_format)
    if store_format < FORMAT:
        expected = drop_derived_columns(expected)
    modification_times = get_modification_times(workspace.store)
    assert_rows_equal(workspace, expected)
    with pipeline.connect(workspace.store) as connection:
        for (view,) in connection.sql("show tables").fetchall():
            connection.sql(f"from {view}").fetchall()
    assert get_modification_times(workspace.store) == modification_times

    stored_versions = read_header(workspace.store / "_current").fingerprint.reader_versions
    for name, version in readers.VERSIONS.items():
        monkeypatch.setitem(readers.VERSIONS, name, version + 1)
    with pytest.raises(pipeline.PipelineError, match="is missing"):
        workspace.ingest()
    header = read_header(workspace.store / "_current")
    assert (header.format, header.fingerprint.reader_versions) == (FORMAT, stored_versions)
    assert_rows_equal(workspace, expected)


def test_ingest_migrates_format_1_while_reading_new_files(workspace):
    install_store(workspace, 1)
    workspace.write_file("kv.jsonl", [make_snapshot(0, 7)])
    workspace.ingest(workspace.raw, allow_removals=True)
    assert read_header(workspace.store / "_current").format == FORMAT
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_connect_applies_current_derivation_to_format_1(workspace, monkeypatch):
    install_store(workspace, 1)
    assert workspace.fetch_scalar("select count(*) from requests") > 0
    queries = sql_catalog.load_queries("commit")
    changed_queries = {
        "run_facts": f"select * replace ('changed' as path) from ({queries['run_facts'].sql})",
        "row_assignments": f"""
            from ({queries["row_assignments"].sql}) where false
            union all by name
            select source_id, run_id as read_as, true as is_hidden from _partial_runs
        """,
    }
    for name, sql in changed_queries.items():
        monkeypatch.setitem(queries, name, sql_catalog.Query(name, sql))
    workspace.close_connection()
    assert workspace.fetch_rows("select distinct config from runs") == [("changed",)]
    assert workspace.fetch_scalar("select count(*) from requests") == 0

    tables_before_migration = workspace.fetch_tables()
    with pytest.raises(pipeline.PipelineError, match="is missing"):
        workspace.ingest()
    assert workspace.fetch_tables() == tables_before_migration
