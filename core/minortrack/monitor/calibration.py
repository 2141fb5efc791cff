"""From the samples of a warm-up to a baseline and its limits."""

from typing import NamedTuple

import numpy as np

from minortrack.embedding import embed
from minortrack.monitor.limits import predictive_limit
from minortrack.monitor.misfit import misfits_of
from minortrack.monitor.model import Model, new_model, new_tracker, take_snapshot
from minortrack.monitor.spikes import blank_wild_values, breaks_relations
from minortrack.samples import Array

LEAST_VALUES = 10  # a column with fewer cannot be judged
LARGEST_MISFIT = 100.0  # a step in the warm-up must not set the limit by itself


class Calibration(NamedTuple):
    vectors: Array  # the warm-up, less its glitches
    baseline: Model
    weights: Array
    typical: Array
    limit: float
    sample_limit: float


def calibrate(samples: Array, lags: int, gain: float, false_alarm_rate: float) -> Calibration:
    """Fit the baseline, and set limits from how well the warm-up predicted its own future."""
    vectors = embed(blank_wild_values(samples), lags + 1)
    baseline = _fit(vectors)
    seen = misfits_of(baseline, vectors)
    is_glitch = breaks_relations(vectors, seen)
    if 0 < is_glitch.mean() < 1 / 3:  # any more, and they are how this plant behaves
        vectors = vectors[~is_glitch]
        baseline = _fit(vectors)
        seen = misfits_of(baseline, vectors)

    unseen = np.minimum(_misfits_ahead(vectors), LARGEST_MISFIT)
    n_judged = np.count_nonzero(~np.isnan(unseen), axis=0)
    typical = np.where(n_judged, np.nansum(unseen, axis=0) / np.maximum(n_judged, 1), 1.0)
    # A column that the model predicts worse than it claims must not drown the others.
    weights = (baseline.inverse_scale > 0) / np.maximum(typical, 1)

    # The samples that the baseline has seen set the limit only if their second half was calm.
    runs = [np.where(np.isnan(misfits), typical, misfits) @ weights for misfits in (unseen, seen)]
    limit, sample_limit = (
        max(predictive_limit(run, each, false_alarm_rate) for run in runs) for each in (gain, 1.0)
    )
    return Calibration(vectors, baseline, weights, typical, limit, sample_limit)


def _fit(vectors: Array) -> Model:
    tracker = new_tracker(vectors.shape[1], vectors.dtype, memory=None)
    tracker.update(vectors)
    n_values = np.count_nonzero(~np.isnan(vectors), axis=0)
    model = new_model(vectors.shape[1], vectors.dtype)
    take_snapshot(model, tracker, np.where(n_values < LEAST_VALUES, np.inf, 0))
    return model


def _misfits_ahead(vectors: Array) -> Array:
    """The second half's misfits, each block judged by a model of all that came before it."""
    n, d = vectors.shape
    half, block = (n + 1) // 2, max(16, n // 32)
    first_judged = _first_judged(vectors)
    tracker, model = new_tracker(d, vectors.dtype, memory=None), new_model(d, vectors.dtype)
    tracker.update(vectors[:half])
    misfits = []
    for start in range(half, n, block):
        take_snapshot(model, tracker, np.where(start < first_judged, np.inf, 0))
        misfits.append(misfits_of(model, vectors[start : start + block]))
        tracker.update(vectors[start : start + block])
    return np.concatenate(misfits)


def _first_judged(vectors: Array) -> Array:
    """The rows after which each column has enough values, and has moved if it ever does."""
    is_present = ~np.isnan(vectors)
    first_value = vectors[is_present.argmax(axis=0), np.arange(vectors.shape[1])]
    first_move = (is_present & (vectors != first_value)).argmax(axis=0)
    too_few = np.count_nonzero(is_present.cumsum(axis=0) < LEAST_VALUES, axis=0)
    rows: Array = np.maximum(first_move, too_few) + 1
    return rows
