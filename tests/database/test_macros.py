import duckdb
import pytest

import pipeline
from pipeline.core import thresholds
from pipeline.database.connections import open_task_cursor
from pipeline.store import aggregates
from tests.support.history_builders import make_nightly_result


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("input_length_tolerance_frac()", thresholds.INPUT_LENGTH_TOLERANCE_FRAC),
        ("natural_sort_key('tp2') < natural_sort_key('tp16')", True),
        ("is_within_tolerance(105, 100, 0.05)", True),
        ("is_within_tolerance(100, 106, 0.05)", False),
        ("is_within_tolerance(100, null, 0.05)", None),
    ],
)
def test_macros_are_available_on_task_cursor(expression, expected):
    with open_task_cursor() as cursor:
        assert cursor.execute(f"select {expression}").fetchall() == [(expected,)]


def test_threshold_change_invalidates_stored_results(workspace, monkeypatch):
    def compute_digests():
        return {aggregates.compute_definition_digest(), aggregates.compute_views_digest()}

    workspace.write_file("a/result.json", make_nightly_result(0))
    workspace.ingest()
    digests = compute_digests()
    monkeypatch.setattr(thresholds, "DEFAULT_ATTAINMENT_FRAC", 0.75)
    assert digests.isdisjoint(compute_digests())
    pipeline.ingest(store=workspace.store)
    monkeypatch.chdir(workspace.store)
    with duckdb.connect() as connection:
        connection.execute((workspace.store / "views.sql").read_text())
        sql = "select required_attainment(), is_current from config_summary"
        assert connection.execute(sql).fetchall() == [(0.75, True)]
