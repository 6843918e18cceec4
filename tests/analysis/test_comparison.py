import csv
import io
import json
import random
from pathlib import Path

import pytest
from scipy import stats

from pipeline.core.errors import PipelineError
from pipeline.workflows.config_comparison import compare
from tests.support.ascend_builders import format_csv, make_kernel_row
from tests.support.history_builders import make_nightly_result
from tests.support.labelled_run_builders import make_replies, make_totals, write_replay
from tests.support.shared_store import share_store


def write_repetitions(workspace, directory, ttfts_s, wall_clock_s=10.0, rules="", **overrides):
    for rep, ttft_s in enumerate(ttfts_s):
        rows = make_replies(2, ttft_s=ttft_s, **overrides)
        write_replay(
            workspace,
            f"{directory}/rep{rep}",
            rows,
            make_totals(2, wall_clock_s=wall_clock_s),
            rules,
        )


def run_compare(workspace, *arguments):
    """Ingest, run `compare`, and return its rows and notes."""
    workspace.ingest()
    result = workspace.run_command(
        "compare", *(arguments or ("config=a", "config=b")), "--format", "json"
    )
    assert result.status == 0, result.err
    return json.loads(result.out), result.err


def compare_case(case, *arguments):
    """Run `compare` on the model of `case`, and return its rows and notes."""
    options = ("--store", case.store, "--where", f"model=m{case.index}", "--format", "json")
    result = case.run_command("compare", *(arguments or ("config=a", "config=b")), *options)
    assert result.status == 0, result.err
    return json.loads(result.out), result.err


def select_metric_columns(rows, metric, *keys):
    return [tuple(row[key] for key in keys) for row in rows if row["metric"] == metric]


@share_store
def test_compare_matches_scipy_intervals_and_verdicts(case):
    rng = random.Random(0)
    pairs = [
        [[rng.gauss(mean, sigma) for _ in range(rng.randint(2, 6))] for mean, sigma in sides]
        for sides in ([(1, 0.02), (rng.uniform(0.7, 1.3), 0.06)] for _ in range(12))
    ]
    for concurrency, (base, candidate) in enumerate(pairs):
        write_repetitions(case, f"m{case.index}/a/w/c{concurrency}", base)
        write_repetitions(case, f"m{case.index}/b/w/c{concurrency}", candidate)
    yield
    rows = [row for row in compare_case(case)[0] if row["metric"] == "ttft_p50_s"]
    for row, (base, candidate) in zip(rows, pairs, strict=True):
        welch_test = stats.ttest_ind(candidate, base, equal_var=False)
        low, high = welch_test.confidence_interval()
        assert (row["ci95_low"], row["ci95_high"]) == pytest.approx((low, high))
        assert row["ci95_high_frac"] == pytest.approx(high * len(base) / sum(base))
        significant_verdict = "worse" if welch_test.statistic > 0 else "better"
        if not 0.001 < welch_test.pvalue < 0.05:
            assert row["verdict"] == (
                significant_verdict if welch_test.pvalue < 0.05 else "no clear difference"
            )
    assert len({row["verdict"] for row in rows}) == 3


@share_store
def test_compare_returns_null_interval_for_one_repetition(case):
    write_repetitions(case, f"m{case.index}/a/w", [0.1])
    write_repetitions(case, f"m{case.index}/b/w", [0.2, 0.2, 0.2])
    yield
    assert select_metric_columns(
        compare_case(case)[0], "ttft_p50_s", "change_frac", "ci95_low", "verdict"
    ) == [(pytest.approx(1), None, "likely worse")]


@share_store
def test_compare_uses_metric_direction_with_zero_variance(case):
    write_repetitions(case, f"m{case.index}/a/w", [0.1] * 2, wall_clock_s=10)
    write_repetitions(case, f"m{case.index}/b/w", [0.1001] * 3, wall_clock_s=5)
    yield
    rows, _ = compare_case(case)
    assert select_metric_columns(rows, "ttft_p50_s", "verdict") == [("no clear difference",)]
    assert select_metric_columns(rows, "requests_per_s", "base", "change_frac", "verdict") == [
        (0.2, pytest.approx(1), "better")
    ]
    assert not select_metric_columns(rows, "success_frac") + select_metric_columns(
        rows, "attainment_frac"
    )


