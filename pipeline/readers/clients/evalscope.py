"""Reader of the directory that `evalscope perf` writes for each run.

benchmark_summary.json     {"Test Duration (s)": 70.2, "Concurrency": 8, "TTFT (ms)": 768.0, ...}
benchmark_percentile.json  [{"Percentiles": "50%", "Latency (s)": 6.1, "TTFT (ms)": 702.4, ...}]
benchmark_args.json        {"model": "m", "dataset": "random", "max_tokens": 512, ...}
benchmark_data.db          SQLite, with a row per request. Its pickled responses are never selected.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.readers.clients import results
from pipeline.readers.clients.request_records import RecordKeys, RequestRecords
from pipeline.readers.clients.statistics import get_units_per_second, parse_statistic_name
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import COMPRESSED_SUFFIXES, BadFileError, SkipFileError, Source
from pipeline.readers.shared.request_metrics import MetricValues, drop_metrics
from pipeline.secrets import safe_labels

SQLITE_MAGIC = b"SQLite format 3\0"
RECORDS_PER_BATCH = 4096
# The keys of 1.7 and later, and then the earlier ones.
SCALARS = {
    ("wall_clock_s", "total"): ("Test Duration (s)", "Time taken for tests (s)"),
    ("input_tokens", "mean"): ("Avg Input Tokens", "Average input tokens per request"),
    ("output_tokens", "mean"): ("Avg Output Tokens", "Average output tokens per request"),
    ("output_tokens_per_s", "mean"): (
        "Output Throughput (tok/s)",
        "Output token throughput (tok/s)",
        "Throughput(average tokens/s)",
    ),
}
TIMINGS = {
    **dict.fromkeys(("Latency", "latency"), "latency_s"),
    **dict.fromkeys(("TTFT", "time to first token"), "ttft_s"),
    **dict.fromkeys(("TPOT", "time per output token"), "tpot_s"),
    **dict.fromkeys(("ITL", "inter-token latency"), "itl_s"),
}
RECORD_KEYS = RecordKeys(
    "first_chunk_latency",
    "latency",
    "prompt_tokens",
    "completion_tokens",
    clock="start_time",
    itl_json="inter_token_latencies",
)
LABEL_KEYS = ("stream", "temperature", "max_tokens", "min_prompt_length", "max_prompt_length")
_DERIVED_FILES = ("workload_throughput", "workload_timeline", "trace_summary")
_TIMING_KEY = re.compile(rf"(?:Avg |Average )?({'|'.join(TIMINGS)}) \((m?s)\)")
_DEFAULT_NAMES = re.compile(r"^(?:parallel_\d+|rate_[\d.]+)_number_\d+$")


def recognises(head: FileHead) -> bool:
    """Return whether the file is one of the four of a run. Skip the files derived from them."""
    if head.data.startswith(SQLITE_MAGIC):
        return b"first_chunk_latency" in head.data and b"response_messages" in head.data
    if not head.looks_like_json:
        return False
    if head.source.stem in _DERIVED_FILES and _DEFAULT_NAMES.match(head.source.path.parent.name):
        raise SkipFileError("EvalScope's timeline or totals, which are derived from its requests")
    return (
        any(map(head.mentions, SCALARS["wall_clock_s", "total"]))
        or head.mentions("Percentiles", "Latency (s)")
        or head.mentions("Percentile", "Latency (s)")
        or head.mentions("outputs_dir", "parallel", "log_every_n_query")
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add each file's part of its directory's run to `output`."""
    for source in sources:
        with output.capture_file_errors(source):
            with source.open() as file:
                is_database = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
            if is_database:
                requests = RequestRecords(_read_database(source), RECORD_KEYS)
                results.add_result(
                    source, output, _create_result(source, "requests", requests=requests)
                )
            else:
                results.read_json_results([source], output, _parse_file)


def _create_result(source: Source, role: str, **content: Any) -> results.ClientResult:
    # Users keep several runs in one directory by adding to the file names.
    name = re.sub(r"(?:benchmark_)?(?:summary|percentile|args|data)", "", source.stem, count=1)
    directories = results.remove_default_names(source.folders, _DEFAULT_NAMES)
    return results.ClientResult("evalscope", [*directories, name], name, role, **content)


def _parse_file(source: Source, content: Any) -> Iterator[results.ClientResult]:
    create_result = partial(_create_result, source)
    if isinstance(content, list):
        rows = [Document(row, line=1) for row in content]
        yield create_result("percentiles", metrics=_parse_percentiles(rows))
        return
    document = Document(content, line=1)
    if "outputs_dir" in document.values:
        yield create_result("arguments", columns=_parse_arguments(document))
        return
    metrics = _parse_summary(document)
    columns = {
        "concurrency": _get_count(document, "Concurrency", "Number of concurrency"),
        "request_rate": _get_number(document, "Request Rate (req/s)"),
        "request_count": metrics["n_requests", "total"],
    }
    yield create_result("summary", columns=columns, metrics=metrics)


def _get_number(document: Document, *keys: str) -> float | None:
    """Return the first number under `keys`. -1 means not set or not measured."""
    return next((value for value in map(document.number, keys) if value not in (None, -1)), None)


