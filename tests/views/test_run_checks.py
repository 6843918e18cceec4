"""`run_checks` and `run_concurrency`, on synthetic files. Each case has its own directory."""

import json
from pathlib import Path

import pytest

from tests.support import guidellm_builders
from tests.support.mb5_builders import make_request
from tests.support.serving_builders import (
    compute_statistics_ms,
    drop_request_arrays,
    make_aiperf_request,
    make_aiperf_summary,
    make_guidellm_report,
    make_inferencex_result,
    make_load_run,
    make_sglang_result,
    make_traced_request,
    make_vllm_result,
)
from tests.support.shared_store import share_store

FIXED_LENGTHS = {"random_input_len": 10, "random_output_len": 128}
DIRECTORY_SQL = "split_part(path, '/', 1)"


def collect_findings(workspace, excluded_check="likely_twin"):
    """Return findings by directory. Cases share timings, so the default skips `likely_twin`."""
    assert workspace.fetch_rows("from problems") == []
    sql = f"""
        select {DIRECTORY_SQL}, list("check" || ': ' || detail order by "check", detail)
        from run_checks join runs using (run_id) join sources using (source_id)
        where "check" != '{excluded_check}' group by all
    """
    return dict(workspace.fetch_rows(sql))


def collect_severities(workspace):
    """Return `severity check` by directory, and verify `is_valid` against the errors."""
    rows = workspace.fetch_rows(f"""
        select {DIRECTORY_SQL}, bool_and(is_valid),
            string_agg(severity || ' ' || "check", ', ' order by severity, "check")
                filter (where "check" != 'likely_twin')
        from run_summary join sources using (source_id) left join run_checks using (run_id)
        group by all
    """)
    for directory, is_valid, findings in rows:
        assert is_valid == ("error" not in (findings or "")), directory
    return {directory: findings for directory, _, findings in rows if findings}


def make_summary(count=100, ttft_ms=100.0, tpot_ms=10.0, lengths=(1000, 91), **changes):
    """Build a vLLM result without request rows. By default, each request takes 1 s."""
    duration_s = changes.get("duration", 25.0)
    return {
        "model_id": "synthetic",
        "backend": "openai",
        "num_prompts": count,
        "completed": count,
        "duration": duration_s,
        "request_throughput": count / duration_s,
        "total_input_tokens": count * lengths[0],
        "total_output_tokens": count * lengths[1],
        "mean_ttft_ms": ttft_ms,
        "mean_tpot_ms": tpot_ms,
    } | changes


def make_sglang_summary(**changes):
    result = make_summary(**changes)
    result = {"total_output_tokens_retokenized": result["total_output_tokens"]} | result
    return guidellm_builders.drop_keys(result, "model_id", "num_prompts")


def write_curves(workspace, **curves):
    for name, results in curves.items():
        for index, result in enumerate(results):
            workspace.write_file(f"{name}/rep{index}.json", result | {"tag": name})


def fetch_metrics(workspace, columns):
    rows = workspace.fetch_rows(
        f"select {DIRECTORY_SQL}, {columns} from run_summary join sources using (source_id)"
    )
    return {directory: values for directory, *values in rows}


def write_results(workspace, **results):
    """Write each result with a distinct label, so that none is deduplicated."""
    for name, result in results.items():
        workspace.write_file(f"{name}/result.json", result | {"tag": name})


def write_guidellm(workspace, **reports):
    for name, report in reports.items():
        report["benchmarks"][0]["config"]["id_"] = name
        workspace.write_file(f"{name}/benchmarks.json", report)


def write_other_producers(workspace, factor):
    """Write four producers' runs, each with one summary metric multiplied by `factor`."""
    warmup = make_aiperf_request(-9, 9000, "warmup")
    workspace.write_file(
        "aiperf/profile_export.jsonl", [warmup, make_aiperf_request(0), make_aiperf_request(1)]
    )
    workspace.write_file(
        "aiperf/profile_export_aiperf.json", make_aiperf_summary(span_s=1.5 * factor)
    )
    workspace.write_file(
        "load/run.jsonl", make_load_run({"n_success": 2, "wall_clock_s": 0.75 * factor})
    )
    workspace.write_file(
        "replay/replay_metrics.jsonl", [make_request(0, 1.0), make_request(1, 2.0)]
    )
    summary = {"success_count": 2, "latency_stats_s": {"p90": 1.9 * factor}}
    workspace.write_file("replay/replay_metrics.summary.json", summary)
    rows = [make_traced_request(n, n + 1) for n in range(199)] + [
        make_traced_request(0, 900, "500")
    ]
    workspace.write_file("traced/a.jsonl", rows)
    counts = {"requests_total": "200", "requests_success": "199", "duration_ms": "900.000"}
    workspace.write_file("traced/a.summary.json", counts | {"e2e_p99_ms": f"{198 * factor:.3f}"})


