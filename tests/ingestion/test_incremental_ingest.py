import errno
import gzip
import json
import os
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import pipeline
from pipeline import PipelineError
from pipeline.ingestion import executors, staging
from tests.support.mb5_builders import TAG, make_request, make_snapshot, make_summary, write_run


def make_random_file(rng):
    config, rep = rng.choice(["a", "b_c"]), rng.randint(1, 2)
    run = rng.choice([f"{TAG}_{config}_rep{rep}", f"plain/{config}"])
    at_s = rng.choice([0, 50_000])
    rows = [make_request(at_s + n, rng.random() + 1) for n in range(rng.randint(1, 4))]
    snapshots = [make_snapshot(at_s + n, rng.randint(0, 99)) for n in range(4)] + ["{truncated"] * (
        rep - 1
    )
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    return rng.choice(
        [
            (f"{run}/replay_metrics.jsonl", rows),
            (f"{run}/replay_metrics.jsonl.gz", gzip.compress(lines.encode())),
            (f"{run}/other.jsonl", rows),
            (f"{run}/replay_metrics.summary.json", make_summary(p99=rng.random())),
            (f"{run}/kv_snapshots/mb5_kv_snapshot_pid{rep}.jsonl", snapshots),
            (f"{run}/notes.txt", "not a benchmark result"),
        ]
    )


def test_incremental_ingest_equals_rebuild_after_random_changes(
    workspace, monkeypatch, pytestconfig
):
    monkeypatch.setattr(staging, "MAX_PART_FILES", 2)
    rng = random.Random(0)
    for step in range(1, 6 * pytestconfig.getoption("trials") + 1):
        for _ in range(rng.randint(3, 10)):
            files = sorted(path for path in workspace.raw.rglob("*") if path.is_file())
            action = rng.choice(["write"] * 5 + ["delete", "move"]) if files else "write"
            if action == "write":
                os.utime(
                    workspace.write_file(*make_random_file(rng)), ns=(step, rng.getrandbits(60))
                )
            elif action == "delete":
                rng.choice(files).unlink()
            else:
                moved = rng.choice(files)
                moved.rename(rng.choice(files).with_name(moved.name))
        workspace.ingest(allow_removals=True)
        if step % 4 == 0:
            assert workspace.fetch_tables() == workspace.rebuild_tables()


def get_part_inodes(workspace):
    return {path.stat().st_ino for path in (workspace.store / "kv_snapshots").iterdir()}


def test_ingest_rewrites_only_the_part_of_a_modified_file(workspace, monkeypatch):
    monkeypatch.setattr(staging, "MAX_PART_FILES", 2)
    write_run(workspace, instances=[[make_snapshot(0, n)] for n in range(6)])
    first = workspace.ingest()
    before = get_part_inodes(workspace)
    again = workspace.ingest()
    assert (again.version, again.read) == (first.version, 0)

    write_run(workspace, instances=[[make_snapshot(0, 77), make_snapshot(1, 77)]])
    assert workspace.ingest().read == 1
    assert len(before & get_part_inodes(workspace)) == len(before) - 1
    assert workspace.fetch_scalar("select sum(used_blocks) from kv_snapshots") == 77 * 2 + 15


@pytest.mark.parametrize(
    "corrupt_content", [b"\0" * 50, b'{"request_count": 10, "success_count": 1']
)
def test_ingest_keeps_previous_rows_of_corrupt_file(workspace, corrupt_content):
    path = write_run(workspace, summary=make_summary()) / "replay_metrics.summary.json"
    workspace.ingest()
    path.write_bytes(corrupt_content)
    write_run(workspace, rep=2, summary=make_summary(p99=5))
    for flags in ([], [], ["--full"]):
        result = workspace.run_command("ingest", *flags)
        assert result.status == 1
        assert str(path) in result.err
        assert workspace.fetch_rows("select latency_p99_s from run_summary order by rep") == [
            (3,),
            (5,),
        ]
    write_run(workspace, summary=make_summary(p99=4))
    assert workspace.run_command("ingest").status == 0
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_ingest_fails_only_the_truncated_archive(workspace):
    lines = "".join(json.dumps(make_snapshot(n, n % 99)) + "\n" for n in range(40_000)).encode()
    other_lines = lines.replace(b'"total_blocks": 100', b'"total_blocks": 200')
    workspace.write_file("cut/kv.jsonl.gz", gzip.compress(lines, 1)[:-2000])
    workspace.write_file("gz/kv.jsonl.gz", gzip.compress(lines, 1))
    workspace.write_file("zst/kv.jsonl.zst", pa.compress(other_lines, "zstd", asbytes=True))
    assert [path.parent.name for path in workspace.ingest().failed] == ["cut"]
    counts = "select config, count(*) from kv_snapshots left join runs using (run_id) group by 1"
    assert sorted(workspace.fetch_rows(counts)) == [("gz", 40_000), ("zst", 40_000)]


