"""Episodes, and that neither framing nor a restart changes them."""

from itertools import pairwise

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minortrack.monitor import Monitor
from tests.core.monitor.streams import plain, plant

LENGTH = 500


def eventful(dtype=float):
    X = plant(LENGTH, 4, dtype=dtype)
    X[150:170, 0] += 2
    X[300, 1] = 1e6
    X[450:, 2] += np.linspace(0, 3, 50)
    X[np.random.default_rng(0).random(X.shape) < 0.03] = np.nan
    return X


def new_monitor(lags, dtype=float):
    return Monitor(warmup=80, lags=lags, missing="impute").start(4, dtype)


def test_events_are_the_runs_of_each_signal():
    out = new_monitor(0).update(eventful())
    for signal, scores in (("alarm", out.score), ("off_baseline", out.baseline_score)):
        np.testing.assert_array_equal(getattr(out, signal), scores > 1)
        edges = np.flatnonzero(np.diff(scores > 1, prepend=False, append=False)).reshape(-1, 2)
        expected = [
            (a, b if b < LENGTH else None, scores[a:b].max(), a + scores[a:b].argmax())
            for a, b in edges
        ]
        assert len(expected) >= 3
        assert [event[1:5] for event in out.events if event.signal == signal] == expected


@given(
    cuts=st.lists(st.integers(0, LENGTH), max_size=12),
    lags=st.sampled_from([0, 2]),
    dtype=st.sampled_from([float, complex]),
)
def test_framing_and_restarts_change_nothing(cuts, lags, dtype):
    X = eventful(dtype)
    unbroken = new_monitor(lags, dtype)
    whole = unbroken.update(X)
    monitor, parts = new_monitor(lags, dtype), []
    for start, stop in pairwise([0, *sorted(cuts), LENGTH]):
        monitor = new_monitor(lags, dtype).set_state(monitor.get_state())
        parts.append(monitor.update(X[start:stop]))
    np.testing.assert_array_equal(np.hstack([part[:4] for part in parts]), whole[:4])
    latest = {(event.start, event.signal): event for part in parts for event in part.events}
    assert [plain(latest[key]) for key in sorted(latest)] == list(map(plain, whole.events))
    np.testing.assert_equal(monitor.get_state(), unbroken.get_state())


def test_each_row_reports_the_episodes_that_it_touches():
    monitor, was_raised = new_monitor(1), False
    for sample, row in enumerate(eventful()):
        out = monitor.update(row)
        ends = [event.end for event in out.events if event.signal == "alarm"]
        assert ends == ([None] if out.alarm[0] else [sample] if was_raised else [])
        was_raised = out.alarm[0]


def test_a_monitor_that_was_mapped_read_only_carries_on(tmp_path):
    X = eventful()
    monitor = new_monitor(0).partial_fit(X[:160])
    joblib.dump(monitor, tmp_path / "monitor")
    loaded = joblib.load(tmp_path / "monitor", mmap_mode="r")
    np.testing.assert_array_equal(loaded.update(X[160:]).score, monitor.update(X[160:]).score)


@pytest.mark.parametrize(
    "name", ["warmup_end", "warmup.n_kept", "backlog.n_kept", "alarm.suspect", "embedding.count"]
)
@pytest.mark.parametrize("value", [-1, 10**6])
def test_a_damaged_count_is_refused(name, value):
    state = new_monitor(1).partial_fit(eventful()[:50]).get_state()
    state[name][...] = value
    with pytest.raises(ValueError, match=name):
        new_monitor(1).set_state(state)