def test_run_checks_is_empty_for_valid_runs(workspace):
    write_other_producers(workspace, factor=1)
    write_guidellm(
        workspace,
        guidellm=make_guidellm_report(),
        next_rank=make_guidellm_report(ttft_p50_ms=300.0),
    )
    speculative = {"backend": "sglang-oai", "server_info": {"speculative_algorithm": "EAGLE"}}
    embedding = {"model_id": "m", "duration": 1, "completed": 2, "request_throughput": 2}
    write_results(
        workspace,
        vllm=make_vllm_result(),
        one_request=make_vllm_result([0.1], [2]),
        summary=drop_request_arrays(make_vllm_result()),
        one_failure=make_vllm_result([0.1] * 200, [2] * 200, failed=1),
        embedding=embedding,
        latencies_only=drop_request_arrays(make_vllm_result()) | {"latencies": [0.13, 0.3, 0.96]},
        sglang=make_sglang_result(total_output_tokens_retokenized=14),
        divided_gaps=make_sglang_result(**speculative, mean_itl_ms=9.0),
    )
    workspace.write_file("probe/warmup.json", make_vllm_result([], [], failed=8))
    workspace.write_settings("[[paths]]\nmatch = 'guidellm'\nlabels = { tool = 'renamed' }")
    workspace.ingest()
    assert collect_findings(workspace) == {}
    assert workspace.fetch_scalar("select count(*) from runs") == 15


@share_store
def test_summary_disagrees_reports_one_finding_per_metric(case):
    write_other_producers(case, factor=1.01)
    write_guidellm(
        case,
        unweighted_mean=make_guidellm_report(tpot_mean_ms=20.0),
        unweighted_median=make_guidellm_report(tpot_p50_ms=10.0),
        wrong_rank=make_guidellm_report(ttft_p50_ms=400.0),
    )
    write_results(
        case,
        ttft=make_vllm_result(mean_ttft_ms=310.0, **{"p97.5_ttft_ms": 300.0}),
        gaps=make_vllm_result(median_itl_ms=75.0),
        gap_rank=make_vllm_result(p25_itl_ms=75.0),
        gap_spread=make_vllm_result([0.1], [3], std_itl_ms=7.07),
        rate=make_vllm_result(output_throughput=17.0),
        tokens=make_vllm_result(total_input_tokens=60),
        in_flight=make_sglang_result(concurrency=2.0),
    )
    expected = {
        "aiperf": "request_span_s total is reported as 1.515, but the recomputed value is 1.5",
        "load": "wall_clock_s total is reported as 0.7575, but the recomputed value is 0.75",
        "replay": "latency_s p90 is reported as 1.919, but the recomputed value is 1.9",
        "traced": "span_s p99 is reported as 0.19998, but the recomputed value is 0.198",
        "unweighted_mean": "tpot_s mean is reported as 0.02, but the recomputed value is 0.025",
        "unweighted_median": "tpot_s p50 is reported as 0.01, but "
        "that value is at p25 of the request rows",
        "wrong_rank": "ttft_s p50 is reported as 0.4, but the recomputed value is 0.2",
        "ttft": "ttft_s p97.5 is reported as 0.3, but the recomputed value is 0.58; "
        "2 of its statistics differ",
        "gaps": "itl_s p50 is reported as 0.075, but the recomputed value is 0.03",
        "gap_rank": "itl_s p25 is reported as 0.075, "
        "but that value is at p92.9 of the request rows",
        "gap_spread": "itl_s std is reported as 0.00707, but the recomputed value is 0.005",
        "rate": "output_tokens_per_s mean is reported as 17, but the recomputed value is 8.5",
        "tokens": "input_tokens total is reported as 60, but the recomputed value is 30; "
        "2 of its statistics differ",
        "in_flight": "requests_in_flight mean is reported as 2, but the recomputed value is 0.695",
    }
    yield
    assert collect_findings(case) == {
        name: [f"summary_disagrees: {x}"] for name, x in expected.items()
    }


