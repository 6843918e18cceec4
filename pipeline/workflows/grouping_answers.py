"""Ask the grouping's questions, and record the answers: the logic of `status --confirm`."""

from collections.abc import Callable
from pathlib import Path

from pipeline.core.atomic_files import replace_atomically
from pipeline.core.errors import PipelineError
from pipeline.ingestion.service import ingest
from pipeline.settings import DEFAULT_SETTINGS_FILE, find_settings_file, load_settings
from pipeline.store.connection import connect
from pipeline.store.versions import Store


def confirm_questions(
    store: str | Path, config: str | Path | None, ask: Callable[[str, int, str], bool | None]
) -> None:
    """Append the setting of each question to which `ask` returns True, until it returns None.

    Each accepted setting is applied by `ingest` at once, because it changes the other questions.
    """
    asked_settings = set()
    while True:
        with connect(store, config=config) as connection:
            rows = connection.sql("from grouping_questions order by run_count desc, setting")
            questions = [row for row in rows.fetchall() if row[-1] not in asked_settings]
        if not questions or (answer := ask(*questions[0])) is None:
            return
        question, _, setting = questions[0]
        asked_settings.add(setting)
        if answer:
            header = Store(store).read_current_header()
            stored_path = header.settings_file if header else None
            config = (
                find_settings_file(config, stored_path, must_exist=True) or DEFAULT_SETTINGS_FILE
            )
            comment = "".join(filter(str.isprintable, question))
            _append_setting(Path(config).resolve(), f"# {comment}\n{setting}")
            ingest(store=store, config=config, processes=True)


def _append_setting(path: Path, text: str) -> None:
    """Append `text`, unless the file would then be invalid."""
    if path.exists() and not path.is_file():
        raise PipelineError(f"{path}: not a regular file; pass another settings file with --config")
    with replace_atomically(path) as temporary_path:
        content = path.read_bytes().rstrip() if path.exists() else b""
        temporary_path.write_bytes(b"\n\n".join(filter(None, (content, text.encode()))))
        load_settings(temporary_path)
