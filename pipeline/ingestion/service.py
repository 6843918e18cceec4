"""`ingest`: update the store from the raw files."""

from __future__ import annotations

import logging
import os
import shutil
import zlib
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Executor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from pipeline import readers, settings
from pipeline.core.defaults import DEFAULT_RAW_DIRECTORY, DEFAULT_STORE_DIRECTORY
from pipeline.core.directory_lock import acquire_write_lock
from pipeline.core.errors import PipelineError, format_error_cause
from pipeline.database import sql_catalog
from pipeline.ids import stable_id
from pipeline.ingestion.change_detection import find_changes
from pipeline.ingestion.executors import ExecutorFactory, ProgressCallback
from pipeline.ingestion.file_listing import list_files
from pipeline.ingestion.roots import (
    check_removal_threshold,
    load_roots,
    relocate_path,
    update_roots,
)
from pipeline.store.integrity import find_corrupt_parts
from pipeline.store.manifest import (
    DERIVED_PART,
    FORMAT,
    BuildFingerprint,
    CorruptManifestError,
    Manifest,
    Root,
    read_header,
    read_manifest,
    restore_manifest,
)
from pipeline.store.redacted_paths import SEPARATOR, restore_paths
from pipeline.store.versions import VIEWS_FILE, Store
from pipeline.tables import PUBLIC_TABLES, SOURCES, TABLES

log = logging.getLogger(__name__)

_LINK_NAMES = (VIEWS_FILE, *(table.name for table in PUBLIC_TABLES))
_GROUPING_MODULES = (
    "core/thresholds.py",
    "store/derivation.py",
    "store/grouped_runs.py",
    "store/path_words.py",
)


@dataclass(frozen=True)
class IngestResult:
    """The result of `ingest`.

    Attributes:
        version: The store's current version number.
        roots: The paths that the store tracks.
        read: The number of files that this call read.
        removed: The number of files that this call removed from the store.
        ingested: The number of files in the store with status `ingested`.
        skipped: The number of files in the store with status `skipped`.
        rejects: The number of rejected records in the store.
        failed: The error message of each file in the store with status `failed`.
    """

    version: int
    roots: tuple[Path, ...]
    read: int
    removed: int
    ingested: int
    skipped: int
    rejects: int
    failed: dict[Path, str]


def ingest(
    *paths: str | Path,
    store: str | Path = DEFAULT_STORE_DIRECTORY,
    config: str | Path | None = None,
    full: bool = False,
    forget: Iterable[str | Path] = (),
    allow_removals: bool = False,
    prune_history: bool = False,
    executor: Executor | None = None,
    processes: bool = False,
    progress: ProgressCallback | None = None,
) -> IngestResult:
    """Read the new and modified files under `paths` and under every path ingested before.

    Args:
        *paths: Directories or files to add. A store that has none uses `data/raw`.
        store: The store directory, which is created if necessary.
        config: The settings file. The store remembers it for later calls.
        full: Read every raw file again, and verify the checksum of every stored file. Rebuild
            a corrupt manifest.
        forget: Previously ingested paths to remove from the store, with their rows.
        allow_removals: Continue when a path has lost more than half of its ingested files.
        prune_history: Drop the points that `history` retains of rotated and overwritten runs.
        executor: Runs the read tasks. Its workers must share this process's file system.
        processes: Allow worker processes, which read thousands of files on all cores. The calling
            script then needs an `if __name__ == "__main__"` guard.
        progress: Called with the number of bytes read so far and the total to read.

    Returns:
        The new state. An unreadable file is listed in `failed`; the other files are committed.

    Raises:
        PipelineError: A path or the settings are invalid, too many files are missing, or the store
            cannot be written. No row has been added or removed.
    """
    opened_store = Store(store)
    added_paths = [Path(path) for path in paths]
    forgotten_paths = [Path(path) for path in forget]
    opened_store.check_name_conflicts(_LINK_NAMES)
    if any(path.resolve().is_relative_to(opened_store.path) for path in added_paths):
        raise PipelineError(f"raw files cannot be inside the store {opened_store.path}")
    if opened_store.find_current_version() is None:
        if not added_paths and not Path(DEFAULT_RAW_DIRECTORY).exists():
            raise PipelineError(
                f"{DEFAULT_RAW_DIRECTORY} does not exist: pass the directory that contains your "
                "results, or run `python -m pipeline example` to generate synthetic results"
            )
        added_paths = added_paths or [Path(DEFAULT_RAW_DIRECTORY)]
        # Validate the paths first, so that a mistyped one does not create an empty store.
        update_roots([], added_paths, forgotten_paths)
    try:
        with acquire_write_lock(opened_store.path):
            try:
                executor_factory = ExecutorFactory(executor, processes, progress)
                manifest = _load_manifest(opened_store, added_paths, full=full)
                return _StoreUpdater(opened_store, manifest, config, executor_factory).update_store(
                    added_paths,
                    forgotten_paths,
                    full=full,
                    allow_removals=allow_removals,
                    prune_history=prune_history,
                )
            finally:
                shutil.rmtree(opened_store.staging_directory, ignore_errors=True)
    except BrokenExecutor as error:
        raise PipelineError(
            "an ingest worker process terminated unexpectedly, possibly out of memory"
        ) from error
    except OSError as error:
        raise PipelineError(
            f"cannot write the store {opened_store.path}: {format_error_cause(error)}"
        ) from error


