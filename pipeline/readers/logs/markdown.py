"""Result blocks that were pasted into a Markdown file, whose headings tell the systems apart."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pipeline.readers.logs import result_blocks
from pipeline.readers.logs.launches import LaunchSequence, parse_launch_line
from pipeline.readers.parsing.json_documents import BadRecordError
from pipeline.readers.parsing.source import SkipFileError, Source
from pipeline.readers.shared.bench_serving_runs import BenchServingRun
from pipeline.readers.shared.client_options import get_server_port

FILE_NAME = re.compile(r"\.(md|markdown)(\.gz|\.zst)?$", re.IGNORECASE)
MAX_FILE_BYTES = 16 << 20
MAX_TITLE_LENGTH = 200
PRECEDENCE = -(10**9)  # Any log that has the same block is preferred.

_MAX_BLOCK_LINE_COUNT = 100
_FENCE = re.compile(r"\s*(```|~~~)[^`]*")
# A line in bold and a `<summary>` are headings below every level.
_HEADING = re.compile(
    r"(?P<level>#{1,6}) +(?P<title>.+)"
    r"|\*\*(?P<bold>[^*]+)\*\*:?|(?:<details> *)?<summary>(?P<summary>.+)</summary>"
)
_MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|[][*`#]")
_EXAMPLE = re.compile(
    r"(?i)\b(examples?|(expected|sample) (output|result)s?|(will|should) (see|look|get|print)"
    r"|looks? (something )?like|similar to (this|the following))\b(?![./])"
)


def parse_runs(source: Source) -> list[BenchServingRun]:
    """Return the runs of the valid blocks that the text does not introduce as examples.

    Raises:
        SkipFileError: There is no such run, or only one in a README, where it shows the usage.
    """
    with source.open_text(errors="replace") as file:
        lines = file.read(MAX_FILE_BYTES).split("\n")
    sections = list(_parse_blocks(source, lines))
    if len(sections) < (2 if source.stem.lower() == "readme" else 1):
        raise SkipFileError(
            "documentation whose result blocks are examples or incomplete: "
            "to read them, save them in a .txt file"
        )
    # The headings above every block tell none apart.
    while all(len(titles) > 1 and titles[0] == sections[0][0][0] for titles, _ in sections):
        sections = [(titles[1:], run) for titles, run in sections]
    counts: Counter[tuple[object, ...]] = Counter()
    for titles, run in sections:
        row = run.partial_run
        point = (titles, row.model, row.workload, row.concurrency, row.request_rate)
        point_key = (*point, run.metrics["n_success", "total"])
        counts[point_key] += 1
        # Only the prose says whether two blocks of one load had the same server.
        ordinal = f" ({counts[point_key]})" if counts[point_key] > 1 else ""
        if section := f"{' / '.join(titles)}{ordinal}".strip():
            row.labels = (row.labels or {}) | {"section": section}
    return [run for _, run in sections]


def _parse_blocks(
    source: Source, lines: list[str]
) -> Iterator[tuple[tuple[str, ...], BenchServingRun]]:
    """Yield each run with the titles of the headings above it."""
    titles_by_level: dict[int, str] = {}
    launches = LaunchSequence()
    arguments: dict[str, Any] = {}
    is_in_fence = is_example = False
    for index, line in enumerate(lines):
        if _FENCE.fullmatch(line):
            is_in_fence = not is_in_fence
        elif not is_in_fence and (heading := _HEADING.fullmatch(line.strip())):
            level = len(heading["level"]) if heading["level"] else 7
            title = _MARKUP.sub("", heading[str(heading.lastgroup)])
            titles_by_level = {key: text for key, text in titles_by_level.items() if key < level}
            titles_by_level[level] = " ".join(title.split())[:MAX_TITLE_LENGTH].strip(" :")
            launches, arguments = LaunchSequence(), {}
            is_example = bool(_EXAMPLE.search(title))
        elif result_blocks.BANNER in line:
            launch = launches.add_result(get_server_port(arguments))
            text = "\n".join(lines[index : index + _MAX_BLOCK_LINE_COUNT])
            # Authors abridge the blocks that they quote, so an invalid one is not an error.
            with suppress(BadRecordError):
                block = text[text.index(result_blocks.BANNER) :]
                run = result_blocks.parse_result_block(source, block, arguments)
                run.partial_run.line, run.partial_run.precedence = index + 1, PRECEDENCE
                if launch:
                    launch.apply_to(run.partial_run)
                if not is_example:
                    yield tuple(titles_by_level.values()), run
            arguments = {}
        elif "serv" in line or "Namespace(" in line or "args" in line:
            text = "\n".join(lines[index : index + _MAX_BLOCK_LINE_COUNT])
            if launch := parse_launch_line(text):
                launches.add_launch(launch)
            arguments = result_blocks.parse_client_line(text) or arguments
        if not is_in_fence and line.rstrip().endswith(":"):
            is_example |= bool(_EXAMPLE.search(line))
