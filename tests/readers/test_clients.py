"""Readers of the other benchmark clients.

Every serving fixture holds the same synthetic run: in 4 s at concurrency 2, one failure and four
successes of 100 and 11 tokens, with TTFTs of 0.1, 0.2, 0.3 and 0.6 s and TPOTs of a tenth of those.
"""

import gzip
import json
import random
import re
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest

import pipeline
from pipeline.ids import stable_id
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.registry import detect_format, load_readers
from tests.support.snapshots import FIXTURES_DIRECTORY

RAW_FIXTURES = FIXTURES_DIRECTORY / "raw"
SERVING_FORMATS = (
    "aisbench",
    "evalscope",
    "genai_bench",
    "genai_perf",
    "inference_perf",
    "llmperf",
)
FORMATS = (*SERVING_FORMATS, "vllm_offline")


def find_fixture(format_name, pattern):
    [path] = (RAW_FIXTURES / format_name).rglob(pattern)
    return path


def load_fixture(format_name, pattern):
    return json.loads(find_fixture(format_name, pattern).read_text())


def read_file(path):
    """Return the file's error, and its rows by table, without a store."""
    tables, source, readers = defaultdict(list), Source.from_path(path), load_readers()
    output = ReaderOutput(lambda table, batch: tables[table.name].extend(batch.to_pylist()))
    with output.capture_file_errors(source):
        readers[detect_format(source, readers)].read([source], output)
    output.flush()
    return output.file_errors.get(source), tables


def index_metrics(tables):
    return {(row["metric"], row["statistic"]): row["value"] for row in tables["reported_metrics"]}


@pytest.fixture
def parse(workspace):
    """Return a function that reads one file, and returns its first run, metrics and tables."""

    def parse_file(name, content):
        content = json.dumps(content) if isinstance(content, list) else content
        error, tables = read_file(workspace.write_file(name, content))
        assert error is None
        return tables["_partial_runs"][0], index_metrics(tables), tables

    return parse_file


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("clients") / "store"
    result = pipeline.ingest(*(RAW_FIXTURES / name for name in FORMATS), store=store)
    assert (result.failed, result.skipped, result.rejects) == ({}, 0, 0)
    return store


@pytest.fixture(scope="module")
def fetch_rows(store):
    with pipeline.connect(store) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def test_run_summary_is_equal_for_every_serving_client(fetch_rows):
    rows = fetch_rows("""
        select
            tool, n_requests, n_success, wall_clock_s, requests_per_s, output_tokens_per_s,
            total_tokens_per_s, mean_input_tokens, mean_output_tokens, latency_mean_s, ttft_mean_s,
            tpot_mean_s, itl_mean_s, ttft_p50_s
        from run_summary where tool not like 'vllm%' order by tool
    """)
    assert tuple(row[0] for row in rows) == SERVING_FORMATS
    for tool, *values in rows:
        itl_s = 0.15 if tool in ("aisbench", "evalscope") else None
        median_s = 0.3 if tool == "evalscope" else 0.25
        expected = [5, 4, 4, 1, 11, 111, 100, 11, 0.6, 0.3, 0.03, itl_s, median_s]
        assert values == pytest.approx(expected), tool


def test_runs_get_dimensions_and_no_config_from_default_names(fetch_rows):
    rows = fetch_rows("""
        select tool, config, model, workload, concurrency, request_rate, request_count, engine
        from runs order by tool
    """)
    common = ("synthetic/model-7b", "random 100/11", 2, None)
    assert rows == [
        ("aisbench", "aisbench", None, "~100/11 synthetic", 2, None, 5, None),
        ("evalscope", "evalscope", *common, 5, None),
        ("genai_bench", "genai_bench", *common, None, "SGLang"),
        ("genai_perf", "genai_perf", *common, 5, None),
        ("inference_perf", "inference_perf", *common, 5, "vllm"),
        ("llmperf", "llmperf", *common, 5, None),
        ("vllm_latency", "tp2", None, "offline batch", None, None, None, None),
        ("vllm_throughput", "tp2", None, "offline ~110 tokens", None, None, 4, None),
    ]


def test_offline_runs_have_no_output_rate_and_their_own_cohort(fetch_rows):
    assert fetch_rows("""
        select tool, total_tokens_per_s, output_tokens_per_s, latency_p50_s
        from run_summary where tool like 'vllm%' order by tool
    """) == [("vllm_latency", None, None, 0.5), ("vllm_throughput", 111, None, None)]
    assert fetch_rows("""
        select list(tool) from _repetition_sets group by workload_group
        having bool_or(tool like 'vllm%') order by all
    """) == [(["vllm_latency"],), (["vllm_throughput"],)]


def test_run_checks_find_only_the_failed_request(fetch_rows):
    assert fetch_rows("""
        select "check", count(*) from run_checks where "check" != 'likely_twin' group by all
    """) == [("failed_requests", len(SERVING_FORMATS))]


