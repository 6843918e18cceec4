import os
import shutil

import pytest

from pipeline import connect
from pipeline.database.run_selectors import build_filter_sql, filter_run_views
from pipeline.workflows.regression_gate import check
from tests.support.history_builders import (
    format_sweep_date,
    make_nightly_result,
    write_nightly_results,
)

POINTS_SQL = "from history where metric = 'ttft_p50_s'"


def fetch_sweep_indexes(workspace):
    """Return the index of each point's sweep, asserting one series with one run per point."""
    rows = workspace.fetch_rows(f"select series_id, n_reps, sweep {POINTS_SQL}")
    assert len({row[:2] for row in rows}) <= 1, rows
    dates = [format_sweep_date(index) for index in range(20)]
    return [dates.index(sweep) for _, _, sweep in rows]


def delete_sweeps(workspace, *sweep_indexes, **options):
    for sweep_index in sweep_indexes:
        shutil.rmtree(workspace.raw / format_sweep_date(sweep_index))
    workspace.ingest(**options)


def test_history_retains_rotated_sweeps_until_pruned(workspace):
    write_nightly_results(workspace, [1] * 5 + [1.4] * 7)
    workspace.ingest()
    shutil.copytree(workspace.raw, workspace.directory / "backup")
    delete_sweeps(workspace, 0, 1, 2, 3, 4, 8)
    expected_indexes = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11]
    assert workspace.fetch_scalar("select count(*) from runs") == 6
    assert workspace.run_command("check").status == 3

    sweep_name = format_sweep_date(2)
    shutil.copytree(workspace.directory / "backup" / sweep_name, workspace.raw / sweep_name)
    workspace.ingest(full=True)
    assert fetch_sweep_indexes(workspace) == expected_indexes
    delete_sweeps(workspace, 2)
    assert fetch_sweep_indexes(workspace) == expected_indexes

    assert workspace.run_command("ingest", "--prune-history").status == 0
    assert fetch_sweep_indexes(workspace) == expected_indexes[5:]


@pytest.mark.parametrize("pattern", ["manifest*.json", "_run_results/*"])
def test_retained_history_survives_corrupt_file(workspace, pattern):
    write_nightly_results(workspace, [1] * 3)
    workspace.ingest()
    delete_sweeps(workspace, 0)
    for path in (workspace.store / "_current").glob(pattern):
        path.write_text("corrupt")
    workspace.ingest(workspace.raw, full=True)
    assert fetch_sweep_indexes(workspace) == [0, 1, 2]


def test_retained_history_follows_renamed_series_and_root(workspace):
    for index in range(4):
        write_nightly_results(workspace, [1], first=index, lengths=(500.3 + index, 100.3))
    workspace.ingest()
    names_sql = f"select distinct config, workload, labels['gpu_type'] {POINTS_SQL}"
    [(_, initial_workload, _)] = workspace.fetch_rows(names_sql)
    delete_sweeps(workspace, 0, 1)
    workspace.write_settings(
        '[[paths]]\nmatch = "*"\nlabels = { config = "prod", gpu_type = "H100" }\n'
    )
    workspace.ingest(workspace.raw.rename(workspace.directory / "moved"))
    [workload] = {name for (name,) in workspace.fetch_rows("select workload from runs")}
    assert workload != initial_workload
    assert workspace.fetch_rows(names_sql) == [("prod", workload, "H100")]
    assert fetch_sweep_indexes(workspace) == [0, 1, 2, 3]

    workspace.ingest(forget=[workspace.directory / "moved"])
    assert fetch_sweep_indexes(workspace) == []


def test_rotation_per_config_is_retained_and_deleted_config_is_not(workspace):
    write_nightly_results(workspace, [1], config="retired", model_id="synthetic-1b")
    write_nightly_results(workspace, [1] * 5, first=1)
    write_nightly_results(workspace, [2] * 2, first=1, config="deleted")
    workspace.ingest()
    shutil.rmtree(workspace.raw / format_sweep_date(2) / "deleted")
    delete_sweeps(workspace, 1)
    counts = workspace.fetch_rows(f"select config, count(*) {POINTS_SQL} group by 1 order by 1")
    assert counts == [("retired", 1), ("tp4", 5)]


