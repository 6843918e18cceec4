"""The text and CSV files of the report. The input is in `scenarios.py`."""

import re

from tests.report.conftest import build_report
from tests.report.scenarios import WIDE_CONFIG_COUNT


def test_ranking_excludes_other_cohorts_failing_runs_and_old_sweeps(report):
    text = report.read_text()
    assert "first has the highest throughput, 150 output tokens/s: 50% above second." in text
    assert "broken is invalid at concurrency 8: " in text
    assert "c and d show no clear difference" in text


def test_overview_uses_welch_test_and_newest_set_at_each_load(report):
    assert (
        "a has the highest throughput, 106 output tokens/s: 4.9% above b. "
        "Verdict: better, from 3 runs against 3."
    ) in report.read_text()
    [dead] = report.read_csv_rows("results.csv", config="dead")
    assert dead["failed_frac"] == "1.0"
    cut_loads = [row["load"] for row in report.read_csv_rows("results.csv", config="cut")]
    assert cut_loads == ["concurrency 1", "concurrency 8"]


def test_report_ranks_valid_sets_at_equal_load_and_names_the_other_configs(report):
    text = report.read_text()
    assert "Joins /mnt/burst and org/Burst as one model." in text
    assert "At 320 requests at once, large has the highest throughput, 1,200 " in text
    assert "20% above small. Verdict: likely better, from 1 run against 1." in text
    assert "At 160 requests at once, its throughput is 10% above that of large." in text
    assert "At 160 requests at once, brief has the highest throughput" in text
    assert "lone shares no valid load with large. At 40 requests at once" in text
    assert re.search(r"failing is invalid at concurrency 320: .{10,200}\(bursts/failing.json", text)
    rankings = [row for row in report.read_csv_rows("rankings.csv") if "burst" in row["cohort"]]
    assert [(row["config"], row["status"]) for row in rankings] == [
        *(("large", "ranked"), ("small", "ranked"), ("late", "ranked")),
        *(("failing", "invalid"), ("lone", "other load")),
        *(("brief", "ranked"), ("large", "ranked"), ("small", "ranked")),
    ]
    rows = report.read_csv_rows("load_curves-burst*.csv")
    points = {(row["name"], row["x"], row["is_valid"]) for row in rows}
    assert {("large", "160.0", "true"), ("large", "320.0", "true")} < points
    assert ("failing", "320.0", "false") in points


def test_report_chooses_metric_by_achieved_rate_and_draws_input_lengths(report):
    for model, expected_leader in {"ahead": "b", "behind": "a"}.items():
        leaders = report.read_csv_rows("rankings.csv", model=model, rank="1")
        assert {row["config"] for row in leaders} == {expected_leader}
    rows = report.read_csv_rows("input_length_curves-ahead*.csv")
    expected = {(config, length) for config in "ab" for length in ("500.0", "2000.0")}
    assert {(row["name"], row["x"]) for row in rows} == expected


def test_report_distinguishes_equal_config_names_from_two_roots(report):
    rows = report.read_csv_rows("rankings.csv", model="roots")
    assert [row["config"] for row in rows] == ["a (west)", "a (east)"]


def test_ranking_counts_duplicate_measurement_once(report):
    assert "Likely twin in 2 runs" in report.read_text()
    rows = report.read_csv_rows("rankings.csv", model="twin")
    assert [row["status"] for row in rows] == ["ranked", "duplicate"]


def test_report_ranks_config_without_request_rows_and_warns_of_missing_goodput(report):
    assert "bare has the lowest p99 TTFT" in report.read_text()
    assert "No goodput in " in report.read_text()


def test_overview_names_suspect_and_unevaluated_series(report):
    assert re.search(r"spiky, [^:]*: suspect until the next sweep", report.read_text())
    assert "Series not evaluated: " in report.read_text()
    rows = report.read_csv_rows("unevaluated_series.csv")
    assert any(row["series"].startswith("added, ") for row in rows)


def test_report_escapes_names_in_markup_and_spreadsheets(report):
    assert "<script>alert" not in report.read_html()
    assert "<img src=x>" not in report.read_html()
    assert "<script>alert(1)</script>" in report.read_text()
    assert report.read_csv_rows("load_curves-img*.csv", name="'=cmd()")
    assert report.read_csv_rows("results.csv", config="'=cmd()")


def test_report_limits_configs_per_figure_and_exports_all_rows(report):
    assert f"Shows 60 of {WIDE_CONFIG_COUNT}" in report.read_text()
    rows = report.read_csv_rows("results.csv", model="wide")
    assert len(rows) == 2 * WIDE_CONFIG_COUNT
    assert "link_id" not in rows[0]


def test_report_states_that_store_is_empty(tmp_path):
    (tmp_path / "raw").mkdir()
    assert "The store is empty" in build_report(tmp_path, ["raw"]).read_text()