def _load_manifest(store: Store, added_paths: list[Path], *, full: bool) -> Manifest | None:
    """Return the current manifest, or None if the store must be built from `added_paths`."""
    version = store.find_current_version()
    if version is None:
        return None
    try:
        read_header(version.directory)
        manifest = read_manifest(version.directory)
    except CorruptManifestError as error:
        if not full:
            raise
        if restore_manifest(version.directory):
            log.warning("restored the corrupt manifest of %s from its backup", store.path)
            return _load_manifest(store, added_paths, full=False)
        if not added_paths:
            raise PipelineError(
                f"{version.directory}: the manifest is corrupt and has no usable backup; pass "
                "every raw path, and the settings file, to `ingest --full`"
            ) from error
        log.warning("the manifest of %s is corrupt: rebuilding from the given paths", store.path)
        return None
    restore_paths(manifest)
    return manifest


class _StoreUpdater:
    """One ingest. The caller holds the write lock."""

    def __init__(
        self,
        store: Store,
        previous_manifest: Manifest | None,
        config: str | Path | None,
        executor_factory: ExecutorFactory,
    ) -> None:
        self.store, self.executor_factory = store, executor_factory
        self.version = store.find_current_version() or store.get_version(0)
        self.previous_manifest = previous_manifest
        stored_path = previous_manifest.settings_file if previous_manifest else None
        if previous_manifest and stored_path and not os.path.lexists(stored_path):
            moved_path = relocate_path(stored_path, previous_manifest, store.path)
            stored_path = str(moved_path) if moved_path.is_file() else stored_path
        try:
            self.settings_file = settings.find_settings_file(config, stored_path, must_exist=True)
        except PipelineError:
            self._migrate_without_raw_files(settings.Settings())
            raise
        self.settings = settings.load_settings(self.settings_file)
        for mapping in self.settings.mappings:
            if mapping.name in readers.VERSIONS:
                raise PipelineError(
                    f"{self.settings_file}: mapping name {mapping.name!r} is a built-in format"
                )

    def update_store(
        self,
        added_paths: list[Path],
        forgotten_paths: list[Path],
        *,
        full: bool,
        allow_removals: bool,
        prune_history: bool,
    ) -> IngestResult:
        store, previous = self.store, self.previous_manifest
        store.remove_incomplete_versions(self.version.number)
        previous_roots = load_roots(previous, store.path) if previous else []
        if not (previous_roots or added_paths or forgotten_paths):
            added_paths = [Path(DEFAULT_RAW_DIRECTORY)]
        roots = update_roots(previous_roots, added_paths, forgotten_paths)
        is_ignored = self.settings.is_ignored if self.settings.ignore else None
        listings = list_files(roots, store.path, is_ignored)
        corrupt_parts = (
            find_corrupt_parts(self.version, previous, read_all=full) if previous else set()
        )
        fingerprint = self._compute_fingerprint()
        changes = find_changes(
            roots, listings, previous, fingerprint, corrupt_parts=corrupt_parts, full=full
        )
        _keep_unrestored_records(roots, changes.roots)
        manifest = self._build_manifest(fingerprint, changes.roots)
        if changes.pending_files or corrupt_parts or prune_history or manifest != previous:
            # Imported lazily: loading DuckDB and Arrow takes longer than a no-op ingest.
            from pipeline.ingestion.commit import commit_version
            from pipeline.ingestion.task_runner import read_pending_files

            store.check_link_support()
            parts = read_pending_files(
                store, previous, changes, self.settings, self.executor_factory
            )
            if not allow_removals:
                self._check_removals(roots, changes.roots)
            if corrupt_parts or prune_history or manifest != previous:
                manifest.version += 1
                commit_version(store, manifest, parts, self.settings, prune_history=prune_history)
        store.repair_symlinks(manifest.version, _LINK_NAMES)
        store.remove_old_versions()
        return _build_result(previous, manifest, read_count=len(changes.pending_files))

    def _check_removals(self, roots: list[Root], new_roots: list[Root]) -> None:
        try:
            for root, new_root in zip(roots, new_roots, strict=True):
                check_removal_threshold(root, new_root)
        except PipelineError:
            self._migrate_without_raw_files(self.settings)
            raise

    def _migrate_without_raw_files(self, store_settings: settings.Settings) -> None:
        """Commit the stored rows and labels of an older format, unless a part is corrupt.

        Otherwise a store without its raw files or settings could be migrated only by losing them.
        """
        previous = self.previous_manifest
        if previous is None or previous.format == FORMAT:
            return
        from pipeline.ingestion.commit import commit_version
        from pipeline.store.parts import load_parts

        if find_corrupt_parts(self.version, previous, read_all=False):
            return
        self.store.remove_incomplete_versions(self.version.number)
        self.store.check_link_support()
        # The old reader versions stay, so the raw files are read again if they reappear.
        fingerprint = replace(previous.fingerprint, schema_ids=_get_schema_ids())
        manifest = replace(
            previous, format=FORMAT, version=previous.version + 1, fingerprint=fingerprint
        )
        parts = load_parts(self.store, previous)
        sources_sql = parts[DERIVED_PART].original_files[SOURCES.name].build_scan_sql()
        commit_version(self.store, manifest, parts, store_settings, sources_sql)
        self.store.repair_symlinks(manifest.version, _LINK_NAMES)
        self.store.remove_old_versions()
        log.info("migrated %s from format %d to %d", self.store.path, previous.format, FORMAT)

    def _compute_fingerprint(self) -> BuildFingerprint:
        sql_texts = [
            query.sql
            for directory in ("views", "commit", "aggregates")
            for query in sql_catalog.load_queries(directory).values()
        ]
        return BuildFingerprint(
            reader_versions=readers.VERSIONS,
            mappings_digest=stable_id(self.settings.mappings),
            derivation_digest=stable_id(
                sql_texts,
                sql_catalog.build_macros_sql(),
                _compute_grouping_digest(),
                self.settings.paths,
                self.settings.words,
                self.settings.slo,
            ),
            schema_ids=_get_schema_ids(),
        )

    def _build_manifest(self, fingerprint: BuildFingerprint, roots: list[Root]) -> Manifest:
        return Manifest(
            format=FORMAT,
            version=self.version.number,
            location=str(self.store.path),
            settings_file=str(self.settings_file) if self.settings_file else None,
            fingerprint=fingerprint,
            roots=roots,
            parts=self.previous_manifest.parts if self.previous_manifest else {},
        )