def test_history_retains_overwritten_runs_in_order(workspace):
    ttfts = [1.01, 1, 0.99, 1.4]
    for index, ttft in enumerate(ttfts):
        dates = {"daily": f"2026030{index + 1}", "hourly": "20260301", "undated": None}
        for model, date in dates.items():
            result = make_nightly_result(index, ttft, model_id=model)
            result["date"] = date and f"{date}-0{index}0000"
            # A constant modification time must not affect the order.
            os.utime(workspace.write_file(f"{model}/result.json", result), (1e9, 1e9))
        workspace.ingest()
    rows = workspace.fetch_rows(
        f"select count(distinct sweep), list(value order by night) {POINTS_SQL} group by series_id"
    )
    assert rows == [(4, pytest.approx([0.2 * ttft for ttft in ttfts]))] * 3
    assert check(workspace.store)["finding"].to_list().count("step") == 3

    with connect(workspace.store) as connection:
        filter_run_views(connection, build_filter_sql({"model": "daily"}))
        counts_sql = f"select model, count(*) {POINTS_SQL} group by model"
        assert connection.execute(counts_sql).fetchall() == [("daily", 4)]


def test_corrected_file_replaces_its_point(workspace):
    undated_path, dated_path = "a/result.json", f"{format_sweep_date(0)}/b/result.json"
    for ttft, rerun_index in ((5, 0), (1, 1)):
        workspace.write_file(undated_path, make_nightly_result(0, ttft))
        workspace.write_file(dated_path, make_nightly_result(rerun_index, 2 * ttft))
        workspace.ingest()
    assert workspace.fetch_rows(f"select config, value {POINTS_SQL}") == [("a", 0.2), ("b", 0.4)]


def test_roots_that_differ_in_date_form_one_history(workspace):
    for index, ttft in enumerate([1] * 6 + [1.4]):
        path = f"{format_sweep_date(index)}T03-00-0{index}/result.json"
        workspace.write_file(path, make_nightly_result(index, ttft))
    workspace.ingest(*workspace.raw.iterdir())
    assert fetch_sweep_indexes(workspace) == list(range(7))
    assert workspace.run_command("check").status == 3

    workspace.write_file(f"{format_sweep_date(7)}/result.json", "")
    workspace.ingest(workspace.raw / format_sweep_date(7))
    result = workspace.run_command("check")
    assert result.status == 1
    assert f"no usable run in {format_sweep_date(7)}" in result.err


def test_check_skips_ignored_path_and_requires_remembered_settings(workspace):
    write_nightly_results(workspace, [1] * 5)
    workspace.write_file(f"{format_sweep_date(5)}/tp4/env.json", "{}")
    settings_path = workspace.directory / "nightly.toml"
    settings_path.write_text('ignore = ["env.json"]\n')
    workspace.ingest(config=settings_path)
    assert workspace.run_command("check").status == 0

    settings_path.unlink()
    result = workspace.run_command("check")
    assert result.status == 1
    assert "settings file is missing" in result.err


def test_history_retains_rotated_sweeps_when_oldest_sweep_is_kept(workspace):
    write_nightly_results(workspace, [1] * 10)
    workspace.ingest()
    delete_sweeps(workspace, 1, 2, 3)
    assert fetch_sweep_indexes(workspace) == list(range(10))


def test_retained_points_are_hidden_while_their_config_is_auxiliary(workspace):
    write_nightly_results(workspace, [1] * 3, "canary")
    write_nightly_results(workspace, [2] * 3, "tp4")
    workspace.ingest()
    delete_sweeps(workspace, 0)
    for role, point_count in (("auxiliary", 0), ("system", 3)):
        workspace.write_settings(f'[[words]]\nmatch = ["canary"]\nrole = "{role}"\n')
        workspace.ingest()
        assert len(workspace.fetch_rows(f"{POINTS_SQL} and config = 'canary'")) == point_count
