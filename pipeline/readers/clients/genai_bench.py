"""Reader of genai-bench's run files, and of the `experiment_metadata.json` beside them.

{"aggregated_metrics": {"scenario": "D(100,100)", "num_concurrency": 4, "stats": {"ttft": {...}}},
 "individual_request_metrics": [{"ttft": 0.1, "e2e_latency": 1.2, "error_code": null, ...}]}
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.readers.clients import results
from pipeline.readers.clients.request_records import RecordKeys, RequestRecords
from pipeline.readers.clients.statistics import (
    get_units_per_second,
    parse_numbers,
    parse_statistics,
)
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.request_metrics import MetricValues, drop_metrics
from pipeline.secrets import safe_labels

TOOL = "genai_bench"
TIMINGS = {"ttft": "ttft_s", "tpot": "tpot_s", "e2e_latency": "latency_s"}
TOKEN_RATES = {
    "mean_output_throughput_tokens_per_s": ("output_tokens_per_s", "mean"),
    "mean_total_tokens_throughput_tokens_per_s": ("total_tokens_per_s", "mean"),
}
RECORD_KEYS = RecordKeys("ttft", "e2e_latency", "num_input_tokens", "num_output_tokens")
_TASK = r"(?:image-)?(?:text|image)-to-[a-z]+"
_DEFAULT_DIRECTORY_NAMES = re.compile(rf"^openai_(?=.*{_TASK}_)|{_TASK}_")
_DEFAULT_FILE_NAME = re.compile(rf"(?<![^_-])(?:[A-Z]\d[\d_]*|dataset_){_TASK}_.*_time_\d+s")
_FIXED_SCENARIO = re.compile(r"D\((\d+),(\d+)\)")
_NORMAL_SCENARIO = re.compile(r"N\((\d+),(\d+)\)/\((\d+),(\d+)\)")


def recognises(head: FileHead) -> bool:
    """Return whether the file is a run or an experiment's metadata."""
    return head.looks_like_json and (
        head.mentions("aggregated_metrics", "num_concurrency", "num_completed_requests")
        or head.mentions("api_backend", "traffic_scenario", "max_requests_per_run", "cmd")
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add a run per file, and the settings that the runs of a directory share."""
    results.read_json_results(sources, output, _parse_file)


def _parse_file(source: Source, content: Any) -> Iterator[results.ClientResult]:
    document = Document(content, line=1)
    if "api_backend" in document.values:
        yield results.ClientResult(TOOL, (), role="settings", columns=_parse_metadata(document))
        return
    summary, unit = document.get_object("aggregated_metrics"), document.text("_time_unit") or "s"
    metrics = _parse_metrics(summary, unit)
    success_count = metrics["n_success", "total"] or 0
    # Some backends write one placeholder as every request's TTFT.
    min_ttft_s, max_ttft_s = metrics.get(("ttft_s", "min")), metrics.get(("ttft_s", "max"))
    has_ttft = not (
        success_count > 1 and min_ttft_s and max_ttft_s and max_ttft_s - min_ttft_s < 1e-9
    )
    requests = None
    # With a warm-up or cool-down ratio, the statistics omit rows that nothing marks, and the token
    # rates divide the remaining tokens by the whole duration.
    latency = summary.get_object("stats").get_object("e2e_latency")
    total, mean = latency.number("sum"), latency.number("mean")
    if not (total and mean and 0 < total / mean < success_count - 0.5):
        metrics |= parse_numbers(summary, TOKEN_RATES) if success_count else {}
        records = document.get_list("individual_request_metrics") or []
        requests = RequestRecords(
            [records], RECORD_KEYS, get_units_per_second(unit, "_time_unit"), has_ttft
        )
    batch_size = summary.get_integer("batch_size")
    yield results.ClientResult(
        TOOL,
        [
            *results.remove_default_names(source.folders, _DEFAULT_DIRECTORY_NAMES),
            _DEFAULT_FILE_NAME.sub("", source.stem),
        ],
        source.stem,
        # A run also ends at a time limit, so it has no declared `request_count`.
        columns={
            "concurrency": summary.get_integer("num_concurrency"),
            "labels": safe_labels({"batch_size": None if batch_size == 1 else batch_size}),
            **_parse_scenario((summary.text("scenario") or "").replace(" ", "")),
        },
        metrics=metrics if has_ttft else drop_metrics(metrics, {"ttft_s"}),
        requests=requests,
        inherits_settings=True,
    )


def _parse_metrics(summary: Document, unit: str) -> MetricValues:
    # Not `error_rate`, which is 0 whatever the counts.
    success_count = summary.get_integer("num_completed_requests")
    metrics = results.build_counts(success_count, summary.get_integer("num_error_requests"))
    metrics["wall_clock_s", "total"] = summary.number("run_duration")
    if success_count:
        statistics = summary.get_object("stats")
        for key, metric in TIMINGS.items():
            metrics |= parse_statistics(statistics.get_object(key), metric, unit)
        for metric in ("input_tokens", "output_tokens"):
            metrics[metric, "mean"] = statistics.get_object(f"num_{metric}").number("mean")
    return metrics


def _parse_scenario(scenario: str) -> dict[str, Any]:
    if match := _FIXED_SCENARIO.fullmatch(scenario):
        return results.build_random_workload(float(match[1]), float(match[2]), {})
    if match := _NORMAL_SCENARIO.fullmatch(scenario):
        input_length, input_stddev, output_length, output_stddev = map(float, match.groups())
        settings = {"input_stddev": input_stddev, "output_stddev": output_stddev}
        return results.build_random_workload(input_length, output_length, settings)
    return {"workload": scenario} if "(" in scenario else {}


def _parse_metadata(metadata: Document) -> dict[str, Any]:
    """Return the run columns. `cmd` and `auth_config` can contain an API key, and are not read."""
    gpu_count = metadata.text("server_gpu_count") or ""
    return {
        "model": metadata.text("model"),
        "tokenizer": metadata.find_text("server_model_tokenizer"),
        "engine": metadata.text("server_engine"),
        "engine_version": metadata.text("server_version"),
        "gpu_type": metadata.text("server_gpu_type"),
        "gpu_count": int(gpu_count) if re.fullmatch(r"[1-9][0-9]{0,5}", gpu_count) else None,
        "labels": safe_labels({key: metadata.text(key) for key in ("api_backend", "task")}),
    }
