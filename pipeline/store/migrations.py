"""Support for stores of an older format. Nothing here needs the raw files.

`connect` migrates such a store in memory, without writing to it. A commit migrates it on disk: it
rewrites the files of `find_outdated_tables` and derives `runs` again. Both redact format 1 rows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pipeline.database.quoting import quote_literal
from pipeline.store import derivation
from pipeline.store.manifest import ManifestHeader, read_manifest
from pipeline.store.table_scans import build_table_scan_sql
from pipeline.store.versions import Version
from pipeline.tables import GROUPED_TABLES, PARTIAL_RUNS, PUBLIC_TABLES, SOURCES, TABLES, Table

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

# A format 1 manifest has no `schema_ids`, because that format has one schema per table.
FORMAT_1_SCHEMA_IDS = {
    "sources": "l7f2keksfztl",
    "rejects": "wgurd4yk5djp",
    "runs": "3w4bwqceku3x",
    "reported_metrics": "25p6m4hfmwnt",
    "requests": "kfa4rqrt2axt",
    "kv_snapshots": "nhgxvlr3h4i5",
    "kernels": "fdrzqexepoc2",
    "runtime_calls": "yqbataffncdg",
    "answers": "gvbsi4ouehm2",
    "worker_samples": "vkjyns2zyfpb",
    "_partial_runs": "z7xwohstrck7",
}

# Format 1 stored the error bodies of vLLM's Rust client as this label. They can quote prompts.
_ERROR_BODIES_LABEL = "failed_requests"


def has_unredacted_rows(header: ManifestHeader) -> bool:
    """Return whether the version's rows must pass through `migrate_batch`."""
    return header.format == 1


def migrate_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Remove the secrets and error bodies from stored rows that have their table's schema."""
    # Imported lazily: connecting to a current store needs neither Arrow nor the patterns.
    import pyarrow as pa

    from pipeline.secrets.batches import redact_batch

    if batch.schema == PARTIAL_RUNS.schema:
        index = batch.schema.get_field_index("labels")
        labels = [
            entries and [entry for entry in entries if entry[0] != _ERROR_BODIES_LABEL]
            for entries in batch[index].to_pylist()
        ]
        field = batch.schema.field(index)
        batch = batch.set_column(index, field, pa.array(labels, field.type))
    return redact_batch(batch)


def find_outdated_tables(header: ManifestHeader) -> set[str]:
    """Return the names of the tables whose stored schema differs from their declaration."""
    schema_ids = FORMAT_1_SCHEMA_IDS if header.format == 1 else header.fingerprint.schema_ids
    return {name for name, table in TABLES.items() if schema_ids.get(name) != table.schema_id}


def migrate_in_memory(connection: DuckDBPyConnection, version: Version) -> dict[str, str]:
    """Derive `runs` with the current code, into the schema `_migrated` of `connection`.

    Returns:
        The query that replaces each affected table, by table name.
    """
    manifest = read_manifest(version.directory)
    outdated_tables = find_outdated_tables(manifest)

    def build_scan_sql(table: Table, *, original: bool) -> str:
        paths = version.list_table_files(table.name, manifest.parts, original=original)
        return build_table_scan_sql(table, paths, is_outdated=table.name in outdated_tables)

    def build_original_rows_sql(table: Table) -> str:
        if table in (SOURCES, PARTIAL_RUNS):
            return f"from _migrated.{table.name}"
        return build_scan_sql(table, original=True)

    # The intermediate tables are temporary, so closing the cursor drops them.
    with connection.cursor() as cursor:
        cursor.execute("set enable_progress_bar = false")
        cursor.execute("create schema _migrated")
        for table in (SOURCES, PARTIAL_RUNS):
            _create_migrated_table(cursor, table, build_scan_sql(table, original=True))
        derivation.derive_runs(cursor, build_original_rows_sql, ())
        digests = derivation.compute_assignment_digests(cursor, manifest.iterate_sources())
        for name in ("row_assignments", *(table.name for table in GROUPED_TABLES)):
            cursor.execute(f"create table _migrated.{name} as from temp.{name}")

    migrated_tables = (SOURCES, *GROUPED_TABLES)
    queries = {table.name: f"from _migrated.{table.name}" for table in migrated_tables}
    # The stored rows must agree with the new `runs` on duplicates and recordings.
    if any(digests.get(n) != part.assignment_digest for n, part in manifest.parts.items()):
        for table in filter(derivation.is_reassignable, PUBLIC_TABLES):
            queries[table.name] = derivation.build_reassignment_sql(
                table, build_original_rows_sql(table), "_migrated.row_assignments"
            )
    for table in PUBLIC_TABLES if has_unredacted_rows(manifest) else ():
        if table not in migrated_tables and version.list_table_files(table.name, manifest.parts):
            sql = queries.get(table.name) or build_scan_sql(table, original=False)
            queries[table.name] = _build_redacted_rows_sql(connection, table, sql)
    return queries


def _create_migrated_table(cursor: DuckDBPyConnection, table: Table, sql: str) -> None:
    import pyarrow as pa

    batches = cursor.sql(sql).to_arrow_table().cast(table.schema).to_batches()
    rows = pa.Table.from_batches(map(migrate_batch, batches), table.schema)
    cursor.register("migrated_rows", rows)
    cursor.execute(f"create table _migrated.{table.name} as from migrated_rows")
    cursor.unregister("migrated_rows")


def _build_redacted_rows_sql(connection: DuckDBPyConnection, table: Table, sql: str) -> str:
    """Return `sql` with its secrets replaced, for a table too large to copy into memory."""
    from pipeline.secrets.batches import find_redactions, list_text_columns
    from pipeline.secrets.values import CANDIDATE_PATTERN

    names = list_text_columns(table.schema)
    selections = ", ".join(
        f'list(distinct "{name}") filter (where regexp_matches("{name}", $1))' for name in names
    )
    result = connection.sql(f"select {selections} from ({sql})", params=[CANDIDATE_PATTERN])
    replacements = []
    for name, candidates in zip(names, result.to_arrow_table().columns, strict=True):
        if redactions := find_redactions(name, candidates.combine_chunks().flatten()):
            cases = " ".join(
                f"when {quote_literal(text)} then {quote_literal(redaction.text)}"
                for text, redaction in redactions.items()
            )
            replacements.append(f'case "{name}" {cases} else "{name}" end as "{name}"')
    return f"select * replace ({', '.join(replacements)}) from ({sql})" if replacements else sql
