"""A single pass over a log. Python parses its rare lines, and DuckDB the statistics lines."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.readers.logs import result_blocks, server_lines
from pipeline.readers.logs.launches import VERSION, LaunchSequence, LoggedLaunch, parse_launch_line
from pipeline.readers.parsing.json_documents import BadRecordError
from pipeline.readers.parsing.line_blocks import read_block, split_lines
from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import Source
from pipeline.readers.shared.bench_serving_runs import BenchServingRun
from pipeline.readers.shared.client_options import (
    get_server_port,
)

MAX_RESULT_BYTES = 1 << 16  # A result block, including any server lines within it.

BANNER = result_blocks.BANNER.encode()
SERVER_MARKERS = tuple(marker.encode() for marker in server_lines.MARKERS)
_MAX_PREFIX_BYTES = 2000  # Of a line, before its marker.
_TAIL_BYTES = 8192  # Searched for the last timestamp.
_ARGUMENTS_MARKER = b"Namespace("
# One search for a common prefix is faster than a search for each program.
_PROGRAM_MARKER = re.compile(rb"serv(?:e |er_args=|(?<=_serv)(?:er|ing|ing\.py) )")
_REQUEST_MARKER = b'"POST /'
_LOAD_MARKER = b"Traffic request rate: "
_POOL_MARKERS = (b"GPU KV cache size: ", b"max_total_num_tokens=")
_POOL_SIZE = re.compile(r"GPU KV cache size: ([\d,]{1,18}) tokens|\w+=(\d{1,14}),")
_LOGICAL_LINE_END = re.compile(rb"[^\\\s][ \t\r]*+\n")
_TIMESTAMP = re.compile(server_lines.TIMESTAMP_PATTERN)
_COLOR_CODE = re.compile(server_lines.COLOR_CODE_PATTERN)


@dataclass
class _Result:
    run: BenchServingRun | None  # None if the block was rejected.
    preceding_sample: str | None  # The last statistics line since the previous block.
    launch: LoggedLaunch | None


class LogScanner:
    """The state of one log while it is read.

    Attributes:
        source: The file.
        engine: The server that wrote the statistics lines, or None if there are none so far.
        request_count: The `POST` lines of the server's access log so far.
    """

    def __init__(self, source: Source, file_number: int, output: ReaderOutput) -> None:
        self.source, self._file_number, self._output = source, file_number, output
        self.engine: str | None = None
        self.request_count = 0
        self._launches = LaunchSequence()
        self._results: list[_Result] = []
        self._arguments: dict[str, Any] = {}
        self._last_sample: str | None = None
        self._pool_tokens = self._first_month = 0

    def scan_lines(self) -> Iterator[pa.RecordBatch]:
        """Yield the lines that may have server statistics, with `LINE_SCHEMA`."""
        first_line = 1
        with self._output.capture_file_errors(self.source):
            for block, next_block in itertools.pairwise(self._read_blocks()):
                lines = split_lines(block)
                has_samples = self._detect_engine(block)
                pool_tokens = self._parse_rare_lines(block, next_block, first_line, len(lines))
                if has_samples:
                    indexes = _find_lines(block, lines, "%" if self.engine == "vllm" else "#")
                    columns = [
                        np.full(len(indexes), self._file_number, np.int32),
                        first_line + indexes,
                        lines.take(indexes).view(pa.string()),
                        pool_tokens[indexes],
                        np.full(len(indexes), self._first_month, np.int32),
                    ]
                    yield pa.record_batch(columns, schema=server_lines.LINE_SCHEMA)
                first_line += len(lines)
                self._output.check_reject_limit(self.source)

    def list_runs(self) -> list[BenchServingRun]:
        """Return the runs of the result blocks. A run ends at the statistics line before it."""
        # Among the files that have a block, the run's own log is preferred to a combined log.
        has_server_lines = bool(self.engine or self._launches.launches)
        precedence = -4 * len(self._results) - 2 * has_server_lines
        for result, following in itertools.pairwise([*self._results, None]):
            if result is None or result.run is None:
                continue
            run = result.run.partial_run
            run.precedence = precedence - (run.model is None)
            # Without statistics between two blocks, the client's log was appended to the server's.
            if result.preceding_sample and (following is None or following.preceding_sample):
                self._set_time_range(result.run, result.preceding_sample)
            if result.launch and not self._launches.follows_results:
                result.launch.apply_to(run)
        return [result.run for result in self._results if result.run]

    def list_launches(self) -> list[PartialRun]:
        """Return the launches, which `sql/commit/` assigns to the runs of other files."""
        launches = []
        for logged in self._launches.launches:
            launch = PartialRun(
                tool="server_launch",
                piece="launch",
                precedence=0,
                folder=self.source.directory,
                is_observer=True,
                line=logged.line,
                request_count=logged.request_count or None,
                tokenizer=logged.launch.model,
                started_at=self._parse_time(logged.first_timestamp),
            )
            if logged.has_statistics or not logged.is_end_unknown:
                launch.ended_at = self._parse_time(logged.last_timestamp)
            logged.apply_to(launch)
            launches.append(launch)
        return launches

    def _read_blocks(self) -> Iterator[bytes]:
        """Yield blocks of complete UTF-8 lines, followed by an empty one."""
        with self.source.open() as file:
            while block := read_block(file):
                if b"\n" not in block:
                    block = block.replace(b"\r", b"\n")
                yield block if block.isascii() else block.decode(errors="replace").encode()
        yield b""

    def _detect_engine(self, block: bytes) -> bool:
        """Return whether `block` has statistics lines. The first one sets `engine` and the year."""
        marker = next((each for each in SERVER_MARKERS if has_any_marker(block, [each])), None)
        if marker is None:
            return False
        self.engine = "vllm" if marker == SERVER_MARKERS[0] else "sglang"
        if not self._first_month:
            offset = max(0, block.find(marker) - 1000)
            text = _decode_text(block[offset : offset + MAX_RESULT_BYTES])
            if timestamp := _TIMESTAMP.search(text):
                self._first_month = self._infer_first_month(timestamp[0], block)
        return True

    def _infer_first_month(self, timestamp: str, block: bytes) -> int:
        """Take the year from the same date in the path or in `block`, or else from the mtime."""
        month, day = map(int, timestamp.partition(" ")[0].split("-")[-2:])
        full_date = re.compile(rf"(?<!\d)(20\d\d)[-/]?{month:02}[-/]?{day:02}")
        if match := full_date.search(f"{self.source.relative_path} {block.decode()}"):
            return 12 * int(match[1]) + month - 1
        # A local date can be one day ahead of UTC.
        modified_at = datetime.fromtimestamp(Path(self.source.location).stat().st_mtime, UTC)
        latest = modified_at + timedelta(days=1)
        return 12 * (latest.year - ((month, day) > (latest.month, latest.day))) + month - 1

    def _parse_rare_lines(
        self, block: bytes, next_block: bytes, first_line: int, line_count: int
    ) -> np.ndarray:
        """Parse the client's lines, launches and pool sizes. Return the pool size at each line."""
        pool_tokens = np.full(line_count, self._pool_tokens)
        markers = (BANNER, _LOAD_MARKER, *_POOL_MARKERS)
        matches = [(offset, marker) for marker in markers for offset in _find_all(block, marker)]
        matches += [(offset, _ARGUMENTS_MARKER) for offset in _find_arguments(block)]
        line_index = previous_offset = banner_offset = launch_offset = 0
        arguments_line_index = -1
        for offset, marker in sorted(matches):
            line_index += block.count(b"\n", previous_offset, offset)
            previous_offset = offset
            if marker == _ARGUMENTS_MARKER:
                if line_index == arguments_line_index:
                    continue
                arguments_line_index = line_index
                text = _read_logical_line(block, next_block, offset)
                if logged := parse_launch_line(text):
                    self._record_activity(block, launch_offset, offset)
                    logged.line, launch_offset = first_line + line_index, offset
                    self._add_launch(logged, text, block, offset)
                else:
                    self._arguments = result_blocks.parse_client_line(text) or self._arguments
                continue
            data = block[offset : offset + MAX_RESULT_BYTES]
            data += next_block[: MAX_RESULT_BYTES - len(data)]
            if marker == BANNER:
                self._update_last_sample(block, banner_offset, offset)
                self._add_result(_decode_text(data), first_line + line_index)
                banner_offset = offset
            elif marker == _LOAD_MARKER:
                # SGLang prints the same label within its block, after `Backend:`.
                if b"Backend: " not in block[max(0, offset - 300) : offset]:
                    self._arguments |= result_blocks.parse_load_lines(_decode_text(data[:1000]))
            elif size := _POOL_SIZE.match(_decode_text(data[:100])):
                self._pool_tokens = int((size[1] or size[2]).replace(",", "") or 0)
                pool_tokens[line_index:] = self._pool_tokens
        self._update_last_sample(block, banner_offset, len(block))
        self._record_activity(block, launch_offset, len(block))
        return pool_tokens

    def _add_launch(self, logged: LoggedLaunch, text: str, block: bytes, offset: int) -> None:
        if not logged.is_echoed:
            if timestamp := _TIMESTAMP.search(text, 0, 200):
                logged.first_timestamp = logged.last_timestamp = timestamp[0]
                self._first_month = self._first_month or self._infer_first_month(
                    timestamp[0], block
                )
            preceding_text = _decode_text(block[max(0, offset - _MAX_PREFIX_BYTES) : offset])
            if logged.launch.engine == "vllm" and (versions := VERSION.findall(preceding_text)):
                logged.engine_version = versions[-1]
        self._launches.add_launch(logged)

    def _record_activity(self, block: bytes, start: int, end: int) -> None:
        """Count the requests in `block[start:end]`, and extend the last launch to its last time."""
        if not (self.engine or self._launches.launches):
            return
        request_count = block.count(_REQUEST_MARKER, start, end)
        self.request_count += request_count
        if not self._launches.launches:
            return
        logged = self._launches.launches[-1]
        logged.request_count += request_count
        logged.is_end_unknown |= request_count > 0
        sample = self._find_last_sample(block, start, end)
        logged.has_statistics |= sample is not None
        if logged.first_timestamp is None:
            return
        # The line at `end` is that of the next launch.
        line_end = end if end == len(block) else block.rfind(b"\n", 0, end) + 1
        tail = _decode_text(block[max(start, line_end - _TAIL_BYTES) : line_end])
        for text in (sample or "", tail):
            for timestamp in reversed(list(_TIMESTAMP.finditer(text))):
                # A timestamp of another format is from another program, and maybe another clock.
                if (timestamp[0][2] == "-") == (logged.first_timestamp[2] == "-"):
                    logged.last_timestamp = timestamp[0]
                    logged.is_end_unknown = _REQUEST_MARKER.decode() in text[timestamp.end() :]
                    break

    def _update_last_sample(self, block: bytes, start: int, end: int) -> None:
        self._last_sample = self._find_last_sample(block, start, end) or self._last_sample

    def _find_last_sample(self, block: bytes, start: int, end: int) -> str | None:
        """Return the start of the last statistics line in `block[start:end]`."""
        marker = SERVER_MARKERS[0] if self.engine == "vllm" else b"#running-req: "
        if self.engine is None or (offset := block.rfind(marker, start, end)) < 0:
            return None
        return _decode_text(block[block.rfind(b"\n", 0, offset) + 1 : offset])

    def _add_result(self, text: str, line: int) -> None:
        run = None
        try:
            run = result_blocks.parse_result_block(self.source, text, self._arguments)
            run.partial_run.line = line
        except BadRecordError as error:
            self._output.reject_record(self.source, line, str(error))
        launch = self._launches.add_result(get_server_port(self._arguments))
        self._results.append(_Result(run, self._last_sample, launch))
        self._arguments, self._last_sample = {}, None

    def _set_time_range(self, run: BenchServingRun, sample: str) -> None:
        timestamp = _TIMESTAMP.search(sample)
        if ended_at := self._parse_time(timestamp[0] if timestamp else None):
            with suppress(OverflowError):
                duration = timedelta(seconds=run.metrics["wall_clock_s", "total"] or 0)
                run.partial_run.started_at, run.partial_run.ended_at = ended_at - duration, ended_at

    def _parse_time(self, timestamp: str | None) -> datetime | None:
        if timestamp is None:
            return None
        if timestamp[2] == "-":  # A launch can be in the month before its first statistics line.
            timestamp = f"{(self._first_month + 11 - int(timestamp[:2])) // 12}-{timestamp}"
        try:
            return datetime.fromisoformat(timestamp).replace(tzinfo=UTC)
        except ValueError:
            return None


