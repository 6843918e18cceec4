"""Compact and upgrade parts, and hard-link their files into a new version."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipeline.core.atomic_files import fsync_path
from pipeline.store.integrity import compute_file_checksum
from pipeline.store.manifest import FileChecksum, Manifest, Part, SourceRecord
from pipeline.store.migrations import find_outdated_tables, has_unredacted_rows, migrate_batch
from pipeline.store.parquet_writer import open_table_writer
from pipeline.store.table_scans import build_cast_sql, build_table_scan_sql
from pipeline.store.versions import ORIGINAL_ROWS_PREFIX, Store, Version
from pipeline.tables import TABLES, Table

# Size-tiered compaction: `MERGE_COUNT` parts of one tier are merged, so a row is rewritten only
# a few times.
MERGE_COUNT = 8
FIRST_TIER_BYTES = 256 << 10
MAX_MERGEABLE_BYTES = 8 << 20
ROWS_PER_BATCH = 8192  # A row of `requests` can have kilobytes of inter-token latencies.


@dataclass
class StoredFile:
    """A Parquet file. It has a `checksum` once it is flushed to disk."""

    path: Path
    checksum: FileChecksum | None = None


@dataclass
class PartFile:
    """A `StoredFile` with the rows of a declared table."""

    table: Table
    path: Path
    checksum: FileChecksum | None = None
    is_outdated: bool = False  # Its schema or its redaction is that of an older release.

    def build_scan_sql(self) -> str:
        """Return a query that reads the file with the declared columns."""
        return build_table_scan_sql(self.table, [self.path], is_outdated=self.is_outdated)


@dataclass
class StagedPart:
    """A part of the version being built. Its files are keyed by table name."""

    source_count: int  # Raw files with rows in `original_files`, including obsolete ones.
    original_files: dict[str, PartFile]  # The rows as they were read.
    reassigned_files: dict[str, PartFile] = field(default_factory=dict)
    assignment_digest: str | None = None
    sources: list[SourceRecord] = field(default_factory=list)  # Those whose rows are kept.

    @property
    def size_tier(self) -> int | None:
        """The compaction tier, or None if the part is too large to merge."""
        size_bytes = sum(file.path.stat().st_size for file in self.original_files.values())
        if size_bytes > MAX_MERGEABLE_BYTES:
            return None
        return math.ceil(math.log(max(1, size_bytes / FIRST_TIER_BYTES), MERGE_COUNT))


def load_parts(store: Store, manifest: Manifest) -> dict[int, StagedPart]:
    """Return the parts of a committed version, by part number."""
    version = store.get_version(manifest.version)
    outdated_tables = TABLES if has_unredacted_rows(manifest) else find_outdated_tables(manifest)
    staged_parts = {}
    for number, part in manifest.parts.items():
        staged = StagedPart(part.source_count, {}, assignment_digest=part.assignment_digest)
        for directory_name, checksum in part.files.items():
            name = directory_name.removeprefix(ORIGINAL_ROWS_PREFIX)
            if name in TABLES:
                is_reassigned = ORIGINAL_ROWS_PREFIX + directory_name in part.files
                files = staged.reassigned_files if is_reassigned else staged.original_files
                path = version.get_file_path(directory_name, number)
                files[name] = PartFile(TABLES[name], path, checksum, name in outdated_tables)
        staged_parts[number] = staged
    return staged_parts


class PartCompactor:
    """Writes the new Parquet files of a commit to `output_directory`."""

    def __init__(self, connection: DuckDBPyConnection, output_directory: Path) -> None:
        self._connection = connection
        self._output_directory = output_directory
        self._file_count = 0

    def write_file(self, table: Table, sql: str, *, is_outdated: bool = False) -> PartFile:
        """Write the result of `sql` to a new file with the declared schema of `table`."""
        self._file_count += 1
        path = self._output_directory / f"compacted-{self._file_count}.parquet"
        rows = self._connection.sql(build_cast_sql(table, sql))
        with open_table_writer(table, path) as writer:
            for batch in rows.to_arrow_reader(ROWS_PER_BATCH):
                declared_batch = batch.cast(table.schema)
                writer.write(migrate_batch(declared_batch) if is_outdated else declared_batch)
        return PartFile(table, path)

    def compact_parts(self, parts: dict[int, StagedPart]) -> dict[int, StagedPart]:
        """Drop the rows of deleted and re-read raw files, and merge small parts.

        Every file of the result has the declared schema.
        """
        compacted_parts = {}
        for numbers in _group_by_tier({n: part for n, part in parts.items() if part.sources}):
            part = parts[numbers[0]]
            if len(numbers) == 1 and len(part.sources) == part.source_count:
                self._rewrite_outdated_files(part)
            else:
                part = self._merge_parts([parts[number] for number in numbers])
            compacted_parts[numbers[-1]] = part
            for record in part.sources:
                record.part = numbers[-1]
        return compacted_parts

    def _rewrite_outdated_files(self, part: StagedPart) -> None:
        for files in (part.original_files, part.reassigned_files):
            for name, file in files.items():
                if file.is_outdated:
                    files[name] = self.write_file(
                        file.table, file.build_scan_sql(), is_outdated=True
                    )

    def _merge_parts(self, parts: Sequence[StagedPart]) -> StagedPart:
        records = [record for part in parts for record in part.sources]
        kept_sources = {
            "part_index": [index for index, part in enumerate(parts) for _ in part.sources],
            "source_id": [record.id for record in records],
        }
        self._connection.register("kept_sources", pa.table(kept_sources))
        queries_by_table = defaultdict(list)
        for index, part in enumerate(parts):
            for file in part.original_files.values():
                queries_by_table[file.table].append(
                    f"from ({file.build_scan_sql()}) where source_id in "
                    f"(select source_id from kept_sources where part_index = {index})"
                )
        is_outdated = any(f.is_outdated for part in parts for f in part.original_files.values())
        files = {
            table.name: self.write_file(table, " union all ".join(queries), is_outdated=is_outdated)
            for table, queries in queries_by_table.items()
        }
        return StagedPart(len(records), files, sources=records)


def _group_by_tier(parts: dict[int, StagedPart]) -> Iterator[list[int]]:
    """Yield the part numbers of each full tier together, and every other number alone."""
    numbers_by_tier = defaultdict(list)
    for number, part in parts.items():
        numbers_by_tier[part.size_tier].append(number)
    for tier, numbers in numbers_by_tier.items():
        if tier is not None and len(numbers) >= MERGE_COUNT:
            yield numbers
        else:
            yield from ([number] for number in numbers)


def list_table_paths(parts: Collection[StagedPart], table_name: str) -> list[Path]:
    """Return the paths of the files that hold a table's original rows."""
    return [p.original_files[table_name].path for p in parts if table_name in p.original_files]


def link_part(version: Version, number: int, part: StagedPart) -> Part:
    """Hard-link the part's files into `version`, and return its manifest entry."""
    files = part.original_files | part.reassigned_files
    for name in part.reassigned_files:
        files[ORIGINAL_ROWS_PREFIX + name] = part.original_files[name]
    return Part(part.source_count, link_files(version, number, files), part.assignment_digest)


def link_files(
    version: Version, number: int, files: Mapping[str, PartFile | StoredFile]
) -> dict[str, FileChecksum]:
    """Hard-link `files` into `version` as part `number`, and return their checksums."""
    checksums = {}
    for directory_name, file in files.items():
        path = version.get_file_path(directory_name, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(file.path)
        checksums[directory_name] = file.checksum or flush_file(path)
    return checksums


def flush_file(path: Path) -> FileChecksum:
    """Flush a complete file to disk, and return its checksum."""
    fsync_path(path)
    return compute_file_checksum(path)
