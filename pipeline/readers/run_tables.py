"""Run tables: CSV, TSV or JSON files with a row per run, which names the run's result file.

run,model,tp,rep,command,result_json,notes
a1,org/demo,2,1,"vllm bench serve --dataset-name sharegpt --seed 1",results/a1.json,ok

A row is not a run. `sql/commit/table_assignments.sql` applies it to the runs that it names.
"""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pipeline.ids import stable_id
from pipeline.readers.parsing.csv_header import DELIMITERS
from pipeline.readers.parsing.file_head import HEAD_LINE_COUNT, FileHead
from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import BadFileError, Source
from pipeline.readers.shared import client_options
from pipeline.readers.shared.command_lines import parse_command
from pipeline.readers.shared.launch_options import (
    MODEL_NAME,
    parse_launch_command,
    select_known_options,
)
from pipeline.secrets import safe_labels

MAX_TABLE_BYTES = 64 << 20

_TABLE_FILE_NAME = re.compile(r"\.([ct]sv|jsonl?)(\.gz|\.zst)?$", re.IGNORECASE)
_PATH = re.compile(r"[\w./:=+@,~ -]{1,1000}")
_RESULT_FILE_NAME = re.compile(r".+\.(jsonl?|log|txt|out)(\.gz|\.zst)?")
# Matched against normalized column names. A dataset, a config or a baseline is another file.
_FILE_COLUMN = re.compile(
    r"((results?|output|out|raw|bench|benchmark|client|source|run|json|log|file|name|path)_?)+"
)
_DIRECTORY_COLUMN = re.compile(r"((results?|output|out|run|artifact)_)?(dir|directory|folder|path)")
_COMMAND_COLUMN = re.compile(r"(\w+_)?(command|cmd)(_?line)?")
_ARGUMENT_BY_COLUMN = {
    **dict.fromkeys(("model_id", "model_name"), "model"),
    **dict.fromkeys(("concurrency", "conc"), "max_concurrency"),
    **dict.fromkeys(("repeat", "repetition", "trial"), "rep"),
    **dict.fromkeys(("gpus", "num_gpus"), "gpu_count"),
    "dataset": "dataset_name",
    "num_replicas": "replicas",
    **dict.fromkeys(("isl", "in_len", "input_length"), "input_len"),
    **dict.fromkeys(("osl", "out_len", "output_length"), "output_len"),
}
# The columns that are neither a client's nor a server's option, with the pattern of their values.
_OTHER_COLUMNS = {
    "rep": re.compile(r"\d{1,5}"),
    "gpu_count": re.compile(r"[1-9]\d{0,5}"),
    "replicas": re.compile(r"[2-9]|[1-9]\d{1,3}"),
    "gpu_type": re.compile(r"[\w .-]{1,40}"),
    "engine": re.compile(r"[\w.-]{1,40}"),
    "engine_version": re.compile(r"v?\d[\w.+-]{0,40}"),
}
_CLIENT_LABELS = ("dataset_name", "seed", "burstiness", "input_len", "output_len")

_Row = dict[str, str]  # Non-empty cells, by normalized column name.


