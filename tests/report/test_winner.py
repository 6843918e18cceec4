"""The report, `compare` and `capacity` agree on the winner and the verdict."""

import collections
import itertools
import json
import random

import pytest

import pipeline
from pipeline.analysis.ranking import LATENCY_METRICS, THROUGHPUT_METRICS
from tests.report.conftest import build_report
from tests.report.scenarios import make_result

SLO = "ttft_p99_s=10"


def make_run(model, tokens_per_s, concurrency=8, count=100, lengths=(500, 100), **overrides):
    totals = {
        "num_prompts": count,
        "completed": count,
        "total_input_tokens": count * lengths[0],
        "total_output_tokens": count * lengths[1],
        "duration": count * lengths[1] / tokens_per_s,
        "request_throughput": tokens_per_s / lengths[1],
    }
    return make_result(tokens_per_s, concurrency, model, **totals | overrides)


def make_curve(model, tokens_per_s, loads=(8, 16), **options):
    """Return runs whose request count scales with the concurrency."""
    return [make_run(model, tokens_per_s * load, load, 20 * load, **options) for load in loads]


def make_repetitions(model, tokens_per_s, **options):
    return [make_run(model, tokens_per_s + offset, **options) for offset in range(3)]


def make_fixed_rate_run(tokens_per_s, latency_ms):
    load = {"request_rate": 10, "max_concurrency": None}
    return make_run("rate", tokens_per_s, p99_e2el_ms=latency_ms, **load)


def make_seeded_runs(speedup):
    return [
        make_run("seeded", speedup * tokens_per_s, lengths=(input_length, 100))
        for input_length, tokens_per_s in {490: 110, 500: 105, 510: 100}.items()
    ]


