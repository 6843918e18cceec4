"""The stored aggregates equal their queries over the rows, and only changed runs are computed."""

import gzip
import random
import re

import duckdb
import pytest

import pipeline
from pipeline.database import sql_catalog
from pipeline.ingestion import aggregate_runner, staging
from pipeline.store import aggregates, parts
from pipeline.store.manifest import read_header
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run
from tests.support.serving_builders import make_vllm_result
from tests.support.workspace import PROJECT


def normalize_value(value):
    """Round floats, whose last digits depend on the order of a sum."""
    if isinstance(value, dict):
        return {key: normalize_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [normalize_value(item) for item in value]
    return f"{value:.10g}" if isinstance(value, float) else value


def fetch_relation(connection, name):
    relation = connection.table(name)
    rows = normalize_value(relation.to_arrow_table().to_pylist())
    return relation.columns, list(map(str, relation.types)), sorted(map(str, rows))


def assert_aggregates_match_rows(store):
    assert aggregates.find_aggregate_parts(read_header(store / "_current").parts)
    with pipeline.connect(store) as connection:
        for name in (*sql_catalog.list_aggregate_names(), *aggregates.MATERIALIZED_VIEWS):
            # Its inputs are stored too, and are checked in their own iteration.
            sql = sql_catalog.load_queries()[name].sql
            connection.execute(
                f"create or replace table expected as from ({sql}\n) where run_id is not null"
            )
            assert fetch_relation(connection, name) == fetch_relation(connection, "expected"), name


@pytest.fixture
def batch_sizes(monkeypatch):
    """The number of runs in each batch that is aggregated."""
    sizes, aggregate_batch = [], aggregate_runner.AggregateRunner._aggregate_batch

    def record_batch(runner, batch, output_paths):
        if "_run_counts" in output_paths:
            sizes.append(len(batch.run_ids))
        aggregate_batch(runner, batch, output_paths)

    monkeypatch.setattr(aggregate_runner.AggregateRunner, "_aggregate_batch", record_batch)
    return sizes


def write_result(workspace, name, ttft_s):
    return workspace.write_file(f"{name}/result.json", make_vllm_result((ttft_s, 0.2, 0.6)))


def apply_random_change(workspace, rng):
    rep, value = rng.randint(1, 4), rng.randint(1, 90)
    paths = sorted(path for path in workspace.raw.rglob("*") if path.is_file())
    rows = [make_request(10 * rep + n, latency_s=1 + rng.random()) for n in range(3)]
    snapshots = [make_snapshot(10 * rep + n / 2, value + n) for n in range(8)]
    match rng.choice(["result", "rows", "summary", "kv", "recording", "copy", "delete", "rule"]):
        case "result":
            write_result(workspace, f"config{rep}", value / 100)
        case "rows":
            write_run(workspace, rep=rep, rows=rows)
        case "summary":
            write_run(workspace, rep=rep, summary=make_summary(rng.randint(2, 4), value))
        case "kv":
            write_run(workspace, rep=rep, instances=[snapshots] * rng.randint(1, 2))
        case "recording":
            workspace.write_file("kv.jsonl", [make_snapshot(n, value) for n in range(60)])
        case "copy" if paths:
            path = rng.choice(paths)
            if path.suffix != ".gz":
                path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        case "delete":
            for path in rng.sample(paths, min(2, len(paths))):
                path.unlink()
        case "rule":
            label = rng.choice(["concurrency", "request_rate", "request_count", "gpu_count"])
            workspace.write_settings(f"[[paths]]\nlabels = {{ {label} = {value} }}")


def test_aggregates_match_rows_after_random_changes(workspace, monkeypatch, pytestconfig):
    monkeypatch.setattr(staging, "MAX_PART_FILES", 2)
    monkeypatch.setattr(parts, "MERGE_COUNT", 4)
    rng = random.Random(12)
    for step in range(4 + pytestconfig.getoption("trials")):
        for _ in range(rng.randint(2, 4) if step else 12):
            apply_random_change(workspace, rng)
        workspace.ingest(workspace.raw, allow_removals=True)
        assert_aggregates_match_rows(workspace.store)


def test_aggregates_match_rows_for_every_format_in_several_batches(
    workspace, monkeypatch, batch_sizes
):
    monkeypatch.setattr(aggregate_runner, "MAX_BATCH_BYTES", 20_000)
    workspace.ingest(PROJECT / "tests/fixtures/raw")
    assert len(batch_sizes) > 1
    assert_aggregates_match_rows(workspace.store)


def test_commit_aggregates_only_changed_runs_and_links_other_parts(workspace, batch_sizes):
    def get_inodes():
        return {p.stat().st_ino for p in workspace.store.glob("_current/_request_aggregates/*")}

    for index in range(4):
        write_result(workspace, f"config{index}", index / 10 + 0.1)
    workspace.ingest()
    first_inodes = get_inodes()
    path = write_result(workspace, "added", 0.9)
    workspace.ingest()
    assert first_inodes < get_inodes()
    workspace.write_settings('[[paths]]\nmatch = "config1"\nlabels = { concurrency = 3 }')
    workspace.ingest()
    path.unlink()
    workspace.ingest()
    assert batch_sizes == [4, 1, 1]
    assert_aggregates_match_rows(workspace.store)


def test_changed_definition_is_computed_by_connect_until_next_commit(
    workspace, monkeypatch, batch_sizes
):
    write_result(workspace, "first", 0.1)
    workspace.ingest()
    added = sql_catalog.Query("_counts", "select run_id, count(*) as n from requests group by all")
    monkeypatch.setitem(sql_catalog.load_queries("aggregates"), added.name, added)
    assert workspace.fetch_scalar("select n from _counts") == 3
    monkeypatch.setattr("pipeline.store.connection.MAX_EAGER_STORE_BYTES", 0)
    workspace.close_connection()
    assert workspace.fetch_scalar("select n from _counts") == 3
    workspace.ingest()
    assert batch_sizes == [1, 1]
    assert duckdb.sql(
        f"select n from '{workspace.store}/_current/_counts/*.parquet'"
    ).fetchall() == [(3,)]


def test_ingest_rebuilds_corrupt_aggregate_without_reading_raw_files(workspace):
    write_result(workspace, "first", 0.1)
    workspace.ingest()
    next(workspace.store.glob("_current/_request_aggregates/*")).write_bytes(b"corrupt")
    assert workspace.ingest().read == 0
    assert_aggregates_match_rows(workspace.store)


def test_summaries_do_not_read_row_tables(workspace):
    write_result(workspace, "first", 0.1)
    write_run(workspace, instances=[[make_snapshot(0, 40)]], rows=[make_request()])
    workspace.ingest()
    with pipeline.connect(workspace.store) as connection:

        def explain_query(sql):
            return connection.execute(f"explain (analyze, format json) {sql}").fetchall()[0][1]

        for name in ("run_summary", "run_checks", "run_concurrency", "pareto", "history"):
            directories = set(re.findall(r"/(\w+)/[\d-]+\.parquet", explain_query(f"from {name}")))
            assert directories
            assert not directories & {"requests", "reported_metrics", "kv_snapshots"}, name
        assert "quantile_cont" in explain_query("from config_summary")
        assert "quantile_cont" not in explain_query("select ttft_p50_s from config_summary")


def test_run_beyond_memory_limit_fails_with_its_path_and_keeps_the_store(workspace):
    write_result(workspace, "small", 0.1)
    workspace.ingest()
    result = make_vllm_result([0.1] * 3000, [2] * 3000) | {"itls": [[1] * 3000] * 3000}
    workspace.write_file("large/result.json", result)
    workspace.write_settings('memory_limit = "96MB"')
    with pytest.raises(pipeline.PipelineError, match=r"large/result\.json: .* memory_limit"):
        workspace.ingest()
    assert workspace.fetch_scalar("select count(*) from run_summary") == 1
