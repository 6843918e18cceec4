import csv
import html
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import pipeline
from pipeline.cli import main
from pipeline.figures.render_pool import RenderPool, open_render_pool
from pipeline.report import builder
from tests.report import scenarios
from tests.support.workspace import Workspace


@dataclass
class Report:
    """A report directory, and the store that it was built from."""

    directory: Path
    store: Path

    def read_html(self):
        return (self.directory / "index.html").read_text()

    def read_text(self):
        """Return the text that is displayed without JavaScript."""
        markup = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", self.read_html())
        return " ".join(html.unescape(markup).split())

    def read_csv_rows(self, pattern, **expected_values):
        [path] = self.directory.glob(pattern)
        rows = csv.DictReader(path.read_text().splitlines(keepends=True))
        return [row for row in rows if expected_values.items() <= row.items()]


def build_report(directory, roots, *flags):
    """Build a report without its images. Drawing is slow, and their rows are in the CSV files."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(RenderPool, "submit_figure", lambda *_: None)
        monkeypatch.setattr(
            builder, "open_render_pool", lambda *_, **__: open_render_pool(initial_count=0)
        )
        monkeypatch.chdir(directory)
        pipeline.ingest(*roots, store="store")
        assert main(["report", "--store", "store", *flags]) == 0
    return Report(directory / "reports", directory / "store")


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """One report of all scenarios. Each is a root directory with its own models."""
    directory = tmp_path_factory.mktemp("report")
    workspace = Workspace(directory, capfd=None)
    workspace.write_settings(scenarios.SETTINGS)
    for name, write_scenario in scenarios.WRITERS_BY_ROOT.items():
        workspace.raw = directory / name
        write_scenario(workspace)
    return build_report(directory, scenarios.WRITERS_BY_ROOT, "--slo", "ttft_s=1")
