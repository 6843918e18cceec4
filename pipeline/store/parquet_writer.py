"""Write the store's Parquet files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.core.errors import format_error_cause
from pipeline.database.quoting import quote_literal
from pipeline.tables import Table
from pipeline.tables.declaration import INTEGER, TEXT, TIME

ROWS_PER_GROUP = 122_880  # DuckDB's default row group size.
BYTES_PER_GROUP = 8 << 20  # A scan holds one row group per thread in memory.


class TableWriter:
    """Buffers batches of any size into row groups that are efficient to query."""

    def __init__(self, file: pq.ParquetWriter) -> None:
        self._file = file
        self._batches: list[pa.RecordBatch] = []
        self._row_count = self._size_bytes = 0

    def write(self, batch: pa.RecordBatch) -> None:
        """Buffer `batch`, and write a row group if the buffer is full."""
        self._batches.append(batch)
        self._row_count += batch.num_rows
        self._size_bytes += batch.get_total_buffer_size()
        if self._row_count >= ROWS_PER_GROUP or self._size_bytes >= BYTES_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        """Write the buffered batches."""
        if self._row_count:
            rows = pa.Table.from_batches(self._batches)
            # One batch of rows with long lists can be many times the size of a row group.
            group_count = max(1, round(rows.nbytes / BYTES_PER_GROUP))
            self._file.write_table(rows, row_group_size=math.ceil(len(rows) / group_count))
        self._batches, self._row_count, self._size_bytes = [], 0, 0


@contextmanager
def open_table_writer(table: Table, path: Path) -> Iterator[TableWriter]:
    """Open a Parquet file with the declared schema of `table`."""
    # Measurements rarely repeat, so only text columns benefit from dictionary encoding.
    text_columns = [column.name for column in table.columns if column.type == TEXT]
    encodings = {c.name: "DELTA_BINARY_PACKED" for c in table.columns if c.type in (INTEGER, TIME)}
    options = {
        "use_dictionary": text_columns,
        "column_encoding": encodings,
        "write_batch_size": 16_384,  # Encodes long lists faster than the default of 1,024.
    }
    with pq.ParquetWriter(path, table.schema, **options) as file:
        writer = TableWriter(file)
        yield writer
        writer.flush()


def write_query_result(connection: duckdb.DuckDBPyConnection, sql: str, path: Path) -> None:
    """Write the result of `sql` with its own schema. A failed write raises `OSError`."""
    try:
        connection.execute(f"copy ({sql}\n) to {quote_literal(path)} (format parquet)")
    except duckdb.IOException as error:
        raise OSError(format_error_cause(error)) from error
