import re
import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline.cli import main

PROJECT = Path(__file__).parents[2]
EXAMPLE = PROJECT / "data/raw/synthetic-example"
DOCUMENTED_QUERIES = re.findall(
    r"### (.*?)\n.*?```sql\n(.*?)```", (PROJECT / "docs/guides/queries.md").read_text(), re.DOTALL
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("example")
    result = pipeline.ingest(EXAMPLE, store=directory, config=PROJECT / "pipeline.toml")
    assert (result.skipped, result.rejects, result.failed) == (0, 0, {})
    return directory


def list_relative_paths(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


def test_example_generates_the_committed_files(workspace):
    assert workspace.run_command("example").status == 0
    assert list_relative_paths(workspace.raw / EXAMPLE.name) == list_relative_paths(EXAMPLE)
    assert (PROJECT / "pipeline.toml").read_text().startswith(Path("pipeline.toml").read_text())
    shutil.copytree(EXAMPLE, "copy")
    assert (
        workspace.run_command("example", "copy").status == 0
    )  # The command fails if any content differs.


def test_example_keeps_existing_settings(workspace):
    workspace.write_settings("# user settings")
    assert workspace.run_command("example").status == 0
    assert Path("pipeline.toml").read_text() == "# user settings"


def test_example_does_not_overwrite_different_file(workspace):
    existing_file = workspace.write_file("synthetic-example/worker/int4.json", "user data")
    result = workspace.run_command("example")
    assert (result.status, existing_file.read_text()) == (1, "user data")
    assert "int4.json exists" in result.err
    assert len(list_relative_paths(workspace.raw)) == 1


def test_example_passes_all_checks(store):
    assert main(["check", "--store", str(store)]) == 0
    with pipeline.connect(store) as connection:
        assert connection.sql("from run_checks").fetchall() == []


@pytest.fixture(scope="module")
def connection(store):
    with pipeline.connect(store) as connection:
        yield connection


@pytest.mark.parametrize(
    "sql", [sql for _, sql in DOCUMENTED_QUERIES], ids=[title for title, _ in DOCUMENTED_QUERIES]
)
def test_documented_query_returns_rows(connection, sql):
    assert connection.sql(sql).fetchall()


def test_example_report_has_all_sections_and_expected_findings(store, tmp_path):
    arguments = ["--store", store, "--out-dir", tmp_path, "--slo", "ttft_s=0.4,tpot_s=0.03"]
    assert main(["report", *map(str, arguments)]) == 0
    page = (tmp_path / "index.html").read_text()
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("findings", "results", "load", "pareto", "goodput", "distributions", "sweep"),
        *("pressure", "trends", "kernels", "accuracy", "workers", "sources"),
    ]
    text = " ".join(re.sub(r"<[^>]*>", "", page).split())
    assert "At concurrency 64, tp4 has the highest throughput" in text
    assert "Per GPU, tp1 leads." in text
    assert "2P+2D has the lowest p99 latency" in text
    assert "3P+1D has an instance over 90% full" in text
    assert "No regression in 1 series." in text
    assert all(figure.with_suffix(".csv").exists() for figure in tmp_path.glob("*.png"))
    assert "fullest decode instance" in next(tmp_path.glob("kv_timeline*.csv")).read_text()