@share_store
def test_unmeasured_metrics_are_null_and_flagged(case):
    zero_ttft = make_vllm_result([0.0, 0.0], [3, 3])
    write_results(
        case,
        failed=make_vllm_result([], [], failed=8),
        failed_summary=drop_request_arrays(make_sglang_result([], [])),
        zero_ttft=zero_ttft,
        zero_ttft_summary=drop_request_arrays(zero_ttft),
        zero_ttft_aggregate=make_inferencex_result(zero_ttft),
        one_zero_ttft=make_sglang_result([0.0, 0.2, 0.3, 0.4], [3] * 4),
    )
    case.write_file("empty/detail.json", guidellm_builders.make_unmeasured_detail())
    no_ttft = "the run has no TTFT: the responses were not streamed, or had no text"
    yield
    assert collect_findings(case) == {
        "failed": [
            "all_failed: no request succeeded out of 8; most frequent error: ClientConnectorError"
        ],
        "failed_summary": ["all_failed: no request succeeded"],
        "empty": ["no_results: the benchmark has no metrics; its state is completed"],
        "zero_ttft": [f"unmeasured_ttft: {no_ttft}"],
        "zero_ttft_summary": [f"unmeasured_ttft: {no_ttft}"],
        "zero_ttft_aggregate": [f"unmeasured_ttft: {no_ttft}"],
        "one_zero_ttft": [
            "unmeasured_ttft: 1 of 4 successful requests have no TTFT "
            "and are excluded from TTFT and TPOT"
        ],
    }
    timings = fetch_metrics(case, "ttft_p50_s, tpot_p50_s")
    assert timings.pop("one_zero_ttft") == pytest.approx([0.3, 0.015])
    assert list(timings.values()) == [[None, None]] * 6


@share_store
def test_run_checks_flags_short_and_overstated_responses(case):
    cut = make_vllm_result([0.1] * 3, [128, 64, 3], **FIXED_LENGTHS)
    claimed = make_sglang_result([0.1], [100], output_lens=[512], total_output_tokens=512)
    claimed |= {"output_throughput": 256, **compute_statistics_ms("tpot", [49.5 / 511])}
    write_results(
        case,
        cut=cut,
        all_cut=drop_request_arrays(make_vllm_result([0.1], [20], **FIXED_LENGTHS)),
        free_length=make_vllm_result([0.1] * 3, [128, 64, 3]),
        claimed=claimed,
    )
    yield
    assert collect_findings(case) == {
        "cut": [
            "cut_short: 1 of 3 responses have under half of the fixed 128 tokens; "
            "the shortest has 3"
        ],
        "all_cut": ["cut_short: the mean response has 20.0 tokens, but the workload declares 128"],
        "claimed": [
            "claimed_length: the rates and TPOT count 512 output tokens, "
            "but the text received has 100"
        ],
    }


@share_store
def test_producer_quirks_yield_correct_metrics_and_no_finding(case):
    repeated = make_vllm_result([0.5], [3], itls=[[0.5, 0.01, 0.02]], mean_itl_ms=176.7)
    write_results(case, one_token=make_vllm_result([0.1, 0.1], [1, 3]), repeated=repeated)
    warmup = make_aiperf_request(-9, 9000, "warmup")
    case.write_file("warm_up/profile_export.jsonl", [warmup, make_aiperf_request(0)])
    point = guidellm_builders.make_load_point(requests=None)
    point["metrics"]["tokens_per_second"] = {"successful": {"mean": 28.0, "percentiles": {}}}
    write_guidellm(case, prompts_twice=guidellm_builders.make_report(point))
    yield
    assert collect_findings(case) == {}
    actual = fetch_metrics(case, "latency_mean_s, itl_mean_s, total_tokens_per_s")
    assert actual["repeated"][:2] == pytest.approx([0.53, 0.015])
    assert actual["warm_up"][0] == 0.5
    assert actual["prompts_twice"][2] == 4 * (30 + 10) / 10
    assert case.fetch_rows("select tpot_s from requests where output_tokens = 1") == [(None,)]
    assert case.fetch_rows("select latency_s from requests where is_warmup") == [(9.0,)]
    assert case.fetch_rows("select latency_s from requests where ttft_s = 0.5") == [(0.53,)]