def recognises(head: FileHead) -> bool:
    """Return whether one of the first rows names a result and declares a known setting."""
    if not _TABLE_FILE_NAME.search(head.source.relative_path):
        return False
    text = head.text
    if head.looks_like_json and not head.is_whole_file and "manifest" in head.source.stem:
        text = _read_text(head.source)
    with suppress(csv.Error):
        rows = zip(range(HEAD_LINE_COUNT), _parse_rows(text), strict=False)
        return any(_parse_row(row) for _, (_, row) in rows)
    return False


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add each row that names a result and declares a known setting."""
    for source in sources:
        with output.capture_file_errors(source):
            try:
                for line, row in _parse_rows(_read_text(source)):
                    if run := _parse_row(row):
                        run.folder, run.line = source.directory, line
                        output.add_partial_run(source, stable_id(source.id, "row", line), run)
            except csv.Error as error:
                raise BadFileError(f"not valid CSV: {error}") from error


def _read_text(source: Source) -> str:
    with source.open() as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise BadFileError(f"run table size exceeds the limit of {MAX_TABLE_BYTES >> 20} MB")
    return data.decode(errors="replace").lstrip()


def _parse_rows(text: str) -> Iterator[tuple[int, _Row]]:
    """Yield each row with its number."""
    records = _parse_json_records(text) if text.startswith(("{", "[")) else _parse_csv_records(text)
    for number, record in enumerate(records, start=1):
        cells = (
            (re.sub(r"[ -]+", "_", name.strip().lower()), str(value).strip())
            for name, value in record.items()
            if isinstance(value, str | int | float)
        )
        yield number, {name: _normalize_number(value) for name, value in cells if value}


def _normalize_number(cell: str) -> str:
    """Rewrite `0,5` and `2.0`, as spreadsheets and pandas write them. `1,000` is ambiguous."""
    match = re.fullmatch(r"(\d+)(?:\.|,(?!\d{3}$))(\d+)", cell)
    return f"{match[1]}.{match[2]}".removesuffix(".0") if match else cell


def _parse_csv_records(text: str) -> Iterator[dict[str, Any]]:
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    for index, line in enumerate(lines[:HEAD_LINE_COUNT]):
        delimiter = max(DELIMITERS, key=line.count)
        names = next(csv.reader([line], delimiter=delimiter), [])
        if sum(bool(name.strip()) for name in names) > 1 and not line.startswith("#"):
            rows = csv.reader(lines[index + 1 :], delimiter=delimiter, skipinitialspace=True)
            # The cells of a longer row may be under the wrong columns.
            yield from (
                dict(zip(names, row, strict=False)) for row in rows if not any(row[len(names) :])
            )
            return


def _parse_json_records(text: str) -> Iterable[dict[str, Any]]:
    """Return the objects of a list, of the list `runs`, or of JSON Lines."""
    records: Any = []
    with suppress(ValueError, RecursionError):
        try:
            document = json.loads(text)
            records = document.get("runs") if isinstance(document, dict) else document
        except json.JSONDecodeError:
            for line in filter(str.strip, text.split("\n")):
                records.append(json.loads(line))
    return [each for each in records if isinstance(each, dict)] if isinstance(records, list) else []


def _parse_row(row: _Row) -> PartialRun | None:
    """Return what `row` declares, or None if it names no result or has no known setting."""
    commands = [
        command
        for name, value in row.items()
        if _COMMAND_COLUMN.fullmatch(name) and (command := parse_command(value))
    ]
    client = next((command for command in commands if not command.is_server), None)
    server = next((command for command in commands if command.is_server), None)
    if not (result_path := _find_result_path(row, client.options if client else {})):
        return None
    columns = {_ARGUMENT_BY_COLUMN.get(name, name): value for name, value in row.items()}
    values = {
        name: columns[name]
        for name, pattern in _OTHER_COLUMNS.items()
        if pattern.fullmatch(columns.get(name, ""))
    }
    engine = client.engine if client else "vllm"
    arguments = client_options.select_known_arguments(columns | (client.options if client else {}))
    if "random_input_len" in arguments:
        arguments.setdefault("dataset_name", "random")
    settings = client_options.select_settings(arguments, engine)
    workload, _ = (
        client_options.parse_sglang_workload(Document(settings, 0))
        if engine == "sglang"
        else client_options.parse_vllm_workload(settings)
    )
    # Columns give only some of the server's options, so they are labels and not a launch.
    labels = select_known_options(columns) | {name: settings.get(name) for name in _CLIENT_LABELS}
    labels["replicas"] = values.get("replicas")
    model = settings.get("model", "")
    run = PartialRun(
        model=model if MODEL_NAME.fullmatch(model) else None,
        tokenizer=settings.get("tokenizer"),
        workload=workload,
        labels=safe_labels(labels) or None,
        request_rate=float(settings.get("request_rate", 0)) or None,
        concurrency=int(settings.get("max_concurrency", 0)) or None,
        request_count=int(settings.get("num_prompts", 0)) or None,
        rep=int(values["rep"]) if "rep" in values else None,
        gpu_count=int(values.get("gpu_count", 0)) or None,
        gpu_type=values.get("gpu_type"),
        engine=values.get("engine"),
        engine_version=values.get("engine_version"),
    )
    if server:
        launch = parse_launch_command(server)
        run.launch_settings, run.engine = launch.settings, launch.engine
        if launch.gpu_count and not run.gpu_count:
            run.gpu_count = launch.gpu_count * int(values.get("replicas", 1))
    if run == PartialRun():
        return None
    run.piece, run.result_path = "table_row", result_path
    return run


def _find_result_path(row: _Row, options: dict[str, str]) -> str | None:
    """Return the row's result file, or else its log, or else its directory."""
    files = [value for name, value in row.items() if _FILE_COLUMN.fullmatch(name)]
    if name := options.get("result_filename") or options.get("output_file"):
        files.append(f"{options.get('result_dir', '.')}/{name}")
    files = sorted(filter(_RESULT_FILE_NAME.fullmatch, files), key=lambda path: ".json" not in path)
    directories = [value for name, value in row.items() if _DIRECTORY_COLUMN.fullmatch(name)]
    for path in files or directories:
        names = [name for name in re.split(r"[/\\]", path) if name not in ("", ".", "..")]
        if _PATH.fullmatch(normalized_path := "/".join(names)):
            return normalized_path
    return None
