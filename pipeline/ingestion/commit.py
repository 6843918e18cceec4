"""Build the next store version from its parts, and publish it."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from pipeline.database import sql_catalog
from pipeline.database.connections import open_task_cursor
from pipeline.ingestion.aggregation import load_aggregate_parts, update_aggregates
from pipeline.ingestion.history_retention import write_run_results
from pipeline.secrets.batches import redact_batch
from pipeline.settings import Settings
from pipeline.settings.path_rules import apply_path_rules
from pipeline.store import derivation
from pipeline.store.aggregates import (
    MATERIALIZED_VIEWS,
    RUN_RESULTS,
    compute_definition_digest,
    compute_views_digest,
)
from pipeline.store.connection import build_table_queries, build_views_script
from pipeline.store.manifest import DERIVED_PART, Manifest, Part, write_manifest
from pipeline.store.parquet_writer import open_table_writer, write_query_result
from pipeline.store.parts import (
    PartCompactor,
    PartFile,
    StagedPart,
    StoredFile,
    link_files,
    link_part,
    list_table_paths,
)
from pipeline.store.redacted_paths import DIGEST_PATTERN, redact_manifest
from pipeline.store.table_scans import build_table_scan_sql
from pipeline.store.versions import VIEWS_FILE, Store, Version
from pipeline.tables import GROUPED_TABLES, SOURCES, TABLES, Table


def commit_version(
    store: Store,
    manifest: Manifest,
    parts: dict[int, StagedPart],
    settings: Settings,
    sources_sql: str | None = None,
    *,
    prune_history: bool = False,
) -> None:
    """Write the version and make it current. `manifest.parts` changes from the previous to the new.

    The table `sources` is the result of `sources_sql`. By default it is built from the manifest and
    the path rules in `settings`.
    """
    for record in manifest.iterate_sources():
        if record.part is not None:
            parts[record.part].sources.append(record)
    new_source_ids = {
        record.id for number in parts.keys() - manifest.parts for record in parts[number].sources
    }
    aggregate_parts = load_aggregate_parts(store.get_version(manifest.version - 1), manifest.parts)

    store.staging_directory.mkdir(exist_ok=True)
    with open_task_cursor() as connection:
        compactor = PartCompactor(connection, store.staging_directory)
        parts = compactor.compact_parts(parts)
        if sources_sql is None:
            sources = _build_sources_table(manifest, settings)
        else:
            sources = connection.sql(sources_sql).to_arrow_table().cast(SOURCES.schema)
        redacted_batches = map(redact_batch, sources.to_batches())
        connection.register(
            "redacted_sources", pa.Table.from_batches(redacted_batches, SOURCES.schema)
        )

        def build_original_rows_sql(table: Table) -> str:
            if table is SOURCES:
                return "from redacted_sources"
            return build_table_scan_sql(table, list_table_paths(parts.values(), table.name))

        derivation.derive_runs(connection, build_original_rows_sql, settings.words)
        digests = derivation.compute_assignment_digests(connection, manifest.iterate_sources())
        for number, part in parts.items():
            _apply_row_assignments(compactor, part, digests.get(number))
        aggregate_parts = update_aggregates(
            connection, parts, new_source_ids, aggregate_parts, store.staging_directory
        )
        derived_files = {
            table.name: compactor.write_file(table, f"from {table.name}")
            for table in (SOURCES, *GROUPED_TABLES)
        }
    # A table without rows gets an empty file, so that a glob over its directory works.
    for name, table in TABLES.items():
        if name not in derived_files and not list_table_paths(parts.values(), name):
            derived_files[name] = PartFile(table, store.staging_directory / f"empty-{name}.parquet")
            with open_table_writer(table, derived_files[name].path):
                pass
    parts[DERIVED_PART] = StagedPart(0, derived_files)

    staged = Version(manifest.version, store.staging_directory / "version")
    manifest.parts = {number: link_part(staged, number, parts[number]) for number in sorted(parts)}
    for number, aggregate_part in enumerate(aggregate_parts, start=max(parts) + 1):
        checksums = link_files(staged, number, aggregate_part.files)
        manifest.parts[number] = Part(
            aggregate_part.run_count, checksums, compute_definition_digest()
        )
    _store_materialized_views(staged, manifest, store.staging_directory)
    _store_run_results(store, staged, manifest, prune_history=prune_history)
    write_manifest(staged.directory, redact_manifest(manifest))
    relative_directory = store.get_version(manifest.version).directory.relative_to(store.path)
    script = build_views_script(Version(manifest.version, relative_directory), manifest, settings)
    (staged.directory / VIEWS_FILE).write_text(script, encoding="utf-8")
    store.publish_version(staged)


def _store_materialized_views(staged: Version, manifest: Manifest, output_directory: Path) -> None:
    """Compute `MATERIALIZED_VIEWS` from the staged files, and add them to `DERIVED_PART`."""
    files = {name: StoredFile(output_directory / f"{name}.parquet") for name in MATERIALIZED_VIEWS}
    with open_task_cursor() as cursor:
        _declare_views(cursor, files, staged, manifest)
        for name, file in files.items():
            write_query_result(cursor, f"from {name}", file.path)
    part = manifest.parts[DERIVED_PART]
    part.files |= link_files(staged, DERIVED_PART, files)
    part.assignment_digest = compute_views_digest()


def _store_run_results(
    store: Store, staged: Version, manifest: Manifest, *, prune_history: bool
) -> None:
    file = StoredFile(store.staging_directory / f"{RUN_RESULTS}.parquet")
    with open_task_cursor() as cursor:
        _declare_views(cursor, [RUN_RESULTS], staged, manifest)
        write_run_results(cursor, store, manifest, file.path, prune_history=prune_history)
    manifest.parts[DERIVED_PART].files |= link_files(staged, DERIVED_PART, {RUN_RESULTS: file})


def _declare_views(
    cursor: DuckDBPyConnection, names: Iterable[str], staged: Version, manifest: Manifest
) -> None:
    """Declare the named views and their dependencies, over the files of the staged version."""
    stored_queries = build_table_queries(staged, manifest)
    queries = sql_catalog.load_queries() | {
        name: sql_catalog.Query(name, sql) for name, sql in stored_queries.items()
    }
    for query in sql_catalog.sort_queries(names, queries):
        cursor.execute(query.build_deferred_view_sql("temp view"))


def _build_sources_table(manifest: Manifest, settings: Settings) -> pa.Table:
    locations = [(root.directory, path) for root in manifest.roots for path in root.files]
    records = list(manifest.iterate_sources())
    columns = {
        "source_id": [record.id for record in records],
        "root": [root for root, _ in locations],
        "path": pc.replace_substring_regex(
            pa.array([path for _, path in locations], pa.string()), DIGEST_PATTERN, ""
        ),
        "format": [record.format for record in records],
        "status": [record.status for record in records],
        "reason": [record.reason for record in records],
        "size_bytes": [record.size_bytes for record in records],
        "row_count": [record.row_count for record in records],
        "reject_count": [record.reject_count for record in records],
        "earliest_at": [record.earliest_us for record in records],
        "latest_at": [record.latest_us for record in records],
        "labels": apply_path_rules(settings.paths, locations),
    }
    return pa.table(columns, SOURCES.schema)


def _apply_row_assignments(compactor: PartCompactor, part: StagedPart, digest: str | None) -> None:
    """Hide duplicates and assign snapshots to runs, if the part's assignment `digest` changed."""
    if digest != part.assignment_digest:
        part.assignment_digest = digest
        part.reassigned_files = {
            name: compactor.write_file(
                file.table, derivation.build_reassignment_sql(file.table, file.build_scan_sql())
            )
            for name, file in part.original_files.items()
            if digest and derivation.is_reassignable(file.table)
        }
