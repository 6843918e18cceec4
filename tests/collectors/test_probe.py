import hashlib
import json
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.fake_systemone_server import enable_sigint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the worker is a shell script")

WORKER = Path(__file__).parents[1] / "support/fake_worker.py"
PROBE = ("probe", "--worker", "wrapper", "--models", ".", "--manifest", "manifest.json")
MODEL = {"path": "model.bin", "bytes": 7, "sha256": hashlib.sha256(b"weights").hexdigest()}


@pytest.fixture(autouse=True)
def _write_worker_files(workspace):
    Path("wrapper").write_text(f'#!/bin/sh\n"{sys.executable}" -S "{WORKER}" "$@"\nexit $?\n')
    Path("wrapper").chmod(0o755)
    Path("model.bin").write_text("weights")
    Path("manifest.json").write_text(json.dumps({"files": [MODEL]}))


def find_running_processes():
    pids = Path("pids").read_text().split()
    assert pids
    processes = (process for process in psutil.process_iter(["status"]) if str(process.pid) in pids)
    return [process for process in processes if process.info["status"] != psutil.STATUS_ZOMBIE]


def test_probe_alternates_roles_and_measures_process_tree_with_peak(workspace):
    result = workspace.run_command(*PROBE, "--repeats", 2)

    assert result.status == 0 and "query, median of 2" in result.out
    expected_arguments = f"--model {Path('model.bin').resolve()} --threads 1 --device cpu --role"
    roles = ("indexing", "query", "query", "indexing")
    assert Path("starts").read_text().splitlines() == [
        f"{expected_arguments} {role}" for role in roles
    ]
    [file] = workspace.raw.rglob("*.json")
    assert 'private"' not in file.read_text()
    assert not workspace.ingest().rejects
    samples = workspace.fetch_dicts("from worker_samples")
    assert len(samples) == 4
    for sample in samples:
        assert (sample["config"], sample["model_sha256"]) == ("probe/wrapper", MODEL["sha256"])
        assert sample["ready_process_count"] == 2
        assert 20e6 < sample["ready_pss_bytes"] < 60e6 < sample["ready_peak_rss_bytes"]
        assert sample["ready_private_commit_bytes"] is None
        assert sample["startup_s"] > 0 and sample["first_query_s"] > 0
        assert sample["performance"] == {"encode.ms": 3}
    differences = "select difference from worker_pairs where metric = 'ready_private_dirty_bytes'"
    assert workspace.fetch_rows(differences) == [(pytest.approx(-20e6, rel=0.15),)] * 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("hang", "no handshake within 3 s"),
        ("crash", "worker exited with status 9 before the handshake"),
    ],
)
def test_probe_fails_only_one_sample_when_worker_hangs_or_crashes(
    workspace, monkeypatch, fault, reason
):
    monkeypatch.setenv("FAULTS", fault)
    result = workspace.run_command(*PROBE, "--repeats", 2, "--timeout", 3)

    assert result.status == 1 and not find_running_processes()
    assert reason in result.err and "stderr: loading with api_key=***" in result.err
    assert "\x1b" not in result.err and len(result.err) < 1000
    workspace.ingest()
    assert workspace.fetch_rows(
        "select failure, count(*) from worker_samples group by all order by 2"
    ) == [
        (reason, 1),
        (None, 3),
    ]
    assert workspace.fetch_rows("select distinct rep from worker_pairs") == [(1,)]


def test_probe_validates_under_pythonoptimize_and_keeps_report_on_failure(workspace, monkeypatch):
    faults = {
        "gpu": 'must have `device` set to "cpu"',
        "accepts_documents": "must reject `documents`",
        "fatal": "must reject `documents`",
        "non_json_output": "handshake is not a JSON object",
        "nan": "not finite",
        "code_query_error": "`code_query` does not have `ok`",
    }
    monkeypatch.setenv("FAULTS", ",".join(faults))
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    Path("old.json").write_text("measured")
    with workspace.start_command(*PROBE, "--output", "old.json") as process:
        _, err = process.communicate(timeout=120)

    errors = [line for line in err.splitlines() if " worker, repeat " in line]
    for reason, line in zip(faults.values(), errors, strict=True):
        assert reason in line
    assert (process.returncode, Path("old.json").read_text()) == (1, "measured")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("--dimensions", 768), "has 2 dimensions, expected 768"),
        (("--vectors-key", "v"), "exactly one vector in `v`"),
    ],
)
def test_probe_validates_vector_key_and_dimensions(workspace, arguments, reason):
    result = workspace.run_command(*PROBE, "--repeats", 1, *arguments)
    assert result.status == 1 and reason in result.err


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.bin", "weigh", "has 5 bytes; the manifest specifies 7"),
        ("model.bin", "WEIGHTS", "SHA-256"),
        ("manifest.json", '{"files": []}', "cannot read --manifest"),
        ("wrapper", "no program", "cannot start"),
    ],
)
def test_probe_starts_no_worker_when_input_file_is_invalid(workspace, file, content, message):
    Path(file).write_text(content)
    result = workspace.run_command(*PROBE)
    assert result.status == 1 and message in result.err and not Path("starts").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_probe_keeps_samples_and_kills_worker_on_signal(workspace, monkeypatch, signal_number):
    monkeypatch.setenv("FAULTS", ",,hang")
    with workspace.start_command(*PROBE, preexec_fn=enable_sigint) as process:
        while process.poll() is None and not (Path("pids").exists() and Path("pids").read_text()):
            time.sleep(0.02)
        process.send_signal(signal_number)
        process.communicate(timeout=60)

    assert process.returncode == 130 and not find_running_processes()
    workspace.ingest()
    assert workspace.fetch_scalar("select count(*) from worker_samples") == 2
