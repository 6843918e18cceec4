"""Serving benchmarks: runs, reported metrics, requests and KV cache snapshots."""

from pipeline.tables.declaration import (
    BOOLEAN,
    INTEGER,
    LINE,
    NUMBER,
    NUMBERS,
    RUN_ID,
    SOURCE_ID,
    TEXT,
    TEXT_MAP,
    TIME,
    Column,
    Table,
)

NOT_REPORTED = "not reported"
NOT_MEASURED = "not measured"

# The columns that a reader can provide.
_REPORTED_RUN_COLUMNS = (
    RUN_ID,
    SOURCE_ID,
    Column("tool", TEXT, "The producer, such as `vllm`, `guidellm` or `replay`."),
    Column("model", TEXT, "The model served.", NOT_REPORTED),
    Column(
        "sweep",
        TEXT,
        "The benchmark session: a tag, a dated directory, or the date of its first run.",
        "the run has no tag or date",
    ),
    Column("config", TEXT, "The configuration under test, from the directory layout or path."),
    Column("rep", INTEGER, "Repetition number, as assigned by the producer.", "not numbered"),
    Column(
        "workload",
        TEXT,
        "The declared dataset and token lengths, or else the measured mean lengths.",
        NOT_REPORTED,
    ),
    Column("labels", TEXT_MAP, "Other settings, with secrets redacted."),
    Column(
        "started_at",
        TIME,
        "Start time. A timestamp without a time zone is read as UTC.",
        NOT_REPORTED,
    ),
    Column(
        "request_rate",
        NUMBER,
        "Offered requests per second; `inf` means unlimited.",
        NOT_REPORTED,
    ),
    Column(
        "concurrency", INTEGER, "Maximum number of concurrent requests.", "no limit is reported"
    ),
    Column("gpu_count", INTEGER, "Number of accelerators, summed over all nodes.", NOT_REPORTED),
    Column("gpu_type", TEXT, "Accelerator model.", NOT_REPORTED),
    Column("engine", TEXT, "The inference server.", NOT_REPORTED),
    Column("engine_version", TEXT, "Version of the inference server.", NOT_REPORTED),
    Column("fixed_output_tokens", INTEGER, "Configured length of every response.", "not fixed"),
    Column(
        "is_warmup",
        BOOLEAN,
        "True for a warm-up or probe, which is stored but excluded from aggregates.",
    ),
    Column(
        "request_count", INTEGER, "Number of requests that the run was to send.", "not declared"
    ),
)

RUNS = Table(
    "runs",
    "benchmark run at one load, from any producer",
    (
        *_REPORTED_RUN_COLUMNS,
        Column(
            "effective_concurrency",
            INTEGER,
            "The lesser of `concurrency` and `request_count`. A burst of 320 is 320.",
            "the rate alone limits the load",
        ),
        Column(
            "model_key", TEXT, "The last path component of `model`, in lower case.", NOT_REPORTED
        ),
        Column("base_config", TEXT, "`config` without the settings that were appended to it."),
        Column(
            "origin",
            TEXT,
            "The ingested directory. Runs of different origins never pool.",
            "a `[[paths]]` rule sets the config",
        ),
        Column(
            "settings",
            TEXT_MAP,
            "The labels, hardware and engine, without identifiers such as hosts.",
        ),
        Column(
            "sweep_at",
            TIME,
            "The time in the sweep's name, or else the start of its first run.",
            "no time is known",
        ),
        Column(
            "input_length", INTEGER, "The workload's typical input length, in tokens.", NOT_REPORTED
        ),
        Column(
            "output_length",
            INTEGER,
            "The workload's typical output length, in tokens.",
            NOT_REPORTED,
        ),
        Column(
            "declared_input_length",
            INTEGER,
            "Input length as the file, the path or a rule declares it.",
            "not declared",
        ),
        Column(
            "declared_output_length",
            INTEGER,
            "Output length as the file, the path or a rule declares it.",
            "not declared",
        ),
        Column(
            "load_variant",
            TEXT,
            "What separates loads with equal rate and concurrency, such as `poisson`.",
            "the rate and concurrency identify the load",
        ),
        Column(
            "is_auxiliary",
            BOOLEAN,
            "A smoke test, pilot or warm-up. It never wins or enters a history.",
        ),
        Column(
            "experiment",
            TEXT,
            "A set of systems that ran the same workloads. Rankings stay within one.",
        ),
        Column(
            "workload_group",
            TEXT,
            "Equal for the workloads of an experiment that are ranked together.",
            NOT_REPORTED,
        ),
        Column(
            "system_group",
            TEXT,
            "Equal for the systems of an experiment that nothing shows to differ.",
        ),
    ),
    primary_key=("run_id",),
)

