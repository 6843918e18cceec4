"""The known arguments of vLLM's and SGLang's clients, and the workloads that they declare."""

import re
from collections.abc import Mapping
from typing import Any

from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.shared.command_lines import Command

# An allow-list: the other arguments include `header` and `extra_body`.
_NAME = (
    r"backend|model|tokenizer|tag|label|dataset_(?:name|path)|num_prompts|request_rate|seed"
    r"|max_concurrency|burstiness|ignore_eos|disable_ignore_eos|port|base_url"
    r"|ramp_up_(?:strategy|start_rps|end_rps)|hf_subset|(?:sharegpt|hf|custom)_output_len"
    r"|(?:random_|sonnet_)?(?:in|out)put_len|random_range_ratio|(?:random|sonnet)_prefix_len"
    r"|prefix_repetition_(?:prefix_len|suffix_len|num_prefixes|output_len)"
    r"|gsp_(?:num_groups|prompts_per_group|system_prompt_len|question_len|output_len)"
)
_PRINTED_ARGUMENT = re.compile(rf"[(,] ?({_NAME})=(?:'([^'\\]*)'|([\w.+-]+))(?=[,)])")
_TEXT_ARGUMENT = re.compile(
    r"backend|model|tokenizer|tag|label|dataset_\w+|base_url|ramp_up_strategy|hf_subset"
)
_TEXT = re.compile(r"[\w./:@+~=-]{1,250}")
_DECIMAL_ARGUMENTS = ("request_rate", "burstiness", "random_range_ratio")
_DECIMAL = re.compile(r"(\d{1,9}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?\d\d?)?|inf")
_INTEGER = re.compile(r"\d{1,12}")
_KEY_PREFIX_BY_DATASET = {
    "random": "random_",
    "random-ids": "random_",
    "sharegpt": "sharegpt_",
    "generated-shared-prefix": "gsp_",
    **{name: f"{name}_" for name in ("hf", "custom", "sonnet", "prefix_repetition")},
}
_DATASET_KEY_PREFIXES = tuple(_KEY_PREFIX_BY_DATASET.values())
_URL_PORT = re.compile(r":(\d+)(?:/|$)")


def parse_namespace(line: str) -> dict[str, Any]:
    """Return the known arguments of a `Namespace(...)` line, which is not a Python literal."""
    constants = {"None": None, "True": True, "False": False}
    return {
        key: quoted or constants.get(literal, literal or None)
        for key, quoted, literal in _PRINTED_ARGUMENT.findall(line)
    }


def select_known_arguments(options: Mapping[str, str]) -> dict[str, Any]:
    """Return the known `options` that have a valid value, as `parse_namespace` would."""
    arguments: dict[str, Any] = {}
    for name, value in options.items():
        if not re.fullmatch(_NAME, name):
            continue
        if name.endswith("ignore_eos"):
            arguments[name] = value.lower() == "true"
        elif name in _DECIMAL_ARGUMENTS:
            if _DECIMAL.fullmatch(value):
                arguments[name] = str(float(value))
        elif (_TEXT if _TEXT_ARGUMENT.fullmatch(name) else _INTEGER).fullmatch(value):
            arguments[name] = value
    return arguments


def parse_client_command(command: Command) -> dict[str, Any]:
    """Return the known arguments of a client `command`, with the defaults of those it omits."""
    defaults = {"request_rate": "inf", "random_input_len": "1024"}
    if command.engine == "sglang":
        defaults |= {"dataset_name": "sharegpt", "random_output_len": "1024"}
        defaults |= {"random_range_ratio": "0", "seed": "1"}
    else:
        dataset = "random" if command.program == "vllm bench serve" else "sharegpt"
        defaults |= {"dataset_name": dataset, "random_output_len": "128", "seed": "0"}
    return select_known_arguments(({} if command.has_variables else defaults) | command.options)


def get_server_port(arguments: Mapping[str, Any]) -> str | None:
    """Return the port to which the client sent its requests, if `arguments` declare it."""
    if url := arguments.get("base_url"):
        return match[1] if (match := _URL_PORT.search(str(url))) else None
    return arguments.get("port")


