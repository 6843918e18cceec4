import numpy as np
import pytest
from numpy.random import default_rng
from scipy import stats

from benchmarks import change_points
from benchmarks.generators.metric_histories import (
    find_regressed_series,
    generate_normal_noise,
    generate_spiky_noise,
)
from pipeline.analysis.change_points import _compute_rank_sum_z
from pipeline.analysis.noise_model import compute_mean_variance


@pytest.fixture
def rng():
    return default_rng(77)


def generate_flat_histories(rng, series_count, sweep_count):
    """Return one row per series, with 2% noise and with spikes before the newest sweep."""
    past = generate_spiky_noise(rng, (series_count, 1, sweep_count - 1))
    return np.dstack([past, generate_normal_noise(rng, (series_count, 1, 1))])[:, 0]


def generate_piecewise_histories(rng, *segments):
    """Return 100 series of the given (level, length) segments, with 2% noise and spikes."""
    shape = np.repeat(*zip(*segments, strict=True))
    return generate_flat_histories(rng, 100, len(shape)) * shape


@pytest.mark.parametrize(
    ("title", "min_rate"),
    list(zip(change_points.DETECTION_TRIALS, [0.95, 0.99, 0.95], strict=True)),
)
def test_detector_meets_detection_rate(rng, title, min_rate):
    measure = change_points.DETECTION_TRIALS[title]
    assert measure(change_points.detect_with_check, rng, 1, 20) >= min_rate


@pytest.mark.parametrize("title", change_points.FALSE_ALARM_TRIALS)
def test_detector_limits_false_alarm_rate_on_flat_histories(rng, title):
    measure = change_points.FALSE_ALARM_TRIALS[title]
    assert measure(change_points.detect_with_check, rng, 1, 150) <= 0.05


def test_mean_variance_matches_covariance_matrix():
    lags = np.abs(np.subtract.outer(np.arange(9), np.arange(9)))
    assert compute_mean_variance(0.7, np.array([1, 9])) == pytest.approx([1, np.mean(0.7**lags)])


@pytest.mark.parametrize(
    ("segments", "expected_start"),
    [
        ([(1, 30), (1.3, 2)], 30),
        ([(1, 9), (2.5, 1)], 9),
        ([(1, 9), (2, 3)], 9),
        ([(1, 1), (2, 18)], 1),  # A short baseline.
        ([(1, 2), (2, 18)], 2),
        ([(1, 20), (1.1, 700)], 20),  # A regression does not expire.
        ([(1, 40), (1.3, 20), (1.12, 20)], 40),  # Partial recovery.
        ([(1, 100), (0.8, 10), (1, 255)], 110),  # A reverted improvement.
        ([(1, 40), (1.3, 10), (1, 30), (1.1, 8)], 80),  # After a temporary regression.
        ([(1, 60), (1.04, 60), (1.08, 60)], 120),  # Small steps accumulate.
    ],
)
def test_detector_reports_start_of_unresolved_regression(rng, segments, expected_start):
    histories = generate_piecewise_histories(rng, *segments)
    starts = [
        regression.start % histories.shape[1]
        for regression in find_regressed_series(histories).values()
    ]
    assert len(starts) >= 95
    assert np.median(starts) == expected_start


@pytest.mark.parametrize(
    "segments",
    [
        [(1, 40), (1.3, 1)],  # A suspect: within the range of past spikes.
        [(1, 40), (1.03, 40)],
        [(1, 40), (0.7, 40)],
        [(1, 40), (1.5, 1), (1, 1)],
        [(1, 40), (1.5, 10), (1, 1)],
        [(1, 40), (1.2, 1), (1.3, 1), (1.4, 1), (1, 1)],
        [(1, 40), (1.08, 20), (1, 6)],
        [(1, 40), (0.5, 3), (1, 20)],  # Too short to become the baseline.
        [(1 / 1.5, 1), (1, 30)],  # The initial points are within the range of spikes.
        [(0.75, 2), (1, 30)],
    ],
)
def test_detector_ignores_small_improved_and_recovered_shifts(rng, segments):
    assert len(find_regressed_series(generate_piecewise_histories(rng, *segments))) <= 3


@pytest.mark.parametrize(
    ("values", "expected_starts"),
    [([1, 2, 2, 2], [1]), ([1, 1, 2, 2], [2]), ([1, 1] + [1.4] * 9, [2]), ([1] + [1.4] * 9, [])],
)
def test_detector_finds_large_step_after_short_baseline_without_spikes(values, expected_starts):
    regressions = find_regressed_series([np.array(values, float)])
    assert [regression.start for regression in regressions.values()] == expected_starts


@pytest.mark.parametrize("sweep_count", [22, 30, 31, 32, 120])
def test_intermittent_regression_stays_open_until_five_sweeps_at_baseline(rng, sweep_count):
    levels = ([1] * 15 + [1.4, 1.4, 1] * 40)[:sweep_count]
    histories = generate_normal_noise(rng, (100, 1, sweep_count + 5))[:, 0] * (levels + [1] * 5)
    regressions = find_regressed_series(histories[:, :sweep_count]).values()
    assert sum(regression.start % sweep_count == 15 for regression in regressions) >= 97
    assert len(find_regressed_series(histories)) <= 3


def test_detector_finds_slow_drift(rng):
    histories = generate_flat_histories(rng, 100, 365) * np.linspace(1, 1.15, 365)
    assert len(find_regressed_series(histories)) == 100


def test_detector_accepts_series_of_different_lengths():
    histories = [
        np.array(values, float) for values in ([1], [1, 9], [2] * 9, [1] * 9 + [2], [5, 5, 5, 10])
    ]
    starts = {
        index: regression.start for index, regression in find_regressed_series(histories).items()
    }
    assert starts == {3: 21, 4: 25}


def test_rank_sum_z_matches_scipy_with_ties(rng):
    values = rng.integers(0, 6, (1, 40)).astype(float)
    actual = _compute_rank_sum_z(values, np.array([4]), np.array([25]), np.array([33]))
    assert actual == pytest.approx([stats.ranksums(values[0, 25:33], values[0, 4:25]).statistic])
