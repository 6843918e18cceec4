"""Synthetic experiments whose paths follow random naming habits, with the truth about each run."""

import itertools
from dataclasses import dataclass
from datetime import datetime, timedelta

SYSTEM_NAMES = [
    ("bf16", "fp8", "awq"),
    ("vllm", "sglang", "trtllm"),
    ("tp1", "tp2", "tp4"),
    ("baseline", "fused", "tiled"),
    ("cache_on", "cache_off"),
    ("8xH100", "4xH100", "8xA100"),
    ("seqs64", "seqs256"),
    ("stock", "stock_zeta"),
    ("G1", "G2", "G3"),
    ("v1", "v2"),
    ("01", "02", "03"),
]
LOADS = ["c{}", "conc{}", "concurrency_{}", "{}C", "{}users", "max-concurrency={}", "lanes{}", "{}"]
LENGTHS = ["in{}_out{}", "{}x{}", "isl{}-osl{}", "i{}_o{}"]
REPETITIONS = [
    ("rep1", "rep2", "rep3"),
    ("run0", "run1", "run2"),
    ("r0", "r1", "r2"),
    ("r1", "r2"),
    ("trial_1", "trial_2"),
    ("seed7", "seed42"),
    ("take1", "take2"),
    ("try1", "try2"),
    ("", "v2"),
    ("", "rerun"),
    ("old", "new"),
    ("first", "second", "final"),
    ("001", "002", "003"),
    ("{time}", "{time}"),
    ("",),
]
START = datetime(2026, 5, 27, 9)


@dataclass
class TrueRun:
    """A run, its path, and the index of its system. A higher index is faster."""

    path: str
    system: int
    concurrency: int
    lengths: tuple[int, int]
    request_count: int
    throughput: float
    started_at: datetime
    is_smoke_test: bool = False


def generate_experiment(rng):
    """Return the runs of some systems at some workloads, loads and repetitions."""
    names = rng.choice(SYSTEM_NAMES)
    names = rng.sample(names, len(names))
    load_format, length_format = rng.choice(LOADS), rng.choice(LENGTHS)
    markers = rng.choice(REPETITIONS)
    workloads = rng.sample([(128, 512), (1024, 256), (4096, 640)], rng.randint(1, 2))
    concurrencies = rng.choice([(1, 2, 4), (1, 8, 32), (16, 64)])
    order = rng.sample(range(4), 4)
    separators = [rng.choice("/_-") for _ in order]
    prefix = rng.choice(["", "results/", "2026-05-27/", "bench/raw/"])
    runs = []
    for system, lengths, concurrency, marker in itertools.product(
        range(len(names)), workloads, concurrencies, markers
    ):
        started_at = START + timedelta(minutes=len(runs))
        parts = (
            names[system],
            length_format.format(*lengths),
            load_format.format(concurrency),
            marker.format(time=f"{started_at:%Y%m%d-%H%M%S}"),
        )
        # A timestamp in a directory would name a sweep.
        indexes = [*(i for i in order if i != 3), 3] if "time" in marker else order
        path = "".join(separators[i] + parts[i] for i in indexes if parts[i])[1:]
        throughput = 50 * concurrency**0.8 * 1.4**system * rng.uniform(0.97, 1.03)
        runs.append(
            TrueRun(prefix + path, system, concurrency, lengths, 200, throughput, started_at)
        )
    if rng.random() < 0.5:
        first = runs[0]
        path = f"{prefix}{rng.choice(['smoke', 'pilot', 'sanity'])}/{names[0]}"
        runs.append(TrueRun(path, 0, first.concurrency, first.lengths, 200, 1e5, START, True))
    return runs