@share_store
def test_run_checks_flags_request_count_mismatches_and_failures(case):
    for name, count in {"fewer": 64, "more": 9}.items():
        rows = [make_aiperf_request(second, 300) for second in range(10)]
        case.write_file(f"{name}/profile_export.jsonl", rows)
        case.write_file(f"{name}/profile_export_aiperf.json", make_aiperf_summary(count))
    write_guidellm(case, unfinished=make_guidellm_report(incomplete=4, total=8))
    write_results(case, failing=make_vllm_result(failed=2))
    yield
    assert collect_findings(case) == {
        "fewer": [
            "missing_requests: the summary reports 64 successful requests, "
            "but the rows contain 10; the rows are not pooled"
        ],
        "more": [
            "extra_requests: the summary reports 9 successful requests, but the rows contain 10"
        ],
        "unfinished": [
            "missing_requests: the summary reports 8 requests, but the rows contain 4",
            "unfinished_requests: 4 of 8 requests were still in flight at the end "
            "and are excluded from the rates",
        ],
        "failing": [
            "failed_requests: 2 of 5 requests failed; most frequent error: ClientConnectorError"
        ],
    }
    sql = "select n_success, pooled_latency_p50_s from config_summary where config = 'fewer'"
    assert case.fetch_rows(sql) == [(64, None)]


@share_store
def test_warm_cache_flags_repetitions_much_faster_than_first(case):
    ttfts_s = {"warm": [0.5, 0.05, 0.05], "spike": [0.05, 0.5, 0.05], "noisy": [0.5, 0.05, 0.4]}
    for name, rep_ttfts_s in (ttfts_s | {"tiny": [0.006, 0.002]}).items():
        for rep, ttft_s in enumerate(rep_ttfts_s):
            case.write_file(
                f"{name}/rep{rep}.json", make_vllm_result([ttft_s], [3], tag=name, run_number=rep)
            )
    for rep, ttft_s in enumerate(ttfts_s["warm"]):
        case.write_file(
            f"rows_only/rep{rep}/replay_metrics.jsonl", [make_request(rep, ttft_s=ttft_s)]
        )
    case.write_file("slow_start/rep0.json", make_vllm_result([5.0, 0.05, 0.05], [3] * 3))
    case.write_file("slow_start/rep1.json", make_vllm_result([0.05] * 3, [3] * 3))
    case.write_file(
        "unordered/results.json",
        json.dumps([make_vllm_result([0.5], [3]), make_vllm_result([0.05], [3])]),
    )
    finding = (
        "warm_cache: median TTFT is 50.0 ms after 500.0 ms in the first repetition: "
        "the prefix cache may be warm"
    )
    yield
    findings = collect_findings(case)
    assert [text.split(":")[0] for text in findings.pop("unordered")] == ["undated_runs"] * 2
    assert findings == {"warm": [finding] * 2, "rows_only": [finding] * 2}


def test_likely_twin_flags_same_measurement_from_two_producers(workspace):
    result = make_vllm_result([0.1234567, 0.2, 0.6])
    write_results(
        workspace,
        source=result,
        aggregate=make_inferencex_result(result),
        other=make_sglang_result([0.1236, 0.2, 0.6]),
    )
    write_results(workspace, same_ttft=make_sglang_result([0.1234567, 0.2, 0.6], [3, 5, 10]))
    workspace.ingest()
    actual = collect_findings(workspace, excluded_check="")
    assert actual.keys() == {"source", "aggregate"}
    run_id = workspace.fetch_scalar("select run_id from runs where tool = 'vllm'")
    assert actual["aggregate"] == [
        f"likely_twin: it has the same timings as the vllm run {run_id} (source)"
    ]


@share_store
def test_run_checks_includes_problems_reported_by_producer(case):
    records = make_load_run({}, flags=["client_saturated", "interrupted"])
    case.write_file("load/run.jsonl", [record | {"run": "flagged"} for record in records])
    case.write_file("aiperf/profile_export_aiperf.json", make_aiperf_summary(was_cancelled=True))
    case.write_file("gpustack/detail.json", guidellm_builders.make_gpustack_detail(state="stopped"))
    yield
    kinds = {
        name: [f.split(":")[0] for f in actual] for name, actual in collect_findings(case).items()
    }
    assert kinds == {
        "load": ["client_saturated", "interrupted"],
        "aiperf": ["interrupted"],
        "gpustack": ["interrupted"],
    }


