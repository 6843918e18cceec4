"""A reader's rows and ids change only together with its number in `VERSIONS`.

A store reads a raw file again only when that number changes. Without an increase, existing stores
would keep the old rows. See `tests/fixtures/README.md` for how to regenerate the snapshot.
"""

import hashlib
import itertools
import json
import re
from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline.ids import stable_id
from pipeline.readers import VERSIONS
from pipeline.tables import TABLES
from tests.support.snapshots import (
    FIXTURES_DIRECTORY,
    UPDATE_HINT,
    ingest_fixtures,
    is_update_requested,
)

GOLDEN_PATH = FIXTURES_DIRECTORY / "golden_output.json"
DERIVED_TABLES = {"runs", "sources", "field_roles", "grouping_questions"}
AS_READ_PREFIX = "_as_read_"


def read_table(version_directory, table):
    """Return the rows as the readers wrote them, before deduplication and run assignment."""
    paths_by_name = {
        path.name: path
        for directory in (table, AS_READ_PREFIX + table)
        for path in (version_directory / directory).glob("*.parquet")
    }
    return [
        row
        for path in paths_by_name.values()
        for row in pq.read_table(path).to_pylist(maps_as_pydicts="strict")
    ]


def build_id_placeholders(sources, tools):
    """Map each id that can be hashed from an absolute path to the `stable_id` call that gives it.

    An id that is hashed from other arguments gets no placeholder, and so fails the comparison.
    """
    arguments = []
    for source in sources:
        path = Path(source["root"], source["path"])
        directory, names = str(path.parent), {"", re.split(r"\.|_(?:client|server)_", path.name)[0]}
        # Some readers name a run by its file's stem without a prefix or suffix.
        for match in re.finditer("_", source["path"].rpartition("/")[2].removesuffix(".json")):
            names |= {match.string[: match.start()], match.string[match.start() :]}
        arguments += itertools.product([directory], tools)
        # MB5 snapshots are in `<run>_<config>/kv_snapshots/` and hash the directory `<run>`.
        run_directory = re.sub(r"(_rep\d+)_[^/]+/kv_snapshots$", r"\1", directory)
        arguments.append((str(path),))
        arguments += itertools.product([run_directory], names)
        arguments += itertools.product([directory], tools, names)
    return {stable_id(*parts): f"stable_id{parts!r}" for parts in arguments}


def normalize_row(row, placeholders, raw_directory):
    """Drop nulls, so that a new nullable column changes no digest, and replace absolute paths."""
    return {
        column: placeholders.get(value, value).replace(raw_directory, "<raw>")
        if isinstance(value, str)
        else value
        for column, value in row.items()
        if value is not None and column != "mtime_ns"
    }


def compute_digest(rows):
    lines = sorted(json.dumps(row, sort_keys=True, default=str) for row in rows)
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    return f"rows={len(rows)} sha256={digest[:16]}"


def summarize_file(rows_by_table):
    rows = itertools.chain.from_iterable(rows_by_table.values())
    return {
        "run_ids": sorted({row["run_id"] for row in rows if "run_id" in row}),
        "tables": {table: compute_digest(rows) for table, rows in rows_by_table.items()},
    }


def summarize_store(store):
    """Return the content of `golden_output.json` for a store of the fixtures."""
    version_directory = store / "_current"
    tables = {name: read_table(version_directory, name) for name in TABLES.keys() - DERIVED_TABLES}
    for reject in tables["rejects"]:
        del reject["reason"]
    sources = read_table(version_directory, "sources")
    placeholders = build_id_placeholders(sources, {row["tool"] for row in tables["_partial_runs"]})
    # These rows are not runs. Their ids hash the `source_id`, and are in no public table.
    placeholders |= {
        row["run_id"]: f"{row['piece']} {row['line']}"
        for row in tables["_partial_runs"]
        if row["piece"] in ("launch", "table_row")
    }

    rows_by_source = defaultdict(lambda: defaultdict(list))
    for table, rows in tables.items():
        for row in rows:
            normalized_row = normalize_row(row, placeholders, sources[0]["root"])
            rows_by_source[row["source_id"]][table].append(normalized_row)

    summary = {name: {"version": version, "files": {}} for name, version in VERSIONS.items()}
    for source in sources:
        path, format_name = source["path"], source["path"].split("/")[0]
        assert (source["status"], source["format"]) == ("ingested", format_name), path
        summary[format_name]["files"][path] = summarize_file(rows_by_source[source["source_id"]])
    return summary


def find_unversioned_changes(expected, actual):
    """Return the input files whose output differs although the version has not increased."""
    return [
        path
        for name in sorted(expected.keys() & actual.keys())
        if actual[name]["version"] <= expected[name]["version"]
        for path, output in actual[name]["files"].items()
        if output != expected[name]["files"].get(path, output)
    ]


@pytest.fixture(scope="module")
def actual_output(tmp_path_factory):
    return summarize_store(ingest_fixtures(tmp_path_factory.mktemp("golden")))


def test_every_format_has_a_fixture(actual_output):
    missing_formats = [name for name in VERSIONS if not actual_output[name]["files"]]
    assert missing_formats == [], "add a synthetic input file to tests/fixtures/raw/<format>/"


def test_reader_output_matches_snapshot(actual_output):
    expected_output = json.loads(GOLDEN_PATH.read_text())
    changed_paths = find_unversioned_changes(expected_output, actual_output)
    assert not changed_paths, (
        f"the rows or ids of {changed_paths} changed without a version increase: "
        "revert the change, or increase the format's number in pipeline.readers.VERSIONS"
    )
    if is_update_requested():
        GOLDEN_PATH.write_text(json.dumps(actual_output, indent=2, sort_keys=True) + "\n")
    assert actual_output == json.loads(GOLDEN_PATH.read_text()), UPDATE_HINT
