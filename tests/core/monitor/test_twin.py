"""The compiled monitor against its naive twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from minortrack.monitor import Monitor
from minortrack.monitor.chart import CENTRE, SPAN, SUDDEN_SPAN
from tests.core.monitor import naive
from tests.core.monitor.streams import plant


@pytest.mark.parametrize("n", [3, 11, 40])
def test_weights_and_scores_are_those_of_the_naive_twin(n):
    X = plant(2400, n)
    X[:, 1] += signal.lfilter([0.01], [1, -0.99], np.random.default_rng(n).normal(size=len(X)))
    X[2100:2200, 0] += 1
    X[2350, 2] += 30
    train = X[:2000]
    monitor = Monitor(warmup=2000, memory=None).fit(train)
    engine = monitor._engine
    assert_allclose(engine.calibration.weights[:2], naive.weights(train), rtol=1e-3)

    # The adapting model is not refitted within these 400 samples.
    out = monitor.update(X[2000:])
    squares = naive.residuals(train, X[1999:]) ** 2
    statistics = np.einsum("vij,vj->iv", squares, engine.calibration.weights)
    for chart, scores in zip(engine.charts.values(), (out.score, out.baseline_score), strict=True):
        limits = chart.limits[[CENTRE, SPAN, SUDDEN_SPAN]]
        expected = naive.scores(statistics[:, : limits.shape[1]], *limits)
        assert_allclose(scores, expected, rtol=1e-3)
        assert 0.2 < np.mean(scores > 1) < 0.5
