"""Parsing of JSON files that hold one object, an array of objects, or concatenated objects."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from pipeline.core.garbage_collection import pause_garbage_collection
from pipeline.readers.parsing.number_lists import NumberListDecoder
from pipeline.readers.parsing.reader_output import ReaderOutput
from pipeline.readers.parsing.source import BadFileError, SkipFileError, Source

MAX_DOCUMENT_BYTES = 1 << 30

T = TypeVar("T")

_DECODER = json.JSONDecoder()
_NEXT_VALUE = re.compile(r"\S")
_NEXT_DOCUMENT = re.compile(r"^\{", re.MULTILINE)
_LONE_SURROGATE = re.compile(r"(?i)\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)")
# Cannot match within a document: the braces would need a comma, and strings contain no newline.
_DOCUMENT_BOUNDARY = re.compile(rb"\}[\r\n]+(?=\{)")


class BadRecordError(Exception):
    """A record is invalid. The message gives the reason and must not quote the record's text."""


class ForeignRecordError(BadRecordError):
    """A record of another format. A file that has only such records is skipped."""


class Document:
    """A JSON object with validating getters.

    A getter returns None for an absent or null key, and raises `BadRecordError` for a wrong type.
    """

    def __init__(self, values: object, line: int, key_prefix: str = "") -> None:
        if not isinstance(values, dict):
            raise BadRecordError(f"{key_prefix.removesuffix('.') or 'the record'} is not an object")
        self.values: dict[str, Any] = values
        self.line = line
        self._key_prefix = key_prefix

    def get_object(self, key: str) -> "Document":
        """Return the object at `key`, or an empty document if it is absent or null."""
        value = self.values.get(key)
        return Document({} if value is None else value, self.line, f"{self._key_prefix}{key}.")

    def get_list(self, key: str) -> list[Any] | None:
        """Return the list at `key`."""
        value = self.values.get(key)
        if value is not None and not isinstance(value, list):
            raise self._create_type_error(key, "a list")
        return value

    def text(self, key: str) -> str | None:
        """Return the scalar at `key` as a string."""
        value = self.values.get(key)
        if isinstance(value, dict | list):
            raise self._create_type_error(key, "text")
        return None if value is None else str(value)

    def find_text(self, *path: str) -> str | None:
        """Return the non-empty string under the keys `path`, or None if it has any other type."""
        value: object = self.values
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if value and isinstance(value, str) else None

    def number(self, key: str) -> float | None:
        """Return the number at `key`, quoted or not. NaN means not measured and becomes None."""
        value = self.values.get(key)
        if value is None:
            return None
        try:
            number = value if type(value) is float else float(str(value))
        except ValueError:
            raise self._create_type_error(key, "a number") from None
        return None if math.isnan(number) else number

    def get_integer(self, key: str) -> int | None:
        """Return the integer at `key`, quoted or not, with a magnitude of at most 2**53."""
        value = self.values.get(key)
        if value is None or (type(value) is int and abs(value) <= 2**53):
            return value
        number = self.number(key)
        if number is not None and not (number.is_integer() and abs(number) <= 2**53):
            raise self._create_type_error(key, f"a whole number: {number}")
        return None if number is None else int(number)

    def _create_type_error(self, key: str, expected: str) -> BadRecordError:
        return BadRecordError(f"{self._key_prefix}{key} is not {expected}")


@pause_garbage_collection()
def read_documents(
    sources: Sequence[Source],
    output: ReaderOutput,
    read: Callable[[Source, Document], None],
    *,
    finish_file: Callable[[Source], None] | None = None,
    number_lists_key: str | None = None,
) -> None:
    """Call `read` with each JSON object of each file.

    Args:
        sources: The files to read. A file whose documents are all rejected fails.
        output: Receives the rejects and the file errors.
        read: Adds the rows of one document, or raises `BadRecordError` to reject it. It must
            finish validating before it adds a row.
        finish_file: Called after the last document of each file that has not failed.
        number_lists_key: A key whose value `read` also accepts as an Arrow array of float lists.
    """
    decoder = NumberListDecoder(number_lists_key) if number_lists_key else None
    for source in sources:
        with output.capture_file_errors(source):
            errors: list[tuple[int, str]] = []
            accepted_count = foreign_count = 0
            for line, error_prefix, value in _iter_values(source, errors, decoder):
                try:
                    read(source, Document(value, line))
                    accepted_count += 1
                except BadRecordError as error:
                    errors.append((line, f"{error_prefix}{error}"))
                    foreign_count += isinstance(error, ForeignRecordError)
                del value  # Free it before the next document is parsed.
            if errors and not accepted_count:
                if foreign_count == len(errors):
                    raise SkipFileError("JSON of no known format")
                raise BadFileError("line {}: {}".format(*errors[0]))
            for line, reason in errors:
                output.reject_record(source, line, reason)
            if finish_file:
                finish_file(source)