def test_duplicate_is_hidden_in_parquet_until_original_is_deleted(workspace):
    plain = workspace.write_file("run/replay_metrics.jsonl", [make_request(0), make_request(1)])
    workspace.write_file("run/replay_metrics.jsonl.gz", gzip.compress(plain.read_bytes()))
    count = "select count(*) from read_parquet('data/parquet/requests/*.parquet')"
    workspace.ingest()
    assert workspace.fetch_scalar(count) == 2
    plain.unlink()
    assert workspace.ingest().read == 0
    assert workspace.fetch_scalar(count) == 2


def test_ingest_detects_rewrite_with_same_size_and_mtime(workspace):
    path = workspace.write_file("kv.jsonl", [make_snapshot(0, 11)])
    workspace.ingest()
    original_stat = path.stat()
    workspace.write_file("kv.jsonl", [make_snapshot(0, 22)])
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert workspace.ingest().read == 1
    assert workspace.fetch_scalar("select used_blocks from kv_snapshots") == 22


def test_ingest_completes_partially_written_file_later(workspace):
    text = json.dumps(make_snapshot(0, 1)) + "\n" + json.dumps(make_snapshot(1, 2)) + "\n"
    workspace.write_file("kv.jsonl", text[:-20])
    assert workspace.ingest().rejects == 1
    workspace.write_file("kv.jsonl", text)
    assert workspace.ingest().rejects == 0
    assert workspace.fetch_scalar("select count(*) from kv_snapshots") == 2


def test_roots_are_remembered_merged_and_forgotten(workspace):
    for p99, name in enumerate(("a/tp4", "b/tp4", "b/tp8"), start=3):
        workspace.write_file(f"{name}/replay_metrics.summary.json", make_summary(p99=p99))

    def fetch_configs():
        return [config for (config,) in workspace.fetch_rows("select config from runs order by 1")]

    workspace.ingest(workspace.raw / "a")
    assert fetch_configs() == ["tp4"]
    workspace.ingest(workspace.raw / "b")
    assert fetch_configs() == ["tp4", "tp4", "tp8"]
    assert len(workspace.ingest(workspace.raw / "b/tp8").roots) == 2
    workspace.ingest(forget=[workspace.raw / "a"])
    assert fetch_configs() == ["tp4", "tp8"]
    assert workspace.ingest(workspace.raw).roots == (workspace.raw,)
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_ingest_rejects_unmounted_root(workspace):
    write_run(workspace, instances=[[make_snapshot(0, 1)]] * 3)
    workspace.ingest()
    shutil.rmtree(workspace.raw)
    assert "is missing" in workspace.run_command("ingest").err
    workspace.raw.mkdir()
    result = workspace.run_command("ingest")
    assert result.status == 1
    assert "has 0 files and had 3" in result.err
    assert workspace.fetch_scalar("select count(*) from kv_snapshots") == 3
    assert workspace.run_command("ingest", "--allow-removals").status == 0
    assert workspace.fetch_scalar("select count(*) from kv_snapshots") == 0


