"""The report's sections, in order. A figure or table whose query returns no rows is omitted.

A cohort is the runs of one `experiment` and `workload_group`. Only those are ranked together.
"""

from dataclasses import dataclass

from pipeline.figures.chart_spec import FigureSpec

# An x axis that stands for the column which each row names in its column `load_axis`.
LOAD_AXIS = "load_axis"
# The first ones that have values are drawn.
LOAD_METRICS = (
    *("output_tokens_per_s", "ttft_p99_s", "tpot_p99_s"),
    *("requests_per_s", "latency_p50_s", "latency_p99_s"),
)


@dataclass(frozen=True)
class ChartSpec:
    """An interactive chart. The reader can switch its axes to the other columns of its dataset."""

    dataset: str  # A query in `sql/report/page/` or `sql/report/charts/`.
    figure: FigureSpec
    required_column: str | None = None  # A row is drawn only if it has a true or non-null value.
    max_y_count: int = 1
    max_facet_count: int = 6  # Until the reader asks for more.
    x_choices: tuple[str, ...] = ()  # For `page_sets`, every column is a choice.


@dataclass(frozen=True)
class FigureGroupSpec:
    """Queries in `sql/figures/`, rendered per cohort, or once if `run_filter` is None."""

    names: tuple[str, ...]
    run_filter: str | None = None  # A query in `sql/report/run_filters/`.
    max_cohorts: int = 6
    max_names: int = 60  # Per figure.
    selection_note: str = "those with the highest throughput"  # Displayed if names are omitted.


@dataclass(frozen=True)
class TableSpec:
    """A table of the report."""

    query: str  # In `sql/report/tables/`. Also the stem of the CSV file.
    title: str
    note: str = ""
    # Columns that are displayed once, above the table, if their value is constant.
    context_columns: tuple[str, ...] = ("tool", "sweep", "capture", "root")


@dataclass(frozen=True)
class SectionSpec:
    """A titled group of figures and tables."""

    anchor: str
    title: str
    summary: str
    figures: tuple[FigureGroupSpec, ...] = ()
    charts: tuple[ChartSpec, ...] = ()
    tables: tuple[TableSpec, ...] = ()
    # If these tables are all empty, the section's queries are not even planned.
    input_tables: tuple[str, ...] = ()
    is_about_runs: bool = True  # If False, the section is omitted when `--where` is given.


# Queries in `sql/report/`, rendered by `templates/overview.html`.
OVERVIEW_QUERIES = ("overview", "warnings", "grouping_questions")
# Those with a `cohort_id`, rendered with the cohort's row of `best_configs`.
COHORT_QUERIES = (
    "standings",
    "other_rankings",
    "curve_ranges",
    "best_goodput_configs",
    "kv_saturation",
)

