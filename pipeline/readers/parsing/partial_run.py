"""The typed record of what one file reports about a run."""

from datetime import datetime

import msgspec


class PartialRun(msgspec.Struct, kw_only=True, gc=False):
    """A row of `_partial_runs` without its ids. `tables/serving.py` documents the columns."""

    tool: str | None = None
    model: str | None = None
    sweep: str | None = None
    config: str | None = None
    rep: int | None = None
    workload: str | None = None
    labels: dict[str, str] | None = None
    started_at: datetime | None = None
    request_rate: float | None = None
    concurrency: int | None = None
    gpu_count: int | None = None
    gpu_type: str | None = None
    engine: str | None = None
    engine_version: str | None = None
    fixed_output_tokens: int | None = None
    is_warmup: bool | None = None
    request_count: int | None = None
    ended_at: datetime | None = None
    piece: str | None = None
    precedence: int | None = None
    folder: str | None = None
    is_observer: bool | None = None
    tagged_config: str | None = None
    is_tag_guessed: bool | None = None
    stage_key: str | None = None
    is_stage: bool | None = None
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    redacted_digest: str | None = None
    launch_settings: dict[str, str] | None = None
    tokenizer: str | None = None
    line: int | None = None
    result_path: str | None = None
