import json
import random

import pytest

from pipeline import PipelineError
from pipeline.workflows.regression_gate import check
from tests.support import history_builders
from tests.support.history_builders import (
    format_sweep_date,
    make_nightly_result,
    write_nightly_results,
)


def run_check(workspace):
    """Ingest, run `check`, and return its exit status, findings and stderr."""
    workspace.ingest()
    result = workspace.run_command("check", "--format", "json")
    return result.status, json.loads(result.out), result.err


def write_suggested_acceptance(workspace, messages):
    workspace.write_settings(messages[messages.index("[[check.accepted]]") :])


@pytest.mark.parametrize("sweep_count", [1, 3])
def test_check_passes_with_message_when_history_is_too_short(workspace, sweep_count):
    write_nightly_results(workspace, [1] * sweep_count)
    status, findings, messages = run_check(workspace)
    assert (status, findings) == (0, [])
    assert "No history to check" in messages
    assert workspace.run_command("check").out == ""


def test_check_reports_step_sweep_size_and_changed_labels(workspace):
    write_nightly_results(workspace, [1] * 25, commit="abc", host="a")
    write_nightly_results(workspace, [1.08] * 5, first=25, commit="def", host="a")
    write_nightly_results(workspace, [1] * 30, config="tp8")
    status, [finding], messages = run_check(workspace)

    assert status == 3
    assert (finding["config"], finding["metric"]) == ("tp4", "ttft_p50_s")
    assert (finding["since_sweep"], finding["changed_labels"]) == (
        format_sweep_date(25),
        "commit: abc -> def",
    )
    assert finding["baseline"] == pytest.approx(0.2, rel=0.01)
    assert finding["change_frac"] == pytest.approx(0.08, abs=0.015)
    assert finding["raw_files"] == [f"{workspace.raw}/{format_sweep_date(25)}/tp4/result.json"]
    assert "1 of 2 series regressed" in messages
    assert (
        f"{finding['change_frac']:+.1%} since {format_sweep_date(25)} (commit: abc -> def)"
        in messages
    )
    table_result = workspace.run_command("check")
    assert table_result.status == 3
    assert "ttft_p50_s" in table_result.out


@pytest.mark.parametrize(
    ("change", "metrics"),
    [
        ({"ttft": 0.5, "rate": 2}, set()),
        ({"rate": 0.7}, {"requests_per_s", "output_tokens_per_s", "total_tokens_per_s"}),
        ({"completed": 70, "rate": 1 / 0.7}, {"success_frac"}),
    ],
)
def test_check_reports_newest_sweep_step_only_in_worse_direction(workspace, change, metrics):
    write_nightly_results(workspace, [1] * 12)
    workspace.write_file(
        f"{format_sweep_date(12)}/tp4/result.json", make_nightly_result(12, **change)
    )
    status, findings, _ = run_check(workspace)
    assert {finding["metric"] for finding in findings} - {None} == metrics
    assert status == (3 if metrics else 0)


def test_suggested_acceptance_covers_current_step_but_not_later_step(workspace):
    config = 'tp4 "新" \\ \'x'
    write_nightly_results(workspace, [1] * 12 + [1.3], config)
    write_suggested_acceptance(workspace, run_check(workspace)[2])
    assert run_check(workspace)[:2] == (0, [])

    write_nightly_results(workspace, [1.7], config, first=13)
    status, [finding], _ = run_check(workspace)
    assert (status, finding["since_sweep"]) == (3, format_sweep_date(13))

    write_nightly_results(workspace, [1.3] * 10, config, first=13)
    assert run_check(workspace)[:2] == (0, [])


