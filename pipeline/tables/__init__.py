"""The table declarations, from which the Parquet schemas and `docs/columns.md` are derived."""

from pipeline.tables.collected import ANSWERS, WORKER_SAMPLES
from pipeline.tables.declaration import Column, Table
from pipeline.tables.grouping import FIELD_ROLES, GROUPING_QUESTIONS
from pipeline.tables.hardware import GPU_SAMPLES
from pipeline.tables.profiling import KERNELS, RUNTIME_CALLS
from pipeline.tables.provenance import REJECTS, SOURCES
from pipeline.tables.serving import KV_SNAPSHOTS, PARTIAL_RUNS, REPORTED_METRICS, REQUESTS, RUNS

PUBLIC_TABLES = (
    *(SOURCES, REJECTS),
    *(RUNS, REPORTED_METRICS, REQUESTS, KV_SNAPSHOTS, GPU_SAMPLES),
    *(KERNELS, RUNTIME_CALLS),
    *(ANSWERS, WORKER_SAMPLES),
    *(FIELD_ROLES, GROUPING_QUESTIONS),
)
GROUPED_TABLES = (RUNS, FIELD_ROLES, GROUPING_QUESTIONS)  # Every commit derives these.
TABLES = {table.name: table for table in (*PUBLIC_TABLES, PARTIAL_RUNS)}

__all__ = [
    "ANSWERS",
    "FIELD_ROLES",
    "GPU_SAMPLES",
    "GROUPED_TABLES",
    "GROUPING_QUESTIONS",
    "KERNELS",
    "KV_SNAPSHOTS",
    "PARTIAL_RUNS",
    "PUBLIC_TABLES",
    "REJECTS",
    "REPORTED_METRICS",
    "REQUESTS",
    "RUNS",
    "RUNTIME_CALLS",
    "SOURCES",
    "TABLES",
    "WORKER_SAMPLES",
    "Column",
    "Table",
]
