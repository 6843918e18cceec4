import gzip
import json
from datetime import UTC, datetime
from math import inf, nan

import pytest

from pipeline.core import process_pool
from pipeline.ingestion import executors, staging
from pipeline.readers.shared import bench_serving_requests
from tests.support.shared_store import share_store

RESULT = {
    "date": "20260527-120010",
    "backend": "openai",
    "model_id": "synthetic",
    "num_prompts": 3,
    "request_rate": "inf",
    "max_concurrency": 2,
    "duration": 10.0,
    "completed": 2,
    "total_input_tokens": 30,
    "total_output_tokens": 4,
    "request_throughput": 0.2,
    "request_goodput:": 0.1,
    "output_throughput": 0.4,
    "mean_ttft_ms": 150.0,
    "median_ttft_ms": 150.0,
    "p99.9_ttft_ms": 199.9,
    "mean_tpot_ms": 30.0,
    "mean_itl_ms": 30.0,
}
DETAILED_RESULT = RESULT | {
    "input_lens": [10, 20, 30],
    "output_lens": [3, 1, 0],
    "ttfts": [0.1, 0.2, 0.0],
    "itls": [[0.02, 0.04], [], []],
    "generated_texts": ["private reply", "b", ""],
    "errors": ["", "", "Traceback: private prompt\naiohttp.ClientConnectorError: refused"],
}
REQUESTS_SQL = """
    select ok, error_kind, ttft_s, round(tpot_s, 9), round(latency_s, 9), itl_s, output_tokens
    from requests order by position
"""
EXPECTED_REQUESTS = [
    (True, None, 0.1, 0.03, 0.16, [0.02, 0.04], 3),
    (True, None, 0.2, None, 0.2, [], 1),
    (False, "ClientConnectorError", None, None, None, [], None),
]


def fetch_metrics(workspace):
    return dict(
        workspace.fetch_rows("select metric || ' ' || statistic, value from reported_metrics")
    )


def make_result(case):
    """Return `RESULT` with a date, and so a `run_id`, that is unique to `case`."""
    return RESULT | {"date": f"20260527-13{case.index:02}10"}


def make_detailed_result(case):
    return DETAILED_RESULT | make_result(case)


@share_store
def test_reader_adds_run_and_metrics_in_seconds(case):
    case.write_file("tp4/rep2/result.json", RESULT)
    yield
    assert case.fetch_rows(
        "select tool, model, config, rep, request_rate, concurrency from runs"
    ) == [("vllm", "synthetic", "tp4", 2, inf, 2)]
    start = datetime(2026, 5, 27, 12, tzinfo=UTC)
    assert case.fetch_scalar("select epoch(started_at) from runs") == start.timestamp()
    expected = {
        "n_requests total": 3,
        "n_failed total": 1,
        "input_tokens mean": 15,
        "goodput_requests_per_s mean": 0.1,
        "ttft_s p50": 0.15,
        "ttft_s p99.9": 199.9 / 1000,
    }
    assert expected.items() <= fetch_metrics(case).items()


def quote_values(value):
    return [quote_values(item) for item in value] if isinstance(value, list) else str(value)


@share_store
def test_run_id_is_independent_of_serialization(case):
    content_by_name = {
        "plain.json": make_detailed_result(case),
        "windows.json": "\ufeff"
        + json.dumps(make_detailed_result(case), indent=4).replace("\n", "\r\n"),
        "sorted.json": json.dumps([make_detailed_result(case)], sort_keys=True, indent=0),
        "quoted.json": {
            key: quote_values(value) for key, value in make_detailed_result(case).items()
        },
        "python.json": make_detailed_result(case) | {"request_rate": inf, "rtfx": nan},
        "compressed.json.gz": gzip.compress(json.dumps(make_detailed_result(case)).encode()),
        "summary_only.json": make_result(case),
    }
    for name, content in content_by_name.items():
        case.write_file(name, content)
    yield
    assert case.fetch_rows("select distinct status, reject_count from sources") == [("ingested", 0)]
    assert case.fetch_scalar("select count(*) from runs") == 1
    assert case.fetch_rows(REQUESTS_SQL) == EXPECTED_REQUESTS


