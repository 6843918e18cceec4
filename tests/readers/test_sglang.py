import json
import re
from math import inf

import pytest

from tests.support.shared_store import share_store

SERVER = {"model_path": "synthetic", "version": "0.5", "tp_size": 4, "dp_size": 2}
RESULT = {
    "backend": "sglang",
    "dataset_name": "random",
    "request_rate": inf,
    "max_concurrency": 8,
    "sharegpt_output_len": None,
    "random_input_len": 10,
    "random_output_len": 3,
    "random_range_ratio": 1.0,
    "server_info": SERVER | {"api_key": "private", "unheard_of": "private"},
    "duration": 2.0,
    "completed": 2,
    "total_input_tokens": 20,
    "total_output_tokens": 6,
    "total_output_tokens_retokenized": 5,
    "request_throughput": 1.0,
    "total_throughput": 13.0,
    "mean_e2e_latency_ms": 250.0,
    "concurrency": 0.25,
}


def make_result(case):
    """Return `RESULT` with a metric, and so a `run_id`, that is unique to `case`."""
    return RESULT | {"concurrency": 0.25 + case.index / 1e6}


@share_store
def test_reader_copies_only_allow_listed_server_settings(case):
    case.write_file("h100/sglang_0527_2_10_3.jsonl", [make_result(case)])
    yield
    [run] = case.fetch_dicts("select * exclude (started_at) from run_summary")
    expected = {
        "tool": "sglang",
        "model": "synthetic",
        "config": "h100",
        "workload": "random 10/3",
        "fixed_output_tokens": 3,
        "request_rate": inf,
        "concurrency": 8,
        "gpu_count": 8,
        "engine_version": "0.5",
        "latency_mean_s": 0.25,
        "total_tokens_per_s": 13,
        "n_requests": None,
    }
    assert {name: run[name] for name in expected} == expected
    assert run["labels"].keys() == {"backend", "dataset_name", "tp_size", "dp_size", "tp", "dp"}


@share_store
def test_unlisted_server_settings_separate_runs_but_launch_state_does_not(case):
    launch_state = {"random_seed": 7, "port": 1, "api_key": "private", "max_total_num_tokens": 9}
    changes_by_name = {
        "listed": {"attn_dp_size": 4},
        "flag": {"enable_future": True},
        "number": {"future_size": 16},
        "enum": {"future_backend": "fast"},
        "text": {"future_option": "private"},
        "launch": launch_state | {"future_result": 1.5, "internal_states": [SERVER | launch_state]},
    }
    for index, (name, change) in enumerate(changes_by_name.items()):
        result = make_result(case) | {"total_throughput": 13 + index}
        runs = [
            result | {"server_info": SERVER},
            result | {"server_info": SERVER | change, "duration": 2.1},
        ]
        case.write_file(f"{name}.jsonl", runs)
    yield
    configs = {config for (config,) in case.fetch_rows("select config from runs")}
    assert sorted(
        re.sub(r"(?<=option)=\w{4}$", "=digest", c) for c in configs - changes_by_name.keys()
    ) == [
        "enum/future_backend=fast",
        "flag/enable_future=true",
        "listed/attn_dp_size=4",
        "number/future_size=16",
        "text/future_option=digest",
    ]
    assert "private" not in str(case.fetch_rows("select labels from runs"))


@share_store
def test_shared_prefix_settings_name_the_workload(case):
    dataset = {"dataset_name": "generated-shared-prefix", "gsp_output_len": 3, "gsp_num_groups": 2}
    case.write_file(
        "a.jsonl",
        [
            make_result(case)
            | dataset
            | {"gsp_system_prompt_len": length, "gsp_question_len": 10 - length, "duration": length}
            for length in (1, 9)
        ],
    )
    yield
    assert case.fetch_rows("select config, workload from runs order by all") == [
        ("a", "shared prefix 1+9 output 3 in 2 groups"),
        ("a", "shared prefix 9+1 output 3 in 2 groups"),
    ]


