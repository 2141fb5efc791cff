"""Episodes, and that neither framing nor a restart changes them."""

from itertools import pairwise

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minortrack.monitor import Monitor
from tests.core.monitor.streams import plain, plant, told

LENGTH = 500


def eventful(dtype=float):
    X = plant(LENGTH, 4, dtype=dtype)
    X[150:170, 0] += 2
    X[300, 1] = 1e6
    X[450:, 2] += np.linspace(0, 3, 50)
    X[330:400, 3] = np.nan
    X[np.random.default_rng(0).random(X.shape) < 0.03] = np.nan
    return X


def new_monitor(lags, dtype=float):
    return Monitor(warmup=80, lags=lags, missing="impute").start(4, dtype)


def test_an_event_spans_its_raised_samples_and_holds_their_peak():
    X = eventful()
    out = new_monitor(0).update(X)
    np.testing.assert_array_equal(out.alarm, out.score > 1)
    np.testing.assert_array_equal(out.off_baseline, out.baseline_score > 1)
    assert told(out.events) == [
        ("alarm", 0, "recovered"),
        ("alarm", 1, "recovered"),
        ("sensor", 3, "recovered"),
        ("alarm", 2, None),
    ]
    for event in (event for event in out.events if event.signal == "alarm"):
        scores = out.score[event.start : event.end]
        assert min(scores[0], scores[-1]) > 1
        assert (event.peak, event.peak_sample) == (scores.max(), event.start + scores.argmax())
        np.testing.assert_array_equal(event.sample, X[event.peak_sample])


@pytest.mark.parametrize("n", [2, 8, 32])
def test_a_healthy_stream_has_hardly_any_events(n):
    runs = (Monitor().update(plant(50_000, n, seed)) for seed in range(6))
    assert sum(len(out.events) for out in runs) <= 3


def test_a_flickering_fault_is_one_event():
    X = plant(2000)
    X[1000:1300:15, 4] += 2
    (event,) = Monitor().update(X).events
    assert (event.signal, event.start, event.outcome) == ("alarm", 1000, "recovered")
    assert 1285 < event.end < 1340


def lasting(kind, seed):
    X = plant(4000, seed=seed)
    if kind == "bias":
        X[1000:, 3] += 1.5
    elif kind == "noise":
        X[1000:, 3] += np.random.default_rng(seed).normal(size=3000)
    else:
        X[1000:] += 1e3 * np.arange(8)
    return X


@pytest.mark.parametrize("kind", ["bias", "noise", "everything"])
@pytest.mark.parametrize("sensor", [3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_lasting_change_is_told_once_and_masks_no_later_fault(kind, sensor, seed):
    X = lasting(kind, seed)
    X[3000:3100, sensor] += 8 if (kind, sensor) == ("noise", 3) else 1.5
    out = Monitor().update(X)
    change, fault = out.events
    assert (change.signal, change.outcome, fault.outcome) == ("alarm", "persisted", "recovered")
    assert change.start == pytest.approx(1000, abs=8)
    assert (fault.start, fault.suspect) == (pytest.approx(3000, abs=8), sensor)
    assert out.alarm[1600:3000].mean() < 0.03
    assert out.off_baseline[1010:].mean() > 0.95


def test_a_repair_after_a_lasting_fault_is_no_alarm():
    X = plant(4000)
    X[1000:2500, 3] += 1.5
    out = Monitor().update(X)
    assert told(out.events) == [("alarm", 3, "persisted")]
    assert out.alarm[2500:].mean() < 0.03


def test_a_far_greater_fault_is_not_hidden_in_an_open_event():
    X = plant(1500)
    X[1000:, 3] += 1
    X[1200:1250, 6] += 10
    first, second = Monitor().update(X).events
    assert (first.suspect, first.end, first.outcome) == (3, 1200, "persisted")
    assert (second.suspect, second.start, second.outcome) == (6, 1200, "recovered")


def test_slow_drift_is_one_event_off_the_baseline():
    X = plant(30_000)
    X[500:, 3] += np.linspace(0, 0.6, 29_500)
    assert told(Monitor().update(X).events) == [("off_baseline", 3, None)]


@given(
    cuts=st.lists(st.integers(0, LENGTH), max_size=12),
    lags=st.sampled_from([0, 2]),
    dtype=st.sampled_from([float, complex]),
    is_restless=st.booleans(),
)
def test_framing_and_restarts_change_nothing(cuts, lags, dtype, is_restless):
    X = eventful(dtype)
    if is_restless:  # the warm-up grows, and a change persists
        X += 8 * np.sin(np.arange(LENGTH) / 30)[:, np.newaxis]
        X[190:, 0] += 4
    unbroken = new_monitor(lags, dtype)
    whole = unbroken.update(X)
    monitor, parts = new_monitor(lags, dtype), []
    for start, stop in pairwise([0, *sorted(cuts), LENGTH]):
        monitor = new_monitor(lags, dtype).set_state(monitor.get_state())
        parts.append(monitor.update(X[start:stop]))
    np.testing.assert_array_equal(np.hstack([part[:4] for part in parts]), whole[:4])
    latest = {event.key: event for part in parts for event in part.events}
    assert list(map(plain, latest.values())) == list(map(plain, whole.events))
    np.testing.assert_equal(monitor.get_state(), unbroken.get_state())


def test_each_row_reports_the_open_events_and_those_that_it_ends():
    monitor, ended = new_monitor(1), []
    for row in eventful():
        events = monitor.update(row).events
        ended += [event for event in events if event.outcome]
        still_open = [event for event in events if not event.outcome]
        assert list(map(plain, still_open)) == list(map(plain, monitor.open_events_))
    whole = new_monitor(1).update(eventful()).events
    assert list(map(plain, ended + still_open)) == list(map(plain, whole))


def test_a_monitor_that_was_mapped_read_only_carries_on(tmp_path):
    X = eventful()
    monitor = new_monitor(0).partial_fit(X[:160])
    joblib.dump(monitor, tmp_path / "monitor")
    loaded = joblib.load(tmp_path / "monitor", mmap_mode="r")
    np.testing.assert_array_equal(loaded.update(X[160:]).score, monitor.update(X[160:]).score)


@pytest.mark.parametrize(
    "name", ["warmup_length", "n_kept", "next_refresh", "sensors.owner", "embedding.count"]
)
@pytest.mark.parametrize("value", [-2, 10**6])
def test_a_damaged_count_is_refused(name, value):
    state = new_monitor(1).partial_fit(eventful()[:50]).get_state()
    state[name][...] = value
    with pytest.raises(ValueError, match=name):
        new_monitor(1).set_state(state)
