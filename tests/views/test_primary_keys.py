"""Primary keys and non-null columns hold on the fixtures and the example data."""

from pathlib import Path

import pytest

import pipeline
from pipeline.tables import PUBLIC_TABLES
from tests.support.snapshots import ingest_fixtures, list_public_relations

PROJECT_DIRECTORY = Path(__file__).parents[2]

# Nulls compare as equal, as in `group by`.
PRIMARY_KEYS = {
    **{table.name: table.primary_key for table in PUBLIC_TABLES},
    "accuracy_confusions": ("run_id", "question_type", "question", "gold", "predicted"),
    "accuracy_summary": ("run_id", "scope", "question_type", "question"),
    "best_load": ("curve_id", "sweep"),
    "complete_runs": ("run_id",),
    "config_summary": ("set_id",),
    "fia_durations": ("source_id", "line"),
    "fia_joined": ("source_id", "line", "variant"),
    "fia_unmatched": ("side", "source_id", "line"),
    "goodput": ("run_id",),
    "goodput_summary": ("set_id",),
    "history": ("series_id", "metric", "night"),
    "impossible_counters": ("source_id", "line"),
    "kernel_busy": ("capture", "rank", "process"),
    "kernel_executions": ("source_id", "line"),
    "kernel_summary": ("capture", "rank", "operator", "op_type", "input_shapes", "input_dtypes"),
    "kv_instances": ("run_id", "instance"),
    "kv_summary": ("run_id",),
    "kv_timeline": ("run_id", "elapsed_s"),
    "measured_requests": ("run_id", "source_id", "position"),
    "metrics": ("metric",),
    "pareto": ("set_id",),
    "pressure_summary": ("run_id",),
    "problems": ("kind", "file", "line", "reason"),
    "recomputed_figures": ("run_id",),
    "repetitions": ("run_id",),
    "reported_figures": ("run_id",),
    "request_pressure": ("run_id", "source_id", "position"),
    "run_checks": ("run_id", "check", "detail"),
    "run_concurrency": ("run_id",),
    "run_summary": ("run_id",),
    "worker_pairs": ("probe_id", "rep", "metric"),
}


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    store = ingest_fixtures(
        tmp_path_factory.mktemp("primary_keys"),
        PROJECT_DIRECTORY / "data/raw/synthetic-example",
        config=PROJECT_DIRECTORY / "pipeline.toml",
    )
    with pipeline.connect(store) as connection:
        # The goodput views are empty unless a limit is set.
        connection.execute("set variable slo_ttft_s = 0.4")
        yield connection


def test_every_public_relation_has_a_key(connection):
    assert list_public_relations(connection) == sorted(PRIMARY_KEYS)


@pytest.mark.parametrize("relation", PRIMARY_KEYS)
def test_primary_key_is_unique(connection, relation):
    key_columns = ", ".join(f'"{column}"' for column in PRIMARY_KEYS[relation])
    key_counts = connection.sql(
        f"select count(*), {key_columns} from {relation} group by all order by 1 desc limit 1"
    ).fetchall()
    assert key_counts, f"{relation} is empty: add a fixture that gives it rows"
    row_count, *key = key_counts[0]
    assert row_count == 1, f"{relation} has {row_count} rows with ({key_columns}) = {key}"


@pytest.mark.parametrize("table", PUBLIC_TABLES, ids=lambda table: table.name)
def test_column_without_null_means_has_no_null(connection, table):
    names = [column.name for column in table.columns if column.null_means is None]
    counts = ", ".join(f'count(*) - count("{name}")' for name in names)
    [null_counts] = connection.sql(f"select {counts} from {table.name}").fetchall()
    assert dict(zip(names, null_counts, strict=True)) == dict.fromkeys(names, 0)