def test_listing_handles_symlinks_cycles_and_pipes(workspace):
    workspace.write_file("run/kv.jsonl", [make_snapshot(0, 1)])
    external_directory = workspace.directory / "external_directory"
    shutil.copytree(workspace.raw / "run", external_directory)
    links = {
        "latest": "run",
        "run/up": "..",
        "self": "self",
        "gone": "no",
        "far": external_directory,
    }
    for name, target in (
        links | {"far_again": external_directory, "above": workspace.directory}
    ).items():
        (workspace.raw / name).symlink_to(target)
    os.mkfifo(workspace.raw / "pipe.jsonl")
    assert not workspace.ingest().failed
    assert workspace.fetch_rows("select path, status, reason from sources order by path") == [
        ("above", "ignored", "symbolic link to a parent of a root"),
        ("far/kv.jsonl", "ingested", None),
        ("far_again", "ignored", "symbolic link to an already listed path"),
        ("gone", "skipped", "broken symbolic link"),
        ("latest", "ignored", "symbolic link to an already listed path"),
        ("pipe.jsonl", "skipped", "not a regular file"),
        ("run/kv.jsonl", "ingested", None),
        ("run/up", "ignored", "symbolic link to an already listed path"),
        ("self", "skipped", "broken symbolic link"),
    ]


def test_ingest_accepts_special_characters_in_directory_names(workspace):
    name = "rep=9/it's [x] *é 结果"
    store = workspace.directory / name / "store"
    workspace.write_file(f"{name}/kv.jsonl", [make_snapshot(0, 1)])
    workspace.write_file("run=2/kv.jsonl", [make_snapshot(0, 2)])
    assert workspace.run_command("ingest", "--store", store).status == 0
    result = workspace.run_command(
        "query", "--store", store, "--format", "json", "select rep from runs order by 1"
    )
    assert json.loads(result.out) == [{"rep": 2}, {"rep": 9}]


def test_ingest_creates_no_store_for_missing_path(workspace):
    with pytest.raises(PipelineError, match="nowhere: no such file or directory"):
        workspace.ingest("nowhere")
    assert not workspace.store.exists()


def test_ingest_rejects_store_directory_with_unrelated_files(workspace):
    (user_file := workspace.store / "runs/user_file.txt").parent.mkdir(parents=True)
    user_file.write_text("user data")
    assert "is not a store" in workspace.run_command("ingest").err
    assert user_file.read_text() == "user data"


def test_status_lists_reasons_and_strict_ingest_fails(workspace):
    path = workspace.write_file("kv.jsonl", [make_snapshot(0, 1), make_snapshot(1, 3.7)])
    workspace.write_file("photo.png", b"\x89PNG\0")
    assert workspace.run_command("ingest").status == 0
    assert workspace.run_command("ingest", "--strict").status == 1
    status_output = workspace.run_command("status").out
    assert f"rejected: {path}:2: used_blocks is not a count: 3.7" in status_output
    assert "photo.png: no known format" in status_output


def test_process_pool_gives_same_tables_as_threads(workspace, monkeypatch):
    monkeypatch.setattr(staging, "MAX_PART_FILES", 2)
    monkeypatch.setattr(executors, "FILES_PER_PROCESS", 2)
    for rep in range(1, 4):
        write_run(
            workspace,
            rep=rep,
            instances=[[make_snapshot(0, rep), "{truncated"]],
            summary=make_summary(),
        )
    workspace.ingest(processes=True)
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def write_summaries(workspace, *directories):
    """Write a summary with different values to each directory."""
    for p99, directory in enumerate(directories, start=3):
        workspace.write_file(f"{directory}/replay_metrics.summary.json", make_summary(p99=p99))


def test_removal_guard_counts_only_ingested_files(workspace):
    write_summaries(workspace, "results/a", "results/b", "results/c")
    for index in range(8):
        workspace.write_file(f"logs/{index}.log", "started")
    workspace.ingest()
    (workspace.raw / "results").rename(workspace.directory / "unmounted")
    for index in range(8, 12):
        workspace.write_file(f"logs/{index}.log", "started")
    with pytest.raises(PipelineError, match="has 0 files and had 3"):
        workspace.ingest()
    (workspace.directory / "unmounted").rename(workspace.raw / "results")
    shutil.rmtree(workspace.raw / "logs")
    assert workspace.ingest().removed == 8
    (workspace.raw / "results").rename(workspace.raw / "renamed")
    assert workspace.ingest().ingested == 3


