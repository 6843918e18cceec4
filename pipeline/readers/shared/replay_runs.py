"""Grouping of a replay's requests, summary and snapshots into one run, by directory."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.ids import stable_id
from pipeline.producers import mb5_layout
from pipeline.readers.identity import identify, split_identity
from pipeline.readers.parsing.json_documents import BadRecordError, Document, read_documents
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.directory_runs import PRECEDENCE
from pipeline.readers.shared.request_metrics import MetricValues

_DEFAULT_FILE_STEMS = ("replay_metrics", "summary")


def compute_run_id(directory: Path, name: str = "") -> str:
    """Return the id of the run `name`. The directories of one MB5 run give the same id."""
    layout = mb5_layout.parse_directory_name(directory.name)
    return stable_id(str(directory.with_name(layout.run_name) if layout else directory), name)


def add_partial_run(source: Source, output: ReaderOutput, role: str, tool: str = "replay") -> str:
    """Add `source` to the run of its directory as a file of `role`, and return the run id."""
    directory, directory_names = source.path.parent, source.folders
    id_directory = Path(source.id_directory)
    if directory.name == mb5_layout.SNAPSHOT_DIRECTORY:
        directory, directory_names = directory.parent, directory_names[:-1]
        id_directory = id_directory.parent
    # `a.jsonl` and `a.summary.json` are one run, and a sibling `b.jsonl` is another.
    name = source.stem.removesuffix(".summary")
    if role == "snapshots" or name in _DEFAULT_FILE_STEMS:
        name = ""
    run_id = compute_run_id(id_directory, name)

    if layout := mb5_layout.parse_directory_name(directory.name):
        suffix = f"/{name}" if name else ""
        # A nightly job may reuse one tag and write each sweep to a dated directory.
        is_tag_dated = split_identity([layout.tag]).sweep
        date = None if is_tag_dated else split_identity(directory_names[:-1]).sweep
        prefix = f"{date}_" if date else ""
        run = PartialRun(
            sweep=prefix + layout.tag,
            config=layout.config + suffix,
            rep=layout.rep,
            tagged_config=prefix + layout.tagged_config + suffix,
            is_tag_guessed=layout.is_tag_guessed,
            folder=str(directory.parent),
        )
    else:
        identity = identify(directory_names, name)
        run = PartialRun(**vars(identity), folder=str(directory), is_observer=role == "snapshots")
    run.tool, run.piece, run.precedence = tool, f"{role}:{source.stem}", PRECEDENCE[role]
    output.add_partial_run(source, run_id, run)
    return run_id


def read_summaries(
    sources: Sequence[Source],
    output: ReaderOutput,
    parse_metrics: Callable[[Document], MetricValues],
    tool: str = "replay",
) -> None:
    """Add the metrics that `parse_metrics` returns for the single summary of each file."""
    summarized_sources: set[Source] = set()

    def read_summary(source: Source, summary: Document) -> None:
        if source in summarized_sources:
            raise BadRecordError("the file contains more than one summary")
        metrics = parse_metrics(summary)
        summarized_sources.add(source)
        output.add_figures(source, add_partial_run(source, output, "summary", tool), metrics)

    read_documents(sources, output, read_summary)
