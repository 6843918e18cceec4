import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import pipeline
from pipeline.ingestion import staging
from pipeline.ingestion.dask_executor import open_dask_executor
from tests.support.mb5_builders import make_request, make_snapshot, make_summary, write_run

DASK = Path(sys.executable).with_name("dask")
# Dask leaves sockets for the garbage collector to close.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@contextmanager
def start_dask(*arguments, **options):
    command = [DASK, *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(is_ready):
    deadline = time.monotonic() + 120
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def scheduler(workspace):
    file = workspace.directory / "scheduler.json"
    with start_dask("scheduler", "--port", "0", "--scheduler-file", file):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]


def start_worker(scheduler, **options):
    return start_dask("worker", scheduler, "--nthreads", "1", "--no-nanny", **options)


def test_dask_ingest_matches_local_ingest_when_worker_is_killed(workspace, scheduler, monkeypatch):
    monkeypatch.setattr(staging, "MAX_PART_FILES", 2)
    for rep in range(1, 16):
        instances = [[*(make_snapshot(n, rep) for n in range(300)), "{truncated"]] * 2
        write_run(
            workspace, rep=rep, instances=instances, rows=[make_request()], summary=make_summary()
        )
    with ExitStack() as stack:
        first_worker = stack.enter_context(start_worker(scheduler))
        replacement_workers = []

        def replace_worker_once(completed_bytes, total_bytes):
            if completed_bytes and not replacement_workers:
                assert completed_bytes < total_bytes
                first_worker.kill()
                replacement_workers.append(stack.enter_context(start_worker(scheduler)))

        with open_dask_executor(scheduler) as executor:
            workspace.ingest(executor=executor, progress=replace_worker_once)
        assert workspace.fetch_tables() == workspace.rebuild_tables()

        write_run(workspace, rep=1, summary=make_summary(p99=9.5))
        assert workspace.run_command("ingest", "--scheduler", scheduler).status == 0
        assert workspace.fetch_tables() == workspace.rebuild_tables()


def test_dask_ingest_rejects_worker_with_different_code(workspace, scheduler):
    write_run(workspace, summary=make_summary())
    other = shutil.copytree(Path(pipeline.__file__).parent, workspace.directory / "other/pipeline")
    (other / "ids.py").write_text((other / "ids.py").read_text() + "# Another commit.\n")
    with start_worker(scheduler, env=os.environ | {"PYTHONPATH": str(other.parent)}):
        result = workspace.run_command("ingest", "--scheduler", scheduler)
    assert result.status == 1
    assert "does not have this version" in result.err
    assert not workspace.store.exists()
