"""Store versions: snapshot isolation, copies, corruption and retention."""

import errno
import fcntl
import json
import os
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pipeline
from pipeline.store import parts, versions
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run
from tests.support.workspace_template import WorkspaceTemplate

DUCKDB_SHELL = Path(sys.executable).with_name("duckdb")


def write_first_run(workspace):
    write_run(
        workspace,
        instances=[[make_snapshot(0, 40)]],
        rows=[make_request()],
        summary=make_summary(1),
    )


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return WorkspaceTemplate(tmp_path_factory.mktemp("versions"), write_first_run)


@pytest.fixture
def ingested(template, capfd):
    """A workspace with one ingested run."""
    with template.restore_workspace(capfd) as workspace:
        yield workspace


def test_connection_keeps_its_version_after_commits(ingested):
    with pipeline.connect(ingested.store) as connection:
        for rep in range(2, 2 + versions.MIN_RETAINED_VERSIONS):
            write_run(ingested, rep=rep, summary=make_summary())
            ingested.ingest()
        assert connection.sql("select count(*) from run_summary").fetchall() == [(1,)]


def test_duckdb_shell_runs_every_view_without_blocking_ingest(ingested):
    names = [name for (name,) in ingested.fetch_rows("show tables")]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [DUCKDB_SHELL, "-bail", "-csv", "-noheader", "-init", "views.sql"]
    with subprocess.Popen(command, cwd=ingested.store, **options) as shell:
        print("select peak_pool_frac from run_summary;", file=shell.stdin, flush=True)
        assert shell.stdout.readline() == "0.4\n"
        write_run(ingested, rep=2, summary=make_summary())
        ingested.ingest()
        all_queries = "".join(f"from {name};\n" for name in names)
        out, _ = shell.communicate(f"{all_queries}select count(*) from runs;")
    assert (shell.returncode, out.splitlines()[-1]) == (0, "1")


@pytest.mark.parametrize("copy_command", [["mv"], ["cp", "-a"], ["cp", "-rL"], ["cp", "-r"]])
def test_copied_store_supports_queries_and_ingest(ingested, copy_command):
    expected, copied_store = ingested.fetch_tables(), ingested.directory / "far/away"
    copied_store.parent.mkdir()
    subprocess.run([*copy_command, ingested.store, copied_store], check=True)
    shutil.rmtree(ingested.store, ignore_errors=True)
    hidden = ingested.raw.rename(ingested.directory / "hidden")
    assert ingested.fetch_tables(copied_store) == expected

    hidden.rename(ingested.raw)
    write_run(ingested, rep=2, summary=make_summary())
    assert pipeline.ingest(store=copied_store).read == 1
    assert ingested.fetch_tables(copied_store) == ingested.rebuild_tables()
    assert (copied_store / "runs").resolve() == copied_store / "_versions/000002/runs"


def test_ingest_repairs_missing_symlinks(ingested):
    expected = ingested.fetch_tables()
    for path in ingested.store.iterdir():
        if path.is_symlink():
            path.unlink()
    assert ingested.fetch_tables(ingested.store) == expected
    ingested.ingest()
    assert (ingested.store / "views.sql").exists()


def test_ingest_relocates_root_moved_with_store(workspace):
    write_first_run(workspace)
    settings_path = workspace.directory / "data/team.toml"
    settings_path.write_text("[[paths]]\nlabels = { gpu_count = 8 }")
    workspace.ingest(config=settings_path)
    query = "select run_id, source_id, gpu_count from runs"
    expected = workspace.fetch_rows(query)
    moved = (workspace.directory / "data").rename(workspace.directory / "moved")
    workspace.store = moved / "parquet"
    assert workspace.ingest().roots == (moved / "raw",)
    assert workspace.fetch_rows(query) == expected


def flip_byte(path):
    data = bytearray(path.read_bytes())
    data[20] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize("table", ["requests", "runs"])
