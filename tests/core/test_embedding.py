import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from minortrack import DelayEmbedding


@given(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3), st.lists(st.integers(0, 40)))
def test_vectors_are_runs_of_samples_across_batches(window, hop, n, cuts):
    X = np.arange(40.0 * n).reshape(40, n)
    X[::7, 0] = np.nan
    embedding = DelayEmbedding(window, hop, missing="impute")
    vectors = np.concatenate([embedding.update(part) for part in np.split(X, sorted(cuts))])
    assert_array_equal(vectors, [X[i : i + window].ravel() for i in range(0, 41 - window, hop)])
    assert embedding.n_vectors_ == len(vectors)
