"""Archives are read as directories."""

import gzip
import io
import os
import random
import tarfile
import zipfile

import pytest

from pipeline.ingestion import archives, file_listing
from tests.support.snapshots import FIXTURES_DIRECTORY

RAW_FIXTURES = FIXTURES_DIRECTORY / "raw"
RESULT = (RAW_FIXTURES / "vllm/tp4/2026-05-27/rep1/result.json").read_bytes()
OTHER_RESULT = (RAW_FIXTURES / "vllm/tp4/2026-05-27/rep2/result.json").read_bytes()


def build_tar(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for name, link_type, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = link_type, str(target)
            archive.addfile(entry)
    return buffer.getvalue()


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def fetch_statuses(workspace):
    rows = workspace.fetch_rows("select path, status, reason from sources")
    return {path: (status, reason) for path, status, reason in rows}


def test_ingest_reads_archives_like_unpacked_directories(workspace):
    directories = {
        "a.tar": ("vllm", build_tar),
        "b.tar.gz": ("ascend_profile", lambda files: gzip.compress(build_tar(files))),
        "c.zip": ("aiperf_scrapes", build_zip),
        "d.tgz": ("replay_rows", lambda files: gzip.compress(build_tar(files))),
    }
    unpacked_directory = workspace.directory / "unpacked/raw"
    for name, (format_name, build_archive) in directories.items():
        directory = RAW_FIXTURES / format_name
        paths = filter(os.path.isfile, directory.rglob("*"))
        files = {f"./{path.relative_to(directory)}": path.read_bytes() for path in paths}
        workspace.write_file(name, build_archive(files))
        for member_name, data in files.items():
            workspace.write_file(unpacked_directory / name[0] / member_name, data)
    queries = (
        "select tool, model, config, sweep, rep, workload from runs",
        "select ok, ttft_s, latency_s from requests",
        "select instance, clock_s, used_frac from kv_snapshots",
        "select capture, operator, total_us from kernel_summary",
    )
    assert workspace.ingest().failed == {}
    actual = [workspace.fetch_rows(f"{sql} order by all") for sql in queries]
    workspace.store = workspace.directory / "unpacked/store"
    workspace.ingest(unpacked_directory)
    assert all(actual)
    assert actual == [workspace.fetch_rows(f"{sql} order by all") for sql in queries]


def test_ingest_opens_archive_only_when_it_or_ignore_setting_changes(workspace, monkeypatch):
    files = {"tp1/result.json": RESULT, "tp2/result.json": OTHER_RESULT}
    workspace.write_file("ci.zip", build_zip(files))
    workspace.write_file("corrupt.tar", b"not a tar file")
    workspace.write_settings('ignore = ["**/tp2"]')
    first = workspace.ingest()
    assert workspace.fetch_rows("select config from runs") == [("ci/tp1",)]
    with monkeypatch.context() as patch:
        patch.delattr(file_listing, "iterate_members")
        second = workspace.ingest()
    assert (second.read, second.version) == (0, first.version)

    workspace.write_settings("")
    assert workspace.ingest().read == 1
    workspace.write_file("ci.zip", build_zip(files)[:-30])
    assert "truncated" in workspace.ingest().failed[workspace.raw / "ci.zip"]
    assert workspace.fetch_scalar("select count(*) from runs") == 2
    workspace.write_file("ci.zip", build_zip({"ci\\tp4\\result.json": RESULT}))
    workspace.ingest()
    assert workspace.fetch_rows("select config from runs") == [("ci/tp4",)]


def test_ingest_skips_links_escaping_paths_and_containers(workspace, monkeypatch):
    monkeypatch.setattr(archives, "EXPANSION_ALLOWANCE_BYTES", 0)
    monkeypatch.setattr(archives, "MAX_COMPRESSION_RATIO", 100)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 8)
    outside_path = workspace.write_file(workspace.directory / "outside.json", OTHER_RESULT)
    files = {
        "../../escaped.json": OTHER_RESULT,
        f"{workspace.directory}/absolute.json": RESULT,
        "nested.zip": build_zip({"result.json": OTHER_RESULT}),
        "._result.json": b"resource fork",
    }
    links = [("soft", tarfile.SYMTYPE, outside_path), ("hard", tarfile.LNKTYPE, outside_path)]
    workspace.write_file("a.tar", build_tar(files, links))
    workspace.write_file("unnamed.gz", gzip.compress(build_tar({"result.json": OTHER_RESULT})))
    workspace.write_file("kernels.xlsx", build_zip({"xl/workbook.xml": b"<workbook/>"}))
    workspace.write_file("large.zip", build_zip({"zeros.csv": bytes(1 << 20)}))
    workspace.write_file("many.zip", build_zip({f"{index}.json": b"{}" for index in range(9)}))
    workspace.ingest()
    container = ("skipped", "an archive that is nested or has an unknown extension: unpack it")
    link = ("skipped", "a link or special file in an archive")
    error_prefix = "archive cannot be read:"
    assert fetch_statuses(workspace) == {
        "a.tar": ("ignored", file_listing.ARCHIVE_REASON),
        "a.tar/../../escaped.json": ("skipped", "path leaves the archive"),
        f"a.tar{workspace.directory}/absolute.json": ("ingested", None),
        "a.tar/nested.zip": container,
        "a.tar/soft": link,
        "a.tar/hard": link,
        "unnamed.gz": container,
        "kernels.xlsx": ("skipped", "a workbook: save as CSV"),
        "large.zip": ("failed", f"{error_prefix} compression ratio exceeds the limit of 100"),
        "many.zip": ("failed", f"{error_prefix} file count exceeds the limit of 8"),
    }
    assert [path.name for path in workspace.directory.rglob("[ae][bs][sc]*.json")] == []


@pytest.mark.parametrize("name", ["a.tar.gz", "a.zip"])
def test_extract_members_never_returns_damaged_content(tmp_path, name):
    files = {"tp1/result.json": RESULT, "tp2/result.json": OTHER_RESULT}
    data = build_zip(files) if name == "a.zip" else gzip.compress(build_tar(files), mtime=0)
    generator, error_count = random.Random(0), 0
    for trial in range(100):
        index = generator.randrange(len(data))
        damaged = data[:index] + bytes([data[index] ^ generator.randrange(1, 256)])
        (tmp_path / name).write_bytes(damaged + (data[index + 1 :] if trial % 4 else b""))
        directory = tmp_path / str(trial)
        errors = archives.extract_members(str(tmp_path / name), files, directory)
        error_count += bool(errors)
        for member_name in files.keys() - errors.keys():
            assert (directory / member_name).read_bytes() == files[member_name]
    assert error_count > 50


def test_moved_root_of_archives_keeps_its_ids(workspace):
    workspace.write_file("night.zip", build_zip({"tp4/result.json": RESULT}))
    workspace.ingest()
    sql = "select source_id, run_id, origin from runs"
    expected = workspace.fetch_rows(sql)
    workspace.ingest(workspace.raw.rename(workspace.directory / "moved"))
    assert workspace.fetch_rows(sql) == expected
