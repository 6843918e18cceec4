"""Synthetic facts of runs, which `group_runs` groups without a store."""

import itertools
import math
from collections import Counter

import msgspec

from pipeline.grouping.run import Run
from pipeline.grouping.service import group_runs
from pipeline.settings import Settings

START_S = 1_779_872_400  # 2026-05-27 09:00 UTC
_sequence = itertools.count()


def make_run(path, cap=None, *, count=100, lengths=(1024, 128), hours=0, completed=None, **facts):
    """Build the facts of a vLLM result at `path`. `hours` is None for a run without a time."""
    index = next(_sequence)
    completed = count if completed is None else completed
    defaults = {
        "origin": "/data/raw",
        "source_path": f"{path}.json",
        "tool": "vllm",
        "model": "acme/Falcon-9.1-7B",
        "started_s": None if hours is None else START_S + 3600 * hours + index % 600 / 10,
        "request_rate": math.inf,
        "concurrency": cap,
        "request_count": count,
        "counted_requests": count,
        "success_count": completed,
        "mean_input_tokens": float(lengths[0]) if completed and lengths else None,
        "mean_output_tokens": float(lengths[1]) if completed and lengths else None,
        "throughput": 1000.0,
        "labels": {"backend": "openai"},
    }
    return Run(f"{index:08}", path=path, **defaults | facts)


def make_curve(template, caps=(2, 8), **options):
    """Build one run per concurrency, which `{}` in `template` stands for."""
    return [make_run(template.format(cap), cap, **options) for cap in caps]


def group_copies(runs, toml=""):
    """Group copies of `runs` under the settings in `toml`. Return them and the questions."""
    copies = [msgspec.structs.replace(run) for run in runs]
    grouping = group_runs(copies, msgspec.toml.decode(toml, type=Settings).words)
    return copies, grouping.questions


def get_set_key(run):
    """Return a key that is equal for the runs that are averaged."""
    dimensions = (run.config, run.workload, run.sweep, run.load, run.request_count)
    return *run.scope, run.model, *dimensions, run.is_auxiliary


def summarize_curves(runs):
    """Return `(config, workload, set count, largest set)` for each curve."""
    set_sizes = Counter(get_set_key(run) for run in runs if not run.is_warmup)
    sizes_by_curve = {}
    for (_, _, _, config, workload, *_), size in set_sizes.items():
        sizes_by_curve.setdefault((config, workload), []).append(size)
    return sorted((*curve, len(sizes), max(sizes)) for curve, sizes in sizes_by_curve.items())


def list_ranked_groups(runs):
    """Return the configs of each system group, for each experiment."""
    experiments = {}
    for run in runs:
        groups = experiments.setdefault(run.experiment, {})
        groups.setdefault(run.system_group, set()).add(run.config)
    return sorted(sorted(map(sorted, groups.values())) for groups in experiments.values())
