"""Grouping of AIPerf artifact files into runs, and detection of the artifacts to skip."""

import re

from pipeline.readers.parsing.file_head import FileHead, UnknownFormatError
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.shared.directory_runs import DirectoryRun

# With `--profile-export-prefix a`, the files are a.jsonl, a.json and a_server_metrics.jsonl.
_DEFAULT_STEM_PARTS = re.compile(r"^profile_export|_aiperf$|_?server_metrics(?:_export)?$")
_DEFAULT_DIRECTORY = re.compile(
    r"(?P<model>.+)-(?:openai|nim|huggingface|cohere|solido)-[a-z_]+"
    r"(?P<load>-(?:concurrency\d|request_rate\d|users\d|fixed_schedule|user_centric).*)"
)
_SWEEP_DIRECTORY = re.compile(r"(?:concurrency|(?:request_)?rate|users)_\d")
_AGGREGATE_DIRECTORIES = ("aggregate", "sweep_aggregate")


def build_directory_run(source: Source) -> DirectoryRun:
    """Return the run of `source`. Files with the same directory and export prefix share a run."""
    directories = [directory for directory in source.folders if directory != "profile_runs"]
    for index, name in enumerate(directories):
        if match := _DEFAULT_DIRECTORY.fullmatch(name):
            # A sweep's directory is named after its first load only.
            is_sweep = any(map(_SWEEP_DIRECTORY.match, directories[index + 1 :]))
            directories[index] = match["model"] + ("" if is_sweep else match["load"])
    return DirectoryRun(source, "aiperf", _DEFAULT_STEM_PARTS.sub("", source.stem), directories)


def skip_other_artifacts(head: FileHead) -> None:
    """Raise `SkipFileError` for an AIPerf artifact that no reader ingests.

    Raises:
        UnknownFormatError: The file has request records but is not JSON Lines.
    """
    source = head.source
    if source.path.parent.name in _AGGREGATE_DIRECTORIES and "aiperf" in source.stem:
        raise SkipFileError("AIPerf's aggregates, which are derived from its runs")
    is_statistics = head.mentions("endpoint_info", "series") or head.mentions("endpoint_summaries")
    if is_statistics or head.text.startswith("# AIPerf Server Metrics"):
        raise SkipFileError(
            "AIPerf's server statistics, which have no time axis: "
            "export them with --server-metrics-formats jsonl or parquet"
        )
    if source.stem == "inputs" and head.mentions("data", "payloads"):
        raise SkipFileError("AIPerf's prompts, which are never stored")
    if head.mentions("metadata", "start_perf_ns", "payload"):
        raise SkipFileError("AIPerf's raw prompts and responses, which are never stored")
    if head.mentions("metadata", "request_start_ns", "metrics"):
        raise UnknownFormatError("AIPerf's requests, but not one per line: save them as JSON Lines")
    if re.match(r'\{\s*"timeslices"|Timeslice,', head.text):
        raise SkipFileError("AIPerf's time slices, which are derived from its requests")
    if source.stem.endswith("_aiperf") and head.text.startswith("Metric,"):
        raise SkipFileError("AIPerf's summary as CSV, which duplicates the JSON summary")
