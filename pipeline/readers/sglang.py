"""SGLang's `bench_serving`: one appended line per run, without a timestamp or request total.

{"backend": "sglang", "dataset_name": "random", "request_rate": Infinity, "server_info": {...},
 "duration": 6.2, "completed": 100, "total_output_tokens_retokenized": 6094, "p99_ttft_ms": 5003.4}
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from pipeline.ids import stable_id
from pipeline.readers.identity import identify
from pipeline.readers.parsing.file_head import FileHead
from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.bench_serving_runs import (
    BenchServingRun,
    build_labels,
    compute_run_id,
    parse_metrics,
    read_runs,
)
from pipeline.readers.shared.client_options import (
    format_shared_prefix_workload,
    parse_sglang_workload,
)
from pipeline.readers.shared.launch_options import parse_launch
from pipeline.readers.shared.request_metrics import drop_metrics
from pipeline.secrets import MASK, is_secret, redact_json
from pipeline.secrets.labels import attach_secrets

METRIC_BY_KEY = {
    "total_throughput": ("total_tokens_per_s", "mean"),
    "request_goodput": ("goodput_requests_per_s", "mean"),
    "concurrency": ("requests_in_flight", "mean"),  # Measured. The limit is `max_concurrency`.
    "total_output_tokens_retokenized": ("retokenized_output_tokens", "total"),
}
LABEL_KEYS = ("tag", "backend", "dataset_name", "goodput_slos_ms")
# An allow-list: `server_info` has hundreds of settings, including API keys. It is part of
# `run_id`, so add new keys to `EXTRA_SERVER_LABEL_KEYS`.
SERVER_LABEL_KEYS = (
    *("tp_size", "dp_size", "pp_size", "ep_size", "nnodes", "enable_dp_attention"),
    *("dtype", "kv_cache_dtype", "quantization", "attention_backend", "enable_torch_compile"),
    *("mem_fraction_static", "page_size", "context_length", "disable_radix_cache"),
    *("chunked_prefill_size", "max_prefill_tokens", "max_running_requests", "schedule_policy"),
    *("speculative_algorithm", "speculative_num_steps", "speculative_num_draft_tokens"),
    *("disable_cuda_graph", "enable_hierarchical_cache", "disaggregation_mode"),
)
EXTRA_SERVER_LABEL_KEYS = (
    *("attn_dp_size", "attn_cp_size", "dcp_size", "moe_dp_size", "stream_interval"),
    *("moe_a2a_backend", "moe_runner_backend", "speculative_draft_model_path"),
)
NATIVE_BACKENDS = ("sglang", "sglang-native")
DIGEST_LENGTH = 4  # Too short to reveal a value.

_SHARED_PREFIX_KEYS = (
    *("gsp_system_prompt_len", "gsp_question_len", "gsp_output_len", "gsp_num_groups"),
)
_LABELLED_KEYS = frozenset((*SERVER_LABEL_KEYS, *EXTRA_SERVER_LABEL_KEYS))
# Identifiers, locations and state, which differ between two launches of the same server.
_LAUNCH_KEY = re.compile(
    r"(.*_)?(id|uuid|pid|seed|host|ip|port|addr|address|url|endpoint|path|dir|folder|file|name"
    r"|time|timestamp|at|version|device|label)s?|log_.*|node_rank|status|internal_states"
    r"|max_total_num_tokens|max_req_input_len|.*(uptime|throughput|usage|command).*"
)
_ENUM_KEY = re.compile(r".*_(algorithm|backend|dtype|format|impl|method|mode|policy|strategy)")

# The default file name is `{backend}_{MMDD}_{prompts}_...`.
_MONTH_AND_DAY = re.compile(r"(?<=[a-z])_(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?=_\d+_)")


def recognises(head: FileHead) -> bool:
    """Return whether the file is an SGLang benchmark result."""
    return head.looks_like_json and (
        head.mentions("total_output_tokens_retokenized")
        or head.mentions("mean_e2e_latency_ms", "completed")
        # A long `server_info`, or arrays under sorted keys, can push those past the head.
        or (not head.is_whole_file and head.mentions("sharegpt_output_len", "server_info"))
        or (not head.is_whole_file and head.mentions("accept_length", "dataset_name"))
    )


def read(sources: Sequence[Source], output: ReaderOutput) -> None:
    """Add one run per result, with its metrics and requests."""
    read_runs(sources, output, parse_run, _label_differing_settings)


def parse_run(source: Source, result: Document) -> BenchServingRun:
    """Parse one SGLang result, from a JSON file or a console block."""
    metrics = parse_metrics(result, METRIC_BY_KEY)
    is_trace_replay = result.values.get("request_rate") == "trace"
    request_rate = None if is_trace_replay else result.number("request_rate")
    concurrency = result.get_integer("max_concurrency")
    name = source.stem
    if name.startswith(f"{result.text('backend')}_"):
        name = _MONTH_AND_DAY.sub("", name, count=1)
    identity = identify(source.folders, name)
    server = _get_server_info(result)
    model = server.text("served_model_name") or server.text("model_path")
    settings = {key: result.values.get(key) for key in LABEL_KEYS}
    if server.values:
        settings |= {key: server.values.get(key) for key in SERVER_LABEL_KEYS}
    run = PartialRun(
        tool="sglang",
        model=model,
        tokenizer=server.find_text("tokenizer_path") or server.text("model_path"),
        sweep=identity.sweep,
        config=identity.config,
        rep=identity.rep,
        labels=build_labels(settings),
        engine="sglang" if server.values else None,
        engine_version=server.text("version"),
        gpu_count=_count_gpus(result.get_object("server_info")),
        precedence=0,
        request_rate=request_rate,
        concurrency=concurrency,
    )
    run.workload, run.fixed_output_tokens = parse_sglang_workload(result)
    parsed_run = BenchServingRun(compute_run_id(run, metrics, run.workload), run, metrics)
    parsed_run.server_info = msgspec.json.encode(server.values)
    if extra_settings := _select_extra_settings(result.values, server.values):
        run.labels = build_labels(settings | extra_settings)
    run.workload = run.workload or format_shared_prefix_workload(
        *map(result.get_integer, _SHARED_PREFIX_KEYS)
    )
    if "tp_size" in server.values:
        run.launch_settings = _parse_launch_settings(parsed_run.server_info)
    _correct_unstreamed_timings(parsed_run, result)
    _rename_per_token_itl(parsed_run, result, server)
    return parsed_run


@lru_cache(maxsize=64)
def _parse_launch_settings(server_info: bytes) -> dict[str, str] | None:
    return parse_launch("sglang", msgspec.json.decode(server_info)).settings


def _select_extra_settings(result: dict[str, Any], server: dict[str, Any]) -> dict[str, Any]:
    """Return the labels that are not part of `run_id`, which include every enabled flag."""
    enabled_flags = [key for key, value in server.items() if value is True]
    return (
        {key: value for key, value in result.items() if key.startswith("gsp_")}
        | {key: server[key] for key in EXTRA_SERVER_LABEL_KEYS if key in server}
        | _select_unlisted_settings(server, enabled_flags)
    )


def _select_unlisted_settings(server: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Return those of `keys` that are set, and are not listed, secret or specific to a launch."""
    # The top level adds launch results to the settings. A scheduler's state does not have those.
    match server.get("internal_states"):
        case [{"tp_size": _} as state, *_]:
            keys = [key for key in keys if key in state]
    return {
        key: value
        for key in keys
        if (value := server[key]) is not None and value is not False and _is_unlisted_key(key)
    }