@pytest.mark.parametrize(
    "corrupt_file", [Path.unlink, lambda path: os.truncate(path, 99), flip_byte]
)
def test_ingest_reports_and_rebuilds_corrupt_part(ingested, table, corrupt_file):
    expected = ingested.fetch_tables()
    [path] = (ingested.store / table).resolve().iterdir()
    corrupt_file(path)
    if corrupt_file is not flip_byte:
        result = ingested.run_command("query", f"from {table}")
        assert result.status == 1
        assert str(path) in result.err
    result = ingested.run_command("ingest")
    assert result.status == 0
    assert f"{path} is corrupt" in result.err
    assert ingested.fetch_tables() == expected


def test_commands_reject_newer_format_without_writing(ingested):
    path = ingested.store / "_current/manifest.json"
    path.write_text(text := json.dumps({"format": 99, "version": 1}))
    for arguments in (["ingest"], ["query", "select 1"]):
        result = ingested.run_command(*arguments)
        assert result.status == 1
        assert "has format 99" in result.err
    assert path.read_text() == text


def test_commits_merge_parts_and_remove_old_versions(workspace, monkeypatch):
    monkeypatch.setattr(versions, "MAX_RETAINED_VERSIONS", 4)
    monkeypatch.setattr(parts, "MERGE_COUNT", 3)
    for commit_count in range(1, 7):
        write_run(workspace, rep=commit_count, rows=[make_request()], summary=make_summary())
        workspace.ingest()
        assert len(list((workspace.store / "_versions").iterdir())) == min(commit_count, 4)
    expired_s = time.time() - 2 * versions.RETENTION_S
    for directory in (workspace.store / "_versions").iterdir():
        os.utime(directory, (expired_s, expired_s))
    workspace.ingest()
    assert len(list((workspace.store / "_versions").iterdir())) == versions.MIN_RETAINED_VERSIONS
    assert len(list((workspace.store / "requests").iterdir())) < parts.MERGE_COUNT
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_query_spills_to_disk_above_memory_limit(ingested):
    ingested.write_settings("memory_limit = '48MB'")
    sql = """
        set threads = 1;
        create table wide as select md5(range::varchar) || repeat('x', 200) from range(400000);
        select count(*) > 0 as spilled from duckdb_temporary_files()
    """
    assert json.loads(ingested.run_command("query", "--format", "json", sql).out) == [
        {"spilled": True}
    ]


def test_full_ingest_rebuilds_corrupt_manifest(ingested):
    expected = ingested.fetch_tables()
    (ingested.store / "_current/manifest.json").write_text("")
    assert "ingest --full" in ingested.run_command("ingest").err
    assert ingested.ingest(full=True).roots == (ingested.raw,)
    assert ingested.fetch_tables() == expected

    for path in (ingested.store / "_current").glob("manifest*"):
        path.write_bytes(b"\xff")
    assert "pass every raw path" in ingested.run_command("ingest", "--full").err
    assert ingested.ingest(ingested.raw, full=True).version == 3
    assert ingested.fetch_tables() == expected


@pytest.mark.parametrize(
    ("module", "function_name", "error_number", "feature"),
    [
        (fcntl, "flock", errno.ENOSYS, "file locks"),
        (fcntl, "flock", errno.ENOLCK, "file locks"),
        (os, "link", errno.EPERM, "hard links"),
        (os, "symlink", errno.ENOTSUP, "symbolic links"),
    ],
)
def test_ingest_names_missing_file_system_feature_before_commit(
    workspace, monkeypatch, module, function_name, error_number, feature
):
    def raise_unsupported(*arguments, **options):
        raise OSError(error_number, os.strerror(error_number))

    write_run(workspace, summary=make_summary())
    monkeypatch.setattr(module, function_name, raise_unsupported)
    with pytest.raises(pipeline.PipelineError, match=f"does not support {feature}"):
        workspace.ingest()
    assert not list(workspace.store.glob("_versions/*"))


def test_ingest_commits_without_directory_fsync(workspace, monkeypatch):
    def fsync_files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    write_run(workspace, summary=make_summary())
    monkeypatch.setattr(os, "fsync", fsync_files_only)
    workspace.ingest()
    assert workspace.fetch_scalar("select count(*) from runs") == 1
