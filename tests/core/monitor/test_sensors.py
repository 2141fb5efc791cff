"""Channels that freeze or fall silent, and those that merely rest."""

import numpy as np
import pytest

from minortrack.monitor import Monitor
from tests.core.monitor.streams import plant


def independent(n_samples=2000):
    return np.random.default_rng(0).normal(size=(n_samples, 4))


def events_of(X, **options):
    events = Monitor(missing="impute", **options).update(X).events
    return [(e.signal, e.start, e.end, e.suspects, e.outcome) for e in events]


@pytest.mark.parametrize("lags", [0, 2])
@pytest.mark.parametrize(("value", "start"), [(0.25, 1001), (np.nan, 1000)])
@pytest.mark.parametrize("channels", [(2,), (1, 3), (0, 1, 2, 3)])
def test_channels_that_stop_together_are_one_event(channels, value, start, lags):
    X = independent()
    X[1000:1500, channels] = value
    assert events_of(X, lags=lags) == [("sensor", start, 1500, channels, "recovered")]


@pytest.mark.parametrize("seed", range(10))
def test_a_frozen_input_is_told_once_whatever_it_froze_on(seed):
    X = plant(1500, seed=seed)
    X[1000:] = X[1000]
    assert events_of(X) == [("sensor", 1001, None, tuple(range(8)), None)]


def test_an_event_says_what_the_sensor_read_and_should_have():
    truth = plant(700)
    X = np.where((np.arange(700) >= 600)[:, np.newaxis] & (np.arange(8) == 2), np.nan, truth)
    (event,) = Monitor(missing="impute").update(X).events
    assert np.isnan(event.reading)
    assert event.estimate == pytest.approx(truth[649, 2], abs=0.4)


def test_flags_coarse_sensors_and_slow_ones_may_rest():
    X, clock = independent(6000), np.arange(6000)
    X[:, 0] = np.where(clock < 3000, clock // 20 % 2, 0)
    X[:, 1] = np.where(clock < 4000, X[:, 1].round(), 0)
    X[:, 2] = np.repeat(X[::60, 2], 60)
    X[clock % 80 > 0, 3] = np.nan
    assert not [event for event in events_of(X, warmup=2500) if event[0] == "sensor"]


def test_an_input_of_flags_alone_that_freezes_is_told():
    X = (independent() > 0).astype(float)
    X[1000:] = 1 - X[999]
    assert events_of(X) == [("sensor", 1001, None, (0, 1, 2, 3), None)]


def test_a_sensor_that_stopped_in_the_warmup_is_told_after_it():
    X = independent()
    X[300:, 1] = np.nan
    assert events_of(X) == [("sensor", 300, None, (1,), None)]