@share_store
def test_compare_includes_success_fraction_and_goodput(case):
    write_repetitions(case, f"m{case.index}/a/w", [0.1, 0.9])
    for rep in (1, 2):
        write_replay(
            case,
            f"m{case.index}/b/w/rep{rep}",
            make_replies(2, error="HTTP 500"),
            make_totals(2, 0),
        )
    yield
    rows, notes = compare_case(case, "config=a", "config=b", "--slo", "ttft_s=0.5")
    assert select_metric_columns(rows, "success_frac", "base", "candidate", "verdict") == [
        (1, 0, "worse")
    ]
    assert select_metric_columns(rows, "attainment_frac", "base", "candidate") == [(0.5, 0)]
    assert "only the base has them: latency_mean_s" in notes


@share_store
def test_compare_notes_missing_goodput_without_request_rows(case):
    for config, wall_clock_s in {"a": 10, "b": 11}.items():
        write_replay(
            case, f"m{case.index}/{config}/w", None, make_totals(64, wall_clock_s=wall_clock_s)
        )
    yield
    assert "No goodput" in compare_case(case, "config=a", "config=b", "--slo", "ttft_s=1")[1]
    assert "No goodput" not in compare_case(case)[1]


@share_store
def test_compare_pairs_null_loads_and_lists_unpaired_runs(case):
    for directory in ("a/w", "b/w", "a/w/qinf", "b/w/qinf", "a/w/c8", "b/w/c16", "b/v"):
        write_repetitions(case, f"m{case.index}/{directory}", [0.1])
    yield
    rows, notes = compare_case(case)
    assert select_metric_columns(rows, "ttft_p50_s", "request_rate", "concurrency") == [
        ("inf", None),
        (None, None),
    ]
    assert "only in the base: w, concurrency 8." in notes
    assert "only in the candidate: v; w, concurrency 16." in notes


@share_store
def test_compare_selects_newest_sweep(case):
    write_repetitions(case, f"m{case.index}/a/w/2026-05-20", [0.4, 0.4], day=-7)
    write_repetitions(case, f"m{case.index}/a/w/2026-05-27", [0.1])
    yield
    rows, notes = compare_case(case, "sweep=2026-05-20", "config=a")
    assert select_metric_columns(rows, "ttft_p50_s", "base", "candidate", "candidate_reps") == [
        (0.4, 0.1, 1)
    ]
    candidate = f"1 run of tool replay, model m{case.index}, config a, sweep 2026-05-27"
    assert f"Candidate: {candidate}." in notes


def test_compare_rejects_invalid_selectors(workspace):
    for directory in ("m/a/w/c1", "n/a/w/c1", "m/b/w/c2"):
        write_repetitions(workspace, directory, [0.1])
    workspace.ingest()
    for base, candidate, status, message in [
        ("config=a", "config=b", 1, "no model, workload and load in common"),
        ("model=m", "config=b", 1, "Add one of: config=a; config=b"),
        ("config=b", "concurrency=2", 1, "the same runs"),
        ("model=n", "config=b", 1, "only in the candidate: w, concurrency 2"),
        ("config=c", "config=b", 1, "Values of config: a; b"),
        ("capture=x", "capture=y", 1, "Available captures: none"),
        ("capture=x", "config=b", 2, "in both BASE and CANDIDATE"),
        ("config=a/tp=4", "config=b", 1, "Did you mean: config=a"),
        ("config=a", "--by=config", 2, "either BASE and at least one CANDIDATE, or --by"),
        ("--by=config", "--where=model=n", 1, "all runs have config=a"),
        ("a", "b", 2, "is not KEY=VALUE"),
    ]:
        result = workspace.run_command("compare", base, candidate)
        assert (result.status, result.out) == (status, "")
        assert message in result.err


