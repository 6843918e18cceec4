"""Which systems are ranked, which runs are averaged, and the questions about the rest."""

import pytest

from tests.support.grouping_builders import (
    group_copies,
    list_ranked_groups,
    make_curve,
    make_run,
    summarize_curves,
)


def make_curves(*names, **options):
    return [run for name in names for run in make_curve(f"{name}/c{{}}", **options)]


def get_groups(runs, toml=""):
    return list_ranked_groups(group_copies(runs, toml)[0])


def find_setting(runs, text):
    [question] = [each for each in group_copies(runs)[1] if text in each.question]
    return question.setting


@pytest.mark.parametrize(
    "names",
    [
        ("awq", "fp8"),
        ("tp1", "tp2"),
        ("baseline", "fused"),
        ("fp8_fcfs", "fp8_priority"),
        ("v0.8.4", "v0.9.0"),
    ],
)
def test_descriptive_names_are_ranked(names):
    runs = make_curves(*names)
    assert get_groups(runs) == [[[name] for name in names]]
    assert group_copies(runs)[1] == []


@pytest.mark.parametrize(
    "names",
    [("fp8", "fp8_megakernel"), ("np1", "np4"), ("lgc750", "lgc900"), ("engine_a", "engine_b")],
)
def test_added_word_number_or_letter_is_ranked_only_if_the_results_differ(names):
    first = make_curves(names[0])
    assert get_groups(first + make_curves(names[1], throughput=1020.0)) == [[list(names)]]
    assert get_groups(first + make_curves(names[1], throughput=1050.0)) == [[[n] for n in names]]


@pytest.mark.parametrize(
    "names",
    [
        ("01", "02"),
        ("a", "a_v2"),
        ("a", "a_new"),
        ("a_final", "a_old"),
        ("S1", "S2"),
        ("exp1", "exp7"),
        ("sessionA", "sessionB"),
        ("3fa9c1d", "b07e2aa"),
        ("a-154340", "a-154746"),
        ("a_r1", "a_r2"),
        ("round1", "round2"),
    ],
)
def test_names_that_differ_in_a_counter_are_not_ranked_until_confirmed(names):
    runs = make_curves(names[0]) + make_curves(names[1], throughput=2000.0)
    assert get_groups(runs) == [[list(names)]]
    different = find_setting(runs, "different systems")
    assert get_groups(runs, different) == [[[name] for name in names]]
    same = find_setting(runs, "one system")
    for setting in (different, same):
        assert group_copies(runs, setting)[1] == []
    assert len({run.config for run in group_copies(runs, same)[0]}) == 1


def test_declared_launch_separates_names_that_differ_in_a_counter():
    runs = [
        run
        for name, launch in (("G1", {}), ("G2", {"tp": "2"}), ("S1", {}))
        for run in make_curves(name, labels=launch, launch_settings=launch)
    ]
    assert get_groups(runs) == [[["G1", "S1"], ["G2"]]]


def test_equal_launch_joins_names_that_ran_other_points():
    facts = {"launch_settings": {}, "labels": {}}
    runs = make_curves("e1/stock", **facts) + make_curves("e2/stock", lengths=(64, 64), **facts)
    assert get_groups(runs) == [[["stock"]]]


def test_unknown_launch_does_not_split_repetitions():
    launch = {"max_num_seqs": "64"}
    runs = [
        make_run("a/rep1", labels=launch, launch_settings=launch),
        make_run("a/rep2", labels={}),
    ]
    assert summarize_curves(group_copies(runs)[0]) == [("a", "~1024/128", 1, 2)]


def test_experiment_name_is_no_evidence():
    runs = [
        *make_curves("ratios/1p1d", "ratios/2p1d", caps=(1, 2, 4, 8)),
        *make_curves("bursts/1p1d", "bursts/2p1d", caps=(8, 16, 32, 64), throughput=2000.0),
    ]
    assert get_groups(runs) == [[["bursts/1p1d", "ratios/1p1d"], ["bursts/2p1d", "ratios/2p1d"]]]
    joined, _ = group_copies(runs, find_setting(runs, "one system"))
    assert summarize_curves(joined) == [(name, "~1024/128", 8, 1) for name in ("1p1d", "2p1d")]


def test_doubtful_system_does_not_join_two_that_differ():
    runs = make_curves("x/cache_on", "x/cache_off") + make_curves("y/other", caps=(8, 16, 32, 64))
    assert get_groups(runs) == [[["x/cache_off"], ["x/cache_on"]], [["y/other"]]]


