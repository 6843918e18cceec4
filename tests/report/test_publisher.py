import shutil
import subprocess
import sys

import pytest

from pipeline.core.errors import PipelineError
from pipeline.report.publisher import MANIFEST_NAMES, open_report_transaction

OLD_FILES = {"index.html": "old", "same.png": "same", "changed.csv": "1", "dropped.png": "x"}
NEW_FILES = {"index.html": "new", "same.png": "same", "changed.csv": "2", "added.png": "y"}
USER_FILES = {"notes.txt": "mine"}

# Publishes NEW_FILES over copies of `old/`. Iteration N injects a fault at the Nth file operation,
# until a transaction completes without one.
FAULT_INJECTION_SCRIPT = f"""
import errno, itertools, os, shutil, signal, sys
from pathlib import Path
from pipeline.core.errors import PipelineError
from pipeline.report.publisher import open_report_transaction

def inject_fault(event, _):
    if event.startswith(("open", "os.")) and event != "os.kill" and next(operation_counter) == step:
        if sys.argv[1] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, "No space left on device")

for step in itertools.count():
    directory, operation_counter = shutil.copytree("old", Path(f"step{{step}}")), itertools.count()
    if not os.fork():
        sys.addaudithook(inject_fault)
        try:
            with open_report_transaction(directory) as transaction:
                for name, text in {NEW_FILES}.items():
                    (transaction.staging_directory / name).write_text(text)
        except PipelineError:
            pass
        os._exit(next(operation_counter) > step)
    if not os.wait()[1]:
        break
"""


def publish_files(directory, files):
    with open_report_transaction(directory) as transaction:
        for name, text in files.items():
            (transaction.staging_directory / name).write_text(text)


def read_visible_files(directory):
    paths = (path for path in directory.iterdir() if path.name not in MANIFEST_NAMES)
    return {path.name: path.read_text() for path in paths if path.is_file()}


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_transaction_is_atomic_and_recoverable_after_fault_at_any_step(tmp_path, fault):
    publish_files(tmp_path / "old", OLD_FILES)
    (tmp_path / "old/notes.txt").write_text("mine")
    process = subprocess.run(
        [sys.executable, "-c", FAULT_INJECTION_SCRIPT, fault],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")

    final_states = [read_visible_files(directory) for directory in tmp_path.glob("step*")]
    assert len(final_states) > 30
    assert final_states.count(OLD_FILES | USER_FILES) > 1
    assert final_states.count(NEW_FILES | USER_FILES) > 1
    assert final_states.count(OLD_FILES | USER_FILES) + final_states.count(
        NEW_FILES | USER_FILES
    ) == len(final_states)
    for directory in tmp_path.glob("step*"):
        publish_files(directory, {"index.html": "next"})
        names = {path.name for path in directory.rglob("*")} - {".lock", ".writer"}
        assert names == {"index.html", "notes.txt", ".report", *MANIFEST_NAMES}
        assert not (directory / "index.html").is_symlink()


def test_transaction_replaces_report_that_was_copied_without_hidden_files(tmp_path):
    publish_files(tmp_path / "original", OLD_FILES)
    shutil.copytree(tmp_path / "original", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    publish_files(tmp_path / "copy", NEW_FILES)
    assert read_visible_files(tmp_path / "copy") == NEW_FILES


def test_transaction_preserves_user_files(tmp_path):
    publish_files(tmp_path, OLD_FILES)
    (tmp_path / "dropped.png").write_text("touched up")
    (tmp_path / "added.png").write_text("mine")
    with pytest.raises(PipelineError, match=r"added\.png was not written by `report`"):
        publish_files(tmp_path, NEW_FILES)
    assert read_visible_files(tmp_path) == OLD_FILES | {
        "dropped.png": "touched up",
        "added.png": "mine",
    }

    (tmp_path / "added.png").unlink()
    publish_files(tmp_path, NEW_FILES)
    assert read_visible_files(tmp_path) == NEW_FILES | {"dropped.png": "touched up"}