def test_compare_fails_without_common_metrics(workspace):
    workspace.ingest(Path(__file__).parents[2] / "data/raw/synthetic-example/accuracy")
    result = workspace.run_command("compare", "config=bf16", "config=int4")
    assert (result.status, result.out) == (1, "")
    assert "accuracy_summary" in result.err


def test_compare_includes_notes_in_markdown_but_not_csv(workspace):
    label = '[[paths]]\nmatch = "m/b"\nlabels = { flags = "<b>|*" }'
    write_repetitions(workspace, "m/a/w/gpus4", [0.1, 0.1], rules=label)
    write_repetitions(workspace, "m/b/w/gpus8", [0.2, 0.2])
    workspace.ingest()
    markdown_result = workspace.run_command(
        "compare", "config=a", "config=b", "--format", "markdown"
    )
    assert markdown_result.err == ""
    assert markdown_result.out.split("\n\n")[0].splitlines()[2:] == [
        r"- flags differs: not reported in the base, \<b\>\|\* in the candidate.",
        "- gpu_count differs: 4 in the base, 8 in the candidate.",
    ]
    row = "| w | ttft_p50_s | 0.1 | 0.2 | +100.0% | +100.0% to +100.0% | 2 vs 2 | worse |"
    assert row in markdown_result.out.splitlines()

    csv_result = workspace.run_command("compare", "config=a", "config=b", "--format", "csv")
    assert {row["workload"] for row in csv.DictReader(io.StringIO(csv_result.out))} == {"w"}
    assert "gpu_count differs" in csv_result.err


def test_compare_groups_profiles_by_kernel(workspace):
    workspace.write_file(
        "it's/kernel_details.csv",
        format_csv([make_kernel_row("A", 0, 10), make_kernel_row("B", 20, 100)]),
    )
    workspace.write_file(
        "new/kernel_details.csv",
        format_csv([make_kernel_row("A", 0, 15), make_kernel_row("B", 20, 40)]),
    )
    rows, _ = run_compare(workspace, "capture=it's", "capture=new")
    assert [(row["operator"], row["change_us"]) for row in rows] == [("B", -60), ("A", 5)]
    assert "-60.0%" in workspace.run_command("compare", "capture=it's", "capture=new").out


def test_compare_pairs_failed_run_without_token_lengths(workspace):
    for config, counts in {"a": (100, 100), "b": (100, 0), "c": (0, 0)}.items():
        for rep, count in enumerate(counts):
            run = make_nightly_result(0, rate=2 * ord(config) + rep, completed=count)
            workspace.write_file(f"{config}/rep{rep}/result.json", run)
    rows, notes = run_compare(workspace)
    assert select_metric_columns(rows, "success_frac", "candidate", "candidate_reps") == [(0.5, 2)]
    assert "failed in the candidate, and its timings exclude them: 50% at ~1024/128" in notes
    assert select_metric_columns(
        run_compare(workspace, "config=a", "config=c")[0], "success_frac", "verdict"
    ) == [("worse",)]


def write_result(workspace, directory, rate, day=0, **overrides):
    """Write a vLLM result whose output throughput is 256 times `rate` at the default lengths."""
    result = make_nightly_result(day, rate=rate, **overrides)
    workspace.write_file(f"{directory}/result.json", result)


def compare_throughput(workspace, *selectors, columns=("change_frac", "verdict"), **options):
    """Return `columns` of the rows for `requests_per_s` from the Python function."""
    frame = compare(*selectors, store=workspace.store, **options)
    return frame.filter(metric="requests_per_s").select(columns).rows()


