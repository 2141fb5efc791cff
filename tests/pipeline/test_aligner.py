"""The aligner, against a twin that takes one reading at a time."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minortrack_app.pipeline.aligner import MAX_GAP, Aligner

NOW = 1_773_498_600


def naive(rows, times, period, max_age):
    """For whole seconds, in exact arithmetic."""
    held, outranked, samples, open_period, last = {}, set(), [], None, None

    def finish(k):
        reach = np.inf if max_age is None else max_age
        fresh = {j: v for j, (t, v) in held.items() if -reach <= t - k * period < period + reach}
        samples.append([k * period, *(fresh.get(j, np.nan) for j in range(rows.shape[1]))])

    for row, time in zip(rows, map(int, times), strict=True):
        k = time // period
        if open_period is None:
            open_period = k
        elif k < last - MAX_GAP:
            finish(open_period)
            outranked = set(held)
            open_period = k
        elif k > open_period + MAX_GAP:
            finish(open_period)
            open_period = k
        while open_period < k:
            finish(open_period)
            open_period += 1
        last = k
        for j, value in enumerate(row):
            if not np.isnan(value) and (j not in held or j in outranked or time >= held[j][0]):
                held[j] = time, value
                outranked.discard(j)
    finish(open_period)
    return np.array(samples)[:, 1:], np.array(samples)[:, 0]


def joined(parts):
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def align(rows, times, period, max_age=None):
    aligner = Aligner(len(rows[0]), period, max_age)
    return joined([aligner.update(np.array(rows, float), np.array(times, float)), aligner.flush()])


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_its_twin_however_it_is_cut_and_restored(seed):
    rng = np.random.default_rng(seed)
    period, max_age = [1, 5, 60][seed % 3], [None, 0, 7, 200][seed % 4]
    edges = [sign * period * (MAX_GAP + extra) for sign in (1, -1) for extra in (0, 1)]
    steps = rng.choice([0, 1, 2, 9, -4, 70, *edges], 300, p=[0.16] * 6 + [0.01] * 4)
    times = (NOW + np.cumsum(steps)).astype(float)
    rows = np.where(rng.random((300, 4)) < 0.3, rng.normal(size=(300, 4)), np.nan)

    parts, state = [], Aligner(4, period).get_state()
    for piece in np.split(np.arange(300), np.sort(rng.integers(0, 300, seed * 20))):
        aligner = Aligner(4, period, max_age)
        aligner.set_state(state)
        parts.append(aligner.update(rows[piece], times[piece]))
        state = aligner.get_state()

    expected = naive(rows, times, period, max_age)
    for ours, twins in zip(joined([*parts, aligner.flush()]), expected, strict=True):
        assert_array_equal(ours, twins)


@pytest.mark.parametrize("start", [0, NOW])
@pytest.mark.parametrize("per_second", [10, 60, 1000])
def test_readings_on_the_grid_come_out_as_they_went_in(start, per_second):
    times, rows = start + np.arange(5000) / per_second, np.arange(5000.0)[:, None]
    samples, sample_times = align(rows, times, 1 / per_second, max_age=0)
    assert_array_equal(samples, rows)
    assert_allclose(sample_times, times, rtol=0, atol=1e-6)


def test_one_wrong_date_neither_floods_nor_stalls():
    times = [NOW, NOW + 1, 4e9, NOW + 2, NOW + 3]
    samples, sample_times = align([[1], [2], [3], [4], [5]], times, 1)
    assert (samples.ravel().tolist(), sample_times.tolist()) == ([1, 2, 3, 4, 5], times)


def test_a_reading_with_a_wrong_date_does_not_stay_fresh():
    rows, _ = align(
        [[1, 2], [3, np.nan], *[[np.nan, 4]] * 9], [0, 1e8, *range(1, 10)], 1, max_age=5
    )
    assert_array_equal(rows[2:], [[np.nan, 4]] * 9)


@pytest.mark.parametrize("max_age", [None, 0, 7, 20, 33])
def test_a_run_of_readings_may_share_a_row(max_age):
    rng = np.random.default_rng(1)
    times = NOW + rng.geometric(0.3, 400).cumsum().astype(float)
    rows = np.where(np.eye(6)[rng.integers(6, size=400)], rng.normal(size=(400, 6)), np.nan)
    run = Aligner(6, 10, max_age).runs(times)
    merged, dates = np.full((run[-1] + 1, 6), np.nan), np.zeros(run[-1] + 1)
    for k, row, time in zip(run, rows, times, strict=True):
        merged[k], dates[k] = np.where(np.isnan(row), merged[k], row), time
    assert len(merged) < 0.6 * len(rows)
    assert_array_equal(align(merged, dates, 10, max_age)[0], naive(rows, times, 10, max_age)[0])


def test_a_late_reading_counts_unless_its_channel_has_a_newer_one():
    samples, _ = align([[1, 10], [2, np.nan], [9, 11]], [0, 2, 1], 1)
    assert samples.tolist() == [[1, 10], [1, 10], [2, 11]]


def test_importing_it_is_light():
    check = "import sys, minortrack_app.pipeline.aligner; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"numba", "sklearn", "minortrack"} & set(modules)
