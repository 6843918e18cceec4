"""The query results that a version stores: the aggregates and the materialized views."""

from pipeline.database import sql_catalog
from pipeline.ids import stable_id
from pipeline.store.manifest import DERIVED_PART, FORMAT, Part
from pipeline.tables import TABLES

# The directory that lists the runs of an aggregate part, each with the digest of its inputs.
RUN_INDEX = "_aggregated_runs"

# The only columns of `runs` and `sources` that an aggregate can read.
RUN_COLUMNS = (
    *("run_id", "source_id", "tool", "engine", "started_at", "is_warmup", "fixed_output_tokens"),
    *("request_rate", "concurrency", "request_count", "effective_concurrency"),
)
SOURCE_COLUMNS = ("source_id", "format")

# Views that every commit computes in full and stores in `DERIVED_PART`. Each has a `run_id`, reads
# no row table or `--slo` variable, and keeps its rows when a selector excludes other runs.
MATERIALIZED_VIEWS = ("_invalid_runs",)

# The view whose stored rows, also in `DERIVED_PART`, include runs that are no longer in `runs`.
RUN_RESULTS = "_run_results"


def compute_definition_digest() -> str:
    """Return a digest of the SQL and the table schemas that define the aggregates."""
    names = sql_catalog.list_aggregate_names()
    return stable_id(
        FORMAT,
        names,
        sql_catalog.build_macros_sql(),
        [(query.name, query.sql) for query in sql_catalog.sort_by_dependency(names)],
        [table.schema_id for table in TABLES.values()],
    )


def find_aggregate_parts(parts: dict[int, Part]) -> dict[int, Part]:
    """Return the parts with aggregates, or none if their definition has since changed."""
    digest = compute_definition_digest()
    return {
        number: part
        for number, part in parts.items()
        if RUN_INDEX in part.files and part.assignment_digest == digest
    }


def compute_views_digest() -> str:
    """Return a digest of the SQL that can affect `MATERIALIZED_VIEWS`."""
    queries = sql_catalog.load_queries().values()
    return stable_id(
        FORMAT, sql_catalog.build_macros_sql(), [(query.name, query.sql) for query in queries]
    )


def list_materialized_views(parts: dict[int, Part]) -> list[str]:
    """Return the views whose stored rows were computed with the current SQL."""
    part = parts[DERIVED_PART]
    is_current = part.assignment_digest == compute_views_digest()
    return [name for name in MATERIALIZED_VIEWS if is_current and name in part.files]