def test_acceptance_applies_only_to_matching_series_and_metrics(workspace):
    for config in ("tp4", "tp8"):
        write_nightly_results(workspace, [1] * 12, config)
        write_nightly_results(workspace, [1.3] * 3, config, first=12)
    entry = f'[[check.accepted]]\nsweep = "{format_sweep_date(12)}"\n'
    workspace.write_settings(
        f'{entry}config = "tp4"\n{entry}metric = "tpot_p50_s"\n{entry}config = "pt8"'
    )
    _, findings, messages = run_check(workspace)
    assert [finding["config"] for finding in findings] == ["tp8"]
    assert "entry 3 of [[check.accepted]] matches no series" in messages


def test_check_reports_failing_series_until_recovered_or_accepted(workspace):
    write_nightly_results(workspace, [1])
    write_nightly_results(workspace, [1, 1], first=1, completed=0)
    status, [finding], messages = run_check(workspace)
    assert (status, finding["finding"], finding["since_sweep"]) == (
        3,
        "failing",
        format_sweep_date(1),
    )

    write_suggested_acceptance(workspace, messages)
    assert run_check(workspace)[:2] == (0, [])

    write_nightly_results(workspace, [1], first=3)
    assert run_check(workspace)[:2] == (0, [])
    write_nightly_results(workspace, [1], first=4, completed=0)
    assert run_check(workspace)[0] == 3


def test_check_reports_single_failed_run_only_in_newest_sweep(workspace):
    write_nightly_results(workspace, [1] * 5)
    write_nightly_results(workspace, [1], "old experiment", first=1, completed=0)
    write_nightly_results(workspace, [1], "new", first=4, completed=0)
    assert [finding["config"] for finding in run_check(workspace)[1]] == ["new"]


def test_check_reports_stopped_series_without_failing(workspace):
    write_nightly_results(workspace, [1] * 20)
    write_nightly_results(workspace, [1] * 19, "nightly")
    for sweep_index in (0, 7, 14):
        write_nightly_results(workspace, [1], "weekly", first=sweep_index)
    status, [finding], messages = run_check(workspace)
    assert (status, finding["finding"], finding["config"]) == (0, "stopped", "nightly")
    assert f"no result after {format_sweep_date(18)}" in messages


def test_check_applies_and_validates_settings(workspace):
    write_nightly_results(workspace, [1] * 12 + [1.3])
    assert run_check(workspace)[0] == 3
    for setting, status, message in [
        ("min_effect_frac = 0.4", 0, "No regression"),
        ('ignored_metrics = ["ttft_p50_s"]', 0, "No regression"),
        ('ignored_metrics = ["ttft"]', 1, "unknown metric 'ttft'"),
        ("min_effect_frac = 5", 1, "check.min_effect_frac"),
    ]:
        workspace.write_settings(f"[check]\n{setting}")
        result = workspace.run_command("check")
        assert result.status == status
        assert message in result.err


def test_check_fails_when_nothing_was_ingested(workspace):
    workspace.write_file("server.log", "started")
    status, _, messages = run_check(workspace)
    assert (status, "nothing was ingested" in messages) == (1, True)
    with pytest.raises(PipelineError, match="nothing was ingested"):
        check(workspace.store)


def test_check_names_each_event_that_accompanies_a_step(workspace):
    events = {
        "input": ({"lengths": (1300, 128)}, "workload: ~1024/128 -> ~1300/128"),
        "replies": ({"lengths": (1024, 118)}, "mean_output_tokens: 128 -> 118"),
        "count": ({"num_prompts": 200, "completed": 200}, "request_count: 100 -> 200"),
        "hardware": ({"gpu_type": "A100"}, "gpu_type: ? -> A100"),
        "spelling": ({"model_id": "Synthetic_8B"}, "model: synthetic-8b -> Synthetic_8B"),
        "snapshot": ({"model_id": "synthetic-8b-v2"}, "model: synthetic-8b -> synthetic-8b-v2"),
        "renamed": ({"config": "renamed-again"}, "config: renamed -> renamed-again"),
    }
    for config, (options, _) in events.items():
        write_nightly_results(workspace, [1] * 8, config)
        write_nightly_results(workspace, [1.4], first=8, **{"config": config} | options)
    workspace.ingest()

    assert workspace.fetch_rows("select series from history group by 1 having max(night) < 9") == []
    findings = check(workspace.store).filter("is_regression", metric="ttft_p50_s")
    labels_by_config = dict(findings.select("config", "changed_labels").iter_rows())
    for config, (options, expected_text) in events.items():
        assert expected_text in labels_by_config[options.get("config", config)]


