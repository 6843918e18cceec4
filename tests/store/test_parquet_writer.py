import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.store import parquet_writer
from pipeline.tables.declaration import NUMBERS, Column, Table


def test_writer_splits_one_large_batch_into_bounded_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_writer, "BYTES_PER_GROUP", 80_000)
    table = Table("lists", "list", (Column("items", NUMBERS, "Synthetic values."),))
    batch = pa.record_batch([[[float(n)] * 1000 for n in range(100)]], schema=table.schema)
    with parquet_writer.open_table_writer(table, tmp_path / "a.parquet") as writer:
        writer.write(batch)

    file = pq.ParquetFile(tmp_path / "a.parquet")
    assert [len(file.read_row_group(index)) for index in range(file.num_row_groups)] == [10] * 10
    assert file.read().to_pylist() == batch.to_pylist()
