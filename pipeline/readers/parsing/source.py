"""Access to a raw file, and the exceptions that fail or skip it."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from pipeline.ids import stable_id

COMPRESSED_SUFFIXES = (".gz", ".zst")
ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.zst", ".zip")
MAX_COMPRESSION_RATIO = 1000  # A dump that repeats each line per layer reaches a few hundred.
EXPANSION_ALLOWANCE_BYTES = 64 << 20  # Allowed in addition to the ratio.
FIRST_BLOCK_BYTES = 1 << 16  # Allocating a larger buffer takes longer than reading a small file.
BLOCK_BYTES = 1 << 18

# `a.zip/`, or `a.zip/a/` if the archive contains the directory that it was made from.
_ARCHIVE_DIRECTORY = re.compile(
    rf"(?<![^/])([^/]+?)(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})/(?:\1/)?"
)
_TAR_MAGIC_OFFSET = 257


class BadFileError(Exception):
    """The file has a known format but is invalid. The message gives the cause."""


class SkipFileError(Exception):
    """The file must not be ingested. The message gives the reason."""


# The exceptions that reading a corrupt, deleted or inaccessible file can raise.
FILE_ERRORS = (BadFileError, OSError, EOFError, UnicodeDecodeError, zlib.error)


class _DecompressingStream(io.RawIOBase):
    def __init__(self, file: io.FileIO) -> None:
        import pyarrow as pa

        self._file, self._size_bytes = file, 0
        is_gzip = str(file.name).endswith((".gz", ".tgz"))
        self._stream = gzip.open(file) if is_gzip else pa.CompressedInputStream(file, "zstd")  # noqa: SIM115

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count: int = self._stream.readinto(buffer)
        self._size_bytes += byte_count
        if self._size_bytes > EXPANSION_ALLOWANCE_BYTES + MAX_COMPRESSION_RATIO * self._file.tell():
            raise BadFileError(
                f"compression ratio exceeds the limit of {MAX_COMPRESSION_RATIO}: "
                "decompress the file first"
            )
        return byte_count

    def close(self) -> None:
        super().close()
        self._stream.close()
        self._file.close()


def open_decompressed(path: str, *, is_compressed: bool) -> io.BufferedReader:
    """Open `path` for reading. Decompression raises `BadFileError` past the ratio limit."""
    raw = io.FileIO(path)
    return io.BufferedReader(_DecompressingStream(raw) if is_compressed else raw)


def _skip_container(name: str, start: bytes) -> None:
    """Raise `SkipFileError` for a workbook or an archive, whose bytes can pass for a text file."""
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and name.lower().endswith(
        (".xlsx", ".xlsm", ".xls", ".ods")
    ):
        raise SkipFileError("a workbook: save as CSV")
    if start.startswith(b"PK\x03\x04") or start.startswith(
        (b"ustar\0", b"ustar  \0"), _TAR_MAGIC_OFFSET
    ):
        raise SkipFileError("an archive that is nested or has an unknown extension: unpack it")


def _transcode_utf16(file: BinaryIO) -> BinaryIO:
    import pyarrow as pa

    return io.BufferedReader(pa.transcoding_input_stream(pa.PythonFile(file), "utf-16", "utf-8"))


@dataclass(frozen=True)
class Source:
    """A raw file, identified by its ingest root and its path relative to that root."""

    root: Path
    relative_path: str
    id_root: str | None = None  # Replaces `root` in ids, which then survive a move of the root.
    # The temporary copy of a file that is in an archive.
    extracted_path: str | None = field(default=None, compare=False)

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        """Create the source for a single file, with its parent directory as the root."""
        return cls(path.absolute().parent, path.name)

    @property
    def location(self) -> str:
        """The path to open. A string, because creating a `Path` is as slow as a small read."""
        return self.extracted_path or f"{self.root}/{self.relative_path}"

    @property
    def _unpacked_path(self) -> str:
        """`relative_path`, with an archive named like the directory that it unpacks to."""
        if self.extracted_path is None:
            return self.relative_path
        return _ARCHIVE_DIRECTORY.sub(r"\1/", self.relative_path)

    @cached_property
    def path(self) -> Path:
        """The absolute path of the file. It does not exist for a file in an archive."""
        return self.root / self._unpacked_path

    @cached_property
    def id(self) -> str:
        """The `source_id`: a hash of the absolute path under `id_root`."""
        return stable_id(self._id_location)

    @property
    def id_directory(self) -> str:
        """`directory` under `id_root`. A run id that depends on the directory must hash this."""
        return self._id_location.rpartition("/")[0]

    @property
    def _id_location(self) -> str:
        return f"{self.id_root or self.root}/{self.relative_path}"

    @property
    def directory(self) -> str:
        """The absolute path of the parent directory."""
        return f"{self.root}/{self._unpacked_path}".rpartition("/")[0]

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the directories between the root and the file."""
        return tuple(self._unpacked_path.split("/")[:-1])

    @cached_property
    def stem(self) -> str:
        """The name without its extensions: `a.summary` for `a.jsonl.summary.json.gz`."""
        name = self.relative_path.rpartition("/")[2]
        if name.endswith(COMPRESSED_SUFFIXES):
            name = name.rpartition(".")[0]
        return (name.rpartition(".")[0] or name).replace(".jsonl.", ".")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the file decompressed and without a BOM. UTF-16 (PowerShell's `>`) becomes UTF-8."""
        is_compressed = self.relative_path.endswith(COMPRESSED_SUFFIXES)
        with open_decompressed(self.location, is_compressed=is_compressed) as file:
            start = file.peek(4)
            _skip_container(self.relative_path, start)
            encoding = json.detect_encoding(start)
            if encoding == "utf-8-sig":
                file.read(len(codecs.BOM_UTF8))
            yield _transcode_utf16(file) if encoding == "utf-16" else file

    @contextmanager
    def open_text(self, errors: str = "strict") -> Iterator[TextIO]:
        """Open the file as text, with `errors` as the decoding error handler."""
        with self.open() as data, io.TextIOWrapper(data, "utf-8", errors) as file:
            yield file

    def read_blocks(self) -> Iterator[bytes]:
        """Yield the content in blocks of at most `BLOCK_BYTES`."""
        with self.open() as file:
            size_bytes = FIRST_BLOCK_BYTES
            while block := file.read(size_bytes):
                yield block
                if len(block) == size_bytes:
                    size_bytes = BLOCK_BYTES