def test_unlistable_directory_fails_ingest_and_keeps_rows(workspace, monkeypatch):
    write_summaries(workspace, "known")
    workspace.ingest()
    write_summaries(workspace, "known", "new")
    scandir = os.scandir

    # Permission bits do not apply to the superuser, who may be running the tests.
    def deny_listing(path):
        if str(path).endswith(("/known", "/new")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny_listing)
        failed = workspace.ingest().failed
    assert failed[workspace.raw / "new"] == "cannot be listed: Permission denied"
    assert workspace.fetch_rows("select config from runs") == [("known",)]
    result = workspace.ingest()
    assert (result.ingested, result.failed) == (2, {})


def test_every_omitted_directory_has_a_row_and_passes_strict_ingest(workspace):
    write_summaries(workspace, "a", "b", "b/_versions", ".hidden", "scratch/x", "c/scratch")
    pipeline.ingest(workspace.raw / "a", store=workspace.raw / "other_store")
    workspace.ingest()
    workspace.write_file("a/env.json", "{truncated")
    workspace.write_settings('ignore = ["env.*", "scratch/*", "b/"]')
    assert workspace.fetch_scalar("select count(*) from runs") == 5
    assert workspace.run_command("ingest", "--strict").status == 0
    assert workspace.fetch_rows("select config from runs order by 1") == [("a",), ("c/scratch",)]
    ignored = workspace.fetch_rows("select path from sources where status = 'ignored' order by 1")
    assert ignored == [(".hidden",), ("a/env.json",), ("b",), ("other_store",), ("scratch/x",)]


def test_ingest_reads_directories_deeper_than_the_recursion_limit(workspace):
    directory = workspace.raw
    for _ in range(1100):
        (directory := directory / "d").mkdir()
    try:
        (directory / "summary.json").write_text(json.dumps(make_summary()))
        assert workspace.ingest().ingested == 1
    finally:  # `shutil.rmtree` is recursive.
        (directory / "summary.json").unlink()
        (workspace.raw / "keep").touch()
        os.removedirs(directory)


def test_empty_file_is_skipped_unless_it_replaces_a_result(workspace):
    write_summaries(workspace, "a")
    workspace.write_file("b/result.json", "")
    assert not workspace.ingest().failed
    path = workspace.write_file("a/replay_metrics.summary.json", "")
    assert workspace.ingest().failed == {path: "empty file"}
    assert workspace.fetch_rows("select status from sources order by path") == [
        ("failed",),
        ("skipped",),
    ]
    assert workspace.fetch_rows("select config from runs") == [("a",)]


def test_ingest_fails_when_remembered_settings_file_is_missing(workspace):
    write_summaries(workspace, "a")
    settings_path = Path("team.toml")
    settings_path.write_text("[[paths]]\nlabels = { gpu_count = 8 }")
    workspace.ingest(config=settings_path)
    settings_path.unlink()
    with pytest.raises(PipelineError, match=r"team\.toml: the store's settings file is missing"):
        workspace.ingest()
    assert workspace.fetch_scalar("select gpu_count from runs") == 8
    workspace.ingest(config=os.devnull)
    workspace.ingest()
    assert workspace.fetch_scalar("select gpu_count from runs") is None


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('timezone = "Mars/Olympus"', "expected an IANA name"),
        ('[[paths]]\nlabels = { timezone = "../x" }', "expected an IANA name"),
        ('ignore = [""]', "expected a path pattern"),
    ],
)
def test_ingest_rejects_invalid_timezone_or_ignore_setting(workspace, toml, message):
    workspace.write_settings(toml)
    with pytest.raises(PipelineError, match=message):
        workspace.ingest()


def test_path_rule_overrides_timezone_setting(workspace):
    write_summaries(workspace, "a", "b")
    workspace.write_settings(
        'timezone = "Asia/Shanghai"\n[[paths]]\nmatch = "b"\nlabels = { timezone = "UTC" }'
    )
    workspace.ingest()
    timezones = workspace.fetch_rows("select labels['timezone'] from sources order by path")
    assert timezones == [("Asia/Shanghai",), ("UTC",)]