def test_check_reports_jump_within_past_spikes_as_suspect_until_confirmed(workspace):
    write_nightly_results(workspace, [1] * 6 + [1.4] + [1] * 6 + [1.3])
    status, [finding], messages = run_check(workspace)
    assert (status, finding["finding"], finding["is_regression"]) == (0, "suspect", False)
    assert "Suspect series: 1" in messages

    write_nightly_results(workspace, [1.3], first=14)
    status, [finding], _ = run_check(workspace)
    assert (status, finding["finding"], finding["since_sweep"]) == (
        3,
        "step",
        format_sweep_date(13),
    )


def test_check_reports_failure_rate_and_tests_accepted_invalid_sweeps(workspace):
    write_nightly_results(workspace, [1] * 10)
    write_nightly_results(workspace, [1] * 3, first=10, completed=96)
    status, findings, messages = run_check(workspace)
    assert (status, [finding["finding"] for finding in findings]) == (3, ["invalid", "step"])
    assert "failure rate 0.0% -> 4.0%" in messages

    write_suggested_acceptance(workspace, messages)
    assert run_check(workspace)[:2] == (0, [])
    write_nightly_results(workspace, [2], first=13, completed=96)
    assert [finding["metric"] for finding in run_check(workspace)[1]] == ["ttft_p50_s"]


def test_check_subtracts_length_drift_from_step(workspace):
    for config, rate in (("tp4", 1), ("tp8", 0.88)):
        write_nightly_results(workspace, [1] * 20, config)
        write_nightly_results(workspace, [1] * 6, config, first=20, lengths=(1024, 118), rate=rate)
    findings = run_check(workspace)[1]
    assert [row["config"] for row in findings if row["metric"] == "output_tokens_per_s"] == ["tp8"]


def test_check_excludes_invalid_sweeps_from_baseline(workspace):
    write_nightly_results(workspace, [0.5] * 8, completed=50)
    write_nightly_results(workspace, [1] * 8, first=8)
    assert run_check(workspace)[:2] == (0, [])


@pytest.mark.parametrize(
    ("path_template", "crashed_name", "has_other_result"),
    [
        ("{date}/{config}/result.json", "{date}/server.log", False),
        ("{date}/{config}/result.json", "{date}/tp4/server.log", True),
        ("{config}/{date}/result.json", "tp4/{date}/result.json", True),
        ("{date}/{config}.json", "{date}/tp4.json", True),
        ("{config}-{date}.json", "tp4-{date}.json", True),
    ],
)
def test_check_fails_when_newest_path_has_no_usable_run(
    workspace, path_template, crashed_name, has_other_result
):
    def write_result(index, config):
        name = path_template.format(date=format_sweep_date(index), config=config)
        workspace.write_file(name, make_nightly_result(index, rate=int(config[2:])))

    for index in range(4):
        write_result(index, "tp4")
        write_result(index, "tp8")
    workspace.write_file(crashed_name.format(date=format_sweep_date(4)), "")
    if has_other_result:
        write_result(4, "tp8")
    status, findings, messages = run_check(workspace)
    assert (status, {finding["finding"] for finding in findings}) == (1, {"missing"})
    assert len(findings) == (1 if has_other_result else 2)
    assert f"no usable run in {format_sweep_date(4)}" in messages

    write_result(5, "tp4")
    write_result(5, "tp8")
    workspace.write_file(f"logs/{format_sweep_date(6)}/cron.log", "started")
    assert run_check(workspace)[:2] == (0, [])


