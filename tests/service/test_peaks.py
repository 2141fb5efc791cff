import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minortrack_app.streams.state.peaks import Peaks
from tests.service.helpers import cut


def filled(records, n_cuts):
    peaks = Peaks(2, capacity=100)
    for part in cut(records.T, n_cuts):
        peaks.extend(part.T)
    return peaks


@given(st.integers(50, 40_000), st.floats(0, 0.999), st.integers(1, 300))
def test_each_point_is_the_maximum_of_its_run(count, start, points):
    values = np.random.default_rng(count).random(count)
    since = int(start * count)
    ends, maxima = filled(np.array([np.arange(count), values]), 30).thinned(since, points)
    ends = ends.astype(int)
    assert min(points, count - since, 10) <= len(ends) <= points
    assert ends[-1] == count - 1
    assert maxima[0] >= values[since : ends[0] + 1].max()
    runs = np.split(values, ends + 1)[1:-1]
    assert maxima[1:].tolist() == [run.max() for run in runs]


def test_state_is_small_and_independent_of_batches_and_restarts():
    records = np.array([np.arange(300_001), np.random.default_rng(0).random(300_001)])
    restored = Peaks(2, capacity=100)
    restored.set_state(filled(records[:, :123_457], 500).get_state())
    restored.extend(records[:, 123_457:])
    whole = filled(records, 0).get_state()
    np.testing.assert_equal(restored.get_state(), whole)
    assert sum(array.size for array in whole.values()) < 6000
