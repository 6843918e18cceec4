"""The synthetic input of the shared report."""

from datetime import UTC, datetime

from tests.support import mb5_builders
from tests.support.history_builders import write_nightly_results
from tests.support.serving_builders import (
    drop_request_arrays,
    make_inferencex_result,
    make_vllm_result,
)

MARKUP_MODEL = "<img src=x>"
SPECIAL_NAMES = [
    "<script>alert(1)</script>",
    "<b>&amp;%</b>",
    "$\\frac{x$",
    "=cmd()",
    "../../up#a=b&c",
]
SECRET = "sk-synthetic-0123456789abcdef"
WIDE_CONFIG_COUNT = 62

SETTINGS = """
timezone = "Europe/Berlin"
[[paths]]
match = "*/copy.json"
labels = { config = "second" }
[[paths]]
match = "*/twin_*.json"
labels = { model = "twin", workload = "w" }
[[paths]]
match = "*/by_rate/{config}.json"
""" + "".join(
    f"[[paths]]\nmatch = 'c{index}x.json'\nlabels = {{ config = '{name}' }}\n"
    for index, name in enumerate(SPECIAL_NAMES, start=1)
)


def make_result(tokens_per_s, concurrency=8, model="m", day=27, **overrides):
    """Return a synthetic summary of `vllm bench serve`."""
    return {
        "date": f"202605{day}-0900{concurrency % 60:02}",
        "model_id": model,
        "request_rate": "inf",
        "max_concurrency": concurrency,
        "duration": 10_000 / tokens_per_s,
        "completed": 100,
        "failed": 0,
        "total_input_tokens": 50_000,
        "total_output_tokens": 10_000,
        "request_throughput": tokens_per_s / 100,
        "output_throughput": tokens_per_s,
        "p99_ttft_ms": 10.0 * concurrency,
    } | overrides


def write_curve(workspace, config, tokens_per_s, **overrides):
    workspace.write_file(
        f"{config}.json", [make_result(tokens_per_s * n, n, **overrides) for n in (1, 8)]
    )


def write_unlike_runs(workspace):
    workspace.write_file("first.json", [make_result(rate) for rate in (150, 151)])
    workspace.write_file("new/copy.json", [make_result(rate) for rate in (100, 101)])
    workspace.write_file("old/copy.json", make_result(900, day=20))
    workspace.write_file("broken.json", make_result(800, failed=50))
    workspace.write_file("other.json", make_result(700, model="n"))
    workspace.write_file("longer.json", make_result(600, total_input_tokens=900_000))
    for config, rates in {"c": (100, 110), "d": (99, 108)}.items():
        workspace.write_file(f"{config}.json", [make_result(rate, model="close") for rate in rates])


def write_repetitions(workspace):
    # The two confidence intervals overlap, but Welch's test finds a significant difference.
    all_failed = {"completed": 0, "failed": 100, "total_input_tokens": 0, "total_output_tokens": 0}
    for config, results in {
        "a": [make_result(rate) for rate in (104.9, 105.9, 106.9)],
        "b": [make_result(rate) for rate in (100, 101, 102)],
        "dead": [make_result(900, day=20), make_result(1, **all_failed)],
        "cut": [make_result(10, 1, day=20), make_result(50)],
    }.items():
        workspace.write_file(f"{config}.json", [r | {"model_id": "welch"} for r in results])


def write_bursts(workspace):
    for config, tokens_per_s_by_count in {
        "large": {160: 900, 320: 1200},
        "small": {160: 700, 320: 1000},
        "brief": {160: 990},
        "late": {320: 500},
        "lone": {40: 300},
    }.items():
        results = [
            make_result(
                tokens_per_s,
                model="/mnt/burst" if config == "small" else "org/Burst",
                max_concurrency=None,
                num_prompts=count,
                completed=count,
                total_input_tokens=500 * count,
                total_output_tokens=100 * count,
                duration=100 * count / tokens_per_s,
                day=20 if count < 320 else 27,
            )
            for count, tokens_per_s in tokens_per_s_by_count.items()
        ]
        workspace.write_file(f"{config}.json", results)
    failing = make_result(5000, 320, "org/Burst", num_prompts=400, completed=200, failed=200)
    workspace.write_file(
        "failing.json",
        failing | {"total_input_tokens": 100_000, "total_output_tokens": 20_000, "duration": 4},
    )