@share_store
def test_timings_are_null_when_all_requests_fail(case):
    zeros = {
        key: 0.0 for key in make_result(case) if key.endswith(("_ms", "throughput", "_tokens"))
    }
    case.write_file("a.json", make_result(case) | zeros | {"completed": 0, "failed": 3})
    yield
    assert case.fetch_rows(
        "select n_requests, n_success, ttft_p50_s, tpot_mean_s from run_summary"
    ) == [(3, 0, None, None)]


@share_store
def test_unmeasured_ttft_makes_ttft_and_tpot_null(case):
    case.write_file("all.json", make_result(case) | {"mean_ttft_ms": 0.0, "median_ttft_ms": 0.0})
    case.write_file(
        "one.json", make_detailed_result(case) | {"ttfts": [0.0, 0.2, 0.0], "mean_ttft_ms": 100.0}
    )
    yield
    assert case.fetch_rows(
        "select config, ttft_mean_s, tpot_mean_s from run_summary order by all"
    ) == [
        ("all", None, None),
        ("one", 0.2, None),
    ]


@share_store
def test_reader_drops_first_itl_that_duplicates_ttft(case):
    itls = [[0.099999, 0.02, 0.04], [0.199999], []]
    case.write_file("a.json", make_detailed_result(case) | {"itls": itls, "mean_itl_ms": 90.0})
    yield
    assert case.fetch_rows(REQUESTS_SQL) == EXPECTED_REQUESTS
    assert case.fetch_scalar("select itl_mean_s from run_summary") == pytest.approx(0.03)


@share_store
def test_reader_keeps_first_itl_that_equals_ttft_by_coincidence(case):
    case.write_file("a.json", make_detailed_result(case) | {"itls": [[0.1, 0.1], [], []]})
    yield
    assert case.fetch_scalar("select latency_s from requests where position = 1") == pytest.approx(
        0.3
    )


@share_store
def test_reader_uses_measured_latencies_and_start_times(case):
    case.write_file(
        "a.json",
        make_detailed_result(case) | {"latencies": [0.3, 0.25, 0], "start_times": [7.0, 8.0, 9.0]},
    )
    case.write_file("b.json", make_result(case) | {"duration": 11.0, "latencies": [0.5, 0.0, 0.7]})
    yield
    from_sql = "from requests join runs using (run_id) where config = '{}' order by position"
    assert case.fetch_rows(
        f"select latency_s, clock_s, requests.started_at {from_sql.format('a')}"
    ) == [
        (0.3, 7, None),
        (0.25, 8, None),
        (None, 9, None),
    ]
    assert case.fetch_rows(f"select ok {from_sql.format('b')}") == [(True,), (False,), (True,)]


@share_store
def test_labels_exclude_result_keys(case):
    case.write_file("a.json", make_detailed_result(case) | {"start_times": [7.0, 8.0, 9.0]})
    yield
    assert case.fetch_scalar("select labels from runs").keys() == {"backend", "num_prompts"}


@share_store
def test_reader_detects_failure_with_empty_error(case):
    case.write_file("a.json", make_detailed_result(case) | {"errors": ["", "", ""]})
    yield
    assert case.fetch_rows(REQUESTS_SQL)[2][:2] == (False, "other")


@pytest.mark.parametrize(
    ("name", "items"),
    [("output_lens", [3, 3.7, 0]), ("ttfts", [0.1, True, 0]), ("itls", [[0.02], [-1.0], []])],
)
@share_store
def test_reader_rejects_only_the_request_with_invalid_item(case, name, items):
    case.write_file("a.json", make_detailed_result(case) | {name: items})
    yield
    assert case.fetch_rows("select position from requests order by all") == [(1,), (3,)]
    assert case.fetch_scalar("select reason from rejects").startswith(f"request 2: {name} item")


