"""Find each config's highest measured load within latency limits, and size a deployment.

  python -m pipeline capacity --slo ttft_p99_s=1,tpot_p50_s=0.05
  python -m pipeline capacity --slo ttft_s=0.5,attainment_frac=0.99 --target-rate 200
  python -m pipeline capacity --interactivity 50 --where 'model=*70B*'

--interactivity interpolates between measured points, and never extrapolates.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from pipeline.cli import options, slo
from pipeline.cli.exit_codes import EXIT_SUCCESS
from pipeline.database.export import export_rows, resolve_output_format
from pipeline.store.connection import connect
from pipeline.workflows.capacity_plan import plan_capacity

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

# In a table for reading, these columns are replaced by a note if they have a single value.
_CONTEXT_COLUMNS = ("model", "workload", "limit_kind", "tokens_per_s_per_user", "tool", "origin")
_SHORT_HEADINGS = {
    "meets_limits": "meets",
    "request_rate": "rate",
    "requests_per_s": "req/s",
    "output_tokens_per_s": "tok/s",
    "gpu_count": "GPUs",
    "tokens_per_s_per_gpu": "tok/s/GPU",
    "cost_per_million_tokens": "cost/Mtok",
    "next_request_rate": "next_rate",
    "min_tokens_per_s_per_user": "min tok/s/user",
    "max_tokens_per_s_per_user": "max tok/s/user",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `capacity`."""
    slo.add_slo_option(parser)
    parser.add_argument(
        "--target-rate",
        type=float,
        metavar="RATE",
        help="requests per second; adds the replicas and GPUs needed",
    )
    parser.add_argument(
        "--interactivity",
        type=float,
        action="append",
        default=[],
        metavar="SPEED",
        help="instead of limits, compare at this many tokens/s per user; can be repeated",
    )
    options.add_where_option(parser, "use only these runs")
    options.add_store_options(parser)
    options.add_output_options(parser)


def run_command(args: Namespace) -> int:
    """Output one row per model, workload and config."""
    with connect(args.store, config=args.config) as connection:
        rows = plan_capacity(connection, args.slo, args.target_rate, args.interactivity, args.where)
        notes: list[str] = []
        if resolve_output_format(args.format, args.output) in ("table", "markdown"):
            rows, notes = _format_for_display(rows)
        export_rows(rows, args.format, args.output, notes)
    return EXIT_SUCCESS


def _format_for_display(rows: DuckDBPyRelation) -> tuple[DuckDBPyRelation, list[str]]:
    """Round the numbers, and drop identifiers and the columns that are empty or constant."""
    records = rows.fetchall()
    expressions, notes = [], []
    hidden_names = {"set_id"}
    if len(rows.project("model, experiment").distinct()) == len(rows.project("model").distinct()):
        hidden_names.add("experiment")
    for index, (name, column_type) in enumerate(zip(rows.columns, rows.types, strict=True)):
        values = {record[index] for record in records}
        if name in hidden_names or values == {None} or (name, values) == ("is_comparable", {True}):
            continue
        if name in _CONTEXT_COLUMNS and len(values) == 1:
            notes.append(f"{name}: {values.pop()}")
            continue
        value = f"printf('%.4g', {name})::double" if column_type.id == "double" else name
        expressions.append(f'{value} as "{_SHORT_HEADINGS.get(name, name)}"')
    return rows.project(", ".join(expressions)), notes
