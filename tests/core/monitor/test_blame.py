"""Contributions and estimates, against least squares and against planted faults."""

import numpy as np
import pandas as pd
import pytest

from minortrack.embedding import embed
from minortrack.monitor import Monitor
from tests.core.monitor.streams import plant


def distance(train, x, columns):
    """The squared Mahalanobis distance of some columns of x."""
    deviation = (x - train.mean(axis=0))[columns]
    covariance = np.cov(train[:, columns].T, bias=True)
    return (deviation.conj() @ np.linalg.solve(covariance, deviation)).real


def regression(train, x, target, columns):
    design = np.column_stack([train[:, columns], np.ones(len(train))])
    return np.append(x[columns], 1) @ np.linalg.lstsq(design, train[:, target])[0]


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("lags", [0, 2])
@pytest.mark.parametrize("gaps", [[], [1, 4]])
def test_contributions_and_estimates_are_those_of_least_squares(dtype, lags, gaps):
    n = 5
    X = 3 + plant(503, n, dtype=dtype) * np.arange(1, n + 1)
    X[-1, gaps] = np.nan
    found = Monitor(lags=lags, missing="impute").fit(X[:500]).diagnose(X[500:], "off_baseline")
    train, x = embed(X[:500], lags + 1), embed(X, lags + 1)[-1]
    present = np.flatnonzero(~np.isnan(x))
    allowance = (1 - len(x) / len(train)) ** 2
    for channel in range(n):
        others = present[present % n != channel]
        drop = distance(train, x, present) - distance(train, x, others)
        assert found.contributions[-1, channel] == pytest.approx(drop * allowance, rel=1e-4)
        if channel not in gaps:
            expected = regression(train, x, lags * n + channel, others)
            assert found.estimates[-1, channel] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("lags", [0, 3])
@pytest.mark.parametrize("size", [2, 1e80])
def test_an_event_names_the_sensor_and_its_true_value(dtype, lags, size):
    truth = 20 + plant(800, dtype=dtype)
    X = truth.copy()
    X[600:700, 6] += size
    event = max(Monitor(lags=lags).update(X).events, key=lambda event: event.peak)
    assert event.suspect == 6
    assert event.reading == X[event.peak_sample, 6]
    assert abs(event.estimate - truth[event.peak_sample, 6]) < 0.5


def test_a_missing_value_is_estimated_and_never_blamed():
    truth = plant(800)
    X = np.where(np.arange(8) == 2, np.nan, truth[500:])
    found = Monitor(missing="impute").fit(truth[:500]).diagnose(X)
    assert np.std(found.estimates[:, 2] - truth[500:, 2]) < 0.15
    assert not found.contributions[:, 2].any()


def test_columns_of_a_data_frame_name_the_channels():
    frame = pd.DataFrame(plant(700, 6), columns=["a", "b", "flow", "d", "e", "f"])
    frame.loc[600:, "flow"] += 2
    monitor = Monitor(lags=1)
    event = monitor.update(frame).events[-1]
    assert event.suspect_name == "flow"
    assert next(iter(event.top(2).items())) == ("flow", event.contributions.max())
    table = pd.DataFrame(monitor.diagnose(frame[600:]).by_channel())
    assert (table.idxmax(axis=1) == "flow").all()
    with pytest.raises(ValueError, match="feature names"):
        monitor.update(frame.iloc[:, ::-1])


def test_sensors_that_the_data_cannot_tell_apart_are_named_together():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.c_[plant(700, 6, seed), rng.normal(size=(700, 1)) + 0.05 * rng.normal(size=(700, 2))]
        X[550:570, 7] += 0.8
        X[650:, 2] += 2
        twins, single = Monitor().update(X).events
        assert (set(twins.suspects), twins.suspects[0]) == ({6, 7}, twins.suspect)
        assert single.suspect_names == ("x2",)


def test_diagnose_changes_nothing():
    X = plant(900)
    monitor = Monitor(lags=1).fit(X[:600])
    before = monitor.get_state()
    assert len(monitor.diagnose(X[600:] + 5).score) == 300
    assert len(monitor.diagnose(X[:0]).score) == 0
    np.testing.assert_equal(monitor.get_state(), before)


def test_an_event_pools_the_evidence_that_one_sample_lacks():
    by_event, by_sample = [], []
    for seed in range(40):
        X = plant(700, 4, seed)
        X[500:, 1] += 0.5
        monitor = Monitor(smoothing=16).fit(X[:500])
        by_sample.append(monitor.diagnose(X[500:]).suspect == 1)
        events = monitor.update(X[500:]).events
        by_event.append(max(events, key=lambda event: event.peak).suspect == 1)
    assert np.mean(by_sample) < 0.85
    assert np.mean(by_event) >= 0.95


@pytest.mark.parametrize("start", [220, 1220])
def test_channels_that_leave_their_range_together_are_blamed_though_no_relation_breaks(start):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        a, b, c = rng.normal(size=(3, 1500)) * [[2], [3], [1]]
        a[start:] += 30
        X = rng.normal(np.column_stack([a + b, a, b, c, b + c]), 0.1)
        event = max(Monitor().update(X).events, key=lambda event: event.peak)
        assert event.suspects == (1,)
        assert event.reading > 20
        assert event.estimate == pytest.approx(0, abs=2)