def has_launch(block: bytes) -> bool:
    """Return whether a line of `block` declares a server's launch."""
    return any(
        parse_launch_line(_read_logical_line(block, b"", offset))
        for offset in _find_arguments(block)
    )


def _find_arguments(block: bytes) -> Iterator[int]:
    """Yield an offset in each line that may have the arguments of a server or a client."""
    yield from _find_all(block, _ARGUMENTS_MARKER)
    yield from _find_all(block, b"non-default args: ")
    yield from (match.start() for match in _PROGRAM_MARKER.finditer(block))


def _read_logical_line(block: bytes, next_block: bytes, offset: int) -> str:
    """Return the line of `block` that contains `offset`, with its continuation lines."""
    limit = max(0, offset - _MAX_PREFIX_BYTES)
    start = max(limit, *(block.rfind(each, limit, offset) + 1 for each in (b"\n", b"\r")))
    line_end = block.find(b"\n", offset, start + MAX_RESULT_BYTES)
    if line_end >= 0 and not block[start:line_end].rstrip().endswith(b"\\"):
        return _decode_text(block[start:line_end])
    data = block[start : start + MAX_RESULT_BYTES]
    data += next_block[: MAX_RESULT_BYTES - len(data)]
    end = _LOGICAL_LINE_END.search(data)
    return _decode_text(data[: end.end()] if end else data)


def has_any_marker(block: bytes, markers: Iterable[bytes]) -> bool:
    """Return whether `block` contains any of `markers`."""
    return any(next(_find_all(block, marker), None) is not None for marker in markers)


def _find_lines(block: bytes, lines: pa.Array, character: str) -> np.ndarray:
    """Return the indexes of the `lines` of `block` that contain `character`."""
    line_offsets = np.frombuffer(lines.buffers()[1], np.int32)
    offsets = np.flatnonzero(np.frombuffer(block, np.uint8) == ord(character))
    return np.unique(np.searchsorted(line_offsets, offsets, "right") - 1)


def _find_all(block: bytes, marker: bytes) -> Iterator[int]:
    # A search for one byte is ten times as fast, and usually shows that the marker is absent.
    if not all(byte in block for byte in set(marker)):
        return
    offset = -1
    while (offset := block.find(marker, offset + 1)) >= 0:
        yield offset


def _decode_text(data: bytes) -> str:
    return _COLOR_CODE.sub("", data.decode(errors="replace"))