def test_store_has_no_secret_or_text(fetch_rows):
    for table in ("runs", "requests", "sources", "reported_metrics"):
        assert not re.search("sk-synthetic|private text|pickle", str(fetch_rows(f"from {table}")))


def test_genai_perf_keeps_run_id_of_format_1(fetch_rows):
    directory = str(find_fixture("genai_perf", "*.json").parent)
    expected_id = stable_id(directory, "aiperf", "_genai_perf")
    assert fetch_rows("select run_id from runs where tool = 'genai_perf'") == [(expected_id,)]


def test_run_checks_report_summary_that_rows_contradict(workspace):
    edits = {
        "evalscope": ("benchmark_percentile.json", '"ITL (ms)": 150.0', '"ITL (ms)": 50.0'),
        "genai_bench": ("D100*", '"mean": 30.0', '"mean": 33.0'),
        "llmperf": ("*summary.json", 'ttft_s_mean": 0.3', 'ttft_s_mean": 0.4'),
    }
    for name, (pattern, old, new) in edits.items():
        [path] = shutil.copytree(RAW_FIXTURES / name, workspace.raw / name).rglob(pattern)
        path.write_text(path.read_text().replace(old, new))
    workspace.ingest()
    assert workspace.fetch_rows("""
        select tool, split_part(detail, ' is ', 1) from run_checks join runs using (run_id)
        where "check" = 'summary_disagrees' order by all
    """) == [("evalscope", "itl_s p50"), ("genai_bench", "tpot_s mean"), ("llmperf", "ttft_s mean")]


def test_settings_file_applies_to_its_directory_and_is_no_run(workspace):
    config = find_fixture("inference_perf", "config.yaml").read_text()
    stage = load_fixture("inference_perf", "stage*")
    workspace.write_file("unfinished/config.yaml", config)
    for index, rate in enumerate((1.0, 2.0)):
        load = {"count": 5, "requested_rate": rate}
        workspace.write_file(
            f"tp2/stage_{index}_lifecycle_metrics.json", stage | {"load_summary": load}
        )
    workspace.ingest()
    workspace.write_file("tp2/config.yaml", config)
    workspace.ingest()
    assert workspace.fetch_rows("select config, model, request_rate from runs order by all") == [
        ("tp2", "synthetic/model-7b", 1.0),
        ("tp2", "synthetic/model-7b", 2.0),
    ]


def test_genai_perf_reads_flat_layout_without_streaming(parse):
    config = {"subcommand": "profile", "service_kind": "triton", "backend": "vllm", "model": ["m"]}
    config |= {"streaming": False, "request_rate": 2.0, "request_count": 0, "endpoint": "v1"}
    config |= {"synthetic_input_tokens_mean": 100, "output_tokens_mean": -1}
    config |= {"extra_inputs": {"max_tokens": 11}}
    summary = load_fixture("genai_perf", "*.json") | {"input_config": config}
    run, metrics, _ = parse("renamed.json", summary)
    columns = ("tool", "model", "engine", "request_rate", "request_count", "workload")
    assert [run[name] for name in columns] == ["genai_perf", "m", "vllm", 2, None, "random 100/11"]
    assert {metric for metric, _ in metrics}.isdisjoint({"ttft_s", "tpot_s"})


def test_inference_perf_has_no_tpot_before_0_5(parse):
    report = load_fixture("inference_perf", "stage*")
    del report["benchmark_time_seconds"]
    _, metrics, _ = parse("stage_0_lifecycle_metrics.json", report)
    assert (metrics["wall_clock_s", "total"], metrics.get(("tpot_s", "mean"))) == (4, None)


@pytest.mark.parametrize(
    ("other_values", "expected_timings"),
    [
        ({"Average inter-token latency (s)": 0.15}, [0.3, 0.03, 0.15]),
        ({"Average package latency (s)": 0.15}, [0.3, None, None]),
        ({"Average time to first token (s)": 0.6}, [None, None, None]),
        ({"Average time per output token (s)": -1}, [0.3, None, None]),
    ],
)
def test_evalscope_reads_timings_by_version(parse, other_values, expected_timings):
    summary = {"Time taken for tests (s)": 4, "Succeed requests": 4, "Failed requests": 0}
    summary |= {"Average latency (s)": 0.6, "Average time to first token (s)": 0.3}
    summary |= {"Average time per output token (s)": 0.03}
    _, metrics, _ = parse("benchmark_summary.json", summary | other_values)
    timings = [metrics.get((name, "mean")) for name in ("ttft_s", "tpot_s", "itl_s")]
    assert timings == expected_timings


