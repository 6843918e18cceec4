"""`sweep` against the script that it replaces, and snapshot `ingest` against a bare read."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.generators.mb5_sweeps import TAG, write_sweep
from benchmarks.harness import (
    REFERENCE_DIRECTORY,
    BenchmarkCase,
    build_pipeline_command,
    build_python_command,
    generate_input_once,
    make_directory_remover,
)

BARE_READ_SCRIPT = """
import duckdb, sys
duckdb.sql(f'''
    select t_unix, used_blocks, total_blocks, len(running) as running, len(waiting) as waiting
    from read_ndjson('{sys.argv[1]}', ignore_errors = true, columns = {{
        t_unix: double, used_blocks: bigint, total_blocks: bigint,
        running: 'json[]', waiting: 'json[]'
    }})
''').write_parquet(sys.argv[2])
"""


def generate_sweep_input(directory: Path, megabytes: int) -> Path:
    """Return the root of an MB5 sweep of about `megabytes` MB, generating it if necessary."""
    write = partial(write_sweep, snapshots_per_instance=round(megabytes * 10.8))
    return generate_input_once(directory / f"sweep-{megabytes}", write)


def generate_cases(directory: Path) -> Iterator[BenchmarkCase]:
    """Yield the suite's cases, generating any missing input in `directory`."""
    store, script = directory / "store", REFERENCE_DIRECTORY / "aggregate_mb5.py"
    write_days = partial(write_sweep, snapshots_per_instance=1080, interval_s=160)
    sweeps = {
        "1.27 GB": (generate_sweep_input(directory, 1270), 1 / 18),
        "14 MB": (generate_sweep_input(directory, 14), 1 / 1.5),
        "100 MB, runs of two days": (
            generate_input_once(directory / "sweep-days", write_days),
            None,
        ),
    }
    for name, (root, max_ratio) in sweeps.items() if script.exists() else ():
        flags = ["--sweep-root", root, "--tag", TAG, "--out-dir", directory / "figures"]
        command, baseline = (
            build_pipeline_command("sweep", *flags),
            [sys.executable, script, *flags],
        )
        yield BenchmarkCase(
            f"`sweep`, {name}",
            command,
            "the script",
            baseline,
            max_ratio,
            max_memory_mb=400 if max_ratio else None,
        )

    def build_ingest_command(root: Path):
        return build_pipeline_command("ingest", root, "--store", store)

    def build_bare_read_case(
        name: str, root: Path, pattern: str = "**/mb5_*.jsonl"
    ) -> BenchmarkCase:
        baseline = build_python_command(
            BARE_READ_SCRIPT, root / pattern, directory / "bare.parquet"
        )
        name = f"`ingest`, snapshots, {name}"
        return BenchmarkCase(
            name,
            build_ingest_command(root),
            "bare read",
            baseline,
            2,
            make_directory_remover(store),
        )

    small_sweep, large_sweep = (
        generate_sweep_input(directory, 100),
        generate_sweep_input(directory, 1000),
    )
    yield build_bare_read_case("1 GB in 96 files", large_sweep)
    yield build_bare_read_case(
        "1 GB in one file",
        generate_input_once(directory / "one", partial(_concatenate_snapshots, large_sweep)),
    )
    yield build_bare_read_case(
        "5 million narrow lines", generate_input_once(directory / "narrow", _write_narrow_snapshots)
    )
    compressed = generate_input_once(
        directory / "compressed", partial(_compress_snapshots, large_sweep)
    )
    yield build_bare_read_case("1 GB as `.zst`", compressed, "**/mb5_*.zst")
    truncated = generate_input_once(
        directory / "truncated", partial(_append_truncated_lines, large_sweep)
    )
    name = "`ingest`, snapshots, 1 GB, a truncated line in every file"
    yield BenchmarkCase(
        name,
        build_ingest_command(truncated),
        "the clean files",
        build_ingest_command(large_sweep),
        2,
        make_directory_remover(store),
    )
    name = "`ingest`, snapshots, ten times the input"
    yield BenchmarkCase(
        name,
        build_ingest_command(large_sweep),
        "100 MB",
        build_ingest_command(small_sweep),
        12,
        make_directory_remover(store),
    )


def _concatenate_snapshots(sweep: Path, directory: Path) -> None:
    directory.mkdir()
    with (directory / "mb5_all.jsonl").open("wb") as output_file:
        for path in sweep.rglob("mb5_*.jsonl"):
            output_file.write(path.read_bytes())


def _write_narrow_snapshots(directory: Path) -> None:
    directory.mkdir()
    line = (
        '{"t_unix": %.3f, "used_blocks": %d, "total_blocks": 9973, "running": [7], "waiting": []}\n'
    )
    for instance in range(8):
        lines = (line % (1_779_900_000 + n * 0.4, n * n % 9973) for n in range(625_000))
        (directory / f"mb5_kv_snapshot_pid{instance}.jsonl").write_text("".join(lines))


def _compress_snapshots(sweep: Path, directory: Path) -> None:
    import pyarrow as pa

    shutil.copytree(sweep, directory, ignore=shutil.ignore_patterns("mb5_*"))
    for path in sweep.rglob("mb5_*.jsonl"):
        compressed = pa.compress(path.read_bytes(), "zstd", asbytes=True)
        (directory / path.relative_to(sweep)).with_suffix(".jsonl.zst").write_bytes(compressed)


def _append_truncated_lines(sweep: Path, directory: Path) -> None:
    shutil.copytree(sweep, directory)
    for path in directory.rglob("mb5_*.jsonl"):
        with path.open("a") as file:
            file.write('{"t_unix": 17799')
