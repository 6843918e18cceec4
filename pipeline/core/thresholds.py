"""The thresholds that decide how runs are grouped and compared."""

# Lengths
INPUT_LENGTH_TOLERANCE_FRAC = 0.05  # Also for two output lengths that are both fixed.
OUTPUT_LENGTH_TOLERANCE_FRAC = 0.25  # Wider, because the length of a response is partly a result.
STATED_LENGTH_TOLERANCE_FRAC = 0.15  # Between a declared length and the measured mean.
LENGTH_SAMPLING_ERROR = 2.5  # Over sqrt(requests): two standard errors of a mean ShareGPT length.

# Paths
MIN_RESTATING_FRAC = 0.8  # Of the runs in which a number without a known key equals a quantity.
MIN_BUILD_COUNT = 4  # Numbers that must increase with time to be build numbers.

# Sweeps
SWEEP_GAP_S = 6 * 3600
SWEEP_PAUSE_S = 45 * 60
MAX_SWEEP_DURATION_S = 24 * 3600
RERUN_TOLERANCE_FRAC = 0.15  # Between the results of reruns that no marker calls repetitions.
RUN_NUMBER_TOLERANCE_FRAC = 0.5  # Between `run1` and `run2`, which may number experiments.

# Smoke tests
SMOKE_TEST_MAX_REQUEST_COUNT = 50
SMOKE_TEST_MAX_REQUEST_FRAC = 0.25  # Of the largest request count at the same load.
SMOKE_TEST_MAX_SWEEP_COUNT = 3  # A request count that this many sweeps use is intended.

# Experiments
MIN_SHARED_POINT_FRAC = 0.5  # Of the points of two systems, for their names to be evidence.
DISTINCT_RESULT_FRAC = 0.1  # Between the results of two systems whose names leave a doubt.
EQUAL_RESULT_FRAC = 0.03  # Between the results of two names of which one may be a rerun.
DISTINCT_PROMPT_FRAC = 0.01  # Between the mean input lengths of two samples of equal size.

# Deployments
GATEWAY_REQUEST_RATIO = 1.5  # Requests in decode over a server's limit. Some may be preempted.

# Comparability
REQUEST_COUNT_TOLERANCE_FRAC = 0.05
DURATION_TOLERANCE_FRAC = 0.1  # Between runs of a fixed duration, whose request count is a result.
CURVE_LENGTH_TOLERANCE_FRAC = 0.15  # Between the lengths that a figure draws as one.

# Ranking metric
MIN_ACHIEVED_RATE_FRAC = 0.9  # Of the offered request rate. Below it, a system is saturated.
SATURATED_THROUGHPUT_SPREAD_FRAC = 0.1  # Above it, throughput ranks saturated systems.

# Verdicts
CONFIDENCE_FRAC = 0.95
FALSE_DISCOVERY_FRAC = 0.02  # Equal systems then differ in under 5% of tables.
MIN_NOISE_FRAC = 0.005  # Equal values do not show that there is no noise.
MIN_POOL_ROW_COUNT = 3  # Rows of one metric, for them to share a variance estimate of their own.
MAX_INDEPENDENT_METRIC_COUNT = 4  # Different metrics of a run can be one measurement.
LIKELY_CHANGE_FRAC = 0.1
LIKELY_P99_CHANGE_FRAC = 0.2
LIKELY_NOISE_MULTIPLE = 3  # Standard deviations.
AGREEING_CHANGE_FRAC = 0.5  # Of the change that a `likely` verdict needs at a single load.
MIN_AGREEING_LOAD_COUNT = 4
MIN_AGREEING_LOAD_FRAC = 0.75

# Capacity
DEFAULT_ATTAINMENT_FRAC = 0.9
MIN_SOUND_SUCCESS_FRAC = 0.99