@pytest.mark.parametrize(
    ("models", "names", "experiment_count"),
    [
        (("acme/demo-7b", "acme/demo-7b-AWQ"), ("base", "fused"), 1),
        (("acme/demo-7b", "acme/other-70b"), ("base",), 1),
        (("acme/demo-7b", "acme/other-70b"), ("base", "fused"), 2),
    ],
)
def test_model_is_the_factor_for_checkpoints_and_single_systems(models, names, experiment_count):
    runs, _ = group_copies([run for model in models for run in make_curves(*names, model=model)])
    assert len({run.experiment for run in runs}) == experiment_count
    assert len({(run.experiment, run.system_group) for run in runs}) == 2 * len(names)


def test_served_alias_is_no_evidence_and_gets_a_question():
    runs = make_curves("a", model="acme/Demo2.5-7B") + make_curves("a_v2", model="demo-7b")
    assert get_groups(runs) == [[["a", "a_v2"]]]
    joined, _ = group_copies(runs, find_setting(runs, "another name of the model"))
    assert {run.model for run in joined} == {"acme/Demo2.5-7B"}


def test_workloads_of_two_origins_are_ranked_together_if_their_lengths_agree():
    runs = [
        make_run("tp2", 8, origin="/a", lengths=(1023, 128)),
        make_run("tp4", 8, origin="/b", workload="random 1024/128"),
        make_run("tp8", 8, origin="/c", lengths=(1024, 230)),
    ]
    assert [run.workload_group for run in group_copies(runs)[0]] == [
        *["random 1024/128"] * 2,
        "~1024/230",
    ]


def test_sampled_workloads_are_joined_by_their_question():
    runs = [make_run("a", lengths=(221.4, 183.2)), make_run("b", lengths=(240.3, 190.1))]
    joined, _ = group_copies(runs, find_setting(runs, "Is the workload"))
    assert len({run.workload for run in joined}) == 1


def test_unmarked_reruns_are_averaged_only_if_they_agree():
    runs = [
        make_run(f"a/x-20260527-090{n}00", hours=n / 60, throughput=throughput)
        for n, throughput in enumerate((2000.0, 1000.0, 1050.0))
    ]
    grouped, [question] = group_copies(runs)
    assert [run.config.partition("=")[0] for run in grouped] == ["a/x/rerun", "a/x", "a/x"]
    assert len({run.system_group for run in grouped}) == 1
    assert question.setting == '[[paths]]\nmatch = "a/x*"\nlabels = { repetitions = true }\n'
    for run in runs:
        run.rule_labels = {"repetitions": "true"}
    assert {run.config for run in group_copies(runs)[0]} == {"a/x"}


@pytest.mark.parametrize(
    ("values", "set_count"),
    [(("1", "4"), 2), (("4", "4", "1", "1"), 2), (("0.71234", "0.69871"), 1), ("35179", 1)],
)
def test_unknown_number_is_a_setting_unless_it_varies_as_a_result(values, set_count):
    runs = [make_run(f"result_{n}", labels={"?k": value}) for n, value in enumerate(values)]
    assert len(summarize_curves(group_copies(runs)[0])) == set_count


def test_auxiliary_runs_are_marked_by_word_or_by_size():
    runs = [
        make_run("a/c8", 8, count=200),
        make_run("smoke/a", 8, count=200),
        make_run("a/c8", 8, count=10, hours=24),
        *(make_run("b/c8", 8, count=n, hours=24 * day) for day, n in enumerate((200, 10, 10, 10))),
    ]
    assert [run.is_auxiliary for run in group_copies(runs)[0]] == [False, True, True, *[False] * 4]
    assert not group_copies(runs[1:2])[0][0].is_auxiliary


def test_question_quotes_names_as_toml():
    runs = make_curves('a"\\b_v1', 'a"\\b_v2') + make_curves("x'y", "x'y_新_2")
    for question in group_copies(runs)[1]:
        assert question.setting not in [q.setting for q in group_copies(runs, question.setting)[1]]


def test_number_that_restates_the_seed_is_not_part_of_the_config():
    runs = [make_run(f"a_s{seed}", 8, labels={"seed": str(seed)}) for seed in (0, 1, 7)]
    assert summarize_curves(group_copies(runs)[0]) == [("a", "~1024/128", 1, 3)]
    runs = [make_run(f"a_s{number}", 8, labels={"seed": "0"}) for number in (0, 1, 7)]
    assert len(summarize_curves(group_copies(runs)[0])) == 3


