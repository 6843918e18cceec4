"""Config, repetition, sweep and labels from a path."""

from datetime import UTC, datetime

import msgspec
import pytest

from pipeline.grouping.service import group_runs
from pipeline.readers.identity import Identity, split_identity
from pipeline.settings import Settings
from tests.support.grouping_builders import group_copies, make_curve, make_run, summarize_curves

SAMPLED_LENGTHS = {10: (141.3, 240.1), 40: (243.1, 161.2), 320: (207.4, 188.9)}
NIGHTS = [("260527", "3fa9c1d"), ("28-May-2026", "4410927"), ("2026.05.29", "b07e2aa")]
FIXED = "~1024/128"

# The runs of each layout, and the expected (config, workload, set count, largest set) rows.
LAYOUTS = {
    "load_spellings": (
        make_curve("a/{}C") + make_curve("b/max-concurrency={}") + make_curve("c/{}/result")
        + make_curve("d_lanes{}") + make_curve("e/{}_users"),
        [(config, FIXED, 2, 1) for config in "abcde"],
    ),
    "length_spellings": (
        [
            make_run("a/isl1024_osl128", lengths=(990.5, 128)),
            *map(make_run, ("b/1024x128", "c/CTX1024_O128_P100", "d/in4096")),
        ],
        [(config, FIXED, 1, 1) for config in ("a", "b", "c", "d/in4096")],
    ),
    "early_end_of_sequence": (
        [make_run(f"x_out{n}", lengths=(1024, n / 3 + 0.1)) for n in (128, 2048)],
        [("x", FIXED, 1, 1), ("x", "~1024/2048", 1, 1)],
    ),
    "coincidences": (
        make_curve("spec2/c{}") + make_curve("tp8/c{}") + make_curve("C2_c{}", caps=(1, 2, 4)),
        [("C2", FIXED, 3, 1), ("spec2", FIXED, 2, 1), ("tp8", FIXED, 2, 1)],
    ),
    "default_names": (
        make_curve("openai-infqps-concurrency{}-Falcon-9.1-7B-20260527-090000"),
        [("raw", FIXED, 2, 1)],
    ),
    "model_spellings": (
        [make_run("a/falcon91_7b/results/x"), make_run("b/acme--Falcon-9p1-7B_3fa9c1d")],
        [("a/x", FIXED, 1, 1), ("b", FIXED, 1, 1)],
    ),
    "numbered_results": (
        [make_run(f"{'a' if n < 4 else 'b'}/result_{n}") for n in (1, 2, 3, 16, 64)],
        [("a", FIXED, 1, 3), *[(f"b/result_{n}", FIXED, 1, 1) for n in (16, 64)]],
    ),
    "sampled_dataset": (
        [
            make_run(f"prompt_{count}/{system}", count=count, lengths=lengths, hours=count)
            for count, lengths in SAMPLED_LENGTHS.items()
            for system in "ab"
        ]
        + [make_run("prompt_40/c", count=40, lengths=(256, 128))],
        [("a", "~141/240", 3, 1), ("b", "~141/240", 3, 1), ("c", "~256/128", 1, 1)],
    ),
    "reseeded_repetitions": (
        [make_run(f"a_rep{n}", count=200, lengths=(210.3 + 20 * n, 190.2)) for n in range(3)],
        [("a", "~230/190", 1, 3)],
    ),
    "chosen_output_lengths": (
        [make_run(f"a/x-20260527-0900{n // 10}", lengths=(512, n)) for n in (128, 170)],
        [("a/x", "~512/128", 1, 1), ("a/x", "~512/170", 1, 1)],
    ),
    "scattered_natural_responses": (
        [make_run(f"s{n}x", lengths=(215.3, 100.5 + 20 * n)) for n in range(4)],
        [(f"s{n}x", "~215/100", 1, 1) for n in range(4)],
    ),
    "output_lengths_of_two_configs": (
        [make_run("a", lengths=(1024, 128.3)), make_run("b", lengths=(1024, 230.4))],
        [("a", FIXED, 1, 1), ("b", "~1024/230", 1, 1)],
    ),
    "lengths_of_offline_runs": (
        [
            make_run(f"{system}/in{i}_out{o}", lengths=None, workload="offline ~1200 tokens")
            for system in "ab"
            for i, o in ((1024, 128), (128, 1024))
        ],
        [(c, f"offline {lengths}", 1, 1) for c in "ab" for lengths in ("1024/128", "128/1024")],
    ),
    "smoke_test": (
        [make_run(f"a/rep{n}", 2, count=count) for n, count in enumerate((100, 100, 10))],
        [("a", FIXED, 2, 2)],
    ),
    "identifiers": (
        [make_run(f"a/rep{n}", labels={"hostname": n, "jobId": n, "seed": n}) for n in "12"]
        + [make_run(f"b/rep{n}", labels={"draft_model_id": n}) for n in "12"],
        [("a", FIXED, 1, 2), *[(f"b/draft_model_id={n}", FIXED, 1, 1) for n in (1, 2)]],
    ),
    "restating_label": (
        [
            make_run(name, cap, count=count, labels={"label": name})
            for count in (50, 100)
            for cap in (2, 8)
            for name in [f"a_n{count}_c{cap}"]
        ],
        [("a", FIXED, 4, 1)],
    ),
    "tags_of_one_directory": (
        [
            make_run(f"lab/20260527-09000{n}", 8, labels={"tag": f"{system}_1024x128_c8"})
            for n, system in enumerate(("1p1d", "colocated"))
        ],
        [("lab/1p1d", FIXED, 1, 1), ("lab/colocated", FIXED, 1, 1)],
    ),
    "replica_counts": (
        [make_run(f"{name}_r{n}") for name, ns in [("a", (1, 2, 3)), ("b", (1, 2, 4))] for n in ns],
        [("a", FIXED, 1, 3), *[(f"b_r{n}", FIXED, 1, 1) for n in (1, 2, 4)]],
    ),
    "two_repetitions_after_the_load": (
        make_curve("a/c{}-r1") + make_curve("a/c{}-r2"),
        [("a", FIXED, 2, 2)],
    ),
    "repetition_equal_to_the_rate": (
        [make_run(f"steady-r{n}", request_rate=2.0) for n in (1, 2, 3)],
        [("steady", FIXED, 1, 3)],
    ),
    "directory_that_lists_its_runs": (
        [run for n in (1, 2, 3) for run in make_curve(f"a-c2c8c32-r3/c{{}}-r{n}", (2, 8, 32))],
        [("a", FIXED, 3, 3)],
    ),
    "marker_without_separator": (
        [make_run("gpu-a"), make_run("gpu-b"), make_run("gpu-brun2", throughput=1e4)],
        [("gpu-a", FIXED, 1, 1), ("gpu-b", FIXED, 1, 2)],
    ),
    "millisecond_timestamps": (
        [make_run(f"a/c8-20260302T10{n}300137Z", 8) for n in range(3)],
        [("a", FIXED, 1, 3)],
    ),
    "directory_per_rerun": (
        [make_run(f"a/20260527_09{n}100/x", hours=n / 6) for n in range(4)],
        [("a/x", FIXED, 1, 4)],
    ),
    "load_profiles": (
        [
            make_run("a/sync-benchmarks", 1, labels={"strategy": "synchronous"}),
            make_run("a/concurrent4-benchmarks", 4, labels={"strategy": "concurrent"}),
            *(
                make_run(f"a/{name}5-benchmarks", request_rate=5.0, labels={"strategy": name})
                for name in ("constant", "poisson")
            ),
        ],
        [("a", FIXED, 4, 1)],
    ),
    "nightly_commits": (
        [
            make_run(f"{day}/{commit}/a_qps0p5", request_rate=0.5, hours=24 * n)
            for n, (day, commit) in enumerate(NIGHTS)
        ],
        [("a", FIXED, 3, 1)],
    ),
    "build_numbers": (
        [make_run(f"{101 + n}/tp4", hours=24 * n) for n in range(4)]
        + [make_run(f"build-{n}/tp8", hours=None) for n in (7, 9)],
        [("tp4", FIXED, 4, 1), ("tp8", FIXED, 2, 1)],
    ),
    "sizes_measured_on_successive_days": (
        [make_run(f"{2**n}/x", 8, hours=24 * n) for n in range(4, 8)],
        sorted((f"{2**n}/x", FIXED, 1, 1) for n in range(4, 8)),
    ),
    "warm_up": ([make_run("a/warmup/x"), make_run("a/run1/x")], [("a/x", FIXED, 1, 1)]),
    "failed_runs": (
        [
            *make_curve("a/c{}", lengths=(215.3, 120.4)),
            make_run("a/c16", 16, completed=0),
            make_run("a/c32", 32, completed=3, lengths=(443.4, 1)),
        ],
        [("a", "~215/120", 4, 1)],
    ),
    "scheduled_job": (
        [make_run(f"a/x-20260527-{hours:02}00", hours=hours) for hours in range(0, 20, 4)],
        [("a/x", FIXED, 5, 1)],
    ),
    "workload_words_crossed_with_systems": (
        [
            make_run(f"{name}/{system}", lengths=(length, 128))
            for name, length in (("tweets", 64), ("novels", 8192))
            for system in "ab"
        ],
        [(c, workload, 1, 1) for c in "ab" for workload in ("~64/128", "~8192/128")],
    ),
    "traffic_words_at_equal_lengths": (
        [make_run(f"{c}/{words}") for c in ("on", "off") for words in ("shared", "unique")],
        [(c, f"{FIXED} {words}", 1, 1) for c in ("off", "on") for words in ("shared", "unique")],
    ),
    "traffic_word_as_a_policy": (
        [make_run("random"), make_run("round_robin")],
        [("random", FIXED, 1, 1), ("round_robin", FIXED, 1, 1)],
    ),
    "benchmark_words_on_other_points": (
        make_curve("concurrency_sweep/fp8/c{}")
        + make_curve("long_test/fp8/c{}", lengths=(8192, 128)),
        [("fp8", FIXED, 2, 1), ("fp8", "~8192/128", 2, 1)],
    ),
}  # fmt: skip