def _keep_unrestored_records(roots: list[Root], new_roots: list[Root]) -> None:
    """Keep the rows of files whose paths are still redacted because a parent is unreadable."""
    for root, new_root in zip(roots, new_roots, strict=True):
        paths = [path for path in new_root.files if SEPARATOR in path and path in root.files]
        new_root.files |= {path: root.files[path] for path in paths}


def _compute_grouping_digest() -> int:
    """Return a checksum of the code, spellings and thresholds that derive `runs`."""
    package = Path(__file__).parents[1]
    paths = [*sorted(package.glob("grouping/*.*")), *(package / name for name in _GROUPING_MODULES)]
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


def _get_schema_ids() -> dict[str, str]:
    return {name: table.schema_id for name, table in TABLES.items()}


def _build_result(previous: Manifest | None, manifest: Manifest, read_count: int) -> IngestResult:
    records = list(manifest.iterate_sources())
    previous_ids = {record.id for record in previous.iterate_sources()} if previous else set()
    return IngestResult(
        version=manifest.version,
        roots=tuple(root.path for root in manifest.roots),
        read=read_count,
        removed=len(previous_ids - {record.id for record in records}),
        ingested=sum(record.status == "ingested" for record in records),
        skipped=sum(record.status == "skipped" for record in records),
        rejects=sum(record.reject_count for record in records),
        failed={
            Path(root.directory, path): record.reason or ""
            for root in manifest.roots
            for path, record in root.files.items()
            if record.status == "failed"
        },
    )
