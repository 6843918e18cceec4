"""The error rates of the verdicts, over seeded synthetic tables with three repetitions."""

import numpy as np
import pyarrow as pa
import pytest

from pipeline.analysis.welch import compute_welch_intervals
from pipeline.database.connections import create_database

TRIAL_COUNT = 400
METRIC_COUNT = 19


def simulate_verdicts(
    load_count,
    factor_count,
    noise_frac=0.02,
    change_frac=0.0,
    *,
    rep_count=3,
    seed_effect_frac=None,
    store_noise_frac=None,
):
    """Return the verdict of each (trial, load, metric).

    The metrics of a run share `factor_count` independent sources of noise. With `seed_effect_frac`,
    the repetitions are paired, and each seed scales both of its runs.
    """
    rng = np.random.default_rng(0)
    shape = (TRIAL_COUNT, load_count, METRIC_COUNT)
    factors = rng.normal(size=(2, rep_count, *shape))
    runs = 1 + noise_frac * factors[..., np.arange(METRIC_COUNT) % factor_count]
    if seed_effect_frac is not None:
        runs *= 1 + seed_effect_frac * rng.normal(size=(rep_count, TRIAL_COUNT, 1, 1))
    base, candidate = runs[0], runs[1] * (1 + change_frac)
    trial_indices, _, metric_indices = np.indices(shape)
    columns = {"family_id": trial_indices, "metric": metric_indices.astype(str)}
    for side, values in {"base": base, "candidate": candidate}.items():
        variance = values.var(axis=0, ddof=1) if rep_count > 1 else np.full(shape, np.nan)
        columns |= {side: values.mean(axis=0), f"{side}_variance": variance}
    if seed_effect_frac is not None:
        columns["difference_variance"] = (candidate - base).var(axis=0, ddof=1)
    columns["noise_frac"] = np.full(shape, store_noise_frac or np.nan)
    columns["row_index"] = np.arange(trial_indices.size)
    table = pa.table(
        {
            name: pa.array(values.ravel(), mask=(values != values).ravel())
            for name, values in columns.items()
        }
    )
    with create_database() as connection:
        connection.register("trials", table)
        compute_welch_intervals(
            connection,
            f"""(
                select
                    *, {rep_count} as base_reps, {rep_count} as candidate_reps,
                    true as higher_is_better, 0 as curve_pair_id
                from trials
            )""",
        )
        sql = "select verdict from welch_intervals order by row_index"
        return connection.execute(sql).fetchnumpy()["verdict"].reshape(shape)


def has_direction(verdicts):
    return np.isin(verdicts, ["better", "worse", "likely better", "likely worse"])


@pytest.mark.parametrize(
    ("load_count", "factor_count", "noise_frac"),
    [
        (1, METRIC_COUNT, 0.02),
        (1, 1, 0.02),
        (1, 4, np.geomspace(0.01, 0.15, METRIC_COUNT)),
        (5, METRIC_COUNT, 0.02),
        (5, 4, np.outer([1, 1, 1, 2, 4], np.geomspace(0.01, 0.05, METRIC_COUNT))),
    ],
)
@pytest.mark.parametrize("seed_effect_frac", [None, 0.1])
def test_equal_configs_differ_in_at_most_5_percent_of_tables(
    load_count, factor_count, noise_frac, seed_effect_frac
):
    verdicts = simulate_verdicts(
        load_count, factor_count, noise_frac, seed_effect_frac=seed_effect_frac
    )
    assert has_direction(verdicts).any(axis=(1, 2)).mean() <= 0.05


@pytest.mark.parametrize(("load_count", "changed_count"), [(1, METRIC_COUNT), (1, 3), (5, 1)])
def test_10_percent_change_is_found_at_2_percent_noise(load_count, changed_count):
    change_frac = 0.1 * (np.arange(METRIC_COUNT) < changed_count)
    verdicts = simulate_verdicts(load_count, METRIC_COUNT, change_frac=change_frac)
    assert (verdicts[..., :changed_count] == "better").mean() >= 0.85


def test_paired_change_is_found_although_seeds_differ_more():
    verdicts = simulate_verdicts(3, 4, 0.01, 0.1, seed_effect_frac=0.15)
    assert (verdicts == "better").mean() >= 0.85


def test_single_runs_are_likely_different_only_beyond_store_noise():
    without_noise, with_noise = (
        has_direction(simulate_verdicts(5, 4, 0.1, rep_count=1, store_noise_frac=noise_frac)).mean()
        for noise_frac in (None, 0.1)
    )
    assert without_noise > 0.4
    assert with_noise < 0.005


@pytest.mark.parametrize(
    ("change_fracs", "expected_verdict"),
    [
        ([0.07] * 3, "too few repetitions"),
        ([0.07] * 4, "likely better"),
        ([0.07] * 4 + [0] * 2, "too few repetitions"),
        ([0.07] * 5 + [-0.07], "too few repetitions"),
        ([0.04] * 6, "too few repetitions"),
    ],
)
def test_agreeing_loads_halve_likely_threshold(change_fracs, expected_verdict):
    change_frac = np.array(change_fracs)[:, None]
    verdicts = simulate_verdicts(len(change_fracs), 1, 0, change_frac, rep_count=1)
    assert set(verdicts[:, 0].ravel()) == {expected_verdict}
