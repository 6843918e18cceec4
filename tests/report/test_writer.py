"""Reuse of a published report and of its figures, with real render processes."""

import subprocess
import sys
import time
from pathlib import Path

import psutil

from pipeline.core.errors import PipelineError
from pipeline.report import builder
from tests.report.scenarios import write_curve

REUSE_SCRIPT = (
    "import sys; from pipeline.cli import main; assert main(['report', '--svg']) == 0; "
    "assert not {'duckdb', 'jinja2', 'polars', 'matplotlib', 'plotly'} & set(sys.modules)"
)


def run_report(workspace, *flags):
    """Run `report --svg`, and return its stderr."""
    result = workspace.run_command("report", "--svg", *flags)
    assert (result.status, result.out) == (0, "reports/index.html\n"), result.err
    return result.err


def test_report_rebuilds_only_what_changed(workspace, monkeypatch):
    monkeypatch.setattr(builder, "MAX_RENDER_PROCESSES", 1)
    workspace.write_settings("[[paths]]\nmatch = 'a.json'\nlabels = { config = '$\\frac{x$' }")
    write_curve(workspace, "a", 100, model="../kept", total_input_tokens=100_000, site="lab")
    write_curve(workspace, "b", 200, model="changed", site="lab")
    write_curve(workspace, "c", 300, model="obsolete", total_input_tokens=200_000)
    workspace.ingest()
    stage_report, processes = builder.stage_report, []

    def stage_with_concurrent_report(*arguments):
        processes.append(subprocess.Popen([sys.executable, "-c", REUSE_SCRIPT]))
        return stage_report(*arguments)

    # The second process waits for the lock, then reuses the report without a large import.
    monkeypatch.setattr(builder, "stage_report", stage_with_concurrent_report)
    first_result = workspace.run_command("report", "--svg")
    assert (first_result.status, processes[0].wait()) == (0, 0)
    assert "3 drawn, 0 unchanged" in first_result.err
    assert "no installed font" not in first_result.err
    [svg_path] = Path("reports").glob("load_curves-kept-*.svg")
    assert "<!-- $\\frac{x$ -->" in svg_path.read_text()

    def fail_on_rebuild(*_):
        raise PipelineError("rebuild started")

    monkeypatch.setattr(builder, "stage_report", fail_on_rebuild)
    for hidden in (".report.json", ".report/.lock"):  # As in a CI artifact.
        Path("reports", hidden).unlink(missing_ok=True)
    assert "0 drawn, 3 unchanged" in run_report(workspace)
    assert "rebuild started" in workspace.run_command("report", "--svg", "--slo", "ttft_s=2").err
    Path("reports/results.csv").write_text("edited")
    assert "rebuild started" in workspace.run_command("report", "--svg").err

    monkeypatch.setattr(builder, "stage_report", stage_report)
    write_curve(workspace, "b", 200, model="changed\U00013000", site="lab")
    workspace.ingest()
    stderr = run_report(workspace, "--where", "site=lab", "--slo", "ttft_s=2")
    assert "1 drawn, 1 unchanged" in stderr
    assert "no installed font" in stderr
    assert "TTFT ≤ 2,000" in Path("reports/index.html").read_text()
    assert Path("reports/results.csv").read_text().startswith("model,")
    assert not list(Path("reports").glob("*obsolete*"))


def test_render_processes_exit_when_parent_is_killed(workspace):
    write_curve(workspace, "a", 100)
    workspace.ingest()
    with workspace.start_command("report") as parent:
        children = psutil.Process(parent.pid).children
        while not any(child.num_threads() > 1 for child in children()):  # Wait for a worker.
            assert parent.poll() is None
            time.sleep(0.05)
        parent.kill()
        parent.communicate(timeout=60)  # Blocks until the workers close the inherited pipes.
    assert not Path("reports/index.html").exists()