@share_store
def test_timings_that_measure_something_else_are_null(case):
    arrays = {"output_lens": [3, 3], "ttfts": [0.05, 0.05], "itls": [[0.1, 0.1], [0.1, 0.1]]}
    timings = {"mean_ttft_ms": 50.0, "mean_itl_ms": 100.0}
    unstreamed = {"mean_ttft_ms": 250.0, "mean_itl_ms": 0, "ttfts": [0.25] * 2, "itls": [[], []]}
    changes_by_name = {
        "plain": {},
        "unstreamed": unstreamed,
        "native": {"accept_length": 2.0, "duration": 2.1},
        "openai": {"accept_length": 2.0, "backend": "sglang-oai", "mean_itl_ms": 50.0},
    }
    for name, change in changes_by_name.items():
        case.write_file(f"{name}.jsonl", [make_result(case) | arrays | timings | change])
    yield
    assert case.fetch_rows(
        "select config, ttft_mean_s, itl_mean_s from run_summary order by all"
    ) == [
        ("native", 0.05, None),
        ("openai", 0.05, 0.1),
        ("plain", 0.05, 0.1),
        ("unstreamed", None, None),
    ]
    assert case.fetch_rows("select distinct latency_s from requests") == [(0.25,)]
    assert case.fetch_rows(
        "select value from reported_metrics where metric = 'token_itl_s' order by all"
    ) == [(0.05,), (0.1,)]


@share_store
def test_reader_converts_arrays_to_requests(case):
    arrays = {"output_lens": [3, 3], "ttfts": [0.1, 0.3], "itls": [[0.02, 0.03], [0.05]]}
    case.write_file(
        "a.jsonl", [make_result(case) | arrays | {"errors": ["", ""], "cached_tokens": [0, 8]}]
    )
    yield
    assert case.fetch_rows(
        "select round(tpot_s, 9), cached_tokens from requests order by position"
    ) == [
        (0.025, 0),
        (0.025, 8),
    ]


@share_store
def test_reader_separates_unrelated_runs_in_one_file(case):
    changes = [
        {},
        {"duration": 2.1},
        {"random_range_ratio": 0.5},
        {"dataset_name": "sharegpt", "request_rate": "trace"},
        {"server_info": SERVER | {"tp_size": 2}},
    ]
    case.write_file("a.jsonl", [make_result(case) | change for change in changes])
    yield
    assert case.fetch_rows("""
        select config, workload, fixed_output_tokens, count(*) from runs group by all order by all
    """) == [
        ("a/gpu_count=4,tp_size=2", "random 10/3", 3, 1),
        ("a/gpu_count=8,tp_size=4", "random 10/3", 3, 2),
        ("a/gpu_count=8,tp_size=4", "random 10/3 from 50%", None, 1),
        ("a/gpu_count=8,tp_size=4", "sharegpt", None, 1),
    ]


@pytest.mark.parametrize(
    ("server", "model", "gpu_count"),
    [
        (None, None, None),
        (SERVER | {"enable_dp_attention": True}, "synthetic", 4),
        ({"prefill": [SERVER], "decode": [SERVER]}, "synthetic", None),
    ],
)
@share_store
def test_gpu_count_is_null_unless_all_gpus_are_reported(case, server, model, gpu_count):
    case.write_file("a.jsonl", [make_result(case) | {"server_info": server}])
    yield
    assert case.fetch_rows("select model, gpu_count from runs") == [(model, gpu_count)]


@share_store
def test_reader_parses_large_documents_across_blocks(case):
    large_result = make_result(case) | {"server_info": SERVER | {"sizes": list(range(60_000))}}
    runs = [json.dumps(large_result | {"duration": 1.0 + n}, indent=2) for n in range(3)]
    case.write_file("a.json", [*runs, json.dumps(make_result(case) | {"completed": "many"})])
    yield
    assert case.fetch_scalar("select count(*) from runs") == 3
    assert case.fetch_scalar("select line from rejects") == 3 * len(runs[0].splitlines()) + 1


def test_public_samples_reproduce_reported_metrics(workspace, samples):
    result = workspace.ingest(samples / "sglang")
    assert (result.ingested, result.rejects) == (10, 0)
    assert workspace.fetch_rows("select distinct tool from runs") == [("sglang",)]
    assert workspace.fetch_scalar("select count(distinct config) from runs") == 6
    residuals = workspace.fetch_rows("""
        select abs(computed.ttft_p99_s - reported.ttft_p99_s),
            abs(computed.itl_p99_s - reported.itl_p99_s),
            abs(computed.tpot_p99_s - reported.tpot_p99_s),
            abs(computed.latency_p99_s - reported.latency_p99_s)
        from recomputed_figures as computed join reported_figures as reported using (run_id)
    """)
    assert len(residuals) == 4
    for column, tolerance_s in zip(
        zip(*residuals, strict=True), (1e-9, 1e-9, 1e-5, 3e-5), strict=True
    ):
        assert max(column) < tolerance_s
