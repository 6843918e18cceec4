"""Aggregation of server metrics into snapshots, and their assignment to runs. Synthetic data."""

import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.producers.prometheus_metrics import Sample, build_snapshots
from tests.support.serving_builders import START_NS, make_aiperf_request

START_S = START_NS // 10**9
URL = "http://me:hunter2@gpu1:8000/metrics"
LEGACY_GAUGE, CURRENT_GAUGE = "vllm:gpu_cache_usage_perc", "vllm:kv_cache_usage_perc"
TABLES = ("runs", "kv_snapshots")
ROWS_SQL = "select t::varchar from {} as t order by 1"
COUNTS_SQL = "select config, count(*) from kv_snapshots left join runs using (run_id) group by all"


@pytest.mark.parametrize(
    "names",
    [[LEGACY_GAUGE], [CURRENT_GAUGE], [LEGACY_GAUGE, CURRENT_GAUGE], ["sglang_token_usage"]],
)
def test_build_snapshots_merges_gauge_aliases(names):
    snapshots = build_snapshots("a", [Sample(name, {}, 0.4) for name in names])
    assert snapshots == [{"instance": "a", "used_frac": 0.4}]


def test_build_snapshots_merges_tensor_ranks_and_separates_data_ranks():
    per_rank = {
        "token_usage": 0.5,
        "max_total_num_tokens": 1000,
        "num_queue_reqs": 2,
        "num_decode_prealloc_queue_reqs": 1,
        "num_retracted_requests_total": 4,
    }
    samples = [
        Sample(f"sglang:{name}", {"dp_rank": data_rank, "tp_rank": tensor_rank}, value)
        for name, value in per_rank.items()
        for data_rank in "01"
        for tensor_rank in "0123"
    ]
    samples += [Sample("sglang:cached_tokens_total", {"cache_source": s}, 10) for s in "ab"]
    expected = {"used_frac": 0.5, "total_blocks": 1000, "waiting": 3, "preemption_count": 4}
    assert build_snapshots("a", samples) == [
        {"instance": "a#0", **expected, "prefix_hit_tokens": 20},
        {"instance": "a#1", **expected},
    ]


def test_build_snapshots_separates_gateway_workers():
    samples = [
        Sample("sglang_token_usage", {"worker_addr": f"http://{host}:30000"}, used_frac)
        for host, used_frac in (("a", 0.9), ("b", 0.1))
    ]
    assert build_snapshots("gateway", samples) == [
        {"instance": "a:30000", "used_frac": 0.9},
        {"instance": "b:30000", "used_frac": 0.1},
    ]


def test_build_snapshots_divides_vllm_blocks_among_engines():
    samples = [
        Sample(name, {"engine": engine, "num_gpu_blocks": "2000"}, 0.5)
        for name in (CURRENT_GAUGE, "vllm:cache_config_info")
        for engine in "01"
    ]
    assert [row["total_blocks"] for row in build_snapshots("a", samples)] == [1000, 1000]


@pytest.mark.parametrize(
    "gauges",
    [
        {"sglang:token_usage": 0.95, "sglang:mamba_usage": 0.95, "sglang:full_token_usage": 0.1},
        {"sglang:token_usage": 0.1, "sglang:mamba_usage": 0, "sglang:full_token_usage": 0},
        {"trtllm_kv_cache_utilization": 0.1},
        {"dynamo_component_kvstats_gpu_cache_usage_percent": 0.1},
        {"dynamo_component_gpu_cache_usage_percent": 0.3, CURRENT_GAUGE: 0.1},
    ],
)
def test_build_snapshots_selects_gauge_of_kv_pool(gauges):
    samples = [Sample(name, {}, value) for name, value in gauges.items()]
    assert build_snapshots("a", samples) == [{"instance": "a", "used_frac": 0.1}]


def test_build_snapshots_skips_nan_gauge():
    assert build_snapshots("a", [Sample(CURRENT_GAUGE, {}, float("nan"))]) == []


def make_scrape(second, used_frac, **overrides):
    metrics = {
        CURRENT_GAUGE: [{"labels": {"engine": engine}, "value": used_frac} for engine in "01"],
        "vllm:num_preemptions": [{"labels": {"engine": "0"}, "value": 2.0}],
        "vllm:e2e_request_latency_seconds": [{"buckets": {"1": 1}, "sum": 1, "count": 1}],
    }
    clock_ns = START_NS + second * 10**9
    return {"endpoint_url": URL, "timestamp_ns": clock_ns, "metrics": metrics, **overrides}


