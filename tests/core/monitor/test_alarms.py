"""The two signals: how often they cry wolf, what they catch, and what they learn."""

import numpy as np
import pytest
from scipy import signal

from minortrack.monitor import Monitor
from minortrack.monitor.limits import cautious_limit, tail_curves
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
    limit = cautious_limit(tail_curves(scores, 0.25)[1], 0.01)
    assert limit == pytest.approx(np.quantile(smoothed, 0.99), rel=0.02)


def test_the_shortest_warmup_is_still_calibrated():
    runs = [Monitor(warmup=96).update(plant(1096, 32, seed)) for seed in range(20)]
    assert np.mean([out.off_baseline[96:] for out in runs]) < 0.02


def test_an_alarm_teaches_nothing_until_it_has_lasted():
    X = plant(1400)
    X[1000:, 3] += 1.5
    monitor = Monitor().fit(X[:1300])
    assert monitor.update(X[1300:]).alarm.all()
    assert 900 < monitor.normal_.n_samples_seen_ <= 1000


def test_wear_that_breaks_no_relation_is_flagged():
    X = plant(2200, n=16)
    X[2000:] += 5 * np.cos(np.pi * (np.arange(16) + 0.3) / 16)
    out = Monitor(warmup=2000).update(X)
    assert out.alarm[2010:].mean() > 0.8


@pytest.mark.parametrize("noise", [1e-2, 1e-3])
def test_a_tight_relation_stays_sharp(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 2)) @ [[1, 0, 1], [0, 1, 1]] + noise * rng.normal(size=(1200, 3))
    X[1000:, 2] += 8 * noise
    assert Monitor().update(X).alarm[1010:].all()


def test_a_jump_within_range_is_flagged_and_blamed():
    slow = signal.lfilter([1], [1, -0.98], np.random.default_rng(0).normal(size=(5000, 4)), axis=0)
    slow[4500:4503, 1] -= 10 * np.sign(slow[4500, 1])
    (event,) = Monitor(warmup=4000).update(slow).events
    assert (event.start, event.suspects) == (4500, (1,))


def test_values_that_come_more_coarsely_rounded_are_soon_accepted():
    X = plant(4000, n=4)
    X[:, 3] = X[:, 0] + X[:, 1]
    X[2000:] = X[2000:].round(1)
    assert Monitor(warmup=2000).update(X).alarm[2000:].mean() < 0.03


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


def test_a_new_rate_needs_no_new_warmup():
    X = plant(6000)
    retuned = Monitor(warmup=2000).fit(X[:2000]).retune(false_alarm_rate=0.05, memory=3000)
    made_so = Monitor(warmup=2000, false_alarm_rate=0.05, memory=3000).fit(X[:2000])
    assert retuned.params_ == made_so.params_
    scores = [monitor.update(X[2000:]).baseline_score for monitor in (retuned, made_so)]
    np.testing.assert_allclose(*scores, rtol=0.05)
    with pytest.raises(ValueError, match="lags cannot change"):
        retuned.retune(lags=1)


def test_an_outage_does_not_end_an_alarm():
    X = plant(800)
    X[600:, 0] += 2
    X[650:750] = np.nan
    assert Monitor(missing="impute").update(X).alarm[601:].all()