@share_store
def test_reader_keeps_summary_when_array_lengths_differ(case):
    case.write_file("a.json", make_detailed_result(case) | {"ttfts": [0.1]})
    yield
    assert case.fetch_rows(REQUESTS_SQL) == []
    assert "differ in length" in case.fetch_scalar("select reason from rejects")
    assert fetch_metrics(case)["ttft_s mean"] == 0.15


@share_store
def test_reader_rejects_only_the_invalid_appended_runs(case):
    truncated_line, second_result = (
        json.dumps(make_result(case))[:90],
        make_result(case) | {"duration": 12.0},
    )
    case.write_file(
        "a.txt",
        [
            make_result(case),
            truncated_line,
            second_result,
            make_result(case) | {"completed": 2.5},
            make_result(case),
        ],
    )
    yield
    assert case.fetch_scalar("select count(*) from runs") == 2
    assert case.fetch_rows("select line from rejects order by all") == [(2,), (4,)]


@share_store
def test_appended_runs_are_grouped_by_workload_and_config(case):
    changes = [
        {"tp": "4", "seed": "1"},
        {"tp": "4", "seed": "2"},
        {"tp": "8"},
        {"tp": "4", "total_input_tokens": 3000},
    ]
    case.write_file("a.json", [make_result(case) | change for change in changes])
    yield
    assert case.fetch_rows(
        "select config, workload, count(*) from runs group by all order by all"
    ) == [
        ("a/tp=4", "~15/2", 2),
        ("a/tp=4", "~1500/2", 1),
        ("a/tp=8", "~15/2", 1),
    ]


def fetch_by_config(workspace, column, relation="runs"):
    return dict(workspace.fetch_rows(f"select config, {column} from {relation}"))


@share_store
def test_labels_are_settings_and_never_results(case):
    results = {
        "steady_state": {"output_throughput": 1.5},
        "failed_requests": [{"error": "private"}],
        "future_score": 0.25,
    }
    settings = {"spec_decode_method": "eagle", "total_gpus": "4", "burstiness": 0.5, "tp": 2}
    case.write_file("plain.json", make_result(case) | results | settings)
    swept = (
        make_result(case) | results | {"run_number": 0, "swept_size": 8, "swept_config": {"k": 3}}
    )
    case.write_file("named/run=0.json", swept)
    case.write_file(
        "SERVE--swept_size=9/run=0.json",
        json.dumps(swept | {"swept_size": 9}, sort_keys=True),
    )
    yield
    custom_keys = [
        sorted(labels.keys() - {"backend", "num_prompts"})
        for (labels,) in case.fetch_rows("select labels from runs")
    ]
    assert sorted(custom_keys) == [sorted(settings), ["swept_config", "swept_size"], ["swept_size"]]


@share_store
def test_load_of_multi_turn_and_ramp_up_runs(case):
    multi_turn = {"multi_turn_concurrency": 8, "conversations_completed": 1, "num_prompts": None}
    case.write_file("chat.json", make_result(case) | multi_turn | {"max_concurrency": None})
    case.write_file(
        "ramp.json", make_result(case) | {"ramp_up_strategy": "linear", "ramp_up_end_rps": 8}
    )
    yield
    assert fetch_by_config(case, "concurrency") == {"chat": 8, "ramp": 2}
    assert case.fetch_rows(
        "select request_rate, request_count, labels['ramp_up_end_rps'] from runs"
        " where config = 'ramp'"
    ) == [(None, 3, "8")]


@share_store
def test_uncounted_input_tokens_are_null_or_recomputed(case):
    uncounted = {"total_input_tokens": 0, "total_token_throughput": 0.4}
    case.write_file("brief.json", make_result(case) | uncounted)
    case.write_file("full.json", make_detailed_result(case) | uncounted | {"duration": 2.0})
    yield
    assert fetch_by_config(case, "[mean_input_tokens, total_tokens_per_s]", "run_summary") == {
        "brief": [None, None],
        "full": [15, 17],
    }


@share_store
def test_reader_reports_queue_times(case):
    case.write_file("a.json", make_result(case) | {"queue_times": [0, 3.0, None]})
    yield
    assert {"queue_s mean": 1.5, "queue_s max": 3}.items() <= fetch_metrics(case).items()


