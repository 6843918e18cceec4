"""Conversion of an AIPerf summary's `input_config` to columns of `runs`.

Up to 0.8 it has the sections `input` and `loadgen`; later, lists of `datasets` and `phases`.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline.readers.parsing.json_documents import Document
from pipeline.readers.parsing.source import SkipFileError
from pipeline.secrets import redact_text, safe_labels

# Dataset settings, other than the mean lengths, that are part of the workload name.
WORKLOAD_SETTINGS = (
    *("prefix_prompt", "prefix_prompts", "turn", "turns", "image", "images", "audio", "video"),
    *("batch_size", "random_range_ratio", "synthesis"),
)
ENDPOINT_LABELS = ("type", "streaming", "use_server_token_count")
ARRIVAL_KEYS = ("type", "arrival_pattern", "request_rate_mode")
RATE_KEYS = ("rate", "request_rate", "user_centric_rate")


def parse_run_settings(summary: Document, directory: Path) -> dict[str, Any]:
    """Return the model, load, workload and label columns of the summary in `directory`.

    Raises:
        SkipFileError: The summary covers a warm-up phase or duplicates the run's summary.
    """
    config = summary.get_object("input_config")
    endpoint = config.get_object("endpoint")
    load = _select_load_section(config, directory)
    dataset = next(_iterate_children(config, "datasets"), config.get_object("input"))
    model_names = [
        model.text("name") for model in _iterate_children(config.get_object("models"), "items")
    ]
    concurrency = load.get_integer("concurrency")
    user_count = load.get_integer("users") or load.get_integer("num_users")
    arrival_pattern = next(filter(None, map(load.text, ARRIVAL_KEYS)), None)
    labels = {
        **{f"endpoint_{key}": endpoint.values.get(key) for key in ENDPOINT_LABELS},
        "arrival_pattern": "user_centric" if user_count else arrival_pattern,
        "users": user_count if concurrency and concurrency != user_count else None,
        "aiperf_version": summary.text("aiperf_version"),
        "was_cancelled": summary.values.get("was_cancelled") is True or None,
        "interrupted": summary.values.get("is_complete") is False or None,
    }
    return {
        "model": redact_text(
            ",".join(map(str, model_names or endpoint.get_list("model_names") or ()))
        )
        or None,
        "tokenizer": config.find_text("tokenizer", "name"),
        "concurrency": concurrency or user_count,  # A user has at most one request in flight.
        "request_rate": next(filter(None, map(load.number, RATE_KEYS)), None),
        "request_count": _parse_request_count(load, dataset),
        "labels": safe_labels(labels),
        **_parse_workload(dataset, _parse_extra_inputs(dataset) | _parse_extra_inputs(endpoint)),
    }


def _select_load_section(config: Document, directory: Path) -> Document:
    """Return the section that defines the load. It is empty for a summary of several phases."""
    phases = {phase.text("name"): phase for phase in _iterate_children(config, "phases")}
    profiling_phases = [phase for phase in phases.values() if _is_profiling(phase)]
    if directory.parent.name == "phases" and (directory_phase := phases.get(directory.name)):
        if not _is_profiling(directory_phase):
            raise SkipFileError("AIPerf's summary of a warm-up")
        if len(profiling_phases) == 1:
            raise SkipFileError(
                "AIPerf's summary of the only phase, which duplicates the run's summary"
            )
        return directory_phase
    return profiling_phases[0] if len(profiling_phases) == 1 else config.get_object("loadgen")


def _parse_request_count(load: Document, dataset: Document) -> int | None:
    """Return the request limit, or None if a duration, session count or trace can end the run."""
    other_limits = (
        *map(load.values.get, ("duration", "benchmark_duration", "sessions")),
        dataset.get_object("conversation").values.get("num"),
        dataset.values.get("fixed_schedule"),
    )
    if any(other_limits):
        return None
    return load.get_integer("requests") or load.get_integer("request_count")


def _iterate_children(parent: Document, key: str) -> Iterator[Document]:
    return (Document(item, parent.line, f"{key}.") for item in parent.get_list(key) or ())


def _is_profiling(phase: Document) -> bool:
    return (phase.text("kind") or phase.text("name")) != "warmup"


def _parse_extra_inputs(section: Document) -> dict[str, Any]:
    extra = section.values.get("extra")
    if isinstance(extra, list):
        return {str(pair[0]): pair[-1] for pair in extra if isinstance(pair, list) and pair}
    return section.get_object("extra").values


def _parse_workload(dataset: Document, extra: dict[str, Any]) -> dict[str, Any]:
    prompts = dataset.get_object("prompts" if "prompts" in dataset.values else "prompt")
    settings = dataset.values | dataset.get_object("conversation").values | prompts.values
    input_length = _format_length_distribution(settings.get("isl", settings.get("input_tokens")))
    output_length = _format_length_distribution(settings.get("osl", settings.get("output_tokens")))
    file = dataset.text("path") or dataset.text("file")
    name = dataset.text("dataset") or dataset.text("public_dataset")
    if name or file:
        name_parts = [redact_text(name or PurePosixPath(file or "").stem).lower()]
        name_parts += [f"output {output_length}"] if output_length else []
    elif input_length and output_length and "sequence_distribution" not in settings:
        name_parts = ["random", f"{input_length}/{output_length}"]
    else:
        return {}
    for key in WORKLOAD_SETTINGS:
        name_parts += [
            f"{path}={number:g}" for path, number in _flatten_numbers(settings.get(key), key)
        ]
    is_eos_suppressed = extra.get("ignore_eos") in (True, "true") or (
        str(extra.get("min_tokens")) == output_length
    )
    is_fixed = (
        is_eos_suppressed and output_length.isdecimal() and not settings.get("random_range_ratio")
    )
    return {
        "workload": " ".join(name_parts),
        "fixed_output_tokens": int(output_length) if is_fixed else None,
    }


def _format_length_distribution(distribution: object) -> str:
    """Return `128` or `128(stddev=16)`, or an empty string if no mean is declared."""
    numbers = dict(_flatten_numbers(distribution, ""))
    mean = numbers.pop("", None) or numbers.pop("mean", None) or numbers.pop("value", None)
    parameters = ",".join(f"{name}={number:g}" for name, number in numbers.items())
    suffix = f"({parameters})" if parameters else ""
    return f"{mean:.9g}{suffix}" if mean else ""


def _flatten_numbers(setting: object, path: str) -> Iterator[tuple[str, float]]:
    """Yield numbers by dotted key, skipping 0 (disabled) and text (possibly a prompt)."""
    if isinstance(setting, dict):
        for key in sorted(setting):
            yield from _flatten_numbers(setting[key], f"{path}.{key}".lstrip("."))
    elif str(setting).replace(".", "", 1).isdecimal() and (number := float(str(setting))):
        yield path, number
