import json
from collections import defaultdict

import pyarrow as pa
import pytest

from pipeline.readers import kv_snapshots
from pipeline.readers.parsing import batch_queries, json_lines
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run
from tests.support.shared_store import share_store


@share_store
def test_reader_maps_request_fields_to_canonical_columns(case):
    rows = [
        make_request(0, latency_s=2.0, effective_input_length=90, tpot_s=9.9),
        make_request(1, actual_output_tokens=1, tpot_s=0.0),
        make_request(2, error="ClientConnectorError: http://user:hunter2@host"),
    ]
    write_run(case, rows=rows)
    yield
    assert case.fetch_rows("select ok, error_kind, input_tokens, tpot_s from requests") == [
        (True, None, 90, 0.1),
        (True, None, 100, None),
        (False, "ClientConnectorError", 100, 0.1),
    ]


@share_store
def test_summary_metrics_are_null_without_successes(case):
    zeros = {"success_count": 0, "latency_stats_s": {"p50": 0.0}, "prefix_cache_hit_ratio": 0.0}
    write_run(case, summary=make_summary() | zeros)
    yield
    metrics_sql = "select n_success, latency_p50_s, prefix_cache_hit_ratio from run_summary"
    assert case.fetch_rows(metrics_sql) == [(0, None, None)]


@share_store
def test_ingest_skips_start_records(case):
    write_run(case, rows=[make_request()])
    case.write_file(
        "run/replay_metrics.starts.jsonl", [make_request(error="awaiting_terminal_record")]
    )
    yield
    assert case.fetch_scalar("select count(*) from sources where status = 'skipped'") == 1
    assert case.fetch_scalar("select count(*) from requests") == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (make_snapshot(1, 3.7), "used_blocks is not a count: 3.7"),
        (make_snapshot(1, -1), "used_blocks is not a count: -1"),
        (make_snapshot(1, "a prompt"), "used_blocks is not a count"),
        (make_snapshot(1, 1) | {"t_unix": float("nan")}, "t_unix is not a time in seconds: NaN"),
        (make_snapshot(1, 1) | {"waiting": 4}, "waiting is not a list"),
        (json.dumps(make_snapshot(1, 1))[:-9], "not valid JSON: the line is truncated or corrupt"),
        ("[1, 2]", "the record has none of the expected fields"),
    ],
)
@share_store
def test_reader_rejects_only_the_invalid_record(case, line, reason):
    case.write_file("kv.jsonl", [make_snapshot(0, 1), "", " \t", line, make_snapshot(2, "4")])
    yield
    assert case.fetch_rows("select line, reason from rejects") == [(4, reason)]
    assert case.fetch_rows("select line, used_blocks from kv_snapshots") == [(1, 1), (5, 4)]


@share_store
def test_reader_accepts_bom_and_crlf(case):
    lines = "\r\n".join(json.dumps(make_snapshot(n, n)) for n in range(3))
    case.write_file("kv.jsonl", lines.encode("utf-8-sig"))
    yield
    assert case.fetch_rows("from rejects") == []
    assert case.fetch_scalar("select list(used_blocks) from kv_snapshots") == [0, 1, 2]


@share_store
def test_reader_treats_zero_ttft_as_unmeasured(case):
    zeros = {"ttft_stats_s": {"p50": 0.0, "p99": 0.0}}
    write_run(case, rows=[make_request(ttft_s=0.0)], summary=make_summary(1) | zeros)
    yield
    assert case.fetch_rows("select ttft_p50_s, tpot_p50_s, latency_p50_s from run_summary") == [
        (None, None, 1)
    ]


@pytest.mark.parametrize("layout", ["indented", "array", "indented array"])
@share_store
def test_detect_format_reports_records_not_one_per_line(case, layout):
    rows = [make_request(0), make_request(1)]
    indent = 2 if "indented" in layout else None
    documents = [rows] if "array" in layout else rows
    case.write_file(
        "replay_metrics.jsonl", "\n".join(json.dumps(d, indent=indent) for d in documents)
    )
    yield
    assert "replay_rows records, but not one per line" in case.fetch_scalar(
        "select reason from sources"
    )


@pytest.mark.parametrize("keeps_line_numbers", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        json.dumps(make_snapshot(1, 1)),
        json.dumps(make_snapshot(1, True)),
        json.dumps(make_snapshot(1, 1) | {"waiting": 4}),
        *(json.dumps(make_snapshot(1, 1) | {"t_unix": t}) for t in (True, False, 0, "5", "x")),
        pytest.param(json.dumps(make_snapshot(1, 1) | {"note": "x" * (5 << 20)}), id="long line"),
        '{"t_unix": 1, "used_b',
        '\n{"t_unix": 1, "used_blocks": 3.7}',
        " ",
    ],
)
def test_strict_pass_gives_same_rows_and_rejects_as_numbered_pass(
    tmp_path, monkeypatch, line, keeps_line_numbers
):
    valid_lines = [json.dumps(make_snapshot(n, n % 100)) for n in range(5000)]
    sources = [Source(tmp_path, name) for name in ("a[1].jsonl", "b.jsonl", "c.jsonl")]
    for source, extra_lines in zip(sources, ([], [line], []), strict=True):
        source.path.write_text("\n".join([*valid_lines, *extra_lines, *valid_lines[:9]]))
    monkeypatch.setattr(batch_queries, "ROWS_PER_BATCH", 2048)

    def read_tables():
        batches = defaultdict(list)
        output = ReaderOutput(lambda table, batch: batches[table.name].append(batch))
        kv_snapshots.read_rows(sources, ["run"] * 3, output, keeps_line_numbers=keeps_line_numbers)
        tables = {
            name: pa.Table.from_batches(rows).sort_by([("source_id", "ascending")])
            for name, rows in batches.items()
        }
        if not keeps_line_numbers:
            tables["kv_snapshots"] = tables["kv_snapshots"].drop_columns("line")
        return tables

    strict_tables = read_tables()
    monkeypatch.setattr(json_lines, "MIN_STRICT_FILE_BYTES", 1 << 30)
    assert strict_tables == read_tables()
    assert len(strict_tables["kv_snapshots"]) >= 3 * 5009
