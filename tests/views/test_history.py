import json
from functools import partial

import pytest

from tests.support.history_builders import (
    format_sweep_date,
    make_nightly_result,
    write_nightly_results,
)

FROM_TTFT_HISTORY = "from history where metric = 'ttft_p50_s'"


def test_history_has_one_point_per_series_metric_and_sweep(workspace):
    write_nightly_results(workspace, [1, 2, 3], noise=0)
    workspace.write_file(
        f"{format_sweep_date(1)}/tp4/rep2/result.json", make_nightly_result(1, ttft=4)
    )
    workspace.write_file(
        f"{format_sweep_date(1)}/tp4/c16.json", make_nightly_result(1, ttft=9, max_concurrency=16)
    )
    workspace.write_file(f"{format_sweep_date(1)}/tp4/warmup.json", make_nightly_result(1, ttft=50))
    workspace.ingest()

    assert workspace.fetch_rows(
        f"select concurrency, night, sweep, n_reps, round(value, 6) {FROM_TTFT_HISTORY}"
    ) == [
        (16, 1, format_sweep_date(1), 1, 1.8),
        (8, 1, format_sweep_date(0), 1, 0.2),
        (8, 2, format_sweep_date(1), 2, 0.6),
        (8, 3, format_sweep_date(2), 1, 0.6),
    ]
    assert workspace.fetch_scalar(
        "select count(*) = count(distinct (series_id, metric, sweep)) from history"
    )


def test_history_orders_sweeps_by_time_for_any_name_format(workspace):
    workspace.write_settings('[[paths]]\nmatch = "{sweep}/{config}"')
    undated = ["build-20261399", "v9", "v10"]
    dated = ["2026_01_02", "20260103", "z_20260104_080000", "a-2026-01-04T09:30", "2026.01.05"]
    order = [*undated, *dated, "after the upgrade", "2026-04-01"]
    for index, sweep in enumerate(order):
        date = {"date": "unknown"} if sweep in undated else {}
        workspace.write_file(
            f"{sweep}/tp4/result.json", make_nightly_result(20 - index, ttft=1 + index, **date)
        )
    workspace.ingest()

    assert [
        sweep for (sweep,) in workspace.fetch_rows(f"select sweep {FROM_TTFT_HISTORY}")
    ] == order
    assert workspace.fetch_scalar(f"select count(swept_at) {FROM_TTFT_HISTORY}") == len(
        order
    ) - len(undated)


def test_history_continues_series_through_events_and_separates_parallel_settings(workspace):
    for index in range(8):
        write_night = partial(write_nightly_results, workspace, [1], first=index)
        write_night("lengths", lengths=(1024 if index < 4 else 1200, 200 + 20 * index))
        write_night("commit", commit=f"c{index % 7}", hostname=f"node{index % 2}")
        write_night(f"hash-{index:x}a1b2c3d", model_id=f"org{index // 4}/Synthetic-8B")
        write_night("count", num_prompts=100 + index // 4 * 100, completed=100 + index // 4 * 100)
        write_night("label", tag="abcdefgh"[index])
        write_night("alternating", gpu_type=["H100", "A100"][index % 2], tag="abcdefgh"[index])
        write_night("pinned/rep1", engine_version="0.9")
        write_night("pinned/rep2", engine_version=f"1.{index}")
    write_nightly_results(workspace, [1], "label/rep2", first=3, tag="rerun")
    workspace.ingest()

    assert workspace.fetch_rows(
        f"select left(min(base_config), 4), count(*) {FROM_TTFT_HISTORY} "
        "group by series_id order by 1"
    ) == [
        *[("alte", 4)] * 2,
        *[(name, 8) for name in ("comm", "coun", "hash", "labe", "leng", "pinn", "pinn")],
    ]
    assert workspace.fetch_scalar("select count(distinct series) from history") == 9


def test_history_separates_origins_and_unrelated_replacements(workspace):
    write_nightly_results(workspace, [1] * 4)
    write_nightly_results(workspace, [1] * 2, "tp2", first=4)
    write_nightly_results(workspace, [1] * 1, first=4, model_id="synthetic-70b")
    other_root = workspace.directory / "adhoc"
    (other_root / "tp4").mkdir(parents=True)
    (other_root / "tp4/result.json").write_text(json.dumps(make_nightly_result(4)))
    workspace.ingest(workspace.raw, other_root)

    assert workspace.fetch_rows(
        f"select count(*) {FROM_TTFT_HISTORY} group by series order by 1"
    ) == [(1,), (1,), (2,), (4,)]


@pytest.mark.parametrize("failed_index", [0, 1, 2])
def test_history_keeps_failed_sweep_in_its_series(workspace, failed_index):
    for sweep_index in range(3):
        write_nightly_results(
            workspace, [1], first=sweep_index, completed=0 if sweep_index == failed_index else 100
        )
    workspace.ingest()

    assert workspace.fetch_rows(
        "select workload, night, value from history where metric = 'success_frac'"
    ) == [("~1024/128", sweep_index + 1, sweep_index != failed_index) for sweep_index in range(3)]


def test_history_counts_failed_repetition_only_in_success_frac(workspace):
    write_nightly_results(workspace, [1, 1])
    workspace.write_file(
        f"{format_sweep_date(1)}/tp4/rep2/result.json", make_nightly_result(1, completed=0)
    )
    workspace.ingest()

    assert workspace.fetch_rows("select value from history where metric = 'success_frac'") == [
        (1,),
        (0.5,),
    ]
    assert workspace.fetch_rows(
        "select round(value, 6), is_valid from history where metric = 'requests_per_s'"
    ) == [(2, True), (2, True)]
