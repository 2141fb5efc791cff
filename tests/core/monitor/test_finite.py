"""Whatever is accepted gives finite results, and a state that can be restored."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minortrack.monitor import Monitor

LENGTH = 200
VALUES = [0.0, 1.0, 5e-324, 1e-160, 1e-30, 1e30, 1e99, -1e99, np.nan]

# Each edit overwrites or rescales a run of rows, in one channel or all, at some stride.
edits = st.tuples(
    st.integers(0, LENGTH),
    st.integers(1, LENGTH),
    st.sampled_from([1, 1, 2, 7]),
    st.sampled_from([0, -1, slice(None)]),
    st.sampled_from(VALUES),
    st.booleans(),
)


@given(
    n=st.integers(1, 5),
    lags=st.integers(0, 2),
    is_complex=st.booleans(),
    rate=st.sampled_from([1e-12, 0.01, 0.2]),
    edits=st.lists(edits, max_size=6),
)
def test_results_stay_finite(n, lags, is_complex, rate, edits):
    noise = np.random.default_rng(n).normal(size=(LENGTH, n * (1 + is_complex)))
    noise = noise.view(complex if is_complex else float)
    X = noise.copy()
    for start, length, stride, channel, value, is_scaled in edits:
        where = np.s_[start : start + length : stride, channel]
        X[where] = value * noise[where] if is_scaled else value

    monitor = Monitor(warmup=50, lags=lags, false_alarm_rate=rate, missing="impute")
    out = monitor.update(X)
    results = [out.score, out.baseline_score]
    for event in out.events:
        results += [event.peak, event.contributions, event.estimate]
        results += [event.reading] * (event.signal != "sensor")
    if monitor.is_ready_:
        results += monitor.diagnose(X)[:5]
    assert all(np.isfinite(result).all() for result in results)
    assert min(out.score.min(), out.baseline_score.min()) >= 0
    monitor.set_state(monitor.get_state())
