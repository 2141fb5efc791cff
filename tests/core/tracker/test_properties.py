import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from minortrack import MinorTracker
from tests.core.strategies import wild_streams
from tests.core.tracker.naive import angles, gaussian


@st.composite
def trackers_and_streams(draw):
    missing = draw(st.sampled_from(["error", "impute"]))
    X = draw(wild_streams(gaps=missing == "impute"))
    tracker = MinorTracker(
        draw(st.integers(1, X.shape[1])),
        method=draw(st.sampled_from(["wpast", "past"])),
        solver=draw(st.sampled_from(["direct", "direct", "gradient"])),
        memory=draw(st.sampled_from([2, 30, "auto", None])),
        stride=draw(st.sampled_from([1, 1, 3, 100])),
        center=draw(st.booleans()),
        scale=draw(st.booleans()),
        missing=missing,
    )
    return tracker, X


@settings(max_examples=400)
@given(trackers_and_streams())
def test_any_accepted_input_leaves_a_finite_orthonormal_model(case):
    tracker, X = case
    for part in np.array_split(X, 5):
        results = [*tracker.update_and_standardize(part), *tracker.get_state().values()]
        results += [tracker.relations_, tracker.eigenvalues_, tracker.scale_, *tracker.alignment()]
        assert all(np.isfinite(result).all() for result in results)
        Q = tracker.components_
        assert_allclose(Q @ Q.conj().T, np.eye(len(Q)), atol=1e-12)
        assert tracker.eigenvalues_.min() >= 0


@given(st.integers(0, 1000), st.lists(st.floats(-10, 10), min_size=6, max_size=6))
def test_with_scale_each_channel_may_have_its_own_units(seed, exponents):
    X = gaussian(3.0 ** np.arange(6), 600, seed=seed)
    plain, rescaled = (
        MinorTracker(2, center=True, scale=True).fit(rows)
        for rows in (X, X * 10 ** np.array(exponents))
    )
    assert angles(plain.components_, rescaled.components_).max() < 1e-4
