"""Properties of the grouping and of the winner, under random naming habits."""

import random
from collections import defaultdict
from datetime import UTC

import pipeline
from tests.report.conftest import build_report
from tests.support.grouping_builders import get_set_key, group_copies, make_run
from tests.support.naming_habits import generate_experiment


def group_experiment(true_runs, toml=""):
    runs = [
        make_run(
            run.path,
            run.concurrency,
            count=run.request_count,
            lengths=run.lengths,
            throughput=run.throughput,
            started_s=run.started_at.replace(tzinfo=UTC).timestamp(),
        )
        for run in true_runs
    ]
    return group_copies(runs, toml)


def find_false_statements(true_runs, runs):
    systems_by_set, groups_by_system = defaultdict(set), defaultdict(set)
    for true_run, run in zip(true_runs, runs, strict=True):
        if true_run.is_smoke_test != run.is_auxiliary:
            yield f"is_auxiliary is {run.is_auxiliary}: {run.path}"
        if not run.is_auxiliary:
            systems_by_set[get_set_key(run)].add((true_run.system, true_run.lengths))
            ranking = (run.experiment, run.workload_group, run.load)
            groups_by_system[ranking, true_run.system].add(run.system_group)
    yield from (f"pooled: {key}" for key, each in systems_by_set.items() if len(each) > 1)
    yield from (f"ranked: {each}" for each in groups_by_system.values() if len(each) > 1)


def is_fully_ranked(true_runs, runs):
    groups = {(run.experiment, run.system_group) for run in runs if not run.is_auxiliary}
    has_one_experiment = len({experiment for experiment, _ in groups}) == 1
    return has_one_experiment and len(groups) == len({run.system for run in true_runs})


def test_no_systems_are_pooled_and_no_repetitions_are_ranked(request):
    seeds = range(200 * request.config.getoption("--trials"))
    ranked_count = 0
    for seed in seeds:
        true_runs = generate_experiment(random.Random(seed))
        runs, questions = group_experiment(true_runs)
        assert list(find_false_statements(true_runs, runs)) == [], f"seed {seed}"
        is_ranked = is_fully_ranked(true_runs, runs)
        assert is_ranked or questions, f"seed {seed} has neither a ranking nor a question"
        ranked_count += is_ranked
    assert ranked_count > 0.65 * len(seeds)  # 3 of the 11 sets of names are counters.


def test_order_of_the_runs_has_no_effect():
    for seed in range(30):
        rng = random.Random(seed)
        runs = [make_run(run.path, run.concurrency) for run in generate_experiment(rng)]
        results = [group_copies(each) for each in (runs, rng.sample(runs, len(runs)))]
        first, second = (
            (sorted((r.run_id, r.config, r.experiment, r.system_group) for r in grouped), questions)
            for grouped, questions in results
        )
        assert first == second


def write_result(workspace, seed, run):
    duration_s = run.request_count * run.lengths[1] / run.throughput
    result = {
        "date": f"{run.started_at:%Y%m%d-%H%M%S}",
        "model_id": f"synthetic/model{seed}",
        "num_prompts": run.request_count,
        "request_rate": "inf",
        "max_concurrency": run.concurrency,
        "duration": 30.0,
        "completed": run.request_count,
        "total_input_tokens": run.request_count * run.lengths[0],
        "total_output_tokens": run.request_count * run.lengths[1],
        "request_throughput": run.request_count / duration_s,
        "output_throughput": run.throughput,
        "p99_ttft_ms": 100.0,
    }
    workspace.write_file(f"{seed}/{run.path}.json", result)


def test_report_compare_and_capacity_name_the_same_winner(workspace):
    experiments = {seed: generate_experiment(random.Random(seed)) for seed in range(1000, 1012)}
    for seed, true_runs in experiments.items():
        for run in true_runs:
            write_result(workspace, seed, run)
    report = build_report(workspace.directory, [workspace.raw / str(seed) for seed in experiments])
    with pipeline.connect(report.store) as connection:
        rows = connection.sql("""
            select set_id, model_key, config, parse_filename(root)::int, path
            from runs join repetitions using (run_id) join sources using (source_id)
        """).fetchall()
    true_runs = {(seed, run.path): run for seed, runs in experiments.items() for run in runs}
    runs_by_set, systems = {}, {}
    for set_id, model, config, seed, path in rows:
        run = true_runs[seed, path.removesuffix(".json")]
        runs_by_set[set_id], systems[model, config] = (model, run), run.system
    fastest = {f"model{seed}": max(run.system for run in experiments[seed]) for seed in experiments}

    report_winners = {
        (model, run.system)
        for row in report.read_csv_rows("rankings.csv")
        if row["rank"] == "1"
        for model, run in [runs_by_set[row["set_id"]]]
    }
    ranked_models = {model for model, _ in report_winners}
    assert len(ranked_models) >= len(experiments) / 2
    assert report_winners == {(model, fastest[model]) for model in ranked_models}

    compare_winners = set()
    for row in pipeline.compare(by="config", store=report.store).iter_rows(named=True):
        base, candidate = (
            systems[row["model_key"], row[name].removeprefix("config=").partition(",")[0]]
            for name in ("base_name", "candidate_name")
        )
        if row["verdict"] != "unconfirmed":
            assert base != candidate
            compare_winners.add((row["model_key"], base))
    assert compare_winners == report_winners

    capacity_winners = {}
    for row in pipeline.capacity(slo="ttft_p99_s=1", store=report.store).iter_rows(named=True):
        model, run = runs_by_set[row["set_id"]]
        capacity_winners.setdefault((model, row["workload"]), (model, run.system))
    assert set(capacity_winners.values()) == set(fastest.items())
