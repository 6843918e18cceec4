"""The manifest: the inputs that a store version was built from, and its Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from pipeline.core.atomic_files import replace_atomically
from pipeline.core.errors import PipelineError, format_error_cause

T = TypeVar("T")

FORMAT = 3
FILE_NAME = "manifest.json"
BACKUP_FILE_NAME = "manifest.backup.json"

# The part that holds `runs`, `sources` and the empty tables. Every commit rewrites it.
DERIVED_PART = 0


class CorruptManifestError(PipelineError):
    """A version's manifest is missing or cannot be decoded."""


class SourceRecord(msgspec.Struct, array_like=True, gc=False):
    """The state of a raw file when it was last read. Stored by position: append new fields."""

    id: str
    size_bytes: int | None
    mtime_ns: int | None
    status: str = "ingested"
    format: str | None = None
    reason: str | None = None
    is_retryable: bool = False  # The error is transient: retry even if the file is unchanged.
    part: int | None = None
    row_count: int = 0
    reject_count: int = 0
    earliest_us: int | None = None
    latest_us: int | None = None
    ctime_ns: int | None = None
    head_crc32: int | None = None  # Identifies the file in a moved root, and its copies.
    is_named_as_copy: bool = False  # Its status depends on the file that it may be a copy of.


class Root(msgspec.Struct):
    """An ingested path, and its source records by relative path."""

    directory: str = msgspec.field(name="folder")
    file_name: str | None = msgspec.field(name="only_file", default=None)  # If the root is a file.
    files: dict[str, SourceRecord] = {}
    initial_directory: str | None = None  # Set if the ids derive from another path.
    shared_origin: str | None = None  # Set if the root was added as a copy of another root.

    @property
    def id_directory(self) -> str:
        """The path from which source ids and run ids are derived. A move does not change it."""
        return self.initial_directory or self.directory

    @property
    def origin(self) -> str:
        """The value of `runs.origin`, which a root shares with its copies."""
        return self.shared_origin or self.id_directory

    @property
    def path(self) -> Path:
        """The directory or file that was passed to `ingest`."""
        return Path(self.directory, self.file_name or "")


class FileChecksum(msgspec.Struct, array_like=True):
    """The size, modification time and CRC-32 of a Parquet file."""

    size_bytes: int
    mtime_ns: int
    crc32: int


class Part(msgspec.Struct):
    """The rows of a group of raw files. `files` has one Parquet file per table directory."""

    source_count: int
    files: dict[str, FileChecksum]
    # Digest of the row assignments that were applied to this part.
    assignment_digest: str | None = msgspec.field(name="placements", default=None)


class BuildFingerprint(msgspec.Struct):
    """Every input of a store version other than the raw files."""

    reader_versions: dict[str, int] = msgspec.field(name="readers")
    mappings_digest: str = msgspec.field(name="mappings")
    derivation_digest: str = msgspec.field(name="derivation")  # Code, rules and SLO limits.
    # By table name. All files of a table in one version have the same schema. Absent in format 1.
    schema_ids: dict[str, str] = {}


class ManifestHeader(msgspec.Struct):
    """The fields that `connect` needs. Decoding it skips the source records."""

    format: int
    version: int
    settings_file: str | None
    fingerprint: BuildFingerprint = msgspec.field(name="recipe")
    parts: dict[int, Part]


class Manifest(ManifestHeader):
    """The complete manifest. `location` is the store's path when the version was written."""

    location: str
    roots: list[Root]

    def iterate_sources(self) -> Iterator[SourceRecord]:
        """Yield the source records of all roots."""
        for root in self.roots:
            yield from root.files.values()


class _FormatField(msgspec.Struct):
    format: int


def read_header(directory: Path) -> ManifestHeader:
    """Read the header of a version's manifest, and reject a format newer than `FORMAT`."""
    path = directory / FILE_NAME
    store_format = _decode_file(path, _FormatField).format
    if store_format > FORMAT:
        raise PipelineError(
            f"{path}: the store has format {store_format}, and this release supports "
            f"formats up to {FORMAT}. Upgrade benchlake, or use another --store"
        )
    return _decode_file(path, ManifestHeader)


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest in a version directory."""
    return _decode_file(directory / FILE_NAME, Manifest)


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write the manifest and its backup to a version directory."""
    content = msgspec.json.encode(manifest)
    for name in (FILE_NAME, BACKUP_FILE_NAME):
        (directory / name).write_bytes(content)


def restore_manifest(directory: Path) -> bool:
    """Replace a version's manifest with its backup. Return False if that is corrupt too."""
    try:
        manifest = _decode_file(directory / BACKUP_FILE_NAME, Manifest)
    except CorruptManifestError:
        return False
    with replace_atomically(directory / FILE_NAME) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(manifest))
    return True


def _decode_file(path: Path, struct_type: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=struct_type)
    except (FileNotFoundError, UnicodeDecodeError, msgspec.MsgspecError) as error:
        raise CorruptManifestError(
            f"{path}: {format_error_cause(error)}; run `ingest --full` to rebuild the manifest"
        ) from error
    except OSError as error:
        raise PipelineError(f"{path}: {format_error_cause(error)}") from error
