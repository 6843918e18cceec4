"""The known options of vLLM and SGLang servers. No other argument of a launch is stored."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.readers.shared.command_lines import Command, parse_printed_object
from pipeline.secrets import redact_text

_NUMBER = re.compile(r"-?\d{1,12}(\.\d{1,20})?[kKmMgG]?")
_NAME = re.compile(r"[\w.+-]{1,40}")
_SWITCH = re.compile(r"true|false")
_FLAG = re.compile(r"true")
MODEL_NAME = re.compile(r"[\w./:@+~-]{1,250}")

# The allow-list: the canonical names of the options, by the pattern of their values.
_OPTIONS_BY_PATTERN = {
    _NUMBER: """
        tp dp pp ep nnodes decode_context_parallel_size prefill_context_parallel_size
        api_server_count max_model_len max_num_seqs max_num_batched_tokens gpu_memory_utilization
        kv_cache_memory_bytes num_gpu_blocks_override block_size swap_space cpu_offload_gb
        kv_offloading_size num_scheduler_steps max_num_partial_prefills max_long_partial_prefills
        long_prefill_token_threshold max_seq_len_to_capture max_cudagraph_capture_size
        optimization_level compilation_level stream_interval max_loras max_lora_rank
        num_speculative_tokens speculative_draft_tp prompt_lookup_min prompt_lookup_max
        mem_fraction_static page_size context_length chunked_prefill_size max_prefill_tokens
        max_running_requests max_total_tokens cuda_graph_max_bs schedule_conservativeness
        num_continuous_decode_steps speculative_num_steps speculative_eagle_topk
        speculative_num_draft_tokens attn_cp_size moe_dp_size moe_dense_tp_size hicache_ratio
    """,
    _NAME: """
        dtype kv_cache_dtype quantization attention_backend prefill_attention_backend
        decode_attention_backend sampling_backend moe_backend moe_a2a_backend moe_runner_backend
        all2all_backend deepep_mode distributed_executor_backend scheduling_policy schedule_policy
        performance_mode generation_config preemption_mode cudagraph_mode kv_connector kv_role
        kv_offloading_backend mamba_cache_dtype speculative_method speculative_algorithm
        disaggregation_mode torchao_config
    """,
    # Their default depends on the version and the model, so `false` is also a setting.
    _SWITCH: "enable_prefix_caching enable_chunked_prefill async_scheduling",
    _FLAG: """
        enforce_eager enable_expert_parallel enable_eplb enable_dbo enable_lora calculate_kv_scales
        disable_custom_all_reduce disable_cascade_attn disable_sliding_window
        disable_hybrid_kv_cache_manager disable_async_output_proc enable_dp_attention
        enable_dp_lm_head enable_torch_compile disable_radix_cache disable_cuda_graph
        disable_overlap_schedule enable_mixed_chunk enable_hierarchical_cache enable_lmcache
        enable_two_batch_overlap enable_ep_moe enable_deepep_moe enable_flashinfer_mla
    """,
    MODEL_NAME: "speculative_model speculative_draft_model_path",
}
_PATTERN_BY_OPTION = {
    name: pattern for pattern, names in _OPTIONS_BY_PATTERN.items() for name in names.split()
}
_PARALLELISM = {"tp": "tensor", "dp": "data", "pp": "pipeline", "ep": "expert"}
_CANONICAL_NAMES = {
    **{name: name for name in _PATTERN_BY_OPTION},
    **{f"{name}_size": name for name in _PARALLELISM},
    **{f"{word}_parallel_size": name for name, word in _PARALLELISM.items()},
    "q": "quantization",
    "O": "optimization_level",
    "ngram_prompt_lookup_min": "prompt_lookup_min",
    "ngram_prompt_lookup_max": "prompt_lookup_max",
    "speculative_config.method": "speculative_method",
    "speculative_config.model": "speculative_model",
    "speculative_config.num_speculative_tokens": "num_speculative_tokens",
    "speculative_config.draft_tensor_parallel_size": "speculative_draft_tp",
    "speculative_config.prompt_lookup_min": "prompt_lookup_min",
    "speculative_config.prompt_lookup_max": "prompt_lookup_max",
    "compilation_config.level": "compilation_level",
    "compilation_config.mode": "compilation_level",
    "compilation_config.cudagraph_mode": "cudagraph_mode",
    "compilation_config.max_cudagraph_capture_size": "max_cudagraph_capture_size",
    "attention_config.backend": "attention_backend",
    "kv_transfer_config.kv_connector": "kv_connector",
    "kv_transfer_config.kv_role": "kv_role",
}
_NESTED_OPTIONS = {name.partition(".")[0] for name in _CANONICAL_NAMES if "." in name}
_UNSET_VALUES = ("none", "null", "auto", "")
# The defaults that no version has changed. A launch that prints every option also prints these.
_DEFAULTS = {"cpu_offload_gb": "0", "long_prefill_token_threshold": "0"} | dict.fromkeys(
    (
        *("dp", "pp", "ep", "nnodes", "decode_context_parallel_size", "attn_cp_size"),
        *("prefill_context_parallel_size", "moe_dp_size", "api_server_count", "stream_interval"),
        *("num_scheduler_steps", "max_num_partial_prefills", "max_long_partial_prefills"),
        *("max_loras", "num_continuous_decode_steps", "schedule_conservativeness"),
    ),
    "1",
)
_ENUM_MEMBER = re.compile(r"<\w+\.(\w+): (.*)>")


@dataclass(frozen=True)
class Launch:
    """The start of a server.

    Attributes:
        settings: The known options that differ from their defaults, and always `tp`. None if
            the arguments are incomplete.
        served_name: The name of `model` in requests, if it differs.
    """

    engine: str
    settings: dict[str, str] | None = None
    model: str | None = None
    served_name: str | None = None
    port: str | None = None

    @property
    def gpu_count(self) -> int | None:
        """The number of GPUs, or None if the server is part of a disaggregated deployment."""
        settings = self.settings
        if (
            settings is None
            or "disaggregation_mode" in settings
            or settings.get("kv_role") in ("kv_producer", "kv_consumer")
            or settings.get("kv_connector") == "NixlConnector"
        ):
            return None
        # Data-parallel attention splits the tensor-parallel group; data parallelism replicates it.
        replica_count = "1" if "enable_dp_attention" in settings else settings.get("dp", "1")
        sizes = (settings["tp"], settings.get("pp", "1"), replica_count)
        if not all(size.isdecimal() and len(size) < 5 for size in sizes):
            return None
        return int(sizes[0]) * int(sizes[1]) * int(sizes[2]) or None


def parse_launch(engine: str, options: Mapping[str, Any] | None) -> Launch:
    """Return the launch that has `options`, which are None if they could not be read."""
    if options is None:
        return Launch(engine)
    model, served_name = (
        _parse_model_name(value)
        for value in (
            options.get("model_path") or options.get("model"),
            options.get("served_model_name"),
        )
    )
    settings = {"tp": "1"} | {
        name: value
        for name, value in select_known_options(options).items()
        if value != _DEFAULTS.get(name)
    }
    sizes = settings["tp"], settings.get("dp", "1")
    # vLLM spreads the experts over every GPU of a pipeline stage.
    if all(map(str.isdecimal, sizes)) and "enable_expert_parallel" in settings:
        del settings["enable_expert_parallel"]
        settings["ep"] = str(int(sizes[0]) * int(sizes[1]))
    return Launch(engine, settings, model, served_name, options.get("port"))


def parse_launch_command(command: Command) -> Launch:
    """Return the launch of a server `command`. A variable or `--config` can set any option."""
    options = dict(command.options)
    for name, value in command.options.items():
        if name.startswith("no_"):
            options[name.removeprefix("no_")] = "false"
        elif re.fullmatch(r"O\d", name):
            options["O"] = name[1]
        elif name == "ep" and value == "true":
            options["enable_expert_parallel"] = value
    is_complete = not command.has_variables and "config" not in options
    return parse_launch(command.engine, options if is_complete else None)


def select_known_options(options: Mapping[str, Any]) -> dict[str, str]:
    """Return the options of the allow-list that have a valid value, by their canonical names."""
    flat_options = dict(options)
    for parent in sorted(_NESTED_OPTIONS & options.keys()):
        entries = parse_printed_object(str(options[parent])) or {}
        flat_options |= {f"{parent}.{name}": value for name, value in entries.items()}
    settings = {}
    for option, value in flat_options.items():
        if (name := _CANONICAL_NAMES.get(option)) and (text := _format_value(name, value)):
            settings[name] = text
    return settings


def _format_value(name: str, value: object) -> str | None:
    pattern, text = _PATTERN_BY_OPTION[name], str(value)
    if member := _ENUM_MEMBER.fullmatch(text):
        text = member[2 if pattern is _NUMBER else 1]
    if text.lower() in _UNSET_VALUES:
        return None
    if pattern in (_FLAG, _SWITCH):
        text = text.lower()
    if not pattern.fullmatch(text):
        return None
    if pattern is _NUMBER:
        return text.rstrip("0").rstrip(".") if "." in text else text
    return redact_text(text)


def _parse_model_name(value: object) -> str | None:
    """Return a model's name. vLLM prints its served names as a list."""
    name = str(value).partition(",")[0].strip("[]'")
    return name if name != "None" and MODEL_NAME.fullmatch(name) else None
