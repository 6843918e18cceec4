"""Give each run its sweep: the one that a rule or its path names, or else a chain by time."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from pipeline.core.thresholds import MAX_SWEEP_DURATION_S, SWEEP_GAP_S, SWEEP_PAUSE_S
from pipeline.grouping.run import Run, group_by
from pipeline.grouping.times import PathTime, extract_times


def assign_sweeps(runs: Sequence[Run]) -> None:
    """Set `sweep` and `sweep_s` of the runs of one scope."""
    times = {each for run in runs for each in run.times}
    times.update(t for sweep in {run.sweep for run in runs} if sweep for t in _list_times(sweep))
    # A single date such as `31122025` gives the order of day and month for all.
    is_day_first = any(t.is_day_first for t in times)
    named_times_s: dict[Run, float] = {}
    for run in runs:
        path_times = _list_times(run.sweep) if run.sweep else run.times
        sweep_times = path_times if run.sweep else [t for t in path_times if t.is_in_directory]
        if path_times:
            time_s = _read_time(max(sweep_times or path_times, key=_has_clock), run, is_day_first)
            if sweep_times:
                named_times_s[run] = time_s
            if run.started_s is None and (not sweep_times or sweep_times[-1].has_clock):
                run.path_time_s = time_s
        if run.sweep is None:
            run.sweep = "_".join(filter(None, [*(t.text for t in sweep_times), run.sweep_words]))
            run.sweep = run.sweep or None
        run.is_sweep_named = run.sweep is not None
    for sweep, members in group_by(runs, lambda run: run.sweep).items():
        if sweep is None:
            _chain_by_time([run for run in members if run.time_s is not None])
            continue
        first_s = min((run.time_s for run in members if run.time_s is not None), default=None)
        for run in members:
            run.sweep_s = named_times_s.get(run, first_s)
    _join_run_directories([run for run in runs if run in named_times_s])


def _list_times(sweep: str) -> list[PathTime]:
    return extract_times(sweep)[1]


def _has_clock(path_time: PathTime) -> bool:
    return path_time.has_clock


def _read_time(path_time: PathTime, run: Run, is_day_first: bool) -> float:
    readings_s, started_s = path_time.readings_s, run.started_s
    if started_s is not None and len(readings_s) > 1:
        return min(readings_s, key=lambda time_s: abs(time_s - started_s))
    return readings_s[-1 if is_day_first else 0]


def _chain_by_time(runs: Sequence[Run]) -> None:
    days = set()
    for chain in _iterate_chains(sorted(runs, key=lambda run: (run.time_s, run.run_id))):
        started_s = chain[0].time_s
        day, minute = time.strftime("%Y-%m-%d %H:%M", time.gmtime(started_s)).split()
        # A second sweep on one day must not pool with the first.
        sweep = f"{day}T{minute}" if day in days else day
        days.add(day)
        for run in chain:
            run.sweep, run.sweep_s = sweep, started_s


def _iterate_chains(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Split at a gap, after a day, or where a pause precedes a repeat, as in a scheduled job."""
    chain: list[Run] = []
    measurements: set[object] = set()
    started_s = ended_s = -math.inf
    for run in runs:
        time_s = run.time_s or 0
        length = run.mean_input_tokens and round(2 * math.log(run.mean_input_tokens))
        load = (run.request_rate, run.concurrency, run.request_count, run.workload, length)
        measurement = (run.tool, run.model, run.name.text, run.rep, run.is_warmup, load)
        if time_s - ended_s >= SWEEP_GAP_S:
            measurements.clear()
        is_repeated = time_s - ended_s >= SWEEP_PAUSE_S and measurement in measurements
        if is_repeated or not measurements or time_s - started_s >= MAX_SWEEP_DURATION_S:
            if chain:
                yield chain
            chain, started_s = [], time_s
        chain.append(run)
        measurements.add(measurement)
        ended_s = max(ended_s, run.ended_s or time_s)
    if chain:
        yield chain


def _join_run_directories(runs: Sequence[Run]) -> None:
    """Join the sweeps of reruns for which a client created one timestamped directory each."""
    run_counts = Counter(run.sweep for run in runs)
    single_runs = [
        run
        for run in runs
        if run_counts[run.sweep] == 1
        and not (run.sweep_words or "sweep" in run.rule_labels)
        and any(each.has_clock and each.is_in_directory for each in run.times)
    ]
    for members in group_by(single_runs, lambda run: run.name.text).values():
        first = None
        for run in sorted(members, key=lambda run: (run.sweep_s, run.sweep)):
            if first is None or (run.sweep_s or 0) - (first.sweep_s or 0) >= SWEEP_PAUSE_S:
                first = run
            run.sweep, run.sweep_s = first.sweep, first.sweep_s
