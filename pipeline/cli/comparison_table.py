"""Renders the result of `compare` for a terminal: the answer first, then a table per load point."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pipeline.analysis.ranking import LATENCY_METRICS

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MAX_WIDTH = 100
MAX_UNABRIDGED_ROWS = 100

# A name from a raw file must not send escape sequences to the terminal.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SHORT_HEADINGS = {"output_tokens_per_s": "tokens/s"}
_MAIN_METRICS = {
    *("output_tokens_per_s", "ttft_p50_s", "ttft_p99_s", "tpot_p50_s", "latency_p50_s"),
    *("goodput_requests_per_s", "success_frac"),
}


class _Row(NamedTuple):
    """A row of `sql/compare/results_formatted.sql`."""

    point: str
    metric: str
    base: float
    candidate: float
    change: str
    interval: str
    reps: str
    verdict: str
    candidate_name: str
    base_name: str
    subject: str | None
    rank: int | None
    ranked_metric: str | None
    status: str | None
    note: str | None


def render_comparison(relation: DuckDBPyRelation, *, is_ranking: bool) -> str:
    """Return the rows of `results_formatted` as lines of at most `MAX_WIDTH` characters."""
    rows = [_Row(*values) for values in relation.fetchall()]
    lines = _render_ranking(rows) if is_ranking else _render_candidates(rows)
    return "".join(f"{wrapped}\n" for line in lines for wrapped in wrap_line(line))


def wrap_line(line: str) -> list[str]:
    """Wrap `line` at `MAX_WIDTH`, with a hanging indent."""
    line = _CONTROL_CHARACTER.sub(" ", line)
    return textwrap.wrap(line, MAX_WIDTH, subsequent_indent="    ", break_on_hyphens=False) or [""]


def _render_candidates(rows: list[_Row]) -> Iterator[str]:
    main_rows = [row for row in rows if row.metric in _MAIN_METRICS] or rows
    for (name, base_name), candidate_rows in _group_rows(main_rows, "candidate_name", "base_name"):
        yield from _render_headline(f"{name} against {base_name}", candidate_rows)
    shown_rows = rows if len(rows) <= MAX_UNABRIDGED_ROWS else main_rows
    has_many_candidates = len({row.candidate_name for row in rows}) > 1
    header = ["metric", "verdict", "change", "base", "candidate", "95% interval", "reps"]
    for (name, point), point_rows in _group_rows(shown_rows, "candidate_name", "point"):
        yield ""
        yield f"{name}: {point}" if has_many_candidates else point
        yield from dict.fromkeys(f"  Note: {row.note}." for row in point_rows if row.note)
        cells = [
            [
                *(row.metric, row.verdict, row.change, f"{row.base:g}", f"{row.candidate:g}"),
                *(row.interval.replace(" to ", ".."), row.reps.replace(" vs ", ":")),
            ]
            for row in point_rows
        ]
        yield from _align_columns([header, *cells], right_aligned=(2, 3, 4))
    if len(shown_rows) < len(rows):
        yield ""
        yield "These are the main metrics. Use --format markdown or csv for all, or add --where."


def _render_ranking(rows: list[_Row]) -> Iterator[str]:
    ranked_rows = [row for row in rows if row.metric == row.ranked_metric]
    if not ranked_rows:
        yield from _render_candidates(rows)
        return
    key_prefix = rows[0].base_name.partition("=")[0] + "="
    ranked_rows = [
        row._replace(
            base_name=row.base_name.removeprefix(key_prefix),
            candidate_name=row.candidate_name.removeprefix(key_prefix),
        )
        for row in ranked_rows
    ]
    for (metric,), metric_rows in _group_rows(ranked_rows, "metric"):
        superlative = "Lowest" if metric in LATENCY_METRICS else "Highest"
        yield f"{superlative} {metric} by {key_prefix[:-1]}"
        yield from _render_leaders(metric_rows)
    for (point, base_name), point_rows in _group_rows(ranked_rows, "point", "base_name"):
        yield ""
        yield point
        base_rank = "1" if any(row.rank for row in point_rows) else ""
        metric = point_rows[0].metric
        table = [
            ["rank", _SHORT_HEADINGS.get(metric, metric), "change", "verdict", key_prefix[:-1]],
            [base_rank, f"{point_rows[0].base:g}", "", "", base_name],
            *(
                [
                    str(row.rank or ""),
                    f"{row.candidate:g}",
                    row.change,
                    row.verdict,
                    row.candidate_name + f" ({row.status})" * _has_unexplained_status(row),
                ]
                for row in point_rows
            ),
        ]
        yield from _align_columns(table, right_aligned=(0, 1, 2))


def _has_unexplained_status(row: _Row) -> bool:
    """Return whether the verdict leaves unexplained why the row has no rank."""
    return not row.rank and row.verdict not in ("not comparable", "unconfirmed")


def _render_leaders(rows: list[_Row]) -> Iterator[str]:
    for (subject,), subject_rows in _group_rows(rows, "subject"):
        runner_up_rows = [row for row in subject_rows if row.rank == 2]
        leaders = sorted(_group_rows(runner_up_rows, "base_name"), key=lambda group: -len(group[1]))
        if leaders:
            yield f"  {subject}"
        elif any(row.verdict == "unconfirmed" for row in subject_rows):
            yield f"  {subject}: nothing shows that the systems differ"
        else:
            yield f"  {subject}: nothing is comparable"
        for (name,), led_rows in leaders:
            close_count = sum(not row.verdict.endswith("worse") for row in led_rows)
            caveat = f", {close_count} with no clear lead" * (close_count > 0)
            yield f"    {name} at {len(led_rows)} of {len(runner_up_rows)} load points{caveat}"


def _render_headline(title: str, rows: list[_Row]) -> Iterator[str]:
    """Yield the verdicts of each metric or, for several models, of each model's first metric."""
    groups = _group_rows(rows, "subject")
    if len(groups) > 1:
        yield f"{title}: {rows[0].metric}"
        groups = _group_rows((row for row in rows if row.metric == rows[0].metric), "subject")
    else:
        yield title
        groups = _group_rows(rows, "metric")
    yield from _align_columns(
        ["" if index else name or "unknown model", summary]
        for (name,), group_rows in groups
        for index, summary in enumerate(_summarize_verdicts(group_rows))
    )


def _summarize_verdicts(rows: list[_Row]) -> Iterator[str]:
    """Yield each verdict with its number of load points and its range of changes."""
    groups = sorted(_group_rows(rows, "verdict"), key=lambda group: -len(group[1]))
    for (verdict,), verdict_rows in groups:
        changes = sorted((row.change for row in verdict_rows), key=lambda c: float(c.rstrip("%")))
        change_range = " to ".join(dict.fromkeys([changes[0], changes[-1]]))
        count = f" at {len(verdict_rows)} of {len(rows)} loads" * (len(rows) > 1)
        yield (
            verdict
            + count
            + f" ({change_range})" * (verdict not in ("not comparable", "unconfirmed"))
        )


def _group_rows(rows: Iterable[_Row], *fields: str) -> list[tuple[tuple[str, ...], list[_Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(getattr(row, field) for field in fields)].append(row)
    return list(groups.items())


def _align_columns(rows: Iterable[list[str]], right_aligned: Sequence[int] = ()) -> Iterator[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (
            cell.rjust(width) if index in right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield f"  {'  '.join(cells)}".rstrip()
