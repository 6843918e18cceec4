"""Fault injection and concurrency with real processes. `--trials 200 -s` prints outcome counts."""

import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import pipeline
from pipeline.core.directory_lock import acquire_write_lock
from tests.support.history_builders import make_nightly_result
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run


def write_revision(workspace, revision):
    """Rewrite every raw file, with values that identify `revision` in every table."""
    for rep in (1, 2):
        instances = [[make_snapshot(n / 10, revision, 10_000) for n in range(500)]] * 2
        rows = [make_request(n, latency_s=revision + 1) for n in range(10)]
        write_run(
            workspace, rep=rep, instances=instances, rows=rows, summary=make_summary(p99=revision)
        )


def write_load_curve(workspace, revision):
    """Rewrite two results. Their report has few figures, which keeps a build fast."""
    for concurrency in (4, 8):
        rate = concurrency + revision
        result = make_nightly_result(0, rate=rate, max_concurrency=concurrency)
        workspace.write_file(f"tp4/c{concurrency}.json", result)


def time_command(workspace, command):
    started_s = time.monotonic()
    workspace.start_command(command).communicate()
    return time.monotonic() - started_s


def assert_no_temporary_files(workspace):
    names = {path.name for path in workspace.store.iterdir() if not path.is_symlink()}
    assert names == {"_versions", ".lock", ".writer"}
    assert (
        max((workspace.store / "_versions").iterdir()) == (workspace.store / "_current").resolve()
    )


def test_killed_ingest_leaves_old_or_new_state(workspace, pytestconfig):
    rng, outcome_counts = random.Random(1), Counter()
    write_revision(workspace, 0)
    duration_s = time_command(workspace, "ingest")

    for revision in range(1, pytestconfig.getoption("trials") + 1):
        old = workspace.fetch_tables()
        write_revision(workspace, revision)
        with workspace.start_command("ingest") as process:
            # Imports take most of the run time, so start the delay at the first write.
            while process.poll() is None and not (workspace.store / "_staging").exists():
                time.sleep(0.001)
            time.sleep(rng.uniform(0, duration_s * 0.5))
            process.kill()
        tables_after_kill = workspace.fetch_tables()
        assert not workspace.ingest().failed
        new = workspace.fetch_tables()
        assert new != old
        assert tables_after_kill in (old, new)
        assert_no_temporary_files(workspace)
        outcome_counts[
            "killed" if process.returncode else "finished",
            "old" if tables_after_kill == old else "new",
        ] += 1
    assert workspace.fetch_tables() == workspace.rebuild_tables()
    print(dict(outcome_counts))


def read_report_files(workspace):
    """Read the report, except the summaries, which differ per build, and the file of digests."""
    paths = (workspace.directory / "reports").glob("[!.]*")
    excluded_stems = ("summary", "report-manifest")
    return {p.name: p.read_bytes() for p in paths if p.exists() and p.stem not in excluded_stems}


def test_killed_build_leaves_complete_store_and_report(workspace, pytestconfig):
    rng, outcome_counts = random.Random(3), Counter()
    write_load_curve(workspace, 0)
    duration_s = time_command(workspace, "build")
    assert any(name.endswith(".png") for name in read_report_files(workspace))

    for revision in range(1, pytestconfig.getoption("trials") + 1):
        old_tables, old_report = workspace.fetch_tables(), read_report_files(workspace)
        write_load_curve(workspace, revision)
        with workspace.start_command("build") as process:
            time.sleep(rng.uniform(0.1, 1.3) * duration_s)
            process.kill()
        tables, report = workspace.fetch_tables(), read_report_files(workspace)
        assert workspace.run_command("build").status == 0
        assert tables in (old_tables, workspace.fetch_tables())
        assert report in (old_report, read_report_files(workspace))
        assert read_report_files(workspace) != old_report
        assert_no_temporary_files(workspace)
        assert not any(path.is_symlink() for path in (workspace.directory / "reports").rglob("*"))
        store_state = "old store" if tables == old_tables else "new store"
        report_state = "old report" if report == old_report else "new report"
        outcome_counts[
            "killed" if process.returncode else "finished", store_state, report_state
        ] += 1
    assert workspace.fetch_tables() == workspace.rebuild_tables()
    print(dict(outcome_counts))


def test_concurrent_builds_are_serialized(workspace):
    write_load_curve(workspace, 0)
    builds = [workspace.start_command("build") for _ in range(2)]
    messages = "".join(build.communicate()[1] for build in builds)
    assert [build.returncode for build in builds] == [0, 0]
    assert messages.count("files: 0 read") == 1
    assert workspace.fetch_tables() == workspace.rebuild_tables()
    assert '"passed"' in (workspace.directory / "reports/summary.json").read_text()