def group_path(path, **facts):
    [run], _ = group_copies([make_run(path, **facts)])
    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_grouping_needs_no_settings(layout):
    runs, expected = LAYOUTS[layout]
    assert summarize_curves(group_copies(runs)[0]) == expected


@pytest.mark.parametrize(
    ("marker", "rep"), [("rep1", 1), ("rep-1", 1), ("run=0", 0), ("trial_0001", 1), ("Rep12", 12)]
)
def test_repetition_marker_is_found_in_any_component(marker, rep):
    for path in (f"tp4/{marker}/result", f"tp4/{marker}", f"tp4_{marker}", f"{marker}/tp4"):
        run = group_path(path)
        assert (run.config, run.rep) == ("tp4", rep)
        *directory_names, name = path.split("/")
        assert split_identity(directory_names, name) == Identity("tp4", rep, None)


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        *((date, (2026, 5, 27)) for date in ("2026-05-27", "20260527", "05272026", "27.05.2026")),
        *((date, (2026, 5, 27)) for date in ("27-May-2026", "May 27 2026")),
        ("20260527_164040", (2026, 5, 27, 16, 40, 40)),
        ("2026-05-27T16:40", (2026, 5, 27, 16, 40)),
        ("1779900040", (2026, 5, 27, 16, 40, 40)),
    ],
)
def test_date_in_a_directory_is_the_sweep(date, expected):
    for path in (f"{date}/tp4", f"tp4-{date}/raw"):
        run = group_path(path, hours=None)
        assert (run.config, run.sweep) == ("tp4", date)
        assert run.sweep_s == datetime(*expected, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("template", ["{1}{0}{2}", "{0}{1}{2}", "{0}.{1}.{2}"])
def test_dates_with_the_year_last_are_ordered_across_new_year(template):
    days = [("31", "12", "2025"), ("01", "01", "2026"), ("02", "01", "2026")]
    runs, _ = group_copies([make_run(f"{template.format(*day)}/a", hours=None) for day in days])
    assert [run.sweep_s - runs[0].sweep_s for run in runs] == [0, 86400, 2 * 86400]


@pytest.mark.parametrize(
    ("path", "config", "sweep"),
    [
        ("2026/05/27/tp4/result", "tp4", "2026-05-27"),
        ("tp4/2026-05-27/16-40-40/result", "tp4", "2026-05-27-16-40-40"),
        ("run-2026-05-27/tp4", "run/tp4", "2026-05-27"),
        ("2026-05-27/tp4-05272026", "tp4", "2026-05-27"),
        ("2026-05-27/tp4#2026-05-27-14-11-21", "tp4", "2026-05-27"),
        ("2026-05-27/build-20260520/result", "build-20260520", "2026-05-27"),
        *((path, path, None) for path in ("tp4/8", "c8", "DeepSeek-R1x", "tp4+", "8C", "模型/甲")),
    ],
)
def test_path_gives_config_and_sweep(path, config, sweep):
    run = group_path(path, hours=None)
    assert (run.config, run.sweep, run.rep) == (config, sweep, None)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("8xH100-SXM/TP4_DP2_fp8", (8, "H100", {"tp": "4", "dp": "2", "precision": "fp8"})),
        ("h100x8/tp2pp2", (8, "H100", {"tp": "2", "pp": "2"})),
        ("1xRNGD/fp8kv", (1, "RNGD", {})),
        ("4gpu/mi300x", (4, "MI300X", {})),
        ("3P-1D/prefill_tp2_decode_tp4", (None, None, {"prefill_count": "3", "decode_count": "1"})),
    ],
)
def test_path_states_system_labels(path, expected):
    run = group_path(path, labels={})
    assert (run.gpu_count, run.gpu_type, run.labels) == expected