def select_settings(arguments: Mapping[str, Any], engine: str) -> dict[str, Any]:
    """Return the `arguments` that describe the run. A client prints those of every dataset."""
    dataset = arguments.get("dataset_name")
    prefix = _KEY_PREFIX_BY_DATASET.get(dataset or "")
    settings = {
        key: value
        for key, value in arguments.items()
        if key not in ("port", "base_url")
        and (not key.startswith(_DATASET_KEY_PREFIXES) or (prefix and key.startswith(prefix)))
    }
    path, subset = settings.pop("dataset_path", None), settings.pop("hf_subset", None)
    if dataset in ("hf", "custom") and path:  # These name only a loader.
        name = re.sub(r"(\.jsonl?)?(\?.*)?$", "", str(path)).rstrip("/").rpartition("/")[2]
        settings["dataset_name"] = f"{name}/{subset}" if subset else name
    if engine == "vllm":
        for key in ("input_len", "output_len"):
            if dataset == "random" and (length := settings.pop(key, None)):
                settings[f"random_{key}"] = length
        # In older versions, a ratio of 1 meant fixed lengths. Later versions do not accept it.
        if settings.get("random_range_ratio") == "1.0":
            del settings["random_range_ratio"]
    return settings


def parse_vllm_workload(settings: Mapping[str, Any]) -> tuple[str | None, int | None]:
    """Return the workload name and the fixed output length, for vLLM's generated datasets."""

    def get_setting(name: str) -> Any:
        return settings.get(name, settings.get(name.replace("_", "-")))

    if get_setting("dataset_name") == "prefix_repetition":
        keys = ("prefix_len", "suffix_len", "output_len", "num_prefixes")
        amounts = [str(get_setting(f"prefix_repetition_{key}")) for key in keys]
        if all(map(_INTEGER.fullmatch, amounts)):
            return format_shared_prefix_workload(*map(int, amounts)), None
    lengths = [str(get_setting(name)) for name in ("random_input_len", "random_output_len")]
    if not all(map(str.isdecimal, lengths)) or get_setting("dataset_name") not in (None, "random"):
        return None, None
    workload, is_fixed = "random {}/{}".format(*lengths), True
    for name, label in (("random_range_ratio", "range"), ("random_prefix_len", "prefix")):
        if (value := str(get_setting(name) or 0)) not in ("0", "0.0"):
            workload += f" {label} {value}"
            is_fixed = is_fixed and label != "range"
    return workload, int(lengths[1]) if is_fixed else None


def parse_sglang_workload(settings: Document) -> tuple[str | None, int | None]:
    """Return the workload name and the fixed output length, for ShareGPT and random datasets.

    SGLang writes lengths for every dataset, so the others are identified by their mean lengths.
    """
    dataset = settings.text("dataset_name")
    if dataset == "sharegpt":
        length = settings.get_integer("sharegpt_output_len")
        workload = f"sharegpt output {length}" if length else "sharegpt"
        return workload, length
    lengths = settings.get_integer("random_input_len"), settings.get_integer("random_output_len")
    if dataset not in ("random", "random-ids") or None in lengths:
        return None, None
    workload, ratio = "random {}/{}".format(*lengths), settings.number("random_range_ratio")
    if ratio == 1:  # Lengths range from `ratio` times the configured length to that length.
        return workload, lengths[1]
    return workload if ratio is None else f"{workload} from {ratio:.0%}", None


def format_shared_prefix_workload(
    prefix_length: int | None,
    question_length: int | None,
    output_length: int | None,
    group_count: int | None,
) -> str | None:
    """Return a name such as `shared prefix 2048+128 output 256 in 64 groups`."""
    if prefix_length is None or question_length is None:
        return None
    workload = f"shared prefix {prefix_length}+{question_length}"
    if output_length:
        workload += f" output {output_length}"
    return f"{workload} in {group_count} groups" if (group_count or 0) > 1 else workload
