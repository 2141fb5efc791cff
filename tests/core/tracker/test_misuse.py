import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from minortrack import MinorTracker

X = np.random.default_rng(0).normal(size=(50, 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 5}, "n_components=5 is more than"),
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"method": "oja"}, "method must be 'wpast' or 'past'"),
        ({"memory": 0.99}, "forgetting factor"),
        ({"memory": float("nan")}, "memory must be"),
        ({"stride": 1.5}, "stride must be a whole number"),
        ({"center": "yes"}, "center must be False or True"),
        ({"weights": [1, 1]}, "distinct"),
        ({"weights": [1, -2]}, "each of the weights must be above"),
        ({"weights": [1, 2, 3]}, "one number for each of the 2 components"),
        ({"weights": [1, 2], "method": "past"}, 'weights need method="wpast"'),
        ({"learning_rate": 2}, "learning_rate must be above 0 and below 1"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        MinorTracker(**options).fit(X)


@pytest.mark.parametrize(
    ("reference", "message"), [(np.ones((4, 2)), r"shape \(2, 4\)"), (np.zeros((2, 4)), "is zero")]
)
def test_a_bad_reference_is_refused(reference, message):
    with pytest.raises(ValueError, match=message):
        MinorTracker().fit(X).direction_cosines(reference)


def test_reading_before_any_sample_says_so():
    with pytest.raises(NotFittedError, match="has seen no samples"):
        _ = MinorTracker().components_


def test_a_state_that_would_index_out_of_bounds_is_refused():
    tracker = MinorTracker().fit(X)
    with pytest.raises(ValueError, match="n_pending"):
        tracker.set_state(tracker.get_state() | {"n_pending": np.array([65])})
