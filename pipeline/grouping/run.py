"""A run while it is grouped: the facts of its files, and the dimensions that each step adds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import msgspec

from pipeline.grouping.names import EMPTY_NAME, Name
from pipeline.grouping.times import PathTime

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

Labels = dict[str, str]  # Runs share these objects, so a step replaces one instead of changing it.


class Run(msgspec.Struct, eq=False, gc=False):
    """The columns of `run_facts`, in order, followed by what the steps derive."""

    run_id: str
    origin: str
    path: str = ""  # Below `origin`, without the file's extension.
    source_id: str = ""
    source_path: str = ""
    line: int | None = None
    tool: str = ""
    model: str | None = None
    tokenizer: str | None = None
    sweep: str | None = None
    rep: int | None = None
    workload: str | None = None
    started_us: int | None = None
    started_s: float | None = None
    ended_s: float | None = None
    request_rate: float | None = None
    concurrency: int | None = None
    request_count: int | None = None
    counted_requests: int | None = None  # Sent, or else completed.
    success_count: int | None = None
    is_count_undeclared: bool = False  # The format records no request count.
    fixed_output_tokens: int | None = None
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    throughput: float | None = None
    token_latency_s: float | None = None
    gpu_count: int | None = None
    gpu_type: str | None = None
    engine: str | None = None
    engine_version: str | None = None
    is_warmup: bool = False
    is_recording: bool = False  # It has snapshots, and no result.
    sweep_directory: str | None = None  # Set if an MB5 directory name gives the config.
    redacted_digest: str | None = None
    labels: Labels = {}
    launch_settings: Labels | None = None
    rule_labels: Labels = {}

    model_key: str | None = None
    name: Name = EMPTY_NAME
    is_name_declared: bool = False  # By a rule or by the MB5 layout.
    is_origin_shared: bool = False  # A rule sets the config, which is one system in every origin.
    repetition_marker: str = ""  # The words that call the run a repetition.
    times: list[PathTime] = []
    sweep_words: str = ""
    workload_words: str = ""
    load_words: str = ""
    dataset: str | None = None
    declared_input_length: int | None = None
    declared_output_length: int | None = None
    path_time_s: float | None = None  # The time in the path of a run whose files have none.
    sweep_s: float | None = None
    is_sweep_named: bool = False
    input_length: int | None = None
    output_length: int | None = None
    effective_concurrency: int | None = None
    load_variant: str | None = None
    settings: Labels = {}
    tag: Name = EMPTY_NAME  # What a free-text label says beyond the load and lengths.
    is_tag_in_name: bool = False
    suffix: str = ""  # The settings that separate it from other runs of its name.
    rerun_suffix: str = ""
    is_auxiliary: bool = False
    workload_group: str | None = None
    experiment: str = ""
    system_group: str = ""

    @property
    def base_config(self) -> str:
        """The name that the path gives, or else that of the ingested directory."""
        text = self.name.text
        if self.is_tag_in_name:
            text = text.removesuffix(self.tag.text).rstrip("/")
        return text or self.origin.rpartition("/")[2]

    @property
    def system_name(self) -> str:
        """The name, with the settings that separate the run from others of that name."""
        name = self.name.text or self.base_config
        return f"{name}/{self.suffix}" if self.suffix else name

    @property
    def config(self) -> str:
        """`system_name`, with the suffix of a rerun that disagrees with the newest."""
        return f"{self.system_name}/{self.rerun_suffix}" if self.rerun_suffix else self.system_name

    @property
    def time_s(self) -> float | None:
        """When the run started, according to its files or else to its path."""
        return self.path_time_s if self.started_s is None else self.started_s

    @property
    def scope(self) -> tuple[str | None, str | None]:
        """Only runs of one scope influence each other's config, workload and sweep."""
        return None if self.is_origin_shared else self.origin, self.model_key

    @property
    def load(self) -> tuple[float | None, int | None, int | None, str | None]:
        """The load, which includes the request count only where that limits the concurrency."""
        return self.request_rate, self.concurrency, self.effective_concurrency, self.load_variant


def group_by(items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the items of each key, in their original order."""
    groups = defaultdict(list)
    for item in items:
        groups[get_key(item)].append(item)
    return groups