@share_store
def test_empty_and_buffered_responses_are_errors(case):
    write_results(
        case,
        no_text=make_sglang_summary(total_output_tokens_retokenized=0, ttft_ms=0.0),
        half_text=make_sglang_summary(total_output_tokens_retokenized=4000, median_ttft_ms=0.0),
        lossy_text=make_sglang_summary(total_output_tokens_retokenized=6000),
        empty_rows=make_sglang_result([0.0, 0.0, 0.4], [3, 3, 3]),
        no_tokens=make_summary(lengths=(1000, 0), tpot_ms=0.0),
        embedding=make_summary(
            lengths=(1000, 0), ttft_ms=0.0, tpot_ms=0.0, backend="openai-embeddings"
        ),
        prefill_only=make_summary(lengths=(1000, 1), tpot_ms=0.0),
        buffered=make_summary(ttft_ms=1000.0, tpot_ms=0.003),
        long_queue=make_summary(ttft_ms=900_000.0),
        fast_mock=make_summary(ttft_ms=2.0, tpot_ms=0.05),
        unstreamed=make_sglang_summary(ttft_ms=1000.001, tpot_ms=-1e-5, mean_e2e_latency_ms=1000.0),
    )
    yield
    assert collect_severities(case) == {
        **dict.fromkeys(("no_text", "half_text", "empty_rows", "no_tokens"), "error empty_replies"),
        "lossy_text": "warning claimed_length",
        "buffered": "error buffered_stream",
        "unstreamed": "warning not_streamed",
    }


@share_store
def test_lengths_are_compared_with_declared_range(case):
    declared = {"dataset_name": "random", "random_input_len": 1000, "random_output_len": 200}
    sampled = declared | {"random_range_ratio": 0.0}
    write_results(
        case,
        retokenized=make_summary(lengths=(910, 190), **declared),
        truncated=make_summary(lengths=(512, 200), **declared),
        shorter=make_summary(lengths=(700, 200), **declared),
        longer=make_summary(lengths=(2000, 200), **declared),
        prefixed=make_summary(lengths=(2000, 200), random_prefix_len=1000, **declared),
        early_stop=make_summary(lengths=(1000, 60), **declared),
        immediate_stop=make_summary(lengths=(1000, 5), **declared),
        in_range=make_sglang_summary(lengths=(480, 90), **sampled),
        few_samples=make_sglang_summary(count=2, lengths=(100, 20), **sampled),
        below_range=make_sglang_summary(lengths=(100, 90), **sampled),
    )
    yield
    assert collect_severities(case) == {
        "truncated": "error truncated_input",
        "below_range": "error truncated_input",
        "shorter": "warning input_length_differs",
        "longer": "warning input_length_differs",
        "early_stop": "warning cut_short",
        "immediate_stop": "error empty_replies",
    }


def test_lost_requests_and_rejected_rows_are_flagged(workspace):
    workspace.write_settings("[[paths]]\nmatch = '*_count'\nlabels = { request_count = '100' }")
    write_results(
        workspace,
        below_count=make_sglang_summary(count=80),
        at_count=make_sglang_summary(),
        small_dataset=make_summary(80, num_prompts=100, failed=0),
    )
    rows = [make_aiperf_request(second) for second in range(10)]
    invalid_row = make_aiperf_request(20, latency_ms=-1)
    workspace.write_file("one_reject/profile_export.jsonl", [*rows[1:], invalid_row])
    workspace.write_file("many_rejects/profile_export.jsonl", rows + [invalid_row] * 3)
    workspace.write_file("summarized/profile_export.jsonl", rows[2:] + [invalid_row] * 2)
    workspace.write_file("summarized/profile_export_aiperf.json", make_aiperf_summary(10))
    write_curves(
        workspace,
        smoke_test=[make_summary(n, request_rate=4, duration=n / 4) for n in (100, 50, 5)],
        bursts=[make_summary(n, request_rate="inf") for n in (100, 5)],
    )
    workspace.ingest()
    assert collect_severities(workspace) == {
        "below_count": "error lost_requests",
        "small_dataset": "warning unsent_requests",
        "one_reject": "warning rejected_rows",
        "many_rejects": "error biased_rows",
        "summarized": "warning missing_requests, warning rejected_rows",
        "smoke_test": "warning small_run",
    }