def write_parquet(path, scrapes):
    info = [{"labels": {"engine": e, "num_gpu_blocks": "200"}, "value": 1.0} for e in "01"]
    rows = [
        {**scrape, "metrics": None, "metric_name": name, "num_gpu_blocks": None}
        | {"value": series.get("value"), "engine": None, **series.get("labels", {})}
        for scrape in scrapes
        for name, all_series in (scrape["metrics"] | {"vllm:cache_config_info": info}).items()
        for series in all_series
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)


def test_aiperf_scrapes_join_their_run_and_deduplicate_exports(workspace):
    scrapes = [make_scrape(1, 0.2), make_scrape(2, 0.6)]
    warmup_scrape = make_scrape(0, 0.9, benchmark_phase="warmup")
    workspace.write_file("a/profile_export.jsonl", [make_aiperf_request(1)])
    lines = workspace.write_file("a/server_metrics_export.jsonl", [warmup_scrape, *scrapes])
    instances = """
        select config, instance, snapshot_count, total_blocks, peak_frac
        from kv_instances join runs using (run_id) order by all
    """
    workspace.ingest()
    assert workspace.fetch_rows(instances) == [("a", f"gpu1:8000#{n}", 2, None, 0.6) for n in "01"]

    write_parquet(lines.with_suffix(".parquet"), scrapes)
    workspace.ingest()
    assert workspace.fetch_rows(instances) == [("a", f"gpu1:8000#{n}", 2, 100, 0.6) for n in "01"]
    assert workspace.fetch_rows("select pool_frac from kv_timeline order by elapsed_s") == [
        (0.2,),
        (0.6,),
    ]
    assert workspace.fetch_scalar("select max(preemption_count) from kv_snapshots") == 2


def test_invalid_scrape_rejects_only_its_line_or_file(workspace):
    path = workspace.write_file(
        "a/a.jsonl", [make_scrape(0, "0.5"), make_scrape(1, "hunter2"), '{"endpoint_url": "']
    )
    workspace.write_file("b/b.jsonl", [make_scrape(0, 0) | {"metrics": {}}])
    write_parquet(parquet_path := path.with_name("truncated.parquet"), [make_scrape(0, 0.5)])
    parquet_path.write_bytes(parquet_path.read_bytes()[:-20])
    workspace.ingest()
    assert workspace.fetch_rows("select kind, line from problems order by all") == [
        ("failed", None),
        ("rejected", 2),
        ("rejected", 3),
        ("skipped", None),
    ]
    assert "hunter2" not in str(workspace.fetch_rows("from problems"))
    assert workspace.fetch_rows("select distinct used_frac from kv_snapshots") == [(0.5,)]


def test_reader_requires_used_blocks_or_valid_fraction(workspace):
    records = [{"used_blocks": 1}, {"used_frac": 0.5}, {"total_blocks": 4}, {"used_frac": 50}]
    workspace.write_file("kv.jsonl", [{"t_unix": START_S, **record} for record in records])
    workspace.ingest()
    assert workspace.fetch_rows("select line, reason from rejects order by line") == [
        (3, "used_blocks is missing"),
        (4, "used_frac is not a fraction: 50"),
    ]


def write_recording(workspace, name, seconds):
    workspace.write_file(
        name, [{"t_unix": START_S + s, "instance": "i", "used_frac": 0.5} for s in seconds]
    )


def write_run(workspace, directory, first_s, last_s):
    """Write a run whose last response ends 0.5 s after `last_s`."""
    workspace.write_file(
        f"{directory}/profile_export.jsonl",
        [make_aiperf_request(first_s), make_aiperf_request(last_s)],
    )


def count_assigned_snapshots(workspace):
    """Return snapshot counts by config, and assert that incremental and full ingests agree."""
    rebuilt_store, contents = workspace.directory / "rebuilt_store", []
    shutil.rmtree(rebuilt_store, ignore_errors=True)
    is_incremental = workspace.store.exists()
    for store in (workspace.store, rebuilt_store) if is_incremental else (workspace.store,):
        pipeline.ingest(store=store, allow_removals=True)
        with pipeline.connect(store) as connection:
            contents.append(
                [connection.execute(ROWS_SQL.format(name)).fetchall() for name in TABLES]
            )
            counts = connection.execute(COUNTS_SQL).fetchall()
    assert not is_incremental or contents[0] == contents[1]
    return dict(counts)


