import json
import shutil
import subprocess
import sys

import pytest

import pipeline
from pipeline.analysis import regression_check
from pipeline.core.directory_lock import acquire_write_lock
from pipeline.database import sql_catalog
from pipeline.figures import layout
from pipeline.figures.registry import FIGURES
from pipeline.settings import Settings
from tests.support.history_builders import (
    format_sweep_date,
    make_nightly_result,
    write_nightly_results,
)


def read_summary(workspace):
    """Return the JSON summary, after asserting that the Markdown summary matches it."""
    document = json.loads((workspace.directory / "reports/summary.json").read_text())
    markdown = (workspace.directory / "reports/summary.md").read_text()
    assert markdown.splitlines()[0].endswith(document["status"])
    assert document["headline"] in markdown
    return document


def test_build_replaces_summary_for_every_status(workspace):
    page = workspace.directory / "reports/index.html"
    write_nightly_results(workspace, [1] * 10)
    result = workspace.run_command("build")
    assert (result.status, result.out) == (0, "report: reports/index.html\n")
    assert read_summary(workspace)["status"] == "passed"

    with acquire_write_lock(workspace.store), workspace.start_command("build") as blocked_build:
        assert "waiting for" in blocked_build.stderr.readline()
        blocked_build.kill()
    assert read_summary(workspace)["status"] == "unfinished"

    previous_page = page.read_bytes()
    shutil.move(workspace.raw, workspace.directory / "unmounted")
    assert workspace.run_command("build").status == 1
    assert read_summary(workspace)["status"] == "failed"
    assert "data/raw" in read_summary(workspace)["errors"][0]
    assert page.read_bytes() == previous_page

    shutil.move(workspace.directory / "unmounted", workspace.raw)
    write_nightly_results(workspace, [2], first=10, commit="```\n# x")
    assert workspace.run_command("build").status == 3
    [finding] = read_summary(workspace)["findings"]
    assert (finding["since_sweep"], finding["request_rate"]) == (format_sweep_date(10), "inf")
    assert read_summary(workspace)["status"] == "regressed"
    assert "\n# x" not in (workspace.directory / "reports/summary.md").read_text()


def test_build_reports_failure_over_regression_and_writes_report(workspace):
    write_nightly_results(workspace, [1] * 10 + [2])
    workspace.write_file("truncated.json", json.dumps(make_nightly_result(11), indent=2)[:-5])
    assert workspace.run_command("build").status == 1
    document = read_summary(workspace)
    assert (document["status"], len(document["findings"])) == ("failed", 1)
    assert "truncated.json" in document["errors"][0]
    assert (workspace.directory / "reports/index.html").is_file()


def test_build_reuses_check_until_data_or_settings_change(workspace):
    write_nightly_results(workspace, [1] * 10 + [2])
    write_nightly_results(workspace, [1], "tp8", first=10)
    assert workspace.run_command("build").status == 3
    document = read_summary(workspace)
    [unevaluated] = document["unevaluated_series"]
    assert document["evaluated_series_count"] == 1
    assert unevaluated["cause"] == "1 of the 4 valid sweeps that a test needs"
    assert unevaluated["series"] in (workspace.directory / "reports/summary.md").read_text()

    command = [sys.executable, "-X", "importtime", "-m", "pipeline", "build"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    imported_modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 3
    assert imported_modules & {"duckdb", "numpy", "matplotlib", "msgspec"} == {"msgspec"}
    assert read_summary(workspace) | {"built_at": None} == document | {"built_at": None}

    workspace.write_settings('[check]\nignored_metrics = ["ttft_p50_s"]')
    assert workspace.run_command("build").status == 0
    workspace.write_file(f"{format_sweep_date(11)}/server.log", "out of memory")
    assert workspace.run_command("build").status == 1
    assert read_summary(workspace)["status"] == "failed"
    assert "no usable run" in read_summary(workspace)["errors"][0]


def test_build_writes_summary_when_first_build_fails(workspace):
    assert workspace.run_command("build", "mistyped").status == 1
    assert "mistyped" in read_summary(workspace)["errors"][0]


def test_build_removes_summary_that_cannot_be_replaced(workspace):
    workspace.run_command("build", "mistyped")
    shutil.rmtree(work_directory := workspace.directory / "reports/.report")
    work_directory.touch()
    assert workspace.run_command("build").status == 1
    assert not list(workspace.directory.glob("reports/summary.*"))


@pytest.mark.parametrize(("flat_count", "panel_count"), [(0, 4), (15, 12)])
def test_trends_figure_displays_regressed_series_first(workspace, flat_count, panel_count):
    write_nightly_results(workspace, [1] * 10 + [1.5] * 2, "z $x$")
    for index in range(flat_count):
        write_nightly_results(workspace, [1] * 4, f"flat{index}", first=8)
    workspace.ingest()
    with pipeline.connect(workspace.store) as connection:
        regression_check.find_regressions(connection, Settings())
        frame = connection.sql(sql_catalog.load_queries("figures")["trends"].sql).pl()

    first_panel = frame.filter(panel=1)
    assert (first_panel["metric"][0], first_panel["series_count"][0]) == (
        "ttft_p50_s",
        flat_count + 1,
    )
    assert first_panel.filter("is_change_point")["sweep"].to_list() == [format_sweep_date(10)]
    assert frame.filter("is_regressed")["sweep"].to_list() == [
        format_sweep_date(10),
        format_sweep_date(11),
    ]
    figure = FIGURES["trends"].draw_figure(frame.to_dict(as_series=False))
    layout.save_figure(figure, workspace.directory / "trends.png")
    assert len(figure.axes) == panel_count
    assert figure.axes[0].get_title("left").startswith("z $x$")
