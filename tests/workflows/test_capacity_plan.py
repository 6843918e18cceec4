import json

import pytest

import pipeline
from tests.support.labelled_run_builders import make_replies, make_totals, write_replay
from tests.support.load_curve_builders import write_load_curves, write_summary


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    directory = tmp_path_factory.mktemp("capacity")
    write_load_curves(directory / "raw")
    # 1,000 requests cannot fill this concurrency limit.
    write_summary(directory / "raw/2xH100", 2048, 1100, 0.5, 0.02)
    config = directory / "pipeline.toml"
    config.write_text(
        "[slo]\nttft_p99_s = 1\ntpot_p50_s = 0.05\n[[paths]]\nlabels = { price_per_gpu_hour = 3.6 }"
    )
    options = {"store": directory / "store", "config": config}
    pipeline.ingest(directory / "raw", **options)
    return options


def test_capacity_gives_highest_load_binding_limit_and_deployment(options):
    frame = pipeline.capacity(target_rate=24, **options)
    assert frame.select(
        "config", "concurrency", "binding_limit", "next_concurrency", "next_value"
    ).rows() == [
        ("4xH100", 16, "success_frac", 64, 0.7),
        ("2xH100", 16, "ttft_p99_s", 64, 4),
        ("2xA100", 1, "tpot_p50_s", 4, 0.0625),
    ]
    assert frame.select("tokens_per_s_per_gpu", "replicas_needed", "gpus_needed").rows() == [
        (300, 2, 8),
        (400, 3, 6),
        (12.5, 96, 192),
    ]
    assert frame["cost_per_million_tokens"][1] == pytest.approx(2.5)
    assert set(frame["limit_kind"]) == {"summary"}


def test_capacity_never_selects_invalid_or_unreached_load(options):
    limits = {"ttft_p99_s": 99, "attainment_frac": 0.5}
    frame = pipeline.capacity(slo=limits, where="gpu_type=H100", **options)
    assert frame.select("concurrency", "binding_limit").rows() == [
        (16, "invalid"),
        (64, "load never reached"),
    ]
    frame = pipeline.capacity(slo=limits, where="concurrency=2048", **options)
    assert frame["meets_limits"].to_list() == [False]


def test_capacity_treats_unmeasured_statistic_as_not_met(options):
    frame = pipeline.capacity(slo="itl_p90_s=1", **options)
    columns = ("meets_limits", "binding_limit", "next_value", "gpus_needed")
    assert set(frame.select(columns).rows()) == {(False, "itl_p90_s", None, None)}


def test_interactivity_is_interpolated_but_never_extrapolated(options):
    frame = pipeline.capacity(interactivity=[65, 80], **options)
    columns = ("config", "tokens_per_s_per_user", "tokens_per_s_per_gpu", "is_interpolated")
    assert frame.select(columns).rows() == [
        ("2xH100", 65, (550 + 160) / 2, True),
        ("2xA100", 65, None, None),
        ("4xH100", 65, None, None),  # Its only slower point is invalid.
        ("4xH100", 80, 300, False),
        ("2xH100", 80, 160, False),
        ("2xA100", 80, None, None),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"slo": "ttft_s=1"}, "need a row for every request"),
        ({"slo": "ttft_p99_s=1,ttft_p99_s=2"}, "a key is repeated"),
        ({"target_rate": float("nan")}, "finite number above 0"),
        ({"interactivity": 50, "target_rate": 1}, "cannot be combined"),
    ],
)
def test_capacity_rejects_unusable_arguments(options, arguments, expected_message):
    with pytest.raises(pipeline.PipelineError, match=expected_message):
        pipeline.capacity(**arguments, **options)


def test_capacity_command_applies_both_kinds_of_limit(workspace):
    write_replay(workspace, "m/rows/w/c1", make_replies(10), make_totals(10))
    write_replay(workspace, "m/rows/w/c2", make_replies(20, tpot_s=0.06), make_totals(20))
    write_summary(workspace.raw / "m/summary/w", 1, 100, 0.1, 0.01)
    workspace.ingest()
    arguments = ("capacity", "--slo", "ttft_s=1,tpot_s=0.05,ttft_p99_s=1")
    result = workspace.run_command(*arguments, "--format", "json")
    assert {
        row["config"]: (row["concurrency"], row["limit_kind"], row["binding_limit"])
        for row in json.loads(result.out)
    } == {"rows": (1, "both", "tpot_s"), "summary": (1, "summary", None)}
    assert "not applied to summary" in result.err
    table = workspace.run_command(*arguments).out
    assert "tpot_s" in table
    assert "gpus_needed" not in table


def test_capacity_is_not_led_by_a_config_with_fewer_requests(workspace):
    for config, tokens_per_s, count in (
        ("base", 800, 1000),
        ("fused", 900, 1000),
        ("tp2", 990, 99),
    ):
        counts = {"num_prompts": count, "completed": count, "failed": 0}
        write_summary(workspace.raw / config, 16, tokens_per_s, 0.1, 0.01, **counts)
    workspace.ingest()
    frame = pipeline.capacity(slo="ttft_p99_s=1", store=workspace.store)
    assert frame.select("config", "is_comparable").rows() == [
        *(("fused", True), ("base", True), ("tp2", False))
    ]
