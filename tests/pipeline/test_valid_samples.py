"""No valid samples break a stream's models, whatever their settings."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from minortrack import MAX_MAGNITUDE
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from tests.core.tracker.naive import angles


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_config(rng):
    dim, window = pick(rng, 1, 2, 3, 4, 9), pick(rng, 1, 1, 1, 3)
    tracker = {
        "n_components": pick(rng, None, 1, dim),
        "method": pick(rng, "wpast", "past"),
        "solver": pick(rng, "direct", "direct", "gradient"),
        "memory": pick(rng, 2, 5, 10, 30, "auto", None),
        "stride": pick(rng, 1, 1, 2, 50, 2**20),
        "center": pick(rng, True, True, False),
        "scale": pick(rng, True, True, False),
        "screen": pick(rng, True, True, False),
    }
    monitor = {"warmup": 250, "lags": pick(rng, 0, 0, 1), "memory": pick(rng, "auto", None)}
    return StreamConfig(
        dim=dim,
        dtype=pick(rng, "real", "real", "complex"),
        window=window,
        hop=pick(rng, 1, 1, window),
        missing=pick(rng, "error", "impute"),
        tracker=tracker,
        dictionary=pick(rng, {}, {"atom_update": "ksvd"}, {"tol": 0.1}, {"n_atoms": 1}),
        monitor=pick(rng, None, monitor),
    )


def random_spell(rng, config):
    """Rows of one kind. The longest last for hundreds of the shorter memories."""
    length = pick(rng, 1, 2, 20, 300, 300, 5000)
    rows = rng.uniform(-1, 1, (length, config.dim, 2)) @ [1, 1j if config.is_complex else 0]
    some = rng.random(config.dim) < pick(rng, 0.3, 0.6, 1)
    match pick(rng, "noise", "idle", "idle", "stuck", "copied", "graded", "rails", "fading"):
        case "idle":
            rows[:, some] = 0
        case "stuck":
            rows[:, some] = rows[0, some]
        case "copied":
            rows[:, some] = rows[:, :1]
        case "graded":
            rows *= 10 ** rng.uniform(-pick(rng, 10, 40, 200), 0, config.dim)
        case "rails":
            rows[:, some] = np.sign(rows[:, some].real)
        case "fading":
            rows[:, some] *= np.logspace(0, -320, length)[:, np.newaxis]
    rows *= pick(rng, 1, 1, 1, 1e-320, 1e-160, 1e-100, 1e-12, 1e12, 1e50, MAX_MAGNITUDE)
    if config.missing == "impute":
        rows[(rng.random(rows.shape) < pick(rng, 0, 0, 0.1, 0.9, 1)) & some] = np.nan
    return rows


@pytest.mark.parametrize("seed", [*range(60), 478, 760])  # those two jump within a stride
def test_results_stay_finite_and_the_state_can_be_restored(seed):
    rng = np.random.default_rng(seed)
    config = random_config(rng)
    pipeline, restored = Pipeline(config), Pipeline(config)
    for _ in range(6):
        rows = random_spell(rng, config)
        values = pipeline.update(rows).values
        assert all(np.isfinite(series).all() for series in values.values())
        assert np.isfinite(pipeline.tracker.alignment().angles_deg).all()  # the history keeps them
        assert_equal(restored.update(rows).values, values)
        restored = Pipeline(config)
        restored.set_state(pipeline.get_state())


@pytest.mark.parametrize("upset", ["idle", "extremes"])
def test_a_plant_is_learned_again_after_an_upset(upset):
    X = np.random.default_rng(0).normal(5, size=(275_000, 4))
    X[-20_000:, 3] = X[-20_000:, :2].sum(axis=1) + 0.01 * X[-20_000:, 3]
    if upset == "idle":
        X[5000:-20_000, 3] = 0
    else:
        X[[5000, 5001]] = [[MAX_MAGNITUDE], [-MAX_MAGNITUDE]]
    pipeline = Pipeline(StreamConfig(dim=4, tracker={"center": True, "scale": True}))
    pipeline.update(X[:-20_000])
    assert pipeline.tracker.scale_.min() > 0.5
    values = pipeline.update(X[-20_000:]).values
    assert values["residual"].max() < 1e3
    assert angles(pipeline.tracker.relations_[0], [1, 1, 0, -1]) < 0.1