def read_list_items(
    source: Source, output: ReaderOutput, parent: Document, key: str, read: Callable[[Document], T]
) -> list[T]:
    """Call `read` with each object in the list `parent[key]`, and reject the invalid ones.

    Raises:
        BadRecordError: Every item is invalid.
    """
    results, reasons = [], []
    for index, item in enumerate(parent.get_list(key) or ()):
        try:
            results.append(read(Document(item, parent.line)))
        except BadRecordError as error:
            reasons.append(f"{key}[{index}]: {error}")
    if reasons and not results:
        raise BadRecordError(reasons[0])
    for reason in reasons:
        output.reject_record(source, parent.line, reason)
    return results


def _iter_values(
    source: Source, errors: list[tuple[int, str]], decoder: NumberListDecoder | None
) -> Iterator[tuple[int, str, object]]:
    """Yield the line, error prefix and value of each document or array item that parses."""
    for first_line, data in _split_documents(source):
        for line, value in _parse_segment(data, first_line, errors, decoder):
            if isinstance(value, list):
                yield from (
                    (line, f"item {number}: ", item) for number, item in enumerate(value, start=1)
                )
            else:
                yield line, "", value
            del value


def _split_documents(source: Source) -> Iterator[tuple[int, bytearray]]:
    """Split the file at unambiguous document boundaries. Yield each segment's line and bytes."""
    line, data = 1, bytearray()
    for block in source.read_blocks():
        search_start = max(0, len(data) - len(b"}\r\n"))
        data += block
        # `find` skips long arrays much faster than the regex does.
        while (brace := data.find(b"}", search_start)) >= 0 and (
            boundary := _DOCUMENT_BOUNDARY.search(data, brace)
        ):
            segment, line_count = data[: boundary.end()], data.count(b"\n", 0, boundary.end())
            del data[: boundary.end()]
            yield line, segment
            line, search_start = line + line_count, 0
        if len(data) > MAX_DOCUMENT_BYTES:
            raise BadFileError(
                f"JSON document size exceeds the limit of {MAX_DOCUMENT_BYTES >> 30} GB"
            )
    yield line, data


def _parse_segment(
    data: bytearray, line: int, errors: list[tuple[int, str]], decoder: NumberListDecoder | None
) -> Iterable[tuple[int, object]]:
    """Return the line and value of each document in `data`, and clear `data` to free memory."""
    # SGLang's default rate, Infinity, is invalid JSON. Use vLLM's "inf" to stay on the fast path.
    if (start := data.find(b'"request_rate": Infinity', 0, 1024)) >= 0:
        data[start : start + 24] = b'"request_rate":    "inf"'
    try:
        value = decoder and decoder.decode_document(data)
        return [(line, value or msgspec.json.decode(data))]
    except (ValueError, RecursionError):
        try:
            return _parse_leniently(data.decode(), line, errors)
        except UnicodeDecodeError:
            errors.append((line, "not UTF-8 text"))
            return []
    finally:
        data.clear()


class _UncountedText(str):
    """Text in which a `JSONDecodeError` takes constant time. Its `lineno` is not valid."""

    __slots__ = ()

    def count(self, *_: object) -> int:
        """Skip the error's count of all preceding lines, which makes many errors quadratic."""
        return 0


def _parse_leniently(
    text: str, line: int, errors: list[tuple[int, str]]
) -> Iterator[tuple[int, object]]:
    """Parse text that is not one strict JSON value: NaN, several documents or a truncated one."""
    text = _UncountedText(replace_lone_surrogates(text))
    start, position = 0, 0
    while value_match := _NEXT_VALUE.search(text, position):
        line += str.count(text, "\n", start, value_match.start())
        start = value_match.start()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            errors.append((line, f"not valid JSON: {_format_parse_error(error, start)}"))
            next_document = _NEXT_DOCUMENT.search(text, start + 1)
            position = next_document.start() if next_document else len(text)
            continue
        yield line, value


def replace_lone_surrogates(text: str) -> str:
    """Replace each escaped lone surrogate in JSON `text` with U+FFFD: Parquet cannot store one."""
    return _LONE_SURROGATE.sub(r"\\ufffd", text)


def _format_parse_error(error: Exception, start: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        return (
            f"{error.msg.removesuffix(' at')} at character {error.pos - start + 1} of the document"
        )
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
