"""Warm-ups as they really come, and new baselines."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from minortrack.monitor import Monitor
from minortrack.samples import SampleError
from tests.core.monitor.streams import plant, told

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


@pytest.mark.parametrize("level", [0.0, 0.1, 1e100])
def test_a_constant_channel_alarms_only_when_it_moves(level):
    X = plant(900)
    X[:, -1] = np.where(np.arange(900) < 800, level, -1)
    out = Monitor().update(X)
    assert out.alarm[:800].mean() < 0.03
    assert out.alarm[800:].all()
    assert np.isfinite(out.score).all()
    assert (out.events[0].start, out.events[0].suspect) == (800, 7)
    assert out.events[0].estimate == pytest.approx(level)


def test_a_plant_that_was_idle_throughout_is_warmed_up_when_it_runs():
    X = plant(3000)
    X[:520] = 0
    out = Monitor().update(X)
    assert not out.score[:1000].any()
    assert out.score[1000:].all()
    assert out.alarm.mean() < 0.03
    assert not out.events


def test_a_rare_mode_is_not_taken_for_glitches():
    X = plant(6000)
    X[np.arange(6000) % 700 < 6, 0] += 3
    assert not Monitor(warmup=3000).update(X).events


@pytest.mark.parametrize(
    ("first", "stop", "expected"),
    [
        (160, 900, ("off_baseline", 3, "persisted")),
        (300, 380, ("off_baseline", 3, "recovered")),
        (440, 900, ("alarm", 3, None)),
    ],
)
def test_a_fault_that_begins_in_the_warmup_is_told(first, stop, expected):
    X = plant(900)
    X[first:stop, 3] += 2
    (event,) = Monitor().update(X).events
    assert told([event]) == [expected]
    assert event.start == pytest.approx(first, abs=10)


def test_a_warmup_that_is_shorter_than_the_daily_cycle_grows():
    hours = 2 * np.pi * np.arange(20_000) / 1440
    load = np.c_[np.sin(hours), np.maximum(np.sin(hours - 2), 0), np.cos(hours) ** 3]
    rng = np.random.default_rng(0)
    X = load @ rng.normal(size=(3, 8)) + 0.02 * rng.normal(size=(20_000, 8))
    X[19_000:19_100, 5] += 0.4
    out = Monitor().update(X)
    assert max(out.alarm[3000:19_000].mean(), out.off_baseline[3000:19_000].mean()) < 0.02
    assert told(event for event in out.events if event.start > 3000) == [("alarm", 5, "recovered")]
    assert Monitor(max_warmup=500).update(X).off_baseline[3000:].mean() > 0.3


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


@pytest.mark.parametrize("moment", [0, 1, 250])
def test_a_rebaseline_in_the_first_warmup_starts_it_again(moment):
    monitor, after = Monitor(lags=2), 5 + plant(700, seed=1)
    if moment:
        monitor.update(plant(moment))
    assert monitor.rebaseline() == []
    out, fresh = monitor.update(after), Monitor(lags=2).update(after)
    np.testing.assert_allclose(out[:4], fresh[:4], rtol=1e-9)


@pytest.mark.parametrize("wait", [10, 40, 300])
@pytest.mark.parametrize("lags", [0, 2])
def test_a_rebaseline_accepts_the_change_and_leaves_no_blind_spell(wait, lags):
    X, moment = plant(3000), 700 + wait
    X[700:, 0] += 3
    X[moment + 60 : moment + 110, 5] += 1.5
    X[2900:, 0] += 1.5
    monitor = Monitor(lags=lags).fit(X[:moment])
    (ended,) = monitor.rebaseline()
    assert (ended.start, ended.end, ended.outcome) == (700, moment, "persisted")
    assert monitor.is_ready_
    out = monitor.update(X[moment:])
    assert told(out.events) == [("alarm", 5, "recovered"), ("alarm", 0, None)]
    assert out.off_baseline[150:-100].mean() < 0.05
    assert (
        np.std(monitor.diagnose(X[-500:-100], "off_baseline").estimates[:, 5] - X[-500:-100, 5])
        < 0.13
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 30}, "warmup=500 is too short for 8 channels with lags=30: .* at least 774"),
        ({"warmup": 10}, "too short"),
        ({"warmup": 10**9}, "too long"),
        ({"lags": 10**6}, "at most 1024"),
        ({"lags": -1}, "lags"),
        ({"false_alarm_rate": 0}, "false_alarm_rate"),
        ({"false_alarm_rate": 1e-320}, "false_alarm_rate"),
        ({"memory": 2**62}, "memory"),
        ({"max_warmup": 499}, "max_warmup"),
        ({"patience": 1}, "patience"),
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


def test_a_step_is_found_wherever_it_falls_among_the_blocks():
    for start in range(200, 225):
        X = np.random.default_rng(start).normal(size=(500, 5))
        X[start:, 1] += 12
        [event] = Monitor().update(X).events
        assert event.start == pytest.approx(start, abs=3)