def test_run_without_model_takes_its_key_from_the_path():
    assert group_path("c_Qwen3-Coder-30B-AWQ", model=None).model_key == "qwen3-coder-30b"


def test_request_count_is_never_taken_from_another_run():
    facts = {"count": None, "is_count_undeclared": True}
    runs, _ = group_copies(
        [make_run(f"a/rep{n}", 8, completed=n, counted_requests=n, **facts) for n in (97, 100)]
    )
    assert [run.request_count for run in runs] == [97, 100]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('role = "system"', [("a_Blue", FIXED, 1, 1), ("a_rep2", FIXED, 1, 1)]),
        ('role = "repetition"', [("a", FIXED, 1, 2)]),
        ('role = "ignored"', [("a", FIXED, 1, 2)]),
        ('role = "sweep"', [("a", FIXED, 2, 1)]),
        ('role = "load"', [("a", FIXED, 2, 1)]),
        ('role = "workload"', [("a", f"{FIXED} Blue", 1, 1), ("a", f"{FIXED} rep2", 1, 1)]),
        ('same_as = "h100"', [("a_h100", FIXED, 1, 2)]),
    ],
)
def test_word_rule_overrides_the_default_role(rule, expected):
    runs = [make_run("a_Blue", 8), make_run("a_rep2", 8, throughput=2000.0)]
    grouped, _ = group_copies(runs, f'[[words]]\nmatch = ["blue", "rep#"]\n{rule}')
    assert summarize_curves(grouped) == expected


def test_word_rule_matches_whole_words_only():
    paths = ["new/a", "newer/a", "renew/a", "1/tp_1", "h100_New/a"]
    toml = '[[words]]\nmatch = ["new", "1"]\nrole = "ignored"'
    runs, _ = group_copies(list(map(make_run, paths)), toml)
    assert [run.config for run in runs] == ["a", "newer/a", "renew/a", "tp_1", "h100/a"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('match = ["a"]', "either `role` or `same_as`"),
        ('match = ["a"]\nrole = "sweep"\nsame_as = "b"', "either `role` or `same_as`"),
        ('match = []\nrole = "sweep"', "`match` is empty"),
        ('match = ["-"]\nrole = "sweep"', "expected a letter"),
        ('match = ["a"]\nrole = "config"', "Invalid enum value"),
    ],
)
def test_invalid_word_rule_is_rejected(entry, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.toml.decode(f"[[words]]\n{entry}", type=Settings)


def test_each_role_has_its_reason():
    roles = group_runs(make_curve("2026-05-27/tp4_c{}_rep1")).field_roles
    assert roles == [
        ("<time>", "sweep", "it is a time", 2),
        ("c#", "load", "the files have the same value", 2),
        ("rep#", "repetition", "its spelling", 2),
    ]
