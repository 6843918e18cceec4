"""The fixed overhead of commands, and incremental `ingest` into a store with 365 sweeps."""

import datetime
import itertools
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.generators.mb5_sweeps import write_sweep
from benchmarks.harness import (
    IMPORT_DUCKDB_BASELINE,
    IMPORT_DUCKDB_COMMAND,
    BenchmarkCase,
    build_pipeline_command,
    build_python_command,
    copy_with_hard_links,
    generate_input_once,
)
from benchmarks.suites.documents import make_vllm_result, write_small_results
from benchmarks.suites.sweep import generate_sweep_input
from pipeline import ingest

SWEEP_COUNT = 365


def generate_cases(directory: Path) -> Iterator[BenchmarkCase]:
    """Yield the suite's cases, generating any missing input in `directory`."""
    yield BenchmarkCase("`--help`", build_pipeline_command("--help"), *IMPORT_DUCKDB_BASELINE, 1)

    sweep = generate_sweep_input(directory, 1000)
    store = _build_store(directory / "sweep-store", sweep)
    yield BenchmarkCase(
        '`query "select 1"`',
        build_pipeline_command("query", "select 1", "--store", store),
        *IMPORT_DUCKDB_BASELINE,
        2,
    )
    incremental_ingest = build_pipeline_command("ingest", "--store", store)
    yield BenchmarkCase(
        "`ingest`, 1 GB, nothing changed", incremental_ingest, *IMPORT_DUCKDB_BASELINE, 3
    )
    full_ingest = build_pipeline_command("ingest", "--full", "--store", store)
    touch_one_file = min(sweep.rglob("mb5_*.jsonl")).touch
    yield BenchmarkCase(
        "`ingest`, 1 GB, one file changed",
        incremental_ingest,
        "`--full`",
        full_ingest,
        None,
        touch_one_file,
    )

    sql = "select * from run_summary"
    query_baseline = ("`query`", build_pipeline_command("query", sql, "--store", store))
    api_command = build_python_command(
        f"import pipeline, sys; pipeline.connect(sys.argv[1]).sql({sql!r}).show()", store
    )
    yield BenchmarkCase(
        "`run_summary` of 1 GB through `pipeline.connect`", api_command, *query_baseline, None
    )
    if shell := shutil.which("duckdb", path=Path(IMPORT_DUCKDB_COMMAND[0]).parent):
        shell_command = ["env", "-C", store, shell, "-init", "views.sql", "-c", sql]
        yield BenchmarkCase(
            "`run_summary` of 1 GB through stock DuckDB", shell_command, *query_baseline, None
        )

    tiny_store = _build_store(
        directory / "tiny-store", generate_input_once(directory / "tiny", _write_tiny_files)
    )
    unchanged_ingest = build_pipeline_command("ingest", "--store", tiny_store)
    yield BenchmarkCase(
        "`ingest`, 20,000 files, nothing changed", unchanged_ingest, *IMPORT_DUCKDB_BASELINE, 4
    )

    yield BenchmarkCase(
        "`status`, 20,000 files",
        build_pipeline_command("status", "--store", tiny_store),
        *IMPORT_DUCKDB_BASELINE,
        None,
    )
    yield _build_regrouping_case(directory)
    yield from _generate_incremental_cases(directory)


def _build_regrouping_case(directory: Path) -> BenchmarkCase:
    """A changed rule groups every run again, and reads no raw file."""
    config, revisions = directory / "regroup.toml", itertools.count()

    def change_rule() -> None:
        config.write_text(f'[[words]]\nmatch = ["take{next(revisions)}"]\nrole = "repetition"\n')

    commands = []
    for count in (20_000, 2_000):
        write_results = partial(write_small_results, make_result=make_vllm_result, count=count)
        root = generate_input_once(directory / f"regroup-{count}", write_results)
        store = directory / f"regroup-{count}-store"
        commands.append(
            build_pipeline_command("ingest", root, "--store", store, "--config", config)
        )
    name = "`ingest`, 20,000 runs, changed rule"
    return BenchmarkCase(name, commands[0], "2,000 runs", commands[1], 10, change_rule)


def _build_store(store: Path, root: Path) -> Path:
    subprocess.run(
        build_pipeline_command("ingest", root, "--store", store), check=True, capture_output=True
    )
    return store


def _write_tiny_files(directory: Path) -> None:
    for config, rep in itertools.product(range(200), range(100)):
        path = directory / f"config{config}/rep{rep}/replay_metrics.summary.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"request_count": 10, "success_count": rep % 10}))


def _generate_incremental_cases(directory: Path) -> Iterator[BenchmarkCase]:
    """The existing sweeps are hard links to one small sweep with as many files as the new one."""
    small_sweep = generate_input_once(directory / "night", lambda path: write_sweep(path, 10))
    write_results = partial(write_small_results, make_result=make_vllm_result, count=10)
    results = _generate_year(
        directory / "vllm-year", lambda path, day: write_results(path, seed=day)
    )
    sweeps = _generate_year(
        directory / "year", lambda path, _: copy_with_hard_links(small_sweep, path)
    )
    new_results = generate_input_once(
        directory / "vllm-night", partial(write_results, seed=SWEEP_COUNT)
    )
    yield _build_nightly_commits_case(results)
    yield _build_incremental_case("10 vLLM results", new_results, results)
    yield _build_incremental_case("120 files, 14 MB", generate_sweep_input(directory, 14), sweeps)
    yield _build_incremental_case("120 files, 1 GB", generate_sweep_input(directory, 1000), sweeps)


def _generate_year(root: Path, write_day: Callable[[Path, int], object]) -> Path:
    def write_days(_: Path) -> None:
        for day in range(SWEEP_COUNT):
            write_day(root / str(datetime.date(2025, 1, 1) + datetime.timedelta(day)), day)

    return generate_input_once(root, write_days)


def _build_nightly_commits_case(year_directory: Path) -> BenchmarkCase:
    def commit_nightly(directory: Path) -> None:
        for sweep_directory in sorted(year_directory.glob("2025-*")):
            copy_with_hard_links(sweep_directory, directory / "raw" / sweep_directory.name)
            ingest(directory / "raw", store=directory / "nightly")
        ingest(directory / "raw", store=directory / "once")

    directory = generate_input_once(year_directory.with_name("committed-year"), commit_nightly)
    nightly_commits_query, single_commit_query = (
        build_pipeline_command("query", "from config_summary", "--store", directory / name)
        for name in ("nightly", "once")
    )
    file_count = len(list((directory / "nightly/_current").glob("*/*.parquet")))
    name = f"`config_summary` after {SWEEP_COUNT} commits ({file_count} Parquet files)"
    return BenchmarkCase(name, nightly_commits_query, "after one commit", single_commit_query, None)


def _build_incremental_case(
    description: str, sweep_directory: Path, year_directory: Path
) -> BenchmarkCase:
    store = year_directory.with_name(f"{year_directory.name}-store")
    empty_store = year_directory.with_name("store")
    newest_sweep = year_directory / "2026-01-01"

    def reset_stores() -> None:
        for path in (newest_sweep, empty_store):
            shutil.rmtree(path, ignore_errors=True)
        _build_store(store, year_directory)
        copy_with_hard_links(sweep_directory, newest_sweep)

    name = f"`ingest`, one night ({description}) onto {SWEEP_COUNT}"
    command = build_pipeline_command("ingest", "--store", store)
    baseline = build_pipeline_command("ingest", sweep_directory, "--store", empty_store)
    return BenchmarkCase(name, command, "into an empty store", baseline, 1.5, reset_stores)
