"""The two signals: how often they cry wolf, what they catch, and what they learn."""

import numpy as np
import pytest
from scipy import signal

from minortrack.monitor import Monitor
from minortrack.monitor.limits import predictive_limit
from tests.core.monitor.streams import plant


@pytest.mark.parametrize(
    ("n", "dtype", "options"),
    [
        (4, float, {}),
        (64, float, {}),
        (8, complex, {}),
        (4, float, {"lags": 3}),
        (8, float, {"smoothing": 1}),
        (8, float, {"false_alarm_rate": 0.05}),
        (8, float, {"memory": None}),
    ],
)
def test_false_alarms_are_as_rare_as_asked(n, dtype, options):
    warmup = max(2000, 50 * n)
    rates = []
    for seed in range(20):
        monitor = Monitor(warmup=warmup, **options)
        X = plant(warmup + 2000, n, seed, dtype)
        out, alone = monitor.update(X), monitor.diagnose(X[warmup:])
        flags = out.alarm[warmup:], out.off_baseline[warmup:], alone.baseline_score > 1
        rates.append(np.mean(flags, axis=1) / monitor.false_alarm_rate)
    assert np.all((np.mean(rates, axis=0) > 0.3) & (np.mean(rates, axis=0) < 2))


def test_a_limit_from_many_scores_is_their_true_quantile():
    scores = np.random.default_rng(0).chisquare(3, 400_000)
    smoothed = signal.lfilter([0.25], [1, -0.75], scores)
    limit = predictive_limit(scores, 0.25, 0.01)
    assert limit == pytest.approx(np.quantile(smoothed, 0.99), rel=0.02)


def test_the_shortest_warmup_is_still_calibrated():
    runs = [Monitor(warmup=96).update(plant(1096, 32, seed)) for seed in range(20)]
    assert np.mean([out.off_baseline[96:] for out in runs]) < 0.02


def test_an_alarm_that_never_ends_teaches_nothing_and_stays_one_episode():
    X = plant(30_000)
    X[1000:, 3] += 1.5
    monitor = Monitor().fit(X[:1100])
    before = monitor.get_state()
    out = monitor.update(X[1100:])
    assert out.alarm.all()
    assert [(e.signal, e.end) for e in out.events] == [("alarm", None), ("off_baseline", None)]
    for name, array in monitor.get_state().items():
        assert array.shape == before[name].shape
        if name.startswith("tracker."):
            np.testing.assert_array_equal(array, before[name])


def test_slow_drift_leaves_the_baseline_without_an_alarm():
    X = plant(20_000)
    X[500:, 3] += np.linspace(0, 1.5, 19_500)
    out = Monitor().update(X)
    assert out.alarm.mean() < 0.03
    assert out.off_baseline[-5000:].all()


@pytest.mark.parametrize("size", [3, 1e6, 1e99])
def test_a_spike_of_any_size_is_flagged_at_once_and_soon_forgotten(size):
    clean = plant(1000)
    X = clean.copy()
    X[700, 5] += size
    out = Monitor().update(X)
    assert out.alarm[700]
    assert not out.alarm[720]
    np.testing.assert_allclose(out.score[800:], Monitor().update(clean).score[800:], rtol=0.1)


def test_channels_that_leave_their_range_together_are_flagged():
    X = plant(700)
    X[:, 1] = X[:, 0] = np.random.default_rng(1).normal(size=700)
    X[600:, :2] += 30
    assert Monitor().update(X).alarm[601:].all()


def test_a_stuck_sensor_is_caught_by_its_relations():
    X = plant(1500)
    X[1000:, 2] = 0.0
    out = Monitor().update(X)
    assert out.alarm[1000:].mean() > 0.95
    assert max(out.events, key=lambda event: event.peak).suspect == 2


def test_a_repaired_sensor_does_not_alarm_for_good():
    X = plant(12_000)
    X[:, 2] = np.random.default_rng(1).normal(size=len(X))  # no relation gives it away
    X[600:10_000, 2] = 0.0
    assert Monitor().update(X).alarm[10_000:].mean() < 0.05


@pytest.mark.parametrize(("scale", "offset"), [(1e90, 0), (1e-90, 0), (1, 1e7)])
def test_units_do_not_matter(scale, offset):
    X = plant(1000)
    converted = X * scale * np.logspace(0, 3, 8) + offset
    np.testing.assert_allclose(
        Monitor().update(converted).score, Monitor().update(X).score, rtol=1e-5
    )


@pytest.mark.parametrize("lags", [0, 2])
def test_a_missing_sensor_neither_alarms_nor_hides_another(lags):
    X = plant(6000, n=4)
    X[600:, 1] = np.nan
    X[5800:, 0] += 3
    monitor = Monitor(lags=lags, missing="impute")
    out = monitor.update(X)
    assert out.alarm[:5800].mean() < 0.02
    assert out.alarm[5801:].all()
    assert monitor.n_imputed_ == 5400


def test_an_outage_does_not_end_an_alarm():
    X = plant(800)
    X[600:, 0] += 2
    X[650:750] = np.nan
    assert Monitor(missing="impute").update(X).alarm[601:].all()