def test_compare_gives_cause_when_sides_are_not_comparable(workspace):
    write_result(workspace, "base", 1)
    write_result(workspace, "failing", 3, completed=60)
    write_result(workspace, "longer", 1.01, completed=200, num_prompts=200)
    write_result(workspace, "prompts", 1.02, lengths=(2048, 128))
    write_result(workspace, "replies", 1.5, lengths=(1024, 64))
    write_result(workspace, "similar", 1.03)
    workspace.ingest()
    rows = compare_throughput(
        workspace, "config=base", "config=*", columns=("candidate_name", "verdict", "note")
    )
    expected_rows = [
        ("config=failing", "not comparable", "the candidate is invalid: "),
        ("config=longer", "not comparable", "completed 100 requests and the candidate 200"),
        ("config=prompts", "not comparable", "input length is 1024 tokens in the base and 2048"),
        ("config=replies", "likely better", "output length is 128 tokens in the base and 64"),
        ("config=similar", "too few repetitions", "no note"),
    ]
    for (name, verdict, note), expected in zip(rows, expected_rows, strict=True):
        assert (name, verdict) == expected[:2]
        assert expected[2] in (note or "no note")


def test_compare_uses_newest_set_of_each_load_and_pairs_it_once(workspace):
    write_result(workspace, "20260301/a/c8", 9)
    write_result(workspace, "2026-03-02/a/c8", 1, day=1)
    write_result(workspace, "2026-03-02/b/c8", 2, day=1)
    # With 100 requests, each of these limits is a load of 100.
    for config, concurrency, rate in [("a", 128, 4), ("a", 256, 5), ("b", 256, 10)]:
        directory = f"20260301/{config}/c{concurrency}"
        write_result(workspace, directory, rate, max_concurrency=concurrency)
    workspace.ingest()
    assert compare_throughput(
        workspace, "config=a", "config=b", columns=("concurrency", "base", "candidate")
    ) == [(8, 2, 4), (256, 10, 20)]


def test_compare_pairs_each_shared_model_across_spellings(workspace):
    write_result(workspace, "a/first", 1, model_id="org/First")
    write_result(workspace, "a/second", 2, model_id="second")
    write_result(workspace, "a/third", 3, model_id="third")
    write_result(workspace, "b/first", 4, model_id="/models/first")
    write_result(workspace, "b/second", 6, model_id="second")
    workspace.ingest()
    assert compare_throughput(
        workspace, "config=a", "config=b", columns=("model_key", "change_frac")
    ) == [("first", 3), ("second", 2)]


def test_compare_resolves_config_in_two_origins(workspace):
    write_result(workspace, "nightly/a", 1)
    write_result(workspace, "nightly/b", 2)
    write_result(workspace, "adhoc/a", 4, day=1, lengths=(1023, 128))
    write_result(workspace, "nightly/c", 5)
    write_result(workspace, "adhoc/c", 6, day=1, lengths=(1023, 128))
    workspace.ingest(workspace.raw / "nightly", workspace.raw / "adhoc")
    assert compare_throughput(workspace, "config=a", "config=b") == [(1, "likely better")]
    assert compare_throughput(workspace, "config=a,origin=adhoc", "config=b") == [
        (-0.5, "likely worse")
    ]
    assert compare_throughput(workspace, "config=a", "config=a,origin=adhoc") == [
        (3, "likely better")
    ]
    with pytest.raises(PipelineError, match="Add one of: origin=adhoc; origin=nightly"):
        compare_throughput(workspace, "config=a", "config=c")
    with pytest.raises(PipelineError, match="Did you mean: config=a,origin=adhoc"):
        compare_throughput(workspace, "config=adhoc/a", "config=b")


