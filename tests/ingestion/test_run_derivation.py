"""The derivation of `runs` at each commit: names, labels and duplicates."""

import pytest

from pipeline import PipelineError
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run
from tests.support.shared_store import share_store

HOUR_S = 3600


@share_store
def test_derivation_merges_replay_and_snapshots_into_one_run(case):
    files = {
        "instances": [[make_snapshot(0, 1)]],
        "rows": [make_request()],
        "summary": make_summary(),
    }
    write_run(case, "6P+2D_x", 2, tag="my_tag", **files)
    write_run(case, "no_kv", 1, tag="my_tag", summary=make_summary())
    yield
    assert case.fetch_rows("select sweep, config, rep from runs order by config") == [
        ("my_tag", "6P+2D_x", 2),
        ("my_tag", "no_kv", 1),
    ]


@share_store
def test_derivation_separates_equal_tags_in_different_directories(case):
    for count, host in enumerate(("north", "south"), start=10):
        write_run(case, tag=f"{host}/tag", summary=make_summary(count))
    yield
    assert case.fetch_rows("select config from config_summary order by 1") == [
        ("north/8C",),
        ("south/8C",),
    ]


@share_store
def test_derivation_groups_runs_into_sweeps_by_time_gap(case):
    # The first run starts at 16:40 UTC.
    for rep, hours in enumerate([0, 5, 10, 17, 24], start=1):
        case.write_file(f"tp4/rep{rep}/replay_metrics.jsonl", [make_request(hours * HOUR_S)])
    yield
    assert [sweep for (sweep,) in case.fetch_rows("select sweep from runs order by rep")] == [
        *["2026-05-27"] * 3,
        "2026-05-28",
        "2026-05-28T16:40",
    ]


def test_path_rules_apply_without_reading_raw_files(workspace):
    workspace.write_file("h100/tp4/take3/replay_metrics.jsonl", [make_request()])
    workspace.write_file("other/replay_metrics.jsonl", [make_request(1)])
    workspace.ingest()
    workspace.write_settings("""
        [[paths]]
        labels = { commit = "it's 1f2e" }
        [[paths]]
        match = "h100/{config}/take{rep}"
        labels = { gpu_type = "H100", gpu_count = 8, price_per_gpu_hour = 2.5 }
    """)
    assert workspace.ingest().read == 0
    assert workspace.fetch_rows(
        "select config, rep, gpu_type, gpu_count, labels from runs order by 1"
    ) == [
        ("other", None, None, None, {"commit": "it's 1f2e"}),
        ("tp4", 3, "H100", 8, {"tp": "4", "commit": "it's 1f2e", "price_per_gpu_hour": "2.5"}),
    ]


def test_ingest_remembers_settings_file(workspace, monkeypatch):
    workspace.write_file("replay_metrics.jsonl", [make_request()])
    workspace.write_settings("[[paths]]\nlabels = { engine = 'vLLM' }")
    first = workspace.ingest()
    monkeypatch.chdir(workspace.raw)
    assert workspace.ingest().version == first.version
    assert workspace.fetch_scalar("select engine from runs") == "vLLM"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[slo]\nttft = 1", "pipeline.toml: .*unknown field `ttft`"),
        ("[[paths]]\nlabels = { gpu_count = 7.5 }", "`gpu_count` cannot be 7.5"),
        ("[[paths]]\nlabels = { run_id = 'x' }", "cannot set `run_id`"),
        ("[[paths]]\nmatch = '{a}/{a}'", "`match` is not a pattern"),
        ("memory_limit = 'plenty'", "memory_limit = 'plenty'"),
        ("[[paths", "pipeline.toml: .*line 1|end of document"),
    ],
)
def test_ingest_reports_invalid_settings(workspace, toml, message):
    workspace.write_file("replay_metrics.jsonl", [make_request()])
    workspace.write_settings(toml)
    with pytest.raises(PipelineError, match=message):
        workspace.ingest()


def make_vllm_result(second, concurrency=4, tokens=1000, **metadata):
    return {
        "date": f"20260527-1200{second:02}",
        "model_id": "synthetic",
        "max_concurrency": concurrency,
        "duration": 10.0,
        "completed": 10,
        "request_throughput": 1.0,
        "total_input_tokens": tokens * 10,
        "total_output_tokens": 1280,
    } | metadata


@share_store
def test_derivation_separates_runs_with_different_settings(case):
    runs = [(4, "2", 1), (4, "2", 2), (4, "8", 1), (16, "8", 1)]
    for second, (concurrency, tp, seed) in enumerate(runs):
        result = make_vllm_result(second, concurrency, tp=tp, seed=seed, job_id=second, dtype="fp8")
        case.write_file(f"lab/result-20260527-1200{second:02}.json", result)
    yield
    assert case.fetch_rows(
        "select config, concurrency, n_reps from config_summary order by all"
    ) == [
        ("lab/tp=2", 4, 2),
        ("lab/tp=8", 4, 1),
        ("lab/tp=8", 16, 1),
    ]


@share_store
def test_workload_grouping_is_not_transitive(case):
    lengths = [1000, 1040, 1080, 1120, 4000]
    case.write_file(
        "result.json", [make_vllm_result(n, tokens=tokens) for n, tokens in enumerate(lengths)]
    )
    yield
    assert case.fetch_rows("select workload, n_reps from config_summary order by 1") == [
        ("~1000/128", 2),
        ("~1080/128", 2),
        ("~4000/128", 1),
    ]


@pytest.mark.parametrize("name", ["max_running_requests", "runtime", "config", "gpu_count"])
@share_store
def test_numbered_runs_with_different_settings_are_not_repetitions(case, name):
    for rep, value in enumerate(["2", "2", "8"]):
        result = make_vllm_result(rep, label=f"try-rep{rep}", **{name: value})
        case.write_file(f"lab/run{rep}.json", result)
    yield
    assert case.fetch_rows("select config, n_reps from config_summary order by all") == [
        (f"lab/{name}=2", 2),
        (f"lab/{name}=8", 1),
    ]


@share_store
def test_metadata_fills_columns_of_the_same_name(case):
    case.write_file(
        "a.json", make_vllm_result(1, gpu_count="8", gpu_type="H100", engine="vllm", rep="3")
    )
    case.write_file("b.json", make_vllm_result(2, gpu_count="0.5", engine_version="0.9"))
    yield
    columns = "gpu_count, gpu_type, engine, engine_version, rep, labels"
    assert case.fetch_rows(f"select {columns} from runs order by config") == [
        (8, "H100", "vllm", None, 3, {}),
        (None, None, None, "0.9", None, {}),
    ]


@share_store
def test_duplicate_file_does_not_change_config(case):
    undated, dated = make_vllm_result(1, burstiness=1.0), make_vllm_result(2)
    for path in ("tp4/result.json", "tp4/result (1).json", "bak/a.json"):
        case.write_file(path, undated)
    case.write_file("tp4/result.jq.json", undated | {"burstiness": 1})
    for path in ("nightly/2026-05-27/result.json", "now/result.json"):
        case.write_file(path, dated)
    yield
    assert case.fetch_rows("select config from runs order by 1") == [("nightly",), ("tp4",)]


@share_store
def test_equal_tags_in_dated_directories_share_one_config(case):
    for day in ("2026-05-27", "2026-05-28"):
        write_run(case, tag=f"{day}/nightly", summary=make_summary())
    yield
    assert case.fetch_rows("select sweep, config from runs order by 1") == [
        ("2026-05-27_nightly", "8C"),
        ("2026-05-28_nightly", "8C"),
    ]