SECTIONS = (
    SectionSpec(
        "results",
        "Results",
        "The newest measurement at each load of each config. In the chart, any dimension, label "
        "or metric can be an axis.",
        charts=(
            ChartSpec(
                "page_sets",
                FigureSpec("config", LOAD_METRICS, facet=("cohort",), kind="bar"),
                max_facet_count=2,
            ),
        ),
        tables=(
            TableSpec(
                "results",
                "Throughput and latency",
                "Means over repetitions; a percentile is the mean of the runs' own. "
                "The margin is that of output tokens.",
            ),
            TableSpec(
                "rankings",
                "Rankings",
                "Each workload's main ranking, then one at each load where other configs meet.",
            ),
            TableSpec(
                "invalid_runs",
                "Invalid runs",
                "Their metrics do not measure what they claim, so they never win.",
            ),
        ),
    ),
    SectionSpec(
        "load",
        "Load",
        "Throughput and tail latency as the offered load rises.",
        figures=(FigureGroupSpec(("load_curves",), "runs_with_multiple_loads", max_cohorts=12),),
        charts=(
            ChartSpec(
                "page_sets",
                FigureSpec(LOAD_AXIS, LOAD_METRICS, ("config",), ("cohort",)),
                "is_on_curve",
                max_y_count=3,
            ),
        ),
    ),
    SectionSpec(
        "input-length",
        "Input length",
        "Workloads that differ only in input length, at the load that has the most points.",
        figures=(
            FigureGroupSpec(("input_length_curves",), "runs_with_multiple_lengths", max_cohorts=12),
        ),
        charts=(
            ChartSpec(
                "page_sets",
                FigureSpec("input_length", LOAD_METRICS, ("config",), ("length_group",)),
                "length_group",
                max_y_count=3,
            ),
        ),
    ),
    SectionSpec(
        "pareto",
        "Pareto",
        "What speed for each user costs in throughput. It needs a GPU count and a TPOT.",
        figures=(FigureGroupSpec(("pareto_frontier",), "runs_with_gpus"),),
        charts=(
            ChartSpec(
                "page_sets",
                FigureSpec(
                    "tokens_per_s_per_user", ("tokens_per_s_per_gpu",), ("config",), ("cohort",)
                ),
                "is_on_pareto",
            ),
        ),
        tables=(
            TableSpec(
                "frontier",
                "The frontier",
                "Output tokens. Cost is in the currency of the label price_per_gpu_hour.",
            ),
        ),
    ),
    SectionSpec(
        "goodput",
        "Goodput",
        "Work done within the limits. A failed request counts as a miss.",
        figures=(FigureGroupSpec(("goodput_curves",), "runs_with_goodput"),),
        charts=(
            ChartSpec(
                "page_sets",
                FigureSpec(
                    LOAD_AXIS,
                    ("goodput_requests_per_s", "attainment_frac"),
                    ("config",),
                    ("cohort",),
                ),
                "is_on_curve",
                max_y_count=2,
            ),
        ),
        tables=(TableSpec("best_loads", "The highest load that meets the limits"),),
    ),
    SectionSpec(
        "distributions",
        "Distributions",
        "Successful requests of all repetitions, at the load that most configs share.",
        figures=(FigureGroupSpec(("latency_distributions",), "runs_with_requests", max_names=7),),
        charts=(
            ChartSpec(
                "latency_distributions_chart",
                FigureSpec("ttft_s", ("requests_frac",), ("config",), ("cohort",)),
                x_choices=("ttft_s", "tpot_s", "latency_s"),
            ),
        ),
    ),
    SectionSpec(
        "sweep",
        "KV cache",
        "Runs with KV snapshots. A pool with room to spare can hide an instance that is full.",
        figures=(
            FigureGroupSpec(
                ("kv_timeline",), "runs_with_snapshots", max_names=8, selection_note="the fullest"
            ),
            FigureGroupSpec(
                ("peak_utilization", "latency_compare"),
                "runs_with_snapshots",
                max_names=20,
                selection_note="the fullest",
            ),
        ),
        charts=(
            ChartSpec(
                "kv_timeline_chart",
                FigureSpec("elapsed_s", ("kv_used_frac",), ("series",), ("cohort", "config")),
                max_facet_count=8,
            ),
            ChartSpec(
                "peak_utilization_chart",
                FigureSpec("config", ("kv_used_frac",), ("series",), ("cohort",), "bar"),
            ),
            ChartSpec(
                "latency_compare_chart",
                FigureSpec("config", ("latency_s",), ("series",), ("cohort",), "bar"),
            ),
        ),
    ),
    SectionSpec(
        "pressure",
        "Pressure",
        "The state of the KV cache when each request was sent, and its wait for a first token.",
        figures=(
            FigureGroupSpec(
                ("ttft_by_pressure",),
                "runs_with_kv_state",
                max_names=7,
                selection_note="the fullest",
            ),
        ),
        charts=(
            ChartSpec(
                "ttft_by_pressure_chart",
                FigureSpec(
                    "fullest_instance_frac",
                    ("ttft_s",),
                    ("config",),
                    ("cohort",),
                    note="Median, with the range from p10 to p90.",
                ),
                x_choices=("fullest_instance_frac", "pool_frac", "queue_length"),
            ),
        ),
        tables=(
            TableSpec(
                "pressure",
                "Time above 90%",
                "An instance counts for each second in which it passed 90%. "
                "TTFT is the median, by whether one had when the request was sent.",
            ),
        ),
    ),
    SectionSpec(
        "trends",
        "Trends",
        "Each series over its sweeps, with the points that a finding of check covers.",
        figures=(FigureGroupSpec(("trends",)),),
        charts=(
            ChartSpec(
                "page_trends",
                FigureSpec("swept_at", LOAD_METRICS, ("finding",), ("series",)),
                x_choices=("swept_at", "sweep_number"),
            ),
        ),
        tables=(
            TableSpec(
                "regressed",
                "Findings of check",
                "Values are in their metric's unit. A suspect finding awaits the next sweep.",
            ),
            TableSpec("unevaluated_series", "Series that were not evaluated"),
        ),
    ),
    SectionSpec(
        "kernels",
        "Kernels",
        "Streams overlap, so summed durations can exceed the time that a device was busy.",
        figures=(FigureGroupSpec(("kernel_time", "fia_by_length")),),
        charts=(
            ChartSpec(
                "kernel_time_chart",
                FigureSpec("operator", ("total_us", "share_frac"), facet=("capture",), kind="bar"),
            ),
            ChartSpec(
                "fia_by_length_chart",
                FigureSpec(
                    "kv_length",
                    ("duration_p50_us",),
                    ("sequence_count",),
                    ("capture", "kind"),
                    "scatter",
                ),
            ),
        ),
        tables=(
            TableSpec(
                "operators", "By operator and shape", "The share is of the rank's summed time."
            ),
            TableSpec("devices", "Busy time"),
            TableSpec("averaged_kernels", "Per-operator files", "Means, without counts."),
            TableSpec("unmatched_attention", "Attention calls without a partner"),
        ),
        input_tables=("kernels", "runtime_calls"),
        is_about_runs=False,
    ),
    SectionSpec(
        "accuracy",
        "Accuracy",
        "Right answers over answered questions, with the 95% Wilson interval.",
        tables=(
            TableSpec("accuracy", "By run and question type"),
            TableSpec("mistakes", "Commonest mistakes"),
        ),
    ),
    SectionSpec(
        "workers",
        "Workers",
        "Start-up and memory by role. Linux and Windows measure memory differently.",
        figures=(FigureGroupSpec(("worker_memory",)),),
        charts=(
            ChartSpec(
                "worker_memory_chart",
                FigureSpec("probe", ("resident_bytes",), ("series",), kind="bar"),
            ),
        ),
        tables=(TableSpec("workers", "Medians by probe and role"),),
        is_about_runs=False,
    ),
    SectionSpec(
        "sources",
        "Sources",
        "The runs, and the files of the whole store: what was read, and what could not be used.",
        tables=(
            TableSpec("grouping_questions", "Questions about the grouping"),
            TableSpec("checked_runs", "Findings about runs"),
            TableSpec("unused_input", "Failed, rejected and skipped"),
            TableSpec("all_runs", "Runs", "Every sweep, newest first."),
            TableSpec("files", "Files read"),
        ),
    ),
)