def write_fixed_rates(workspace):
    # Only in model `behind` does the concurrency limit hold a config below the offered rate.
    for model, tokens_per_s in {"ahead": 995, "behind": 500}.items():
        for config, overrides in {
            "a": {"tokens_per_s": 1000, "p99_ttft_ms": 90},
            "b": {"tokens_per_s": tokens_per_s, "p99_ttft_ms": 30},
        }.items():
            results = [
                make_result(model=model, request_rate=10, total_input_tokens=total, **overrides)
                for total in (50_000, 200_000)
            ]
            workspace.write_file(f"{model}/by_rate/{config}.json", results)


def write_detailed_results(workspace):
    twin = make_vllm_result(
        (0.3, 0.4, 0.5, 0.6), (3, 5, 7, 9), max_concurrency=4, request_rate="inf"
    )
    workspace.write_file("x/twin_a.json", twin)
    workspace.write_file(
        "x/twin_b.json",
        make_inferencex_result(twin) | {"tput_per_gpu": 9, "output_tput_per_gpu": 3},
    )
    options = {"model_id": "detailed", "request_rate": 2}
    workspace.write_file("rows.json", make_vllm_result(p99_ttft_ms=700, **options))
    summary = drop_request_arrays(make_vllm_result(p99_ttft_ms=100, **options))
    workspace.write_file("bare.json", {k: v for k, v in summary.items() if "e2el" not in k})


def write_curves(workspace):
    for config, tokens_per_s in {"tp1": 90.125, "tp2": 1100, "tp4": 200}.items():
        write_curve(workspace, config, tokens_per_s, model="curves", api_key=SECRET)
    for index in range(1, len(SPECIAL_NAMES) + 1):
        write_curve(workspace, f"c{index}x", 100 * index, model=MARKUP_MODEL)
    for index in range(WIDE_CONFIG_COUNT):
        write_curve(workspace, f"k{index}x", 100 + index, model="wide")


def write_history(workspace):
    write_nightly_results(workspace, [1] * 8 + [2] * 4, config="stepped")
    write_nightly_results(workspace, [1] * 4 + [1.5] + [1] * 6 + [1.5], config="spiky")
    write_nightly_results(workspace, [1], config="added", first=11)


def write_timeline(workspace):
    """Write a run with 1,000 snapshots per instance, in which each metric has one spike."""
    seconds = [index / 10 for index in range(1000)]
    make_snapshot = mb5_builders.make_snapshot
    directory = mb5_builders.write_run(
        workspace,
        instances=[
            [make_snapshot(at_s, 20, waiting=9 * (at_s == 33.3)) for at_s in seconds],
            [make_snapshot(at_s, 97 if at_s == 61.7 else 30) for at_s in seconds],
        ],
        rows=[mb5_builders.make_request(at_s, 7.5 if at_s == 62 else 2) for at_s in range(1, 91)],
    )
    # The host's local time is 2 hours ahead of UTC.
    samples = "".join(
        f"{datetime.fromtimestamp(mb5_builders.START + 7200 + at_s, UTC):%Y/%m/%d %H:%M:%S}.000, "
        f"0, {650 if at_s == 45 else 300} W\n"
        for at_s in range(100)
    )
    (directory / "gpu.csv").write_text(f"timestamp, index, power.draw [W]\n{samples}")


WRITERS_BY_ROOT = {
    "unlike": write_unlike_runs,
    "repeated": write_repetitions,
    "bursts": write_bursts,
    "rates": write_fixed_rates,
    "detailed": write_detailed_results,
    "curves": write_curves,
    "nightly": write_history,
    "replay": write_timeline,
    "east": lambda workspace: workspace.write_file("a.json", make_result(100, model="roots")),
    "west": lambda workspace: workspace.write_file("a.json", make_result(200, model="roots")),
}
