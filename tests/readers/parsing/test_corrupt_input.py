"""Randomly corrupted files yield only correct rows and recorded rejects."""

import gzip
import json
import random

import pyarrow as pa
import pytest

from pipeline.database import sql_catalog
from pipeline.readers.parsing import reader_output, source
from tests.support.mb5_builders import make_request, make_snapshot
from tests.support.shared_store import share_store
from tests.system.test_privacy import MAPPING, write_documents, write_lines

SHAPES = {"query_shape": [1], "key_shape": [1]}
EDGE_CASE_VALUES = [
    "text",
    "",
    [],
    [[]],
    {},
    {"a": 1},
    None,
    True,
    -1,
    0,
    3.7,
    1e308,
    10**30,
    -(10**19),
]
EDGE_CASE_VALUES += [
    float("nan"),
    float("inf"),
    "1e999",
    "\ud800",
    "\0",
    "9999-99-99T00:00:00",
    [None],
]


def corrupt_line(line, rng):
    offset = rng.randrange(1, len(line) - 1)
    return rng.choice(
        [line[:offset], line[:offset] + b"\0" * 9, line[:offset] + b"\xff" + line[offset:]]
    )


@pytest.mark.parametrize(
    ("table", "column", "make_line"),
    [
        ("kv_snapshots", "used_blocks", lambda n: json.dumps(make_snapshot(n, n))),
        ("requests", "latency_s", lambda n: json.dumps(make_request(n, latency_s=n))),
        (
            "runtime_calls",
            "num_heads",
            lambda n: json.dumps(SHAPES | {"num_heads": n}),
        ),
    ],
)
@share_store
def test_reader_rejects_only_the_corrupt_lines(case, table, column, make_line):
    rng, expected_rows, expected_rejects = random.Random(3), [], []
    for file_index in range(40):
        lines = [make_line(number).encode() for number in range(1, 31)]
        corrupt_line_numbers = rng.sample(range(1, 31), rng.randint(1, 4))
        for number in corrupt_line_numbers:
            lines[number - 1] = corrupt_line(lines[number - 1], rng)
        path = f"{file_index:02}/data.jsonl"
        case.write_file(path, rng.choice([b"\n", b"\r\n"]).join(lines))
        expected_rejects += [(path, number) for number in sorted(corrupt_line_numbers)]
        expected_rows += [
            (path, number) for number in range(1, 31) if number not in corrupt_line_numbers
        ]
    yield
    assert not case.fetch_failures()
    join_sources_sql = "join sources using (source_id) order by all"
    assert case.fetch_rows(f"select path, line from rejects {join_sources_sql}") == expected_rejects
    assert (
        case.fetch_rows(f"select path, {column} from {table} {join_sources_sql}") == expected_rows
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ingest_gives_same_rows_for_windows_encodings(workspace, encoding):
    def fetch_comparable_rows():
        return workspace.fetch_tables() | {
            "sources": workspace.fetch_rows(
                "select path, format, status from sources order by all"
            ),
            "rejects": workspace.fetch_rows("select source_id, line from rejects order by all"),
        }

    write_documents(workspace)
    write_lines(workspace)
    workspace.write_settings(MAPPING)
    workspace.ingest()
    expected_tables = fetch_comparable_rows()
    for path in workspace.raw.rglob("*.*"):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert workspace.ingest().read == len(expected_tables["sources"])
    assert fetch_comparable_rows() == expected_tables


def iter_entries(value):
    """Yield every (container, key) pair in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_entries(value[key])


def test_readers_and_views_tolerate_edge_case_value_in_any_field(workspace, pytestconfig):
    write_documents(workspace)
    write_lines(workspace)
    workspace.write_settings(MAPPING + "[slo]\nttft_s = 1")
    rng = random.Random(4)
    originals = [path for path in sorted(workspace.raw.rglob("*")) if ".json" in path.suffix]
    for copy_index in range(15 * pytestconfig.getoption("trials")):
        for path in originals:
            lines = path.read_text().splitlines()
            index = rng.randrange(max(1, len(lines) - 2))
            try:
                record = json.loads(lines[index])
            except ValueError:
                continue
            container, key = rng.choice(list(iter_entries(record)))
            container[key] = rng.choice(EDGE_CASE_VALUES)
            lines[index] = json.dumps(record)
            workspace.write_file(f"copy{copy_index}/{path.relative_to(workspace.raw)}", lines)
    workspace.ingest()
    assert (
        workspace.fetch_rows(
            "select file, reason from problems where reason like '%not as expected%'"
        )
        == []
    )
    for name in sql_catalog.load_queries():
        workspace.fetch_rows(f"select max(row_::varchar) from {name} as row_")
    assert workspace.run_command("report").status == 0


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_ingest_fails_file_when_compression_ratio_exceeds_limit(workspace, monkeypatch, suffix):
    monkeypatch.setattr(source, "EXPANSION_ALLOWANCE_BYTES", 1 << 20)
    monkeypatch.setattr(source, "MAX_COMPRESSION_RATIO", 100)
    data = json.dumps(make_snapshot(0, 1)).encode() + (b" " * 99 + b"\n") * 200_000
    compressed = gzip.compress(data) if suffix == ".gz" else pa.compress(data, "zstd", asbytes=True)
    workspace.write_file(f"kv.jsonl{suffix}", compressed)
    assert list(workspace.ingest().failed.values()) == [
        "compression ratio exceeds the limit of 100: decompress the file first"
    ]


def test_ingest_fails_file_when_reject_count_exceeds_limit(workspace, monkeypatch):
    monkeypatch.setattr(reader_output, "MAX_REJECTS", 10)
    workspace.write_file("a/kv.jsonl", [make_snapshot(0, 1), *["{"] * 10])
    workspace.write_file("b/kv.jsonl", [make_snapshot(0, 1), *["{"] * 11])
    result = workspace.ingest()
    assert ([path.parent.name for path in result.failed], result.rejects) == (["b"], 10)


@share_store
def test_reader_rejects_deeply_nested_record(case):
    nested_json = "[" * 200_000 + "]" * 200_000
    case.write_file(
        "kv.jsonl", [make_snapshot(0, 1), f'{{"t_unix": {nested_json}, "used_blocks": 1}}']
    )
    case.write_file(
        "summary.json", f'{{"request_count": 1, "success_count": 1, "x": {nested_json}}}'
    )
    yield
    assert list(case.fetch_failures().values()) == ["line 1: not valid JSON: nested too deeply"]
    assert case.fetch_rows("select line from rejects") == [(2,)]


@share_store
def test_detect_format_fails_truncated_object_and_skips_unknown_files(case):
    case.write_file("truncated.json", '{"date": "20260527-075026", "model_id":')
    case.write_file("editor.json", '{"a": 1, // a comment\n}\n')
    case.write_file(
        "metrics.txt", "# TYPE vllm:kv_cache_usage_perc gauge\nvllm:kv_cache_usage_perc 0\n"
    )
    yield
    outcomes = case.fetch_rows("select status, reason like '%`scrape`%' from sources order by path")
    assert outcomes == [("skipped", False), ("skipped", True), ("failed", False)]
