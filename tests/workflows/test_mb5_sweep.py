import csv
import json
import random
import subprocess
import sys

import pytest

from pipeline import connect
from pipeline.database import sql_catalog
from pipeline.database.export import fetch_columns
from pipeline.figures.registry import FIGURES
from tests.support.mb5_builders import TAG, make_request, make_snapshot, make_summary, write_run

OUTPUT_FILE_NAMES = {
    "mb5_kv_timeline.png",
    "mb5_peak_utilization.png",
    "mb5_latency_compare.png",
    "mb5_summary.csv",
}


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def run_sweep(workspace, *flags):
    result = workspace.run_command("sweep", "--sweep-root", workspace.raw, *flags)
    path = workspace.directory / "figs/mb5/mb5_summary.csv"
    return result, read_csv(path) if path.exists() else None


def test_sweep_summary_matches_reference_script(workspace, samples):
    rng = random.Random(7)
    for config in ("8C", "6P+2D", "pd_split"):
        for rep in (1, 2, 3):
            snapshot_count = rng.randint(5, 200)
            instances = [
                [
                    make_snapshot(
                        t * 0.3 + rng.random(), rng.randint(0, 100), waiting=rng.randint(0, 9)
                    )
                    for t in range(snapshot_count + rng.randint(0, 9))
                ]
                for _ in range(3)
            ]
            write_run(
                workspace, config, rep, instances=instances, summary=make_summary(p99=rng.random())
            )
    flags = ["--tag", TAG, "--configs", "8C pd_split 6P+2D", "--reps", "2"]
    script = samples.parent / "reference/aggregate_mb5.py"
    command = [
        sys.executable,
        script,
        "--sweep-root",
        workspace.raw,
        "--out-dir",
        "expected",
        *flags,
    ]
    subprocess.run(command, check=True, capture_output=True)

    _, actual = run_sweep(workspace, *flags)

    expected = read_csv(workspace.directory / "expected/mb5_summary.csv")
    assert list(actual[0])[:15] == list(expected[0])
    for actual_row, expected_row in zip(actual, expected, strict=True):
        assert actual_row["config"] == expected_row.pop("config")
        for name, text in expected_row.items():
            assert float(actual_row[name]) == pytest.approx(float(text), abs=1e-9)


def test_sweep_discovers_runs_and_warns_of_incomplete_data(workspace):
    snapshots = [make_snapshot(t, 50) for t in range(30)]
    undated = {"used_blocks": 1, "total_blocks": 100}
    truncated_line = json.dumps(make_snapshot(31, 1))[:30]
    write_run(
        workspace,
        "2P+6D",
        instances=[[*snapshots, undated, truncated_line], snapshots[:3]],
        summary=make_summary(),
        tag="a_b",
    )
    write_run(
        workspace,
        "10P_x",
        instances=[snapshots],
        rows=[make_request(0, 1), make_request(1, 3)],
        tag="a_b",
    )
    write_run(workspace, "no_kv", summary=make_summary(), tag="a_b")
    write_run(workspace, "no_kv", rep=2, tag="a_b")

    result, rows = run_sweep(workspace)

    assert result.status == 0
    assert {path.name for path in (workspace.directory / "figs/mb5").iterdir()} == OUTPUT_FILE_NAMES
    assert not workspace.store.exists()
    actual = [(r["config"], r["rep"], r["peak_pool_frac"], r["latency_p50_s"]) for r in rows]
    assert actual == [
        ("2P+6D", "1", "0.5", "1.0"),
        ("10P_x", "1", "0.5", "2.0"),
        ("no_kv", "1", "", "1.0"),
        ("no_kv", "2", "", ""),
    ]
    snapshot_path = workspace.raw / "a_b_2P+6D_rep1_2P+6D/kv_snapshots/mb5_kv_snapshot_pid1.jsonl"
    assert f"rejected: {snapshot_path}:31: t_unix is missing" in result.err
    assert f"rejected: {snapshot_path}:32: not valid JSON" in result.err
    assert "2P+6D rep1: instance 2 stopped reporting" in result.err
    assert "10P_x rep1: no summary" in result.err
    assert "no_kv rep1: no KV snapshots" in result.err


