"""InferenceX's aggregates: one object per run, in seconds, without requests or a timestamp.

{"hw": "mi355x", "conc": 4, "framework": "vllm", "isl": 1024, "osl": 1024, "tp": 8,
 "tput_per_gpu": 55.6, "output_tput_per_gpu": 27.7, "median_ttft": 0.297, "p99.9_e2el": 18.4}

The agentic variant nests its metrics: `request_metrics.latency.ttft.p50`.
"""

from collections.abc import Sequence

from pipeline.readers.identity import identify, split_identity
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import BadRecordError, Document
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.bench_serving_runs import (
    BenchServingRun,
    build_labels,
    compute_run_id,
    parse_timings,
    read_runs,
)
from pipeline.readers.shared.request_metrics import MetricValues
from pipeline.secrets import redact_text

_PARALLELISM = ("tp", "pp", "ep", "dcp_size", "pcp_size", "dp_attention", "num_workers")
# The keys that define a configuration, in addition to hardware, engine and precision.
CONFIG_KEYS = (
    *(f"{role}{name}" for role in ("", "prefill_", "decode_") for name in _PARALLELISM),
    *("num_prefill_gpu", "num_decode_gpu", "disagg", "spec_decoding"),
    *("kv_offloading", "kv_offload_backend"),
)
LABEL_KEYS = (
    "hw",
    "framework",
    "precision",
    *CONFIG_KEYS,
    "image",
    "is_multinode",
    "scenario_type",
)
_DEFAULT_VALUES = ("", "0", "1", "false", "none")


def recognises(head: FileHead) -> bool:
    """Return whether the file is an InferenceX aggregate."""
    return (
        head.looks_like_json
        and head.mentions("hw", "conc")
        and (head.mentions("tput_per_gpu") or head.mentions("request_metrics"))
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add one run and its metrics per aggregate."""
    read_runs(sources, output, _parse_run)


def _parse_run(source: Source, result: Document) -> BenchServingRun:
    concurrency, hardware = result.get_integer("conc"), result.text("hw")
    if concurrency is None or hardware is None:
        raise BadRecordError("not an InferenceX result: `hw` or `conc` is missing")
    labels = build_labels({key: result.values.get(key) for key in LABEL_KEYS})
    gpu_count, output_gpu_count = _count_gpus(result)
    if "request_metrics" in result.values:
        metrics = _parse_agentic_metrics(result)
    else:
        metrics = parse_timings(result, suffix="") | {
            ("total_tokens_per_s", "mean"): _compute_total_rate(
                result.number("tput_per_gpu"), gpu_count
            ),
            ("output_tokens_per_s", "mean"): _compute_total_rate(
                result.number("output_tput_per_gpu"), output_gpu_count
            ),
        }
    # File names and their artifact directories end in the name of an arbitrary CI runner.
    name = source.stem.removeprefix("agg_")
    directory_names = [
        directory
        for directory in source.folders
        if not (directory.startswith("bmk_") and directory.endswith(name))
    ]
    gpu_type = labels["hw"].removeprefix("cluster:").partition("-")[0]  # `cluster:b200-pool`
    model, image = result.text("model"), labels.get("image", "").rpartition("/")[2]
    workload = _parse_workload(result)
    run = PartialRun(
        tool="inferencex",
        model=model,
        config=identify(directory_names, _build_config_name(gpu_type, labels)).config,
        rep=split_identity((), source.stem).rep,
        workload=workload,
        labels=labels,
        concurrency=concurrency,
        gpu_count=gpu_count,
        gpu_type=gpu_type,
        engine=labels.get("framework"),
        engine_version=image.partition(":")[2] or None,
        precedence=0,
    )
    return BenchServingRun(compute_run_id(run, metrics, workload), run, metrics)


def _count_gpus(result: Document) -> tuple[int | None, int | None]:
    """Return the total GPU count and the divisor of the output rate: the decode GPUs, if any."""
    decode_gpu_count = result.get_integer("num_decode_gpu") or 0
    if total := decode_gpu_count + (result.get_integer("num_prefill_gpu") or 0):
        return total, decode_gpu_count or total
    tp, pp, pcp = (result.get_integer(key) for key in ("tp", "pp", "pcp_size"))
    count = tp * (pp or 1) * (pcp or 1) if tp else None
    return count, count


def _compute_total_rate(rate_per_gpu: float | None, gpu_count: int | None) -> float | None:
    return None if rate_per_gpu is None or gpu_count is None else rate_per_gpu * gpu_count


def _build_config_name(gpu_type: str, labels: dict[str, str]) -> str:
    settings = [
        f"{key}={labels[key]}"
        for key in CONFIG_KEYS
        if labels.get(key, "").lower() not in _DEFAULT_VALUES
    ]
    return ",".join(
        filter(None, [gpu_type, labels.get("framework"), labels.get("precision"), *settings])
    )


def _parse_workload(result: Document) -> str | None:
    lengths = result.get_integer("isl"), result.get_integer("osl")
    if all(lengths):
        return "random {}/{}".format(*lengths)
    dataset = (
        result.get_object("dataset").text("loader") if "request_metrics" in result.values else None
    )
    return dataset and redact_text(dataset).lower()


def _parse_agentic_metrics(result: Document) -> MetricValues:
    request_metrics, accounting = (
        result.get_object("request_metrics"),
        result.get_object("request_accounting"),
    )
    throughput, success_count = (
        request_metrics.get_object("throughput"),
        result.get_integer("num_requests_successful"),
    )
    total, warmup_count = (
        result.get_integer("num_requests_total"),
        accounting.get_integer("records_warmup_dropped"),
    )
    metrics: MetricValues = {
        ("n_requests", "total"): None
        if total is None or warmup_count is None
        else total - warmup_count,
        ("n_success", "total"): success_count,
    }
    if success_count == 0:
        return metrics
    metrics["wall_clock_s", "total"] = throughput.number("duration_seconds")
    for key, metric in (("output", "output_tokens_per_s"), ("total", "total_tokens_per_s")):
        metrics[metric, "mean"] = throughput.get_object(key).number("tokens_per_second")
    for key, metric in (("input", "input_tokens"), ("output_actual", "output_tokens")):
        metrics[metric, "mean"] = (
            request_metrics.get_object("tokens").get_object(key).number("mean")
        )
    cache = result.get_object("server_metrics").get_object("cache")
    metrics["prefix_cache_hit_ratio", "total"] = cache.number("overall_cache_hit_rate")
    # Skip `itl`, which is AIPerf's name for TPOT and duplicates it.
    flat_timings = {
        f"{statistic}_{timing}": value
        for timing in ("ttft", "tpot", "e2el")
        for statistic, value in request_metrics.get_object("latency")
        .get_object(timing)
        .values.items()
    }
    return metrics | parse_timings(Document(flat_timings, result.line), suffix="")