def test_recording_is_reassigned_when_runs_are_added_or_removed(workspace):
    write_recording(workspace, "x/kv.jsonl", range(100))
    assert count_assigned_snapshots(workspace) == {"x/kv": 100}
    assert workspace.fetch_rows('select "check" from _kv_checks') == [("snapshots_alone",)]

    write_run(workspace, "x/a", 10, 19)
    write_run(workspace, "x/b", 50, 54)
    write_run(workspace, "x/ends_later", 90, 200)
    assert count_assigned_snapshots(workspace) == {"x/a": 10, "x/b": 5, None: 85}

    write_run(workspace, "x", 500, 501)
    assert count_assigned_snapshots(workspace) == {"x": 100}

    (workspace.raw / "x/profile_export.jsonl").unlink()
    shutil.rmtree(workspace.raw / "x/a")
    shutil.rmtree(workspace.raw / "x/b")
    assert count_assigned_snapshots(workspace) == {"x/kv": 100}


def test_recordings_do_not_cover_the_gap_between_them(workspace):
    write_recording(workspace, "monday.jsonl", range(10))
    write_recording(workspace, "friday.jsonl", range(100, 110))
    write_run(workspace, "early", 2, 4)
    write_run(workspace, "between", 50, 54)
    assert count_assigned_snapshots(workspace) == {"early": 3, None: 7, "friday": 10}


def test_recording_is_not_assigned_to_run_with_snapshots(workspace):
    write_run(workspace, "a", 1, 2)
    workspace.write_file("a/server_metrics_export.jsonl", [make_scrape(1, 0.2)])
    write_recording(workspace, "a/kv.jsonl", range(5))
    write_run(workspace, "other_machine", 1, 2)
    assert count_assigned_snapshots(workspace) == {"a": 2, "a/kv": 5}


def test_recording_is_assigned_to_replay_in_same_directory(workspace):
    workspace.write_file("t_8C_rep1/replay_metrics.jsonl", [{"request_id": "r", "latency_s": 1}])
    write_recording(workspace, "t_8C_rep1/kv.jsonl", range(5))
    assert count_assigned_snapshots(workspace) == {"8C": 5}


def write_vllm_run(workspace, directory, last_s, utc_offset_s=0):
    """Write a run of 60 s that ends at `last_s`, dated on a clock that is `utc_offset_s` ahead."""
    date = datetime.fromtimestamp(START_S + last_s + utc_offset_s, UTC)
    result = {"model_id": "m", "duration": 60, "completed": 4, "request_throughput": last_s}
    workspace.write_file(f"{directory}/result.json", result | {"date": f"{date:%Y%m%d-%H%M%S}"})


def test_recording_needs_timezone_when_local_times_are_ambiguous(workspace):
    write_recording(workspace, "kv.jsonl", [0, 30, 60, 3600, 3660])
    write_vllm_run(workspace, "early", 60, utc_offset_s=8 * 3600)
    write_vllm_run(workspace, "late", 3660, utc_offset_s=8 * 3600)
    write_vllm_run(workspace, "unrecorded", 60 - 8 * 3600, utc_offset_s=8 * 3600)
    finding_count_sql = """select count(*) from run_checks where "check" = 'unknown_timezone'"""
    assert count_assigned_snapshots(workspace) == {"kv": 5}
    assert workspace.fetch_scalar(finding_count_sql) == 3

    workspace.write_settings('timezone = "Asia/Shanghai"')
    assert count_assigned_snapshots(workspace) == {"early": 3, "late": 2}
    assert workspace.fetch_scalar(finding_count_sql) == 0


def test_recording_matches_utc_runs_without_timezone(workspace):
    write_recording(workspace, "kv.jsonl", [0, 30, 60, 3600, 3660])
    write_vllm_run(workspace, "early", 60)
    write_vllm_run(workspace, "late", 3660)
    assert count_assigned_snapshots(workspace) == {"early": 3, "late": 2}