def test_sweep_reads_zero_padded_rep_and_excludes_stale_file(workspace):
    stale, current = ([make_snapshot(at_s, used)] for at_s, used in ((-3600, 0), (0, 90)))
    write_run(workspace, rep="01", instances=[stale, current], summary=make_summary())
    result, rows = run_sweep(workspace, "--reps", "1")
    assert [(r["rep"], r["peak_pool_frac"], r["n_requests"]) for r in rows] == [("1", "0.9", "10")]
    assert "8C rep1: instance 1 is excluded" in result.err


def test_sweep_exits_1_and_writes_outputs_when_a_file_is_unreadable(workspace):
    for tag in ("a", "a_b"):
        write_run(
            workspace,
            instances=[[make_snapshot(0, 50)]],
            summary=json.dumps(make_summary())[:-9],
            tag=tag,
        )
    result, rows = run_sweep(workspace, "--tag", "a")
    assert result.status == 1
    assert "replay_metrics.summary.json: line 1: not valid JSON" in result.err
    assert [(row["config"], row["peak_pool_frac"]) for row in rows] == [("8C", "0.5")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "pass --tag, one of first, second"),
        (["--tag", "third"], "the tags are first, second"),
        (["--tag", "first", "--configs", "9C"], "its configs are 8C"),
        (["--sweep-root", "nowhere"], "nowhere: No such file"),
        (["--sweep-root", "data"], "has no directories named"),
    ],
)
def test_sweep_lists_available_choices_for_invalid_selection(workspace, flags, message):
    for tag in ("first", "second"):
        write_run(workspace, instances=[[make_snapshot(0, 1)]], tag=tag)
    result, rows = run_sweep(workspace, *flags)
    assert (result.status, rows) == (1, None)
    assert message in result.err


def draw_figure(workspace, name):
    workspace.ingest()
    with connect(workspace.store) as connection:
        connection.execute("""
            create table selected_runs as
            select run_id, config as name, dense_rank() over (order by config) as position, rep
            from runs
        """)
        return FIGURES[name].draw_figure(
            fetch_columns(connection.sql(sql_catalog.load_queries("figures")[name].sql))
        )


def get_axes_texts(figure):
    return [text.get_text().strip() for axes in figure.axes for text in axes.texts]


def test_figures_display_placeholder_for_missing_data(workspace):
    write_run(workspace, "only_kv", instances=[[make_snapshot(0, 40)]])
    write_run(workspace, "only_summary", summary=make_summary())
    assert get_axes_texts(draw_figure(workspace, "kv_timeline")) == ["no data"]
    assert get_axes_texts(draw_figure(workspace, "peak_utilization")) == ["40%", "no data"] * 4
    figure = draw_figure(workspace, "latency_compare")
    assert get_axes_texts(figure).count("no data") == 3
    assert [bar.get_width() for bar in figure.axes[0].patches] == [1, 2, 3]


def test_timeline_downsampling_preserves_peak_and_instance_failure(workspace):
    snapshots = [make_snapshot(t, 90 if t == 4321 else 10) for t in range(9000)]
    write_run(workspace, instances=[snapshots, [make_snapshot(0, 30), make_snapshot(7.5, 30)]])
    lines = {
        line.get_label(): line.get_xydata()
        for line in draw_figure(workspace, "kv_timeline").axes[0].lines
    }
    assert len(lines["median"]) <= 1200
    assert [4321, 0.9] in lines["median"].tolist()
    assert lines["exact peak"].tolist() == [[4321, 0.9]]
    assert lines["fullest instance"][:, 1].max() == 0.9
    assert lines["instance died holding blocks"].tolist() == [[7, 0.2]]


def test_timeline_draws_fullest_instance_of_each_role(workspace):
    instances = [
        [make_snapshot(t, used) | {"role": role} for t in (0, 2)]
        for role, used in (("prefill", 10), ("decode", 80), ("decode", 30))
    ]
    write_run(workspace, instances=instances)
    lines = draw_figure(workspace, "kv_timeline").axes[0].lines
    fractions = {line.get_label(): set(line.get_xydata()[:, 1]) for line in lines}
    assert fractions["fullest prefill instance"] == {0.1}
    assert fractions["fullest decode instance"] == {0.8}
