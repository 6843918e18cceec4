"""Public result directories give their authors' answers, with no settings."""

import pytest

from tests.report.conftest import build_report
from tests.support.workspace import SHARED

REPOSITORIES = SHARED / "repositories"
pytestmark = pytest.mark.skipif(not REPOSITORIES.is_dir(), reason="needs ../shared/repositories")


@pytest.fixture(scope="module")
def public_report(tmp_path_factory):
    """One report, with each repository as a root."""
    roots = [path for path in sorted(REPOSITORIES.iterdir()) if path.is_dir()]
    return build_report(tmp_path_factory.mktemp("repositories"), roots)


def read_repository_rows(report, file_name, repository):
    """Return the rows of a CSV file whose model and config are those of a repository's run."""
    run_keys = {
        (run["model"], run["config"])
        for run in report.read_csv_rows("all_runs.csv")
        if run["file"].startswith(f"{repository}/")
    }
    rows = report.read_csv_rows(file_name)
    return [row for row in rows if (row["model"], row["config"]) in run_keys]


def test_report_ranks_gpu_counts_at_equal_prompt_count(public_report):
    rankings = read_repository_rows(public_report, "rankings.csv", "lambda-vllm-benchmark")
    assert len(rankings) == 48
    assert {row["config"][:6] for row in rankings if row["rank"] == "1"} == {"8xH100"}
    assert [
        (row["config"][:6], round(float(row["output_tokens_per_s"]), 1))
        for row in rankings
        if "70B" in row["model"]
    ][:2] == [("8xH100", 2655.8), ("4xH100", 2402.6)]
    curve = {
        float(row["x"]): round(float(row["y"]), 1)
        for row in public_report.read_csv_rows("load_curves-*3-1-70b*len2000*.csv")
        if row["name"].startswith("8xH100") and row["y_name"] == "output_tokens_per_s"
    }
    assert list(curve) == [10, 20, 40, 80, 160, 320, 640]
    assert curve[320] == 2572.8


def test_report_ranks_two_model_spellings_together_at_each_input_length(public_report):
    rankings = read_repository_rows(public_report, "rankings.csv", "llm-benchmaxxing")
    qwen_rows = [row for row in rankings if "qwen" in row["cohort"]]
    assert [row["rank"] for row in qwen_rows] == list("123456") * 5
    assert all("b200" in row["config"] for row in qwen_rows if row["rank"] == "1")
    points = public_report.read_csv_rows("input_length_curves-qwen*.csv")
    assert len({row["name"] for row in points}) == 6
    assert sum(row["y_name"] == "output_tokens_per_s" for row in points) == 30


def test_report_flags_unreached_concurrency_and_does_not_rank_at_it(public_report):
    results = read_repository_rows(public_report, "results.csv", "vllm-bench")
    rankings = read_repository_rows(public_report, "rankings.csv", "vllm-bench")
    assert (len(results), len({row["config"] for row in results})) == (228, 7)
    assert all("never reached" in row["note"] for row in results if row["load"].endswith(" 256"))
    assert max(int(row["load"].split()[-1]) for row in rankings) <= 64


def test_report_has_one_curve_over_burst_sizes(public_report):
    results = read_repository_rows(public_report, "results.csv", "long-context")
    loads = {int(row["load"].split()[0]) for row in results}
    assert sorted(loads) == [1, 2, 4, 8, 16, 20, 32, 64]
