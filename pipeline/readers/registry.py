"""The reader protocol, the built-in readers, and format detection."""

import copy
import importlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol, cast

from pipeline.readers import (
    VERSIONS,
    inferencex,
    kv_snapshots,
    nvidia_smi,
    run_tables,
    sglang,
    trace_replayer,
    vllm,
)
from pipeline.readers.aiperf import requests as aiperf_requests
from pipeline.readers.aiperf import server_metrics as aiperf_server_metrics
from pipeline.readers.aiperf import summary as aiperf_summary
from pipeline.readers.ascend import fia_dump, kernels
from pipeline.readers.clients import (
    aisbench,
    evalscope,
    genai_bench,
    genai_perf,
    inference_perf,
    llmperf,
    vllm_offline,
)
from pipeline.readers.collected import answers, load_results, worker_report
from pipeline.readers.gpustack import benchmarks as gpustack_benchmarks
from pipeline.readers.guidellm import report as guidellm_report
from pipeline.readers.logs import reader as logs
from pipeline.readers.mapped import built_in_mappings
from pipeline.readers.mapped.reader import MappedReader
from pipeline.readers.parsing.file_head import FileHead, UnknownFormatError
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import BadFileError, SkipFileError, Source
from pipeline.readers.replay import requests as replay_requests
from pipeline.readers.replay import summary as replay_summary
from pipeline.settings.mappings import FormatMapping

_UNCLOSED_OBJECT = re.compile(r'\{\s*".*[^}\s]\s*', re.DOTALL)
# Keys that producers write before their signature keys, and that other JSON files rarely have.
_PRODUCER_KEY = re.compile(
    r'"(?:endpoint_type|model_id|tokenizer_id|num_prompts|request_rate|max_concurrency|dataset_name'
    r"|server_info|conc|infmax_model_prefix|benchmarks|benchmark_id|guidellm_version|aiperf_version"
    r"|benchlake|request_count|request_throughput|request_latency|success_count|worker_sha256"
    r"|total_blocks|used_blocks|query_shape|request_start_ns|x_request_id|timestamp_ns"
    r"|error_request_count|requests_per_second_mean|requests_success|backend_kwargs|verification_ms"
    r'|\w*(?:ttft|tpot)\w*)"\s*:'
    r'|\A\{\s*(?:"date":\s*"\d{8}-|"tag":[^,]*,\s*"backend")'  # vLLM's and SGLang's first keys.
)
_PROMETHEUS_TYPE_LINE = re.compile(r"^# TYPE \S+ (?:counter|gauge|histogram)", re.MULTILINE)


class Reader(Protocol):
    """A module or object that reads one format."""

    def recognises(self, head: FileHead) -> bool:
        """Return whether the file has this format.

        Raises:
            SkipFileError: The file is from this producer but must not be ingested.
        """

    def read(self, sources: Sequence[Source], output: ReaderOutput) -> None:
        """Add the rows of `sources` to `output`. An invalid file fails only that file."""


BUILT_IN_READERS: dict[str, Reader] = {
    "kv_snapshots": kv_snapshots,
    "replay_rows": replay_requests,
    "fia_dump": fia_dump,
    "replay_summary": replay_summary,
    "gpustack": gpustack_benchmarks,
    "guidellm": guidellm_report,
    "sglang": sglang,
    "inferencex": inferencex,
    "vllm": vllm,
    "genai_perf": genai_perf,
    "inference_perf": inference_perf,
    "evalscope": evalscope,
    "llmperf": llmperf,
    "vllm_offline": vllm_offline,
    "genai_bench": genai_bench,
    "aisbench": aisbench,
    "aiperf_requests": aiperf_requests,
    "aiperf_summary": aiperf_summary,
    "aiperf_scrapes": aiperf_server_metrics,
    "trace_replayer": trace_replayer,
    "load_results": load_results,
    "answers": answers,
    "worker_report": worker_report,
    "built_in_mappings": built_in_mappings,
    "ascend_profile": kernels,
    "nvidia_smi": nvidia_smi,
    "run_tables": run_tables,
    "logs": logs,
}
# The formats that Python parses while it holds the GIL. DuckDB parses the bulk of the others.
DOCUMENT_FORMATS = frozenset({"gpustack", "guidellm", "sglang", "inferencex", "vllm"})


def load_readers(mappings: Sequence[FormatMapping] = ()) -> dict[str, Reader]:
    """Return the readers by format name, in detection order: `mappings`, then `VERSIONS`.

    A key of `VERSIONS` that is not built in names a module of `pipeline.readers`.
    """
    readers: dict[str, Reader] = {mapping.name: MappedReader(mapping) for mapping in mappings}
    for name in VERSIONS:
        readers[name] = BUILT_IN_READERS.get(name) or cast(
            Reader, importlib.import_module(f"pipeline.readers.{name}")
        )
    return readers


def _detect_first_record_format(head: FileHead, readers: Mapping[str, Reader]) -> str | None:
    """Detect the format of JSON Lines records that were indented or wrapped in an array."""
    try:
        record, _ = json.JSONDecoder().raw_decode(head.text.lstrip("[ \t\r\n"))
    except (ValueError, RecursionError):
        return None
    single_record_head = copy.copy(head)
    single_record_head.lines = [json.dumps(record)]
    return _match_reader(single_record_head, readers)


def _match_reader(head: FileHead, readers: Mapping[str, Reader]) -> str | None:
    for name, reader in readers.items():
        if reader.recognises(head):
            return name
    return None


def detect_format(source: Source, readers: Mapping[str, Reader]) -> str:
    """Return the name of the first reader that recognizes `source`.

    Raises:
        SkipFileError: The file is empty, of an unknown format, or excluded by a reader.
        BadFileError: The file is a truncated JSON object with a key of a known producer.
    """
    # Most one-line documents are recognized by their start. A user's mapping takes precedence,
    # and its keys can be anywhere in the line.
    has_mappings = isinstance(next(iter(readers.values()), None), MappedReader)
    head = FileHead(source, complete_first_line=has_mappings)
    if head.is_first_line_cut:
        with suppress(SkipFileError):
            if format_name := _match_reader(head, readers):
                return format_name
        head = FileHead(source)
    if not head.text:
        raise SkipFileError("empty file")
    if format_name := _match_reader(head, readers):
        return format_name
    if head.looks_like_json and (format_name := _detect_first_record_format(head, readers)):
        raise UnknownFormatError(
            f"{format_name} records, but not one per line: rewrite it with `jq -c '.'`, "
            "or `jq -c '.[]'` for an array"
        )
    if head.looks_like_json and head.is_whole_file:
        try:
            json.JSONDecoder().raw_decode(head.text)
        except (ValueError, RecursionError) as error:
            # A result truncated before its signature keys is a lost run, so fail instead of skip.
            if _UNCLOSED_OBJECT.fullmatch(head.text) and _PRODUCER_KEY.search(head.text):
                raise BadFileError("not valid JSON: the file ends inside its object") from error
            raise UnknownFormatError(f"not valid JSON: {error}") from error
        raise SkipFileError("JSON of no known format")
    if _PROMETHEUS_TYPE_LINE.search(head.text):
        raise SkipFileError("single Prometheus scrape: record a time series with `scrape`")
    raise UnknownFormatError("no known format")
