"""Split runs into batches whose aggregates fit the memory limit."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow.parquet as pq

from pipeline.store import derivation
from pipeline.store.parts import StagedPart
from pipeline.tables import PUBLIC_TABLES

# Parquet encodes the scalar columns far more compactly than a query holds them.
BYTES_PER_ROW = 130
MIN_BATCH_BYTES = 16 << 20  # A smaller batch takes longer to plan than to run.

ROW_TABLES = [table for table in PUBLIC_TABLES if derivation.is_reassignable(table)]


class StaleRun(NamedTuple):
    """A run to aggregate. `part_shares` is the column of `run_inputs`."""

    run_id: str
    part_shares: list[tuple[int, float]]

    @property
    def part_numbers(self) -> set[int]:
        """The parts that hold the run's rows."""
        return {number for number, _ in self.part_shares}


@dataclass
class Batch:
    """Runs that are aggregated together, their parts, and the decoded size of their rows."""

    run_ids: list[str] = field(default_factory=list)
    part_numbers: set[int] = field(default_factory=set)
    size_bytes: float = 0


def estimate_run_bytes(
    runs: Sequence[StaleRun], parts: dict[int, StagedPart], *, holds_lists: bool
) -> dict[str, float]:
    """Return each run's decoded size. `holds_lists` is for a query that keeps every list item."""
    estimate_part_bytes = functools.cache(
        lambda number: _estimate_decoded_bytes(parts[number], holds_lists=holds_lists)
    )
    return {
        run_id: sum(estimate_part_bytes(number) * frac for number, frac in part_shares)
        for run_id, part_shares in runs
    }


def split_into_batches(
    runs: Sequence[StaleRun], run_bytes: dict[str, float], max_bytes: float, thread_count: int
) -> Iterator[Batch]:
    """Yield batches of at most `max_bytes`. A larger run is a batch by itself."""
    # Batches of similar size, in a multiple of `thread_count`, leave no thread idle.
    total_bytes = sum(run_bytes.values())
    batch_count = thread_count * (total_bytes // (max_bytes * thread_count) + 1)
    target_bytes = max(MIN_BATCH_BYTES, total_bytes / batch_count)
    batch = Batch()
    for part_numbers, group in itertools.groupby(runs, lambda run: run.part_numbers):
        run_ids = [run.run_id for run in group]
        # Runs of the same parts stay together if possible, or two batches would decode those parts.
        group_bytes = sum(run_bytes[run_id] for run_id in run_ids)
        if batch.run_ids and batch.size_bytes + group_bytes > max_bytes:
            yield batch
            batch = Batch()
        for run_id in run_ids:
            is_full = batch.size_bytes >= target_bytes
            if batch.run_ids and (is_full or batch.size_bytes + run_bytes[run_id] > max_bytes):
                yield batch
                batch = Batch()
            batch.run_ids.append(run_id)
            batch.part_numbers |= part_numbers
            batch.size_bytes += run_bytes[run_id]
    if batch.run_ids:
        yield batch


def _estimate_decoded_bytes(part: StagedPart, *, holds_lists: bool) -> int:
    files = [file for file in part.original_files.values() if file.table in ROW_TABLES]
    footers = [pq.read_metadata(file.path) for file in files]
    if not holds_lists:
        return BYTES_PER_ROW * sum(footer.num_rows for footer in footers)
    groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
    return sum(group.total_byte_size for group in groups)