# Keyed by root, then by config.
RUNS = {
    "rate": {"eager": [make_fixed_rate_run(1000, 900)], "graph": [make_fixed_rate_run(992, 450)]},
    "counts": {
        "eager": make_repetitions("counts", 200, count=1000),
        "graph": make_repetitions("counts", 100, count=600),
    },
    "subsets": {
        config: [make_run("subsets", tokens_per_s, count=count)]
        for config, tokens_per_s, count in [
            *(("awq", 100, 400), ("bf16", 200, 400), ("fp8", 300, 400)),
            *(("eager", 400, 200), ("graph", 800, 200)),
        ]
    },
    "lengths": {
        "eager": [make_run("lengths", 100, lengths=(1024, 128))],
        "graph": [make_run("lengths", 170, lengths=(1024, 230))],
    },
    "main": {
        "eager": make_curve("big", 10, (8, 16, 32, 64, 128)),
        "graph": make_curve("big", 16, (8, 16, 32, 64, 128)),
        "smoke/eager": [make_run("big", 9000, 1, 4)],
        "smoke/fused": [make_run("tiny", 50, 2, 4, (64, 16))],
        "smoke/graph": [make_run("big", 8000, 1, 4)],
    },
    "rerun": {"graph": make_curve("rerun", 100), "graph_v2": make_curve("rerun", 103)},
    "checkpoints": {
        "bf16": make_curve("demo-7b", 10),
        "awq": make_curve("demo-7b-AWQ", 20),
    },
    "seeded": {"eager": make_seeded_runs(1), "graph": make_seeded_runs(1.08)},
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("winner")
    for root, runs_by_config in RUNS.items():
        for config, runs in runs_by_config.items():
            path = directory / root / f"{config}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"{json.dumps(run)}\n" for run in runs))
    return build_report(directory, RUNS, "--slo", SLO)


def read_standings(report, model_prefix):
    rows = report.read_csv_rows("rankings.csv")
    return [
        (row["config"], row["rank"] or row["status"])
        for row in rows
        if row["model"].startswith(model_prefix)
    ]


def compare_ranked_metric(report, *selectors, **options):
    """Return the distinct (base, candidate, rank, verdict) of the metric that ranks."""
    frame = pipeline.compare(*selectors, store=report.store, **options)
    return {
        (row["base_name"], row["candidate_name"], row["rank"], row["verdict"])
        for row in frame.iter_rows(named=True)
        if row["metric"] == (row["ranked_metric"] or "output_tokens_per_s")
    }


def test_latency_decides_at_fixed_rate_in_report_and_compare(report):
    assert read_standings(report, "rate") == [("graph", "1"), ("eager", "2")]
    assert compare_ranked_metric(report, by="config", where="model=rate") == {
        ("config=graph", "config=eager", 2, "likely worse")
    }


def test_report_gives_no_rank_to_sets_that_are_not_comparable(report):
    assert {status for _, status in read_standings(report, "counts")} == {"not comparable"}
    expected = "graph is not comparable with eager at concurrency 8: the latter completed 1000 "
    assert expected in report.read_text()
    assert compare_ranked_metric(report, by="config", where="model=counts") == {
        ("config=eager", "config=graph", None, "not comparable")
    }


def test_second_comparable_subset_has_ranking_of_its_own(report):
    rows = report.read_csv_rows("rankings.csv", model="subsets")
    assert [(row["config"], row["rank"], row["load"]) for row in rows[2:]] == [
        ("awq", "3", "concurrency 8"),
        ("graph", "1", "concurrency 8, 200 requests of 500/100 tokens"),
        ("eager", "2", "concurrency 8, 200 requests of 500/100 tokens"),
    ]
    assert "graph shares no ranking with fp8." in report.read_text()
    pairs = compare_ranked_metric(report, by="config", where="model=subsets")
    assert ("config=graph", "config=eager", 2, "likely worse") in pairs


def test_report_does_not_rank_different_output_lengths_together(report):
    assert "2" not in {rank for _, rank in read_standings(report, "lengths")}


def test_main_experiment_leads_and_auxiliary_runs_have_no_rank(report):
    rows = report.read_csv_rows("rankings.csv")
    assert [(row["model"], row["config"], row["load"]) for row in rows[:2]] == [
        ("big", "graph", "concurrency 128"),
        ("big", "eager", "concurrency 128"),
    ]
    assert [status for _, status in read_standings(report, "tiny")] == ["auxiliary"]
    assert [status for _, status in read_standings(report, "big")[2:]] == ["auxiliary"] * 2
    with pipeline.connect(report.store) as connection:
        sql = "select set_id from config_summary where is_auxiliary"
        set_ids = {set_id for (set_id,) in connection.execute(sql).fetchall()}
        assert set_ids == {row["set_id"] for row in rows if row["status"] == "auxiliary"}
        sql = "select count(*) from _run_results where is_auxiliary"
        assert connection.execute(sql).fetchall() == [(0,)]


def test_compare_uses_auxiliary_runs_only_if_nothing_else_matches(report):
    assert compare_ranked_metric(report, by="config", where="model=big") == {
        ("config=graph", "config=eager", 2, "likely worse")
    }
    [(base_name, _, rank, _)] = compare_ranked_metric(
        report, by="config", where="model=big,is_auxiliary=true"
    )
    assert base_name.endswith("eager")
    assert rank == 2


def test_capacity_has_same_leader_as_report_and_no_auxiliary_row(report):
    frame = pipeline.capacity(slo=SLO, where="model=big", store=report.store)
    assert frame["config"].to_list() == ["graph", "eager"]
    assert "Within the limits, graph has the highest throughput, 20.5" in report.read_text()
    with pytest.raises(pipeline.PipelineError, match="every selected run is auxiliary"):
        pipeline.capacity(slo=SLO, where="is_auxiliary=true", store=report.store)


def test_systems_of_one_group_get_verdict_only_on_explicit_request(report):
    assert read_standings(report, "rerun") == [
        ("graph", "unconfirmed"),
        ("graph_v2", "unconfirmed"),
    ]
    assert "nothing shows that it differs from graph_v2. See status --groups" in report.read_text()
    assert "Only graph_v2 can be ranked" not in report.read_text()
    assert compare_ranked_metric(report, by="config", where="model=rerun") == {
        ("config=graph_v2", "config=graph", None, "unconfirmed")
    }
    assert compare_ranked_metric(
        report, "config=graph", "config=graph_v2", where="model=rerun"
    ) == {("config=graph", "config=graph_v2", None, "too few repetitions")}


def test_report_shows_escaped_grouping_questions_with_settings(workspace):
    for config, tokens_per_s in {"<i>graph": 100, "<i>graph_v2": 103}.items():
        workspace.write_file(f"{config}.json", make_curve("m", tokens_per_s))
    report = build_report(workspace.directory, [workspace.raw])
    question, *_ = report.read_csv_rows("grouping_questions.csv")
    assert "<i>graph" in question["question"]
    assert "<i>graph" not in report.read_html()
    assert question["question"] in report.read_text()
    assert " ".join(question["setting"].split()) in report.read_text()


def test_quantized_checkpoint_is_ranked_with_its_original(report, caplog):
    assert read_standings(report, "demo-7b") == [("awq", "1"), ("bf16", "2")]
    assert "The model names differ: demo-7b, demo-7b-awq." in report.read_text()
    with caplog.at_level("INFO", "pipeline"):
        assert compare_ranked_metric(report, by="config", where="model=demo*") == {
            ("config=awq", "config=bf16", 2, "likely worse")
        }
    assert "The model names differ" in caplog.text


def test_repetitions_with_equal_input_totals_are_paired(report):
    assert "8.0% above eager. Verdict: better, from 3 paired runs" in report.read_text()
    assert compare_ranked_metric(report, "config=eager", "config=graph", where="model=seeded") == {
        ("config=eager", "config=graph", None, "better")
    }


def test_report_does_not_compare_only_valid_config_with_itself(workspace):
    workspace.write_file("nominal.json", make_run("m", 100, 1))
    for config, tokens_per_s in {"eager": 200, "graph": 300}.items():
        workspace.write_file(f"{config}.json", make_run("m", tokens_per_s, failed=90))
    text = build_report(workspace.directory, [workspace.raw]).read_text()
    assert "Only nominal can be ranked at concurrency 1." in text
    assert "that of nominal" not in text


def make_random_run(rng, model, concurrency):
    """Return a run that may be invalid, an outlier, at a fixed rate, or without a p99."""
    overrides = rng.choice([{}] * 6 + [{"failed": 90}, {"count": 300}, {"p99_ttft_ms": None}])
    if concurrency == 32:
        overrides |= {"request_rate": 1, "max_concurrency": None}
    overrides = {"p99_ttft_ms": rng.randrange(50, 500)} | overrides
    return make_run(model, rng.randrange(95, 300), concurrency, **overrides)


def test_report_has_ranks_of_compare_in_random_store(workspace):
    rng = random.Random(0)
    for model in map(
        "".join, itertools.product(["falcon", "llama", "qwen", "phi"], ["-7b", "-70b"])
    ):
        for config in rng.sample(["eager", "eager_v2", "graph", "fused", "smoke/graph"], 4):
            loads = rng.sample([4, 8, 16, 32], rng.randint(1, 3))
            runs = [make_random_run(rng, model, load) for load in loads]
            workspace.write_file(f"{model}/{config}.json", runs)
    report = build_report(workspace.directory, [workspace.raw], "--slo", SLO)
    frame = pipeline.compare(by="config", store=report.store)
    expected_ranks = {
        (row["metric"], f"{row[side]:.8g}"): rank
        for row in frame.iter_rows(named=True)
        if row["rank"] and row["metric"] == row["ranked_metric"]
        for side, rank in (("base", 1), ("candidate", row["rank"]))
    }
    rankings = collections.defaultdict(dict)
    for row in report.read_csv_rows("rankings.csv", status="ranked"):
        [metric] = filter(row.get, (*THROUGHPUT_METRICS, *LATENCY_METRICS))
        rankings[row["cohort"], row["load"]][metric, f"{float(row[metric]):.8g}"] = int(row["rank"])
    contested_rankings = [ranks for ranks in rankings.values() if len(ranks) > 1]
    assert len(contested_rankings) >= 4
    for ranks in contested_rankings:
        assert ranks.items() <= expected_ranks.items()