def test_ingest_keeps_old_state_when_disk_is_full(workspace, pytestconfig):
    rng, outcome_counts = random.Random(2), Counter()
    write_revision(workspace, 0)
    workspace.ingest()
    max_file_bytes = max(
        path.stat().st_size for path in (workspace.store / "_current/").rglob("*.*")
    )

    for revision in range(1, pytestconfig.getoption("trials") + 1):
        old, limit_bytes = workspace.fetch_tables(), int(max_file_bytes ** rng.uniform(0.5, 0.99))
        write_revision(workspace, revision)

        def limit_file_size(limit_bytes=limit_bytes):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

        process = workspace.start_command("ingest", preexec_fn=limit_file_size)
        _, err = process.communicate()
        assert process.returncode == 1
        assert err.startswith("error: cannot write")
        assert "File too large" in err
        assert workspace.fetch_tables() == old
        assert_no_temporary_files(workspace)
        assert not workspace.ingest().failed
        outcome_counts["failed, old"] += 1
    assert workspace.fetch_tables() == workspace.rebuild_tables()
    print(dict(outcome_counts))


def test_second_writer_reports_lock_holder(workspace):
    write_revision(workspace, 0)
    with acquire_write_lock(workspace.store):
        second = workspace.start_command("ingest")
        assert f"held by process {os.getpid()} on " in second.stderr.readline()
        assert not (workspace.store / "_current").exists()
    second.communicate()
    assert second.returncode == 0
    assert workspace.fetch_scalar("select count(*) from runs") == 2


def test_concurrent_queries_read_one_version_or_fail(workspace, pytestconfig):
    write_revision(workspace, 0)
    workspace.ingest()
    cross_table_sql = """
        select count(*), min(used_blocks), max(used_blocks),
            (select max(latency_s) - 1 from requests), (select max(latency_p99_s) from run_summary)
        from kv_snapshots
    """
    glob_sql = "select count(*), min(used_blocks), max(used_blocks) from read_parquet(?)"
    pattern, outcome_counts = str(workspace.store / "kv_snapshots/*.parquet"), Counter()

    def commit_revisions():
        for revision in range(1, 2 * pytestconfig.getoption("trials") + 1):
            write_revision(workspace, revision)
            workspace.ingest()

    with ThreadPoolExecutor(1) as writer, duckdb.connect() as glob_connection:
        commits = writer.submit(commit_revisions)
        while not commits.done():
            with pipeline.connect(workspace.store) as pinned:
                rows = pinned.execute(cross_table_sql).fetchall()
            for _ in range(10):
                try:
                    rows += glob_connection.execute(glob_sql, [pattern]).fetchall()
                except duckdb.IOException:
                    outcome_counts["glob errors"] += 1
            for count, *revisions in rows:
                assert (count, len(set(revisions))) == (2000, 1)
                outcome_counts["pinned" if len(revisions) == 4 else "glob"] += 1
        commits.result()
    assert outcome_counts["pinned"]
    print(dict(outcome_counts))


def test_ingest_keeps_previous_rows_of_file_rewritten_during_read(workspace):
    class RewritingExecutor(ThreadPoolExecutor):
        def submit(self, *task):
            os.utime(workspace.write_file("kv.jsonl", [make_snapshot(0, 33)]), ns=(3, 3))
            return super().submit(*task)

    workspace.write_file("kv.jsonl", [make_snapshot(0, 11)])
    workspace.ingest()
    os.utime(workspace.write_file("kv.jsonl", [make_snapshot(0, 22)]), ns=(2, 2))
    with RewritingExecutor() as executor:
        failed = workspace.ingest(executor=executor).failed
    assert list(failed.values()) == ["file was modified while it was being read"]
    assert workspace.fetch_scalar("select used_blocks from kv_snapshots") == 11
    assert not workspace.ingest().failed
    assert workspace.fetch_scalar("select used_blocks from kv_snapshots") == 33


def run_unprivileged(*arguments):
    """Run a command without the capabilities that let root bypass file permissions."""
    command = [sys.executable, "-m", "pipeline", *arguments]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, or a user other than root")
        dropped = "-dac_override,-dac_read_search"
        command = ["setpriv", "--bounding-set", dropped, "--inh-caps", dropped, *command]
    return subprocess.run(command, capture_output=True, text=True)


def test_ingest_keeps_rows_when_permission_is_denied(workspace):
    paths = [
        workspace.write_file(f"{name}/kv.jsonl", [make_snapshot(at_s, 1)])
        for at_s, name in enumerate("abcd")
    ]
    workspace.ingest()
    workspace.write_file("a/kv.jsonl", [make_snapshot(0, 10)])
    unreadable_paths = (paths[0], paths[1].parent)
    for path in unreadable_paths:
        path.chmod(0)
    result = run_unprivileged("ingest")
    assert result.returncode == 1
    assert f"{paths[0]}: Permission denied" in result.stderr
    assert f"{paths[1]}: cannot be listed: Permission denied" in result.stderr
    assert workspace.fetch_scalar("select sum(used_blocks) from kv_snapshots") == 4
    for path in unreadable_paths:
        path.chmod(0o755)
    assert not workspace.ingest().failed
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_read_only_store_allows_queries_and_rejects_ingest(workspace):
    write_revision(workspace, 0)
    workspace.ingest()
    subprocess.run(["chmod", "-R", "a-w", workspace.store], check=True)
    assert (
        run_unprivileged("query", "--format", "csv", "select count(*) n from runs").stdout
        == "n\n2\n"
    )
    result = run_unprivileged("ingest")
    assert result.returncode == 1
    assert "cannot write the store" in result.stderr
