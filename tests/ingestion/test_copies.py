"""Copied files, copied directories and moved roots."""

import random
import shutil

import pytest

from pipeline import PipelineError
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run

KERNEL_CSV = "Name,Type,Duration(us),Input Shapes\nmatmul,MatMul,5.0,16\n"
FIA_CALL = {"query_shape": [1, 32, 128], "key_shape": [8, 128, 512]}
RUN_QUERY = "select run_id, source_id, config, rep from runs order by all"


def write_replay(workspace, directory, latency_s):
    workspace.write_file(f"{directory}/replay_metrics.jsonl", [make_request(0, latency_s)])
    workspace.write_file(f"{directory}/replay_metrics.summary.json", make_summary(1, latency_s))
    workspace.write_file(
        f"{directory}/kv_snapshots/mb5_kv_snapshot_pid1.jsonl", [make_snapshot(latency_s, 5)]
    )


def fetch_result_tables(workspace):
    tables = workspace.fetch_tables()
    del tables["sources"]
    return tables


@pytest.mark.parametrize("seed", range(2))
def test_copies_change_no_table_in_any_ingest_order(workspace, seed):
    write_replay(workspace, "h100/tp1/run1", 2)
    write_replay(workspace, "h100/tp2/run1", 3)
    mb5_directory = write_run(workspace, rows=[make_request(0, 4)], summary=make_summary(1, 4))
    workspace.write_file("profile/kernel_details.csv", KERNEL_CSV)
    workspace.write_file("profile/dump.jsonl", [FIA_CALL])
    workspace.ingest()
    expected = fetch_result_tables(workspace)
    assert (len(expected["runs"]), len(expected["kernels"]), len(expected["runtime_calls"])) == (
        3,
        1,
        1,
    )

    copies = [
        ("h100/tp1/run1", "h100/tp1/run2"),
        ("h100/tp1/run1", "h100/tp1.bak/run1"),
        ("h100/tp2/run1", "h100/tp2 (1)/run1"),
        ("h100/tp2/run1", "old"),
        ("h100/tp2/run1", "../backup/tp2"),
        ("h100/tp2/run1/replay_metrics.summary.json", "summary.json"),
        ("h100/tp1/run1/kv_snapshots", "k/kv_snapshots"),
        (mb5_directory.name, f"{mb5_directory.name}.bak"),
        (mb5_directory.name, f"shared/{mb5_directory.name}"),
        ("profile/kernel_details.csv", "profile/kernel_details copy.csv"),
        ("profile/kernel_details.csv", "profile/kernel_details.csv.orig"),
        ("profile/dump.jsonl", "profile/dump.jsonl~"),
        ("profile/dump.jsonl", "profile/dump.jsonl.bak"),
    ]
    random.Random(seed).shuffle(copies)
    other_root = workspace.raw.with_name("backup")
    other_root.mkdir()
    for batch in (copies[:6], copies[6:]):
        for original, copy in batch:
            copy_path = shutil.copytree if (workspace.raw / original).is_dir() else shutil.copy
            copy_path(workspace.raw / original, workspace.raw / copy)
        workspace.ingest(other_root)
        assert fetch_result_tables(workspace) == expected


def test_copy_becomes_visible_when_original_is_deleted_or_overwritten(workspace):
    write_replay(workspace, "tp1", 2)
    shutil.copytree(workspace.raw / "tp1", workspace.raw / "tp1_2")
    path = workspace.write_file("tp2/replay_metrics.jsonl", [make_request(0, 3)])
    shutil.copy(path, f"{path}.bak")
    workspace.ingest()
    query = "select latency_s from requests order by 1"
    assert workspace.fetch_rows(query) == [(2,), (3,)]
    assert workspace.ingest().read == 0

    # The backup of a file that has since grown is still a copy.
    workspace.write_file("tp2/replay_metrics.jsonl", [make_request(0, 3), make_request(1, 4)])
    workspace.ingest()
    assert workspace.fetch_rows(query) == [(2,), (3,), (4,)]

    shutil.rmtree(workspace.raw / "tp1")
    workspace.write_file("tp2/replay_metrics.jsonl", [make_request(9, 5)])
    workspace.ingest()
    assert workspace.fetch_rows(query) == [(2,), (3,), (5,)]
    assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_equal_mb5_repetitions_and_runs_with_a_shared_file_stay_separate(workspace):
    for rep in (1, 2):
        write_run(workspace, rep=rep, summary=make_summary())
        workspace.write_file(f"tp{rep}/replay_metrics.jsonl", [make_request(0, rep)])
        workspace.write_file(f"tp{rep}/replay_metrics.summary.json", make_summary(1))
        recording = {"t_unix": make_snapshot(0, 0)["t_unix"], "instance": "a", "used_frac": 0.5}
        workspace.write_file(f"tp{rep}/scrape.jsonl", [recording])
    workspace.ingest()
    assert workspace.fetch_scalar("select count(*) from runs") == 4
    assert workspace.fetch_scalar("select count(distinct run_id) from kv_snapshots") == 2


def test_moved_root_keeps_ids_and_does_not_collide_with_new_root_at_old_path(workspace):
    write_replay(workspace, "tp1", 2)
    workspace.ingest()
    expected = workspace.fetch_rows(RUN_QUERY)
    moved_root = workspace.raw.rename(workspace.directory / "moved")
    with pytest.raises(PipelineError, match="pass its new path"):
        workspace.ingest()
    assert workspace.ingest(moved_root).roots == (moved_root,)
    assert workspace.fetch_rows(RUN_QUERY) == expected
    assert workspace.ingest().read == 0

    # The same relative paths and sizes, with other content.
    write_replay(workspace, "tp1", 3)
    workspace.ingest(workspace.raw)
    assert workspace.fetch_rows("select count(*), count(distinct origin) from runs") == [(2, 2)]
    assert expected[0] in workspace.fetch_rows(RUN_QUERY)


def test_second_checkout_keeps_ids_and_replaces_the_first_once_that_is_deleted(workspace):
    write_replay(workspace, "tp1", 2)
    workspace.ingest()
    expected = workspace.fetch_rows(RUN_QUERY)
    checkout = shutil.copytree(
        workspace.raw, workspace.directory / "ci/raw", copy_function=shutil.copy
    )
    assert len(workspace.ingest(checkout).roots) == 2
    assert workspace.fetch_rows(RUN_QUERY) == expected
    shutil.rmtree(workspace.raw)
    assert workspace.ingest().roots == (checkout,)
    assert workspace.fetch_rows(RUN_QUERY) == expected


def test_runs_added_to_a_second_checkout_have_the_first_origin(workspace):
    write_replay(workspace, "2026-05-01/tp1", 2)
    first_root = workspace.raw
    workspace.ingest()
    workspace.raw = shutil.copytree(first_root, workspace.directory / "ci/raw")
    write_replay(workspace, "2026-05-02/tp1", 3)
    workspace.ingest(workspace.raw)
    assert workspace.fetch_rows("select origin from runs") == [(str(first_root),)] * 2


def test_results_that_differ_only_in_an_unstored_field_stay_separate(workspace):
    for name in ("a", "b"):
        workspace.write_file(f"{name}/summary.json", make_summary() | {"session": name})
    workspace.ingest()
    assert workspace.fetch_rows("select config from runs order by 1") == [("a",), ("b",)]