def _get_count(document: Document, *keys: str) -> int | None:
    values = map(document.get_integer, keys)
    return next((value for value in values if value not in (None, -1)), None)


def _parse_timings(document: Document, statistic: str) -> MetricValues:
    return {
        (TIMINGS[match[1]], statistic): value / get_units_per_second(match[2], key)
        for key in document.values
        if (match := _TIMING_KEY.fullmatch(key))
        and (value := _get_number(document, key)) is not None
    }


def _drop_unstreamed_timings(metrics: MetricValues, resolution_s: float) -> MetricValues:
    """Drop TTFT, TPOT and ITL if every TTFT statistic equals the latency's."""
    differences_s = [
        abs(value - (metrics.get(("latency_s", statistic)) or 0))
        for (metric, statistic), value in metrics.items()
        if metric == "ttft_s" and value is not None
    ]
    is_unstreamed = differences_s and max(differences_s) <= resolution_s
    return drop_metrics(metrics, {"ttft_s", "itl_s"}) if is_unstreamed else metrics


def _parse_summary(summary: Document) -> MetricValues:
    success_count = _get_count(summary, "Success Requests", "Succeed requests")
    failure_count = _get_count(summary, "Failed Requests", "Failed requests")
    metrics = results.build_counts(success_count, failure_count)
    if not success_count:
        return metrics
    # The request rate is recomputed, because its four decimals are too few for slow requests.
    metrics |= {name: _get_number(summary, *keys) for name, keys in SCALARS.items()}
    metrics |= _parse_timings(summary, "mean")
    if "Average package latency (s)" in summary.values:
        metrics = drop_metrics(metrics, {"tpot_s"})  # Before 0.17.1, it had other definitions.
    return _drop_unstreamed_timings(metrics, resolution_s=1e-4)


def _parse_percentiles(rows: list[Document]) -> MetricValues:
    metrics: MetricValues = {}
    for row in rows:
        statistic = parse_statistic_name(row.text("Percentiles") or row.text("Percentile") or "")
        if statistic is None:
            raise BadRecordError("Percentiles is not a percentage, `min` or `max`")
        metrics |= _parse_timings(row, statistic)
    if "TPOT (s)" in rows[0].values:
        # These keys do not show whether the version is 0.17.1 or later.
        metrics = drop_metrics(metrics, {"tpot_s"})
    return _drop_unstreamed_timings(metrics, resolution_s=0.0051)


def _parse_arguments(arguments: Document) -> dict[str, Any]:
    def get_length(key: str) -> float | None:
        """Return the number at `key`, or None for a range."""
        return None if isinstance(arguments.values.get(key), list) else arguments.number(key)

    input_length, output_length = get_length("max_prompt_length"), get_length("max_tokens")
    workload = {}
    # Otherwise the lengths are only limits.
    if (
        arguments.text("dataset") == "random"
        and get_length("min_prompt_length") == input_length
        and (
            get_length("min_tokens") == output_length
            or arguments.get_object("extra_args").values.get("ignore_eos") is True
        )
    ):
        settings = {"prefix_tokens": get_length("prefix_length")}
        workload = results.build_random_workload(
            input_length, output_length, settings, is_eos_ignored=True
        )
    labels = {key: arguments.values.get(key) for key in LABEL_KEYS}
    return {
        "model": arguments.text("model"),
        "tokenizer": arguments.find_text("tokenizer_path"),
        "request_rate": _get_number(arguments, "rate"),
        "labels": safe_labels(labels | {"dataset_name": arguments.text("dataset")}),
        **workload,
    }


def _read_database(source: Source) -> Iterator[list[dict[str, Any]]]:
    if source.relative_path.endswith(COMPRESSED_SUFFIXES):
        raise SkipFileError("EvalScope's request database, compressed: decompress it")
    path = Path(source.location)
    uri = path.as_uri()
    try:
        # `immutable` prevents SQLite from creating lock and journal files beside the raw file.
        with closing(sqlite3.connect(f"{uri}?immutable=1", uri=True)) as database:
            # SQLite would fill a truncated last page with zeros.
            if path.stat().st_size % database.execute("pragma page_size").fetchone()[0]:
                raise BadFileError("the SQLite database is truncated")
            column_names = database.execute("""
                select field.name from sqlite_master, pragma_table_info('result') as field
                where sqlite_master.name = 'result' and sqlite_master.type = 'table'
            """).fetchall()
            if not column_names:
                raise BadFileError("the SQLite database has no table `result`")
            has_itl = (RECORD_KEYS.itl_json,) in column_names
            cursor = database.execute(f"""
                select
                    case success when 1 then null when 0 then 0 else 'invalid' end as error_code,
                    start_time, first_chunk_latency, prompt_tokens, completion_tokens,
                    iif(success, latency, max(completed_time - start_time, 0)) as latency,
                    {RECORD_KEYS.itl_json if has_itl else "null"} as inter_token_latencies
                from result order by rowid
            """)
            cursor.row_factory = sqlite3.Row
            while rows := cursor.fetchmany(RECORDS_PER_BATCH):
                yield list(map(dict, rows))
    except sqlite3.Error as error:
        # Omit the library's message, which can quote a cell.
        raise BadFileError("the SQLite database is truncated, corrupt or lacks a column") from error