@share_store
def test_only_broken_results_fail(case):
    content_by_name = {
        "result.pytorch.json": json.dumps(
            [{"metric": {"benchmark_values": [1], "extra_info": make_result(case)}}]
        ),
        "environment.json": '{"date": "today", "packages": [',
        "cut_early.json": json.dumps(make_result(case))[:25],
        "cut_later.json": json.dumps(make_result(case), sort_keys=True)[:-40],
        "labels.json": make_result(case) | {f"key{index}": "value" for index in range(501)},
    }
    for name, content in content_by_name.items():
        case.write_file(name, content)
    yield
    assert dict(case.fetch_rows("select parse_filename(path), status from sources")) == {
        name: "skipped" if index < 2 else "failed" for index, name in enumerate(content_by_name)
    }
    assert "503 labels, which exceeds the limit of 500" in case.fetch_scalar(
        "select reason from sources where path like '%labels.json'"
    )


@share_store
def test_large_itl_lists_are_validated_like_small_ones(case):
    count = 1000
    first_items = [[], [7, 0.5], ["0.5"], None, [-1.0], [1e16], [[0.5]], [True], 0.5, [None], [nan]]
    for index, item in enumerate(first_items):
        arrays = {"output_lens": [3] * count, "itls": [item] + [[0.25, 0.125]] * (count - 1)}
        result = make_result(case) | arrays | {"completed": count, "duration": 1 + index}
        case.write_file(f"{index:02}.json", result)
    nested = {"nested": {"itls": [[9.0]] * 5000}, "output_lens": [2], "itls": [[0.75]]}
    case.write_file("99.json", make_result(case) | nested)
    yield
    assert case.fetch_rows("""
        select itl_s from requests join sources using (source_id) where position = 1 order by path
    """) == [([],), ([7, 0.5],), ([0.5],), (None,), ([0.75],)]
    assert case.fetch_rows("select reason, count(*) from rejects group by all") == [
        ("request 1: itls item is not a list of durations", 7)
    ]
    assert case.fetch_scalar("select count(*) from requests where itl_s = [0.25, 0.125]") == len(
        first_items
    ) * (count - 1)


@share_store
def test_reader_deduplicates_runs_of_sweep_directory(case):
    for limit in (2, 4):
        directory = f"SERVE--max_num_seqs=8-BENCH--max_concurrency={limit}-num_prompts={limit * 5}"
        point = make_result(case) | {
            "max_concurrency": limit,
            "max_num_seqs": 8,
            "num_prompts": limit * 5,
        }
        runs = [point | {"run_number": number, "duration": 9.0 + number} for number in (0, 1)]
        case.write_file(f"e/{directory}/summary.json", json.dumps(runs, indent=4))
        case.write_file(f"e/{directory}/warmup.json", point | {"run_number": -1})
        for run in runs:
            case.write_file(f"e/{directory}/run={run['run_number']}.json", run)
    case.write_file(
        f"e/{directory}/run=2.failure.json", {"error_type": "OSError", "error": "private"}
    )
    case.write_file("e/summary.csv", ",model_id,request_throughput,run_number\n0,m,0.2,0\n")
    yield
    assert case.fetch_rows("""
        select config, parse_filename(path), rep, is_warmup, count(*)
        from runs join sources using (source_id) group by all order by all
    """) == [
        ("e/max_num_seqs=8", "run=0.json", 0, False, 2),
        ("e/max_num_seqs=8", "run=1.json", 1, False, 2),
        ("e/max_num_seqs=8", "warmup.json", None, True, 2),
    ]
    assert (
        case.fetch_scalar("select count(*) from reported_metrics where metric = 'n_success'") == 6
    )
    skipped = case.fetch_rows("select reason from sources where status = 'skipped'")
    assert ["vLLM sweep" in reason for (reason,) in skipped] == [True, True]


