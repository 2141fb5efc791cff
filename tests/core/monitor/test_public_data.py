"""The published protocols, on public plants, a pump rig and bearings."""

import numpy as np
import pytest

from benchmarks.monitor import TEP_ONSET, read_skab, read_tep
from benchmarks.monitor_plants import bearing_flags, figures, monitor, read_plants
from minortrack.monitor import Monitor


@pytest.fixture(scope="module")
def tep(data_dir):
    return read_tep(data_dir / "tep")


def test_tennessee_eastman_faults_are_detected(tep):
    train, normal, faulty = tep
    quiet, *runs = (Monitor().fit(train).update(X) for X in (normal, *faulty))
    assert max(quiet.alarm.mean(), quiet.off_baseline.mean()) <= 0.01
    assert np.mean([out.off_baseline[TEP_ONSET:] for out in runs]) >= 0.80
    until_learned = slice(TEP_ONSET, TEP_ONSET + Monitor().resolve_params(52)["patience"])
    assert np.mean([out.alarm[until_learned] for out in runs]) >= 0.75


def test_a_fault_within_the_warmup_is_found(tep):
    event = Monitor().update(tep[2][0]).events[0]
    assert event.start == pytest.approx(TEP_ONSET, abs=15)


def test_a_biased_sensor_is_blamed(tep):
    train, normal, _ = tep
    fitted = Monitor().fit(train)
    biases = np.diag(5 * train.std(axis=0))
    assert np.mean([fitted.diagnose(normal + biases[j]).suspect == j for j in range(52)]) >= 0.95


def test_a_missing_sensor_raises_few_alarms(tep):
    train, normal, _ = tep
    streams = (np.where(np.arange(52) == j, np.nan, normal) for j in range(52))
    runs = [Monitor(missing="impute").fit(train).update(X) for X in streams]
    assert np.mean([out.alarm | out.off_baseline for out in runs]) < 0.02


def test_skab(data_dir):
    def watch(X):
        return Monitor(warmup=400, lags=4).fit(X[:400]).update(X[400:])

    files = [read_skab(path) for path in (data_dir / "skab").glob("[ov]*/*.csv")]
    raised = np.concatenate([watch(X).off_baseline for X, _ in files])
    truth = np.concatenate([labels[400:] for _, labels in files])
    assert 2 * (raised & truth).sum() / (raised.sum() + truth.sum()) >= 0.82
    assert raised[~truth].mean() <= 0.20
    fault_free, _ = read_skab(data_dir / "skab" / "anomaly-free" / "anomaly-free.csv")
    assert watch(fault_free).alarm.mean() <= 0.02


def test_seven_plants(data_dir):
    plants = read_plants(data_dir / "plants").values()
    flagged, false, caught, precision = np.array([figures(each, monitor) for each in plants]).T
    assert flagged.max() <= 0.02
    assert false.mean() <= 3
    assert caught.mean() >= 0.8
    assert precision.mean() >= 0.75


def test_bearing_faults_and_tones(data_dir):
    with np.load(data_dir / "bearings.npz") as recordings:
        *faults, normal = bearing_flags(recordings).values()
    assert min(faults) >= 0.8
    assert normal < 0.03