def make_launched_run(path, cap=8, **facts):
    return make_run(path, cap, launch_settings={"tp": "1"}, **facts)


def test_names_with_equal_launches_and_results_are_joined_by_their_question():
    runs = [make_launched_run("stability"), make_launched_run("compressed")]
    assert get_groups(runs) == [[["compressed", "stability"]]]
    joined, _ = group_copies(runs, find_setting(runs, "one system"))
    assert len({run.config for run in joined}) == 1
    runs[0].throughput = 2000.0
    assert get_groups(runs) == [[["compressed"], ["stability"]]]


def test_launch_question_joins_unrelated_names_without_changing_longer_ones():
    runs = [make_launched_run("decode_eager"), make_launched_run("queue", 32)]
    runs += [make_launched_run("io", 64), make_run("io_fp8", 64)]
    joined, _ = group_copies(runs, find_setting(runs, "equal options"))
    assert [run.config for run in joined] == ["decode_eager", "decode_eager", "io", "io_fp8"]


def test_equal_launch_does_not_join_a_revision():
    runs = [make_launched_run("a_phase1"), make_launched_run("a_phase2", 32)]
    assert {run.config for run in group_copies(runs)[0]} == {"a"}
    runs = [make_launched_run("a_old"), make_launched_run("a_new", 32)]
    assert {run.config for run in group_copies(runs)[0]} == {"a_old", "a_new"}


def test_fixed_prompt_lengths_raise_no_workload_question():
    runs = [make_run("a", lengths=(1023.4, 170.2)), make_run("b", lengths=(1023.6, 512))]
    assert not [each for each in group_copies(runs)[1] if "Is the workload" in each.question]


def test_hash_is_no_evidence_and_a_hash_per_load_is_an_identifier():
    runs = [make_run("a/c8_3fa85f64", 8), make_run("a/c8_7c9e6679", 8, throughput=2000.0)]
    assert get_groups(runs) == [[["a/hash=3fa85f64", "a/hash=7c9e6679"]]]
    assert len(get_groups(runs, find_setting(runs, "different systems"))[0]) == 2
    runs.append(make_run("a/c32_0b1e2d3c", 32))
    runs[1].throughput = 1010.0
    assert summarize_curves(group_copies(runs)[0]) == [("a", "~1024/128", 2, 2)]


def test_question_names_the_other_configs_that_its_setting_changes():
    runs = make_curves("a/1", "a/2", "mtp/1") + make_curves("mtp/2", throughput=1300.0)
    [question] = [each for each in group_copies(runs)[1] if "repetitions" in each.question]
    assert question.question.endswith("? The setting also applies to `mtp/1` and `mtp/2`.")
    runs = make_curves("x/new_final", "x/old", "y/new_eager_final")
    assert not [each for each in group_copies(runs)[1] if "also applies" in each.question]


def test_run_directories_with_distant_curves_are_not_averaged():
    runs = make_curves("run1") + make_curves("run2", throughput=1900.0)
    assert get_groups(runs) == [[["run1", "run2"]]]
    assert len(summarize_curves(group_copies(runs, find_setting(runs, "repetitions"))[0])) == 1
    runs = make_curves("run1") + make_curves("run2", throughput=1300.0)
    assert len(summarize_curves(group_copies(runs)[0])) == 1


def test_download_suffix_is_not_part_of_the_config():
    runs = [make_run("tp2_c8", 8), make_run("tp2_c8 (1)", 8)]
    assert summarize_curves(group_copies(runs)[0]) == [("tp2", "~1024/128", 1, 2)]


def test_names_with_other_prompts_are_not_ranked():
    runs = make_curves("legal", lengths=(1021.3, 201.5)) + make_curves(
        "code", lengths=(1000.4, 170.2)
    )
    assert get_groups(runs) == [[["code", "legal"]]]
    grouped, _ = group_copies(runs, find_setting(runs, "different workloads"))
    assert len({run.workload for run in grouped}) == 2


def test_run_without_a_log_has_the_declared_workload_of_its_curve():
    runs = [*make_curves("a", workload="random 1024/128"), make_run("a/c32", 32)]
    runs.append(make_run("a/c64", 64, lengths=(1024, 256)))
    assert [run.workload for run in group_copies(runs)[0][2:]] == ["random 1024/128", "~1024/256"]


def test_known_word_is_evidence_in_a_parent_directory():
    names = ["lab/bf16", "lab/fp8", "lab_eager/bf16", "lab_eager/fp8"]
    assert get_groups(make_curves(*names)) == [[[name] for name in names]]