def test_metadata_becomes_labels_without_secrets_or_prompts(workspace):
    metadata = {
        "gpu": "H100",
        "api-key": "private",
        "base_url": "http://me:private@host/v1",
        "system_prompt": "private",
        "random-input-len": "10",
        "random-output-len": 3,
    }
    workspace.write_file("a.json", DETAILED_RESULT | metadata)
    workspace.ingest()
    assert workspace.fetch_rows(
        "select labels['gpu'], workload, fixed_output_tokens from runs"
    ) == [("H100", "random 10/3", 3)]
    for path in workspace.store.glob("_current/*/*.parquet"):
        assert "private" not in str(
            workspace.fetch_rows(f"select stored_row::varchar from '{path}' as stored_row")
        )


def test_ingest_starts_processes_only_for_enough_document_bytes(workspace, monkeypatch):
    worker_counts, create_pool = [], process_pool.create_process_pool
    monkeypatch.setattr(
        process_pool, "create_process_pool", lambda n: worker_counts.append(n) or create_pool(n)
    )
    monkeypatch.setattr(executors.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(staging, "MAX_PART_FILES", 1)
    monkeypatch.setattr(executors, "DOCUMENT_BYTES_PER_PROCESS", 500)
    for index in range(3):
        workspace.write_file(f"{index}.log", "text " * 500)
    workspace.ingest(processes=True)
    assert worker_counts == []
    for index in range(3):
        workspace.write_file(f"{index}.json", DETAILED_RESULT | {"duration": 1 + index})
    workspace.ingest(processes=True)
    assert worker_counts == [1]
    assert workspace.fetch_scalar("select count(*) from requests") == 9


def test_public_samples_reproduce_reported_metrics(workspace, samples):
    result = workspace.ingest(samples / "vllm")
    assert (result.failed, result.skipped, result.rejects) == ({}, 0, 0)
    configs = dict(workspace.fetch_rows("select config[:10], count(*) from runs group by all"))
    assert (configs["vllm_sweep"], configs["appended/t"]) == (4, 11)
    assert workspace.fetch_rows("""
        select list(concurrency order by concurrency) from runs where config like '%H100%'
        group by sweep, config, workload
    """) == [([1, 8, 32, 128],)]
    residuals = workspace.fetch_rows("""
        select abs(computed.ttft_p99_s - reported.ttft_p99_s),
            abs(computed.ttft_p50_s - reported.ttft_p50_s),
            abs(computed.tpot_p99_s - reported.tpot_p99_s),
            abs(computed.tpot_p50_s - reported.tpot_p50_s),
            abs(computed.itl_p99_s - reported.itl_p99_s),
            abs(computed.itl_p50_s - reported.itl_p50_s)
        from recomputed_figures as computed join reported_figures as reported using (run_id)
    """)
    assert len(residuals) == 5
    assert max(map(max, residuals)) < 1e-6


@pytest.mark.parametrize("invalid_item", ["slow", -1])
def test_arrays_stay_aligned_across_slices(workspace, monkeypatch, invalid_item):
    monkeypatch.setattr(bench_serving_requests, "REQUESTS_PER_QUERY", 8192)
    count = 20_000
    arrays = {
        "output_lens": [2] * count,
        "ttfts": [float(n) for n in range(1, count + 1)],
        "itls": [[invalid_item] if n == 9000 else [n / 2] for n in range(1, count + 1)],
    }
    workspace.write_file(
        "a.json", json.dumps(RESULT | arrays | {"completed": count}, sort_keys=True)
    )
    workspace.ingest()
    matching = "ttft_s = position and itl_s = [position / 2] and latency_s = position * 1.5"
    assert workspace.fetch_scalar(f"select count(*) from requests where {matching}") == count - 1
    assert workspace.fetch_scalar("select reason from rejects").startswith("request 9000:")


@share_store
def test_summary_that_only_nests_results_is_skipped(case):
    case.write_file("summary.json", {"title": "synthetic", "runs": {"a": RESULT}})
    yield
    assert case.fetch_rows("select status, reason from sources") == [
        ("skipped", "JSON of no known format")
    ]