def test_evalscope_rejects_invalid_database_rows(workspace):
    path = workspace.write_file("benchmark_data.db", find_fixture("evalscope", "*.db").read_bytes())
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            update result set latency = 'slow' where rowid = 1;
            update result set inter_token_latencies = '[0.1, -1]' where rowid = 2;
            update result set first_chunk_latency = latency where rowid = 3;
        """)
    _, tables = read_file(path)
    assert sorted(row["line"] for row in tables["rejects"]) == [1, 2]
    rows = [(row["ok"], row["ttft_s"], row["latency_s"]) for row in tables["requests"]]
    assert rows == [(True, None, 0.6), (True, 0.6, 1.2), (False, None, 0.5)]


def test_llmperf_pairs_files_of_leaderboard_layout(parse):
    summary_run, *_ = parse("summary/a.json", load_fixture("llmperf", "*summary.json"))
    requests_run, *_ = parse("individual/a.json", load_fixture("llmperf", "*responses.json"))
    assert (summary_run["run_id"], summary_run["config"]) == (requests_run["run_id"], "a")


def test_genai_bench_drops_placeholder_ttft(parse):
    report = load_fixture("genai_bench", "D100*")
    report["aggregated_metrics"]["stats"]["ttft"] = {"min": 1, "max": 1, "mean": 1}
    _, metrics, tables = parse("run.json", report)
    assert {metric for metric, _ in metrics}.isdisjoint({"ttft_s", "tpot_s"})
    assert {(row["ttft_s"], row["tpot_s"]) for row in tables["requests"]} == {(None, None)}


def test_genai_bench_drops_rows_and_token_rates_when_warm_up_is_trimmed(parse):
    report = load_fixture("genai_bench", "D100*")
    report["aggregated_metrics"]["stats"]["e2e_latency"]["sum"] = 3 * 600
    _, metrics, tables = parse("run.json", report)
    assert (metrics.get(("output_tokens_per_s", "mean")), tables["requests"]) == (None, [])


def test_aisbench_gives_stable_stage_its_own_config(parse):
    text = find_fixture("aisbench", "*.csv").read_text() + "TTFT,stable,1 ms,1 ms,1 ms,2\n"
    *_, tables = parse("gsm8k.csv", text)
    assert [run["config"] for run in tables["_partial_runs"]] == ["", "stable"]


@pytest.mark.parametrize(
    ("name", "content", "producer"),
    [
        ("profile_export_genai_perf.csv", "Metric,avg,min\n", "GenAI-Perf"),
        ("inputs.json", {"data": [{"payload": [{"model": "m"}]}]}, "GenAI-Perf"),
        ("per_request_lifecycle_metrics.json", '[{"start_time": 1}]', "inference-perf"),
        ("stage_0_session_lifecycle_metrics.json", {"num_sessions": 1}, "inference-perf"),
        ("adapter_a_lifecycle_metrics.json", {"load_summary": 1, "successes": 1}, "inference-perf"),
        ("benchmark_report_0.yaml", "version: '0.2'\nscenario: {}\n", "llm-d"),
        ("parallel_1_number_2/workload_timeline.json", {"points": []}, "EvalScope"),
        ("performances/m/gsm8k_details.jsonl", {"id": 0}, "AISBench"),
        ("startup.json", {"avg_cold_startup_time": 30.0}, "vLLM"),
        ("a.jsonl", {"run_name": "a", "batch_size": 8, "overall_throughput": 1.0}, "SGLang"),
    ],
)
def test_skip_reason_names_producer(workspace, name, content, producer):
    error, _ = read_file(workspace.write_file(name, content))
    assert str(error).startswith(f"{producer}'s ")


def damage_bytes(data, generator):
    """Truncate `data`, delete one of its lines, or replace one number by an invalid value."""
    kind = generator.randrange(4)
    if kind == 0 or data.startswith(b"SQLite"):
        return data[: generator.randrange(len(data))]
    if kind == 1:
        lines = data.splitlines(keepends=True)
        del lines[generator.randrange(len(lines))]
        return b"".join(lines)
    match = generator.choice(list(re.finditer(rb"(?<=[ ,])\d[\d.]*+(?![\w%])", data)))
    value = generator.choice([b'"x"', b"[]", b"{}", b"true", b"1e999", b"-7", b"NaN"])
    return data[: match.start()] + value + data[match.end() :]


@pytest.mark.parametrize("format_name", FORMATS)
def test_damaged_file_gives_correct_values_or_an_error(workspace, format_name):
    generator = random.Random(format_name)
    for path in sorted(
        filter(lambda path: path.is_file(), (RAW_FIXTURES / format_name).rglob("*"))
    ):
        data = path.read_bytes()
        _, expected = read_file(path)
        if path.suffix != ".db":
            resaved = gzip.compress(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
            _, tables = read_file(workspace.write_file(f"{path.name}.gz", resaved))
            assert index_metrics(tables) == index_metrics(expected)
            assert len(tables["requests"]) == len(expected["requests"])
        for _ in range(25):
            damaged = damage_bytes(data, generator)
            error, tables = read_file(workspace.write_file(path.name, damaged))
            if error:
                continue
            assert index_metrics(tables).items() <= index_metrics(expected).items(), damaged
            if len(tables["requests"]) < len(expected["requests"]):
                assert tables["rejects"], damaged
            for row in tables["requests"]:
                expected_row = expected["requests"][row["position"] - 1]
                for column in ("ok", "ttft_s", "tpot_s", "latency_s", "output_tokens"):
                    assert row[column] in (None, expected_row[column]), damaged