def test_check_fails_when_every_series_is_replaced_until_accepted(workspace):
    write_nightly_results(workspace, [1] * 6)
    write_nightly_results(workspace, [2], first=6, max_concurrency=16)
    status, _, messages = run_check(workspace)
    assert (status, f'sweep = "{format_sweep_date(5)}"' in messages) == (1, True)

    workspace.write_settings(f'[[check.accepted]]\nsweep = "{format_sweep_date(5)}"')
    assert run_check(workspace)[:2] == (0, [])


def test_check_keeps_regression_open_when_series_stops(workspace):
    write_nightly_results(workspace, [1] * 8 + [1.5])
    write_nightly_results(workspace, [1] * 14, "tp8")
    status, findings, _ = run_check(workspace)
    assert (status, [finding["finding"] for finding in findings]) == (3, ["step", "stopped"])


def test_acceptance_matches_config_name_with_load_and_model(workspace):
    for config in ("tp4", "tp8"):
        write_nightly_results(workspace, [1] * 8 + [1.5], f"{config}/synthetic-8b_c8")
    workspace.write_settings(
        f'[[check.accepted]]\nsweep = "{format_sweep_date(8)}"\nconfig = "tp4/synthetic-8b_c8"'
    )
    assert [finding["config"] for finding in run_check(workspace)[1]] == ["tp8"]


@pytest.mark.parametrize(("seed", "has_slowdown"), [(7, True), (7, False), (103, True)])
def test_check_status_follows_slowdown_under_any_disturbances(workspace, seed, has_slowdown):
    rng = random.Random(seed)
    history = history_builders.generate_disturbed_history(rng, has_slowdown)
    history_builders.ingest_disturbed_history(workspace, history)
    result = workspace.run_command("check", "--format", "json")
    is_regressed = any(finding["is_regression"] for finding in json.loads(result.out))
    assert is_regressed == has_slowdown, (history.disturbance_names, result.err)
    assert result.status == (1 if history.has_crashed else 3 if has_slowdown else 0)


def test_check_fails_when_series_directory_is_empty(workspace):
    write_nightly_results(workspace, [1] * 4)
    (workspace.raw / format_sweep_date(4) / "tp4").mkdir(parents=True)
    status, [finding], _ = run_check(workspace)
    assert (status, finding["finding"]) == (1, "missing")


def test_check_ignores_later_experiment_and_fails_when_one_config_changes_load(workspace):
    write_nightly_results(workspace, [1] * 5)
    write_nightly_results(workspace, [1] * 5, "tp8")
    write_nightly_results(workspace, [2], "experiment", first=5, max_concurrency=3)
    assert run_check(workspace)[:2] == (0, [])

    write_nightly_results(workspace, [1], "tp8", first=5)
    write_nightly_results(workspace, [2], first=5, max_concurrency=16)
    assert run_check(workspace)[0] == 1


def test_check_continues_series_when_config_name_gains_hardware_token(workspace):
    write_nightly_results(workspace, [1] * 12)
    write_nightly_results(workspace, [2] * 2, "h100-tp4", first=12)
    assert run_check(workspace)[0] == 3


def test_check_does_not_treat_single_experiment_as_rename_of_skipped_config(workspace):
    write_nightly_results(workspace, [1] * 9, "chat")
    write_nightly_results(workspace, [1] * 8, "eagle")
    write_nightly_results(workspace, [2.5], "tracing", first=8)
    status, [finding], _ = run_check(workspace)
    assert (status, finding["finding"], finding["config"]) == (0, "stopped", "eagle")

    write_nightly_results(workspace, [2.5], "tracing", first=9)
    assert run_check(workspace)[0] == 3


def test_check_passes_when_newest_sweep_has_only_a_smoke_test(workspace):
    write_nightly_results(workspace, [1] * 8)
    write_nightly_results(workspace, [2.5], "tp4/smoke", first=8)
    assert run_check(workspace)[:2] == (0, [])
