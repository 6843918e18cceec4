"""Compare the metrics of configs, or the kernels of two profiles.

Runs are paired at equal workload and load. Verdicts are corrected for the number of rows.

  python -m pipeline compare config=tp2 config=tp4 config=tp8
  python -m pipeline compare --by config --where 'config=*/tp4'
  python -m pipeline compare config=tp4,sweep=2026-05-27 config=tp4 --format markdown
  python -m pipeline compare capture=before capture=after
"""

import logging
from argparse import ArgumentParser, Namespace

from pipeline.cli import options, slo
from pipeline.cli.comparison_table import render_comparison, wrap_line
from pipeline.cli.exit_codes import EXIT_SUCCESS
from pipeline.core.atomic_files import replace_atomically
from pipeline.database.export import export_rows, resolve_output_format
from pipeline.store.connection import connect
from pipeline.workflows.config_comparison import build_comparison, parse_captures

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `compare` to `parser`."""
    base = parser.add_argument(
        "base", metavar="BASE", help="KEY=VALUE[,KEY=VALUE] over runs and labels"
    )
    candidates = parser.add_argument(
        "candidates",
        nargs="+",
        default=[],
        metavar="CANDIDATE",
        help="a selector like BASE; the verdict column describes these runs",
    )
    # With nargs="?" and "*" instead, no option could stand between BASE and CANDIDATE.
    base.required = candidates.required = False
    parser.add_argument("--by", metavar="KEY", help="rank all values of a column or label instead")
    options.add_where_option(parser, "compare only these runs")
    options.add_store_options(parser)
    options.add_output_options(parser)
    slo.add_slo_option(parser)


def run_command(args: Namespace) -> int:
    """Print the comparison and its notes."""
    selectors = [] if args.base is None else [args.base, *args.candidates]
    output_format = resolve_output_format(args.format, args.output)
    with connect(args.store, config=args.config) as connection:
        slo.apply_slo_option(connection, args)
        result = build_comparison(connection, selectors, args.by, args.where)
        is_display_format = output_format in ("table", "markdown")
        rows = connection.sql(result.formatted_sql if is_display_format else result.results_sql)
        if parse_captures(selectors) or not is_display_format:
            export_rows(rows, args.format, args.output, result.notes)
        elif output_format == "markdown":
            # The notes have the rest, and name the sides unless these vary by row.
            omitted_columns = ["note", "subject", "status"]
            omitted_columns += ["base_name", "rank", "ranked_metric"] * (not args.by)
            if not args.by and len(rows.project("candidate_name").distinct()) == 1:
                omitted_columns.append("candidate_name")
            rows = rows.project(f"* exclude ({', '.join(omitted_columns)})")
            export_rows(rows, args.format, args.output, result.notes)
        else:
            _write_text(render_comparison(rows, is_ranking=bool(args.by)), args)
            log.info("\n%s", "\n".join(line for note in result.notes for line in wrap_line(note)))
    return EXIT_SUCCESS


def _write_text(text: str, args: Namespace) -> None:
    if args.output is None:
        print(text, end="", flush=True)
        return
    with replace_atomically(args.output) as path:
        path.write_text(text, encoding="utf-8")
