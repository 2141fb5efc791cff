import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from minortrack.applications import CircleFit, EllipsoidFit, PlaneFit, TotalLeastSquares

rng = np.random.default_rng(0)
ROUND = rng.normal(size=(900, 3))
ROUND = ROUND / np.linalg.norm(ROUND, axis=1, keepdims=True) + rng.normal(5, 0.01, (900, 3))
Y = ROUND @ [1, 2, 3] + rng.normal(0, 0.01, 900)


@pytest.mark.parametrize(
    ("fit", "X", "answer"),
    [
        (TotalLeastSquares, ROUND, "coef_"),
        (PlaneFit, ROUND * [1, 1, 0.01], "normal_"),
        (CircleFit, ROUND, "center_"),
        (EllipsoidFit, ROUND, "radii_"),
    ],
)
def test_batches_reads_and_restoring_change_nothing(fit, X, answer):
    whole, pieces = fit(memory=200).fit(X, Y), fit(memory=200)
    for batch in np.split(np.arange(500), [0, 1, 2, 17, 300]):
        pieces.partial_fit(X[batch], Y[batch])
    assert (getattr(pieces, answer) != getattr(whole, answer)).all()

    restored = fit(**pieces.params_).fit(-X, Y)
    getattr(restored, answer)[:] = 0
    restored.set_state(pieces.get_state())
    assert_array_equal(getattr(restored, answer), getattr(pieces, answer))
    for model in restored, pickle.loads(pickle.dumps(pieces)), pieces:
        model.partial_fit(X[500:], Y[500:])
        assert_equal(model.get_state(), whole.get_state())
        assert_array_equal(getattr(model, answer), getattr(whole, answer))
