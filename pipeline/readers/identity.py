"""The part of a run's identity that its file path gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.grouping.lexer import split_text
from pipeline.grouping.names import build_name, select_fields
from pipeline.grouping.times import extract_times


@dataclass(frozen=True)
class Identity:
    """The run columns that a path gives without the file's content."""

    config: str
    rep: int | None = None
    sweep: str | None = None


def identify(folders: Sequence[str], name: str = "") -> Identity:
    """Return the whole path as `config`. Each commit divides it into the run's dimensions.

    Args:
        folders: The directory names below the ingest root.
        name: The file name without its extension.
    """
    return Identity("/".join((*folders, name)))


def split_identity(directory_names: Sequence[str], name: str = "") -> Identity:
    """Separate the times and repetition markers of a path that is not grouped as a whole.

    Returns:
        For `tp4/2026-05-27/rep2/result`: config `tp4`, sweep `2026-05-27` and repetition 2.
    """
    path, times = extract_times("/".join((*directory_names, name)))
    components, rep = [], None
    for fields in map(split_text, path.split("/")):
        removed = {index for index, field in enumerate(fields) if field.kind == "time"}
        for index, field in enumerate(fields):
            if field.is_repetition_marker:
                removed.add(index)
                rep = int(field.amount or 0)
        components.append(select_fields(fields, removed))
    if len(components[-1]) == 1 and components[-1][0].field.is_generic:
        components.pop()
    sweep = "_".join(time.text for time in times if time.is_in_directory)
    return Identity(build_name(components).text, rep, sweep or None)