def test_compare_ranks_valid_values_and_fits_terminal(workspace):
    long_name = "west/" + "long-name-" * 12
    for config, rate in {"east/a": 1, "east/b": 2, long_name: 4}.items():
        write_result(workspace, config, rate)
    write_result(workspace, "east/longer-replies", 1.5, lengths=(1024, 512))
    write_result(workspace, "east/failing", 9, completed=60)
    workspace.ingest()
    columns = ("base_name", "candidate_name", "rank", "verdict")
    assert compare_throughput(workspace, by="config", where="config=east/*", columns=columns) == [
        ("config=east/b", "config=east/a", 2, "likely worse"),
        ("config=east/b", "config=east/failing", None, "not comparable"),
    ]
    for arguments, expected_start in {
        ("--by", "config"): "Highest output_tokens_per_s by config synthetic-8b west/",
        ("config=east/a", "--format=table", "config=east/b", "config=west/*"): (
            "config=east/b against config=east/a output_tokens_per_s likely better (+100.0%)"
        ),
    }.items():
        result = workspace.run_command("compare", *arguments)
        assert " ".join(result.out.split()).startswith(expected_start), result.err
        assert max(map(len, (result.out + result.err).splitlines())) <= 100


def test_compare_divides_by_step_count_when_captures_differ_in_steps(workspace):
    for capture, step_count, duration_us in [("before", 3, 10), ("after", 2, 12)]:
        rows = [
            make_kernel_row("A", 100 * step, duration_us, **{"Step Id": step})
            for step in range(step_count)
        ]
        workspace.write_file(f"{capture}/kernel_details.csv", format_csv(rows))
    [row], notes = run_compare(workspace, "capture=before", "capture=after")
    assert (row["base_count"], row["candidate_count"], row["change_us"]) == (1, 1, 2)
    assert "per step: the base has 3 steps and the candidate 2" in notes


def test_compare_ranks_across_experiments_only_by_model(workspace):
    for model, rate, input_length in [("first", 1, 1000), ("second", 4, 1030)]:
        for config, factor in {"eager": 1, "graph": 1.5}.items():
            overrides = {"model_id": model, "lengths": (input_length, 128)}
            write_result(workspace, f"{model}/{config}", rate * factor, **overrides)
    workspace.ingest()
    columns = ("base_name", "candidate_name", "model_key")
    assert compare_throughput(workspace, by="config", columns=columns) == [
        ("config=graph", "config=eager", "first"),
        ("config=graph", "config=eager", "second"),
    ]
    assert compare_throughput(workspace, by="model", where="config=eager", columns=columns) == [
        ("model=second", "model=first", "second")
    ]


def test_compare_pairs_only_equal_load_variants(workspace):
    for config, rate in {"eager": 1, "graph": 2}.items():
        load = {"request_rate": 100, "max_concurrency": None}
        results = [make_nightly_result(0, rate=rate * n, burstiness=n, **load) for n in (1, 4)]
        workspace.write_file(f"{config}.json", results)
    workspace.ingest()
    for selectors, by in [(("config=graph", "config=eager"), None), ((), "config")]:
        columns = ("load_variant", "change_frac")
        assert compare_throughput(workspace, *selectors, by=by, columns=columns) == [
            ("burstiness=1", -0.5),
            ("burstiness=4", -0.5),
        ]


def test_compare_pairs_repetitions_by_seed_label(workspace):
    for config, factor in {"eager": 1, "graph": 1.05}.items():
        for seed, rate in enumerate((1, 1.05, 1.1)):
            write_result(workspace, f"{config}/rep{seed}", rate * factor, seed=seed)
    workspace.ingest()
    columns = ("is_paired", "verdict")
    assert compare_throughput(workspace, "config=eager", "config=graph", columns=columns) == [
        (True, "better")
    ]


def test_compare_judges_single_runs_by_noise_of_other_sets(workspace):
    for rep, rate in enumerate((1, 1.07, 1.14)):
        write_result(workspace, f"noisy/rep{rep}", rate)
    for config, rate in {"eager": 2, "graph": 2.3, "fused": 4}.items():
        write_result(workspace, config, rate)
    workspace.ingest()
    selectors = ("config=eager", "config=graph", "config=fused")
    assert compare_throughput(workspace, *selectors, columns=("verdict",)) == [
        ("too few repetitions",),
        ("likely better",),
    ]