@share_store
def test_unreached_load_is_error_only_for_swept_rate(case):
    def make_point(rate, limit, **changes):
        duration_s = 100 / min(float(rate), limit or 100)
        return make_summary(
            request_rate=rate, max_concurrency=limit, **{"duration": duration_s} | changes
        )

    def make_timed_rows(rate, interval_s):
        start_times = [10 + index * interval_s for index in range(20)]
        return make_vllm_result([0.1] * 20, [3] * 20, request_rate=rate, start_times=start_times)

    write_curves(
        case,
        rate_sweep=[make_point(rate, 4) for rate in (2, 4, 8)],
        two_sweeps=[make_point(2, 4, date="20260401-120000"), make_point(8, 4)],
        limit_sweep=[make_point(8, limit) for limit in (2, 8, 64)],
        grid=[make_point(rate, limit) for rate in (2, 8) for limit in (2, 4)],
        saturated=[make_point(rate, None, ttft_ms=60_000.0, duration=200.0) for rate in (2, 8)],
        slow_outlier=[make_point(10, 10, ttft_ms=600.0, duration=100.0)],
        few_requests=[make_point("inf", 128)],
        idle_client=[make_point("inf", 8, duration=50.0)],
        slow_client=[make_timed_rows(10, 0.5)],
        punctual_client=[make_timed_rows(10, 0.12)],
        low_peak=[make_timed_rows(10, 0.1) | {"max_concurrency": 4}],
    )
    yield
    assert collect_severities(case) == {
        "rate_sweep": "error unreached_swept_rate",
        "limit_sweep": "warning unreached_concurrency, warning unreached_rate",
        "grid": "warning unreached_rate, warning unreached_rate",
        **dict.fromkeys(
            ("few_requests", "idle_client", "low_peak"), "warning unreached_concurrency"
        ),
        **dict.fromkeys(("slow_client", "two_sweeps"), "warning unreached_rate"),
    }
    assert case.fetch_rows("""
        select config, request_rate, concurrency, axis
        from _unreached_loads join runs using (run_id) where is_swept order by all
    """) == [
        ("grid", 8, 2, "request_rate"),
        ("grid", 8, 4, "request_rate"),
        ("limit_sweep", 8, 64, "concurrency"),
        ("rate_sweep", 8, 4, "request_rate"),
        ("two_sweeps", 8, 4, "request_rate"),
    ]


@share_store
def test_manual_lists_severity_of_every_check(case):
    write_results(case, any_run=make_summary())
    yield
    manual = (Path(__file__).parents[2] / "docs/checks.md").read_text()
    errors, warnings = manual.split("## Errors")[1].split("## Warnings")
    sections = {"error": errors, "warning": warnings}
    for check, severity in case.fetch_rows("from _check_severities"):
        assert f"| `{check}`" in sections[severity] or f"`{check}` |" in sections[severity]


@share_store
def test_run_concurrency_treats_adjacent_requests_as_sequential(case):
    spans_s = {
        "adjacent": [(0, 1), (1, 1)],
        "tenths": [(n / 10, 0.1) for n in range(50)],
        "overlapping": [(0, 4), (1, 2), (2, 1), (3, 1), (2, 0)],
    }
    for name, spans in spans_s.items():
        case.write_file(
            f"{name}/replay_metrics.jsonl", [make_request(*s, ttft_s=None) for s in spans]
        )
    case.write_file("partial/replay_metrics.jsonl", [make_request()])
    case.write_file("partial/replay_metrics.summary.json", {"request_count": 9, "success_count": 9})
    write_results(case, no_send_times=make_vllm_result())
    yield
    assert case.fetch_rows("""
        select config, peak_concurrency, round(mean_concurrency, 4)
        from run_concurrency join runs using (run_id) order by config
    """) == [("adjacent", 1, 1), ("overlapping", 3, 2), ("tenths", 1, 1)]


@share_store
def test_empty_responses_are_valid_only_if_every_config_has_as_many(case):
    for model, empty_counts in {"equal": (2, 2), "unequal": (2, 0)}.items():
        for index, empty_count in enumerate(empty_counts):
            ttfts = [0.0] * empty_count + [0.1 + index / 100] * (5 - empty_count)
            result = make_vllm_result(ttfts, [5] * 5, model_id=model)
            case.write_file(f"{model}/tp{index + 1}.json", result)
    yield
    invalid_runs = case.fetch_rows("select model, config from run_summary where not is_valid")
    assert invalid_runs == [("unequal", "tp1")]