# The run attributes that one file provides. `sql/commit/` derives `runs` from these at each commit.
# A row whose `piece` is `launch` or `table_row` is not a run: it describes runs of other files.
PARTIAL_RUNS = Table(
    "_partial_runs",
    "run and file that describes it",
    (
        *_REPORTED_RUN_COLUMNS,
        Column("ended_at", TIME, "End time.", NOT_REPORTED),
        Column(
            "piece", TEXT, "The file's role in the run. Files with the same role are duplicates."
        ),
        Column(
            "precedence",
            INTEGER,
            "Among conflicting or duplicate files, the highest takes precedence.",
        ),
        Column(
            "folder", TEXT, "Absolute parent directory of the file, or of the MB5 run directories."
        ),
        Column(
            "is_observer", BOOLEAN, "A snapshot recording, which may cover other runs.", "false"
        ),
        Column("tagged_config", TEXT, "MB5's `<tag>_<config>`.", "not the MB5 layout"),
        Column(
            "is_tag_guessed",
            BOOLEAN,
            "The split into tag and config is ambiguous.",
            "not the MB5 layout",
        ),
        Column(
            "stage_key",
            TEXT,
            "Links stages to the run that they replace.",
            "the format has no stages",
        ),
        Column(
            "is_stage", BOOLEAN, "One load of a staged run, whose settings it inherits.", "false"
        ),
        Column("mean_input_tokens", NUMBER, "Used to name an undeclared workload.", NOT_REPORTED),
        Column("mean_output_tokens", NUMBER, "Used to name an undeclared workload.", NOT_REPORTED),
        Column(
            "redacted_digest",
            TEXT,
            "Differs where redacted settings differ. It is too short to reveal them.",
            "no setting is redacted",
        ),
        Column(
            "content_digest",
            TEXT,
            "Equal for files with the same rows and settings, whatever their paths.",
            "the run id already depends on the content",
        ),
        Column("mtime_ns", INTEGER, "The file's modification time.", "an older release read it"),
        Column("root_origin", TEXT, "The root's path when it was first ingested.", "format 1"),
        Column(
            "launch_settings",
            TEXT_MAP,
            "The known options of the server's launch. An absent option has its default.",
            "the launch is unknown",
        ),
        Column("tokenizer", TEXT, "The client's tokenizer, if it is not `model`.", NOT_REPORTED),
        Column("line", INTEGER, "Where the run starts in a file of several runs.", NOT_REPORTED),
        Column(
            "result_path",
            TEXT,
            "The file or directory that a row of a run table describes.",
            "the file is not a run table",
        ),
    ),
    primary_key=("run_id", "source_id"),
)

REPORTED_METRICS = Table(
    "reported_metrics",
    "metric value reported by the producer, converted to canonical names and units",
    (
        RUN_ID,
        SOURCE_ID,
        Column("metric", TEXT, "The quantity, such as `ttft_s`; see [formats](formats.md)."),
        Column(
            "statistic",
            TEXT,
            "`total`, `mean`, `std`, `min`, `max`, or a percentile such as `p50`.",
        ),
        Column(
            "value", NUMBER, "The value, in the metric's unit. An unmeasured metric has no row."
        ),
    ),
    primary_key=("run_id", "metric", "statistic"),
)

REQUESTS = Table(
    "requests",
    "request",
    (
        RUN_ID,
        SOURCE_ID,
        Column(
            "position", INTEGER, "Line number in the file, or index in its arrays, starting at 1."
        ),
        Column("request_id", TEXT, "The id that the producer assigned.", NOT_REPORTED),
        Column("ok", BOOLEAN, "True if the request succeeded."),
        Column(
            "error_kind",
            TEXT,
            "Exception type or error code. The message is not stored.",
            "the request succeeded",
        ),
        Column(
            "is_warmup",
            BOOLEAN,
            "True for a warm-up or probe, which is stored but excluded from aggregates.",
        ),
        Column("started_at", TIME, "When the request was sent.", "the clock is not Unix time"),
        Column("clock_s", NUMBER, "Send time on the producer's clock, unconverted.", NOT_REPORTED),
        Column("ttft_s", NUMBER, "Time to first token.", NOT_MEASURED),
        Column(
            "tpot_s",
            NUMBER,
            "Time per output token: (latency - TTFT) / (output tokens - 1).",
            "not measured, or fewer than two output tokens",
        ),
        Column(
            "latency_s",
            NUMBER,
            "Time from sending the request to the end of the response.",
            NOT_MEASURED,
        ),
        Column(
            "itl_s",
            NUMBERS,
            "Inter-token latencies: the intervals between streamed chunks.",
            NOT_MEASURED,
        ),
        Column("input_tokens", INTEGER, "Prompt length as sent.", NOT_REPORTED),
        Column("output_tokens", INTEGER, "Response length as received.", NOT_REPORTED),
        Column("cached_tokens", INTEGER, "Prompt tokens found in the prefix cache.", NOT_REPORTED),
    ),
    primary_key=("run_id", "source_id", "position"),
)

KV_SNAPSHOTS = Table(
    "kv_snapshots",
    "sample of one server instance and run that it is assigned to",
    (
        Column("run_id", TEXT, RUN_ID.meaning, "sampled between runs or during a warm-up"),
        SOURCE_ID,
        LINE,
        Column("instance", TEXT, "The server process: its pid or address, or else the file name."),
        Column("role", TEXT, "The instance's role, such as `prefill` or `decode`.", NOT_REPORTED),
        Column("sampled_at", TIME, "When the sample was taken.", "the clock is not Unix time"),
        Column("clock_s", NUMBER, "Sample time on the producer's clock, unconverted."),
        Column("used_blocks", INTEGER, "KV blocks in use.", "the file reports only a fraction"),
        Column("total_blocks", INTEGER, "KV blocks in the instance's pool.", NOT_REPORTED),
        Column("used_frac", NUMBER, "Fraction of the pool in use.", "the pool size is unknown"),
        Column("running", INTEGER, "Requests being served.", NOT_REPORTED),
        Column("waiting", INTEGER, "Requests queued.", NOT_REPORTED),
        Column("preemption_count", INTEGER, "Cumulative number of preemptions.", NOT_REPORTED),
        Column(
            "prefix_hit_tokens",
            INTEGER,
            "Cumulative number of tokens found in the prefix cache.",
            NOT_REPORTED,
        ),
        Column(
            "prefix_query_tokens",
            INTEGER,
            "Cumulative number of tokens looked up in the prefix cache.",
            NOT_REPORTED,
        ),
        Column(
            "is_from_log",
            BOOLEAN,
            "True for a line of a server log, which is in local time and silent while idle.",
            "false",
        ),
    ),
    primary_key=("run_id", "source_id", "line", "instance"),
)
