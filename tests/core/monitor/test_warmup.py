"""Warm-ups as they really come, and new baselines."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from minortrack.monitor import Monitor
from minortrack.samples import SampleError
from tests.core.monitor.streams import plain, plant

SCATTERED = np.random.default_rng(9).random((3000, 8))

# Which values to overwrite, and with what.
FLAWS = {
    "constant": (np.s_[:, 3], lambda X: 7.1),
    "zero": (np.s_[:, 3], lambda X: 0),
    "duplicated": (np.s_[:, 3], lambda X: X[:, 4]),
    "quantised": (np.s_[:], lambda X: np.round(X * 3) / 3),
    "rare steps": (np.s_[:, 3], lambda X: 1e6 * X[:, 3] % 1 < 0.03),
    "first row wild": (np.s_[0], lambda X: 1e30),
    "late spike": (np.s_[400, 0], lambda X: 1e4),
    "error codes": (np.s_[100:500:90], lambda X: -9999),
    "spikes in range": (np.s_[100:500:90, 0], lambda X: X[100:500:90, 0] + 4),
    "burst": (np.s_[400:440, 0], lambda X: -9999),
    "idle at first": (np.s_[:300], lambda X: 0),
    "frozen logger": (np.s_[350:500], lambda X: X[350]),
    "stuck at first": (np.s_[:300, 3], lambda X: 0.2),
    "scattered gaps": (SCATTERED < 0.15, lambda X: np.nan),
    "late sensor": (np.s_[:300, 3], lambda X: np.nan),
    "absent sensor": (np.s_[:500, 3], lambda X: np.nan),
    "outage": (np.s_[200:450], lambda X: np.nan),
}


@pytest.mark.parametrize("lags", [0, 1])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_stream_leaves_the_monitor_quiet_and_alert(flaw, lags):
    where, value = FLAWS[flaw]
    false, found = [], []
    for seed in range(5):
        X = plant(3000, seed=seed)
        X[where] = value(X)
        X[2900:, 0] += 1.5
        out = Monitor(lags=lags, missing="impute").update(X)
        flags = np.array([out.alarm, out.off_baseline])
        false.append(flags[:, 500:2900].mean(axis=1))
        found.append(flags[:, 2900:].mean(axis=1))
    assert np.mean(false, axis=0).max() < 0.03
    assert np.min(found) > 0.9


@pytest.mark.parametrize("n", [1, 5])
@pytest.mark.parametrize("level", [0.0, 0.1, 1e100])
def test_a_constant_stream_alarms_only_when_it_moves(n, level):
    X = np.full((900, n), level)
    X[800:, -1] = -1
    out = Monitor().update(X)
    np.testing.assert_array_equal(out.alarm, np.arange(900) >= 800)
    assert np.isfinite(out.score).all()
    assert (out.events[0].suspect, out.events[0].estimate) == (n - 1, level)


def test_the_warmup_is_visible_and_silent():
    X = plant(501)
    monitor = Monitor(lags=2)
    out = monitor.update(X[:499])
    assert (monitor.warmup_remaining_, monitor.is_ready_) == (1, False)
    assert out.score.tolist() == out.baseline_score.tolist() == [0] * 499
    with pytest.raises(NotFittedError, match="warming up: it needs 1 more"):
        monitor.diagnose(X)
    assert (monitor.update(X[499:]).score > 0).tolist() == [False, True]
    assert (monitor.warmup_remaining_, monitor.is_ready_) == (0, True)


def test_an_empty_warmup_begins_again():
    X = plant(1000)
    X[:495] = np.nan
    monitor = Monitor(missing="impute").fit(X[:600])
    assert monitor.warmup_remaining_ == 400
    assert monitor.partial_fit(X[600:]).is_ready_


def test_a_channel_that_missed_the_warmup_is_listed_until_the_next():
    X = plant(1000)
    X[:490, 3] = np.nan
    monitor = Monitor(missing="impute").fit(X[:500])
    assert monitor.ignored_channels_ == [3]
    monitor.rebaseline()
    assert monitor.partial_fit(X[500:]).ignored_channels_ == []


@pytest.mark.parametrize("moment", [0, 1, 250, 500, 533, 800])
def test_after_a_rebaseline_the_monitor_is_as_new(moment):
    before, after = plant(800), 5 + plant(700, seed=1)
    before[700:, 0] += 3
    monitor = Monitor(lags=2)
    if moment:
        monitor.update(before[:moment])
    still_open = monitor.open_events_ if moment else []
    assert len(still_open) == 2 or moment < 700
    assert list(map(plain, monitor.rebaseline())) == [
        plain(event._replace(end=moment)) for event in still_open
    ]
    out, fresh = monitor.update(after), Monitor(lags=2).update(after)
    np.testing.assert_array_equal(out[:4], fresh[:4])
    assert monitor.n_samples_seen_ == moment + 700


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 30}, "warmup=500 is too short for 8 channels with lags=30: .* at least 774"),
        ({"warmup": 10}, "too short"),
        ({"warmup": 10**9}, "too long"),
        ({"lags": 10**6}, "at most 1024"),
        ({"lags": -1}, "lags"),
        ({"false_alarm_rate": 0}, "false_alarm_rate"),
        ({"smoothing": 0}, "smoothing"),
        ({"memory": 5}, "memory"),
        ({"missing": "drop"}, "missing"),
    ],
)
def test_bad_parameters_are_named_at_the_first_sample(options, message):
    with pytest.raises(ValueError, match=message):
        Monitor(**options).update(np.zeros(8))


def test_a_missing_value_is_refused_by_default_and_changes_nothing():
    monitor = Monitor().fit(plant(100))
    with pytest.raises(SampleError, match='missing="impute"'):
        monitor.update([np.zeros(8), np.full(8, np.nan)])
    assert monitor.warmup_remaining_ == 400