@lru_cache(maxsize=4096)
def _is_unlisted_key(key: str) -> bool:
    return not (key in _LABELLED_KEYS or _LAUNCH_KEY.fullmatch(key) or is_secret(key))


def _label_differing_settings(runs: Collection[BenchServingRun]) -> None:
    """Add a label for each unlisted setting that differs between runs with equal labels.

    SGLang appends to the same file across server launches, so the path does not separate them.
    """
    runs_by_labels = defaultdict(list)
    for run in runs:
        partial_run = run.partial_run
        labels = frozenset(
            ((partial_run.launch_settings or {}) | (partial_run.labels or {})).items()
        )
        runs_by_labels[partial_run.model, partial_run.engine_version, labels].append(run)
    for similar_runs in runs_by_labels.values():
        variants = {run.server_info for run in similar_runs}
        if len(variants) == 1:
            continue
        entries_by_variant = {variant: _parse_unlisted_entries(variant) for variant in variants}
        common_entries = set.intersection(*entries_by_variant.values())
        for run in similar_runs:
            differing = sorted(entries_by_variant[run.server_info] - common_entries)
            labels_by_key = build_labels({key: value for key, value, _ in differing}) | {
                key: attach_secrets(MASK, [str(value)])
                for key, value, has_secret in differing
                if has_secret
            }
            run.partial_run.labels = (run.partial_run.labels or {}) | labels_by_key


