"""The result format of vLLM's benchmark and its forks: one JSON object per run."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from pipeline.ids import stable_id
from pipeline.readers.parsing.json_documents import (
    BadRecordError,
    Document,
    ForeignRecordError,
    read_documents,
)
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.bench_serving_requests import (
    RequestArrays,
    RequestBuffer,
    summarize_queue_times,
)
from pipeline.readers.shared.prompt_filter import remove_prompts
from pipeline.readers.shared.request_metrics import (
    MetricValues,
    drop_metrics,
    drop_unmeasured_metrics,
)
from pipeline.secrets import safe_labels
from pipeline.secrets.labels import compute_secrets_digest, list_label_secrets
from pipeline.secrets.values import split_secrets

_RESULT_KEYS = ("completed", "duration", "request_throughput", "total_input_tokens")
_METRIC_BY_TIMING = {
    "ttft": "ttft_s",
    "tpot": "tpot_s",
    "itl": "itl_s",
    "e2el": "latency_s",
    "e2e_latency": "latency_s",
}
_TIMING_KEY = re.compile(rf"(mean|median|std|p\d+(?:\.\d+)?)_({'|'.join(_METRIC_BY_TIMING)})(_ms)?")


@dataclass
class BenchServingRun:
    """One parsed result document."""

    run_id: str
    partial_run: PartialRun
    metrics: MetricValues
    is_streamed: bool = True  # If not, the `ttfts` array holds latencies.
    has_chunk_itls: bool = True  # If not, `itls` divides each gap among the tokens of its chunk.
    server_info: bytes = b"{}"  # As JSON, which is compact and hashable.


def read_runs(
    sources: Sequence[Source],
    output: ReaderOutput,
    parse: Callable[[Source, Document], BenchServingRun],
    update_runs: Callable[[Collection[BenchServingRun]], None] | None = None,
) -> None:
    """Add the run that `parse` returns for each document, with its metrics and requests.

    `update_runs` is called with the runs of each file that has several, before they are added.
    """
    request_buffer = RequestBuffer(output)
    runs_by_source: dict[str, dict[str, BenchServingRun]] = defaultdict(dict)

    def read_run(source: Source, document: Document) -> None:
        run = parse(source, document)
        if runs_by_source[source.id].setdefault(run.run_id, run) is not run:
            return
        partial_run = run.partial_run
        partial_run.piece, partial_run.folder = "result", source.directory
        partial_run.line = document.line
        _drop_uncounted_input(run.metrics)
        run.metrics.update(summarize_queue_times(document))
        partial_run.mean_input_tokens = run.metrics.get(("input_tokens", "mean"))
        partial_run.mean_output_tokens = run.metrics.get(("output_tokens", "mean"))
        try:
            arrays = RequestArrays(
                document, is_streamed=run.is_streamed, has_chunk_itls=run.has_chunk_itls
            )
            if arrays.ok:
                _update_from_arrays(run, arrays)
                request_buffer.add_requests(source, run.run_id, arrays)
        except BadRecordError as error:
            output.reject_record(source, document.line, f"requests omitted: {error}")

    def add_runs(source: Source) -> None:
        runs = runs_by_source.pop(source.id, {})
        if update_runs and len(runs) > 1:
            update_runs(runs.values())
        for run_id, run in runs.items():
            output.add_partial_run(source, run_id, run.partial_run)
            output.add_figures(source, run_id, run.metrics)

    read_documents(sources, output, read_run, finish_file=add_runs, number_lists_key="itls")
    request_buffer.flush()


def compute_run_id(run: PartialRun, metrics: MetricValues, fingerprint: object) -> str:
    """Hash the content, ignoring the path, the key order and the per-request arrays.

    Call it before any value is corrected or added, so that such rules never change an id.
    `fingerprint` distinguishes runs that have equal labels and metrics.
    """
    model, model_secrets = split_secrets(run.model) if run.model else (run.model, ())
    columns = [run.tool, model, run.request_rate, run.concurrency]
    content = [columns, run.labels, fingerprint, list(metrics.values())]
    # An id that hashed the secrets themselves could confirm a guess.
    if secrets := [*model_secrets, *list_label_secrets(run.labels)]:
        content.append(compute_secrets_digest(secrets))
    return stable_id(msgspec.json.encode(content, enc_hook=str, order="sorted").decode())


def build_labels(settings: dict[str, Any]) -> dict[str, str]:
    """Build labels without secrets or prompts. Cached, because many runs share settings."""
    try:
        return _build_scalar_labels(**settings)
    except TypeError:  # A list or dict value is unhashable.
        return safe_labels(remove_prompts(settings))


@lru_cache(maxsize=1024, typed=True)
def _build_scalar_labels(**settings: object) -> dict[str, str]:
    return safe_labels(remove_prompts(settings))


def parse_metrics(document: Document, keys: Mapping[str, tuple[str, str]]) -> MetricValues:
    """Parse the metrics common to vLLM and SGLang, and the producer-specific `keys`."""
    success_count, duration_s = document.get_integer("completed"), document.number("duration")
    if success_count is None or duration_s is None:
        # People's own summaries nest the keys by which a result is detected.
        is_foreign = document.values.keys().isdisjoint(_RESULT_KEYS)
        error_type = ForeignRecordError if is_foreign else BadRecordError
        raise error_type("not a benchmark result: `completed` or `duration` is missing")
    if success_count < 0 or duration_s < 0:
        raise BadRecordError("`completed` or `duration` is negative")
    metrics: MetricValues = {
        ("n_success", "total"): success_count,
        ("wall_clock_s", "total"): duration_s,
        ("requests_per_s", "mean"): document.number("request_throughput"),
        ("output_tokens_per_s", "mean"): document.number("output_throughput"),
    }
    for metric in ("input_tokens", "output_tokens"):
        total = metrics[metric, "total"] = document.get_integer(f"total_{metric}")
        metrics[metric, "mean"] = (
            total / success_count if total is not None and success_count else None
        )
    for key, name in keys.items():
        if key in document.values:
            metrics[name] = document.number(key)
    return metrics | parse_timings(document) if success_count else metrics


def parse_timings(document: Document, suffix: str = "_ms") -> MetricValues:
    """Parse keys such as `p99_ttft_ms` into seconds. With an empty `suffix` the unit is seconds."""
    metrics: MetricValues = {}
    for key, name in _find_timing_keys(tuple(document.values), suffix):
        if (value := document.number(key)) is not None:
            metrics[name] = value / 1000 if suffix else value
    return drop_unmeasured_metrics(metrics)


@lru_cache(maxsize=256)
def _find_timing_keys(keys: tuple[str, ...], suffix: str) -> list[tuple[str, tuple[str, str]]]:
    return [
        (key, (_METRIC_BY_TIMING[match[2]], "p50" if match[1] == "median" else match[1]))
        for key in sorted(keys)
        if (match := _TIMING_KEY.fullmatch(key)) and (match[3] or "") == suffix
    ]


def _drop_uncounted_input(metrics: MetricValues) -> None:
    """Drop an input token total of 0, which multi-turn and rerank clients write for "unknown"."""
    if metrics.get(("input_tokens", "total")) == 0 and metrics["n_success", "total"]:
        del metrics["input_tokens", "total"], metrics["input_tokens", "mean"]
        metrics.pop(("total_tokens_per_s", "mean"), None)


def _update_from_arrays(run: BenchServingRun, arrays: RequestArrays) -> None:
    """Fill in what only `arrays` gives, and drop biased metrics so that they are recomputed."""
    partial_run = run.partial_run
    partial_run.precedence = (partial_run.precedence or 0) + 2
    partial_run.request_count = partial_run.request_count or len(arrays.ok)
    if partial_run.mean_input_tokens is None:
        partial_run.mean_input_tokens = arrays.compute_mean_input_tokens()
    bias_by_metric = {"ttft_s": arrays.has_unmeasured_ttft, "itl_s": arrays.repeats_ttft}
    if biased_metrics := {metric for metric, is_biased in bias_by_metric.items() if is_biased}:
        run.metrics = drop_metrics(run.metrics, biased_metrics)