def _parse_unlisted_entries(server_info: bytes) -> set[tuple[str, float | str, bool]]:
    """Return each unlisted setting's key, its label value and whether it holds a secret."""
    server = msgspec.json.decode(server_info)
    settings = _select_unlisted_settings(server, server)
    return {
        (key, _format_unlisted_value(key, value), redact_json(value, key) != value)
        for key, value in settings.items()
    }


def _format_unlisted_value(key: str, value: object) -> float | str:
    """Return a number or an enum value unchanged, and a digest of anything that may be private."""
    if isinstance(value, int | float) or (isinstance(value, str) and _ENUM_KEY.fullmatch(key)):
        return value
    return stable_id(msgspec.json.encode(value, order="sorted").decode())[:DIGEST_LENGTH]


def _correct_unstreamed_timings(run: BenchServingRun, result: Document) -> None:
    """Drop TTFT and TPOT after `--disable-stream`, which records the latency as the TTFT."""
    ttft_s, latency_s, output_tokens = (
        run.metrics.get((metric, "mean")) or 0
        for metric in ("ttft_s", "latency_s", "output_tokens")
    )
    if output_tokens > 1 and result.number("mean_itl_ms") == 0 and ttft_s > 0.999 * latency_s > 0:
        run.is_streamed = False
        run.metrics = drop_metrics(run.metrics, {"ttft_s"})


def _rename_per_token_itl(run: BenchServingRun, result: Document, server: Document) -> None:
    """Store ITL as `token_itl_s` if SGLang divided the gaps of multi-token chunks by their size."""
    backend = result.text("backend")
    is_speculative = (result.number("accept_length") or 0) > 1
    if backend in NATIVE_BACKENDS and (
        is_speculative or (server.number("stream_interval") or 1) > 1
    ):
        run.has_chunk_itls = False
    elif not (is_speculative and backend in ("sglang-oai", "sglang-oai-chat")):
        return
    run.metrics = {
        ("token_itl_s" if metric == "itl_s" else metric, statistic): value
        for (metric, statistic), value in run.metrics.items()
    }


def _get_server_info(result: Document) -> Document:
    """Return `server_info`, or that of the first decode worker behind a prefill/decode router."""
    server = result.get_object("server_info")
    workers = server.get_list("decode")
    return Document(workers[0], result.line, "server_info.decode.") if workers else server


def _count_gpus(server: Document) -> int | None:
    """Return the GPU count, or None if the server is part of a disaggregated deployment."""
    tp_size = server.get_integer("tp_size")
    if not tp_size or server.text("disaggregation_mode") in ("prefill", "decode"):
        return None
    # Data-parallel attention splits the tensor-parallel group; data parallelism replicates it.
    shares_gpus = str(server.values.get("enable_dp_attention")).lower() == "true"
    replica_count = 1 if shares_gpus else server.get_integer("dp_size") or 1
    return tp_size * (server.get_integer("pp_size") or 1) * replica_count
