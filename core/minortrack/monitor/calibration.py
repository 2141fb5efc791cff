"""From the samples of a warm-up to a baseline and its limits."""

from typing import NamedTuple

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack.covariance.screening import find_stuck
from minortrack.embedding import embed
from minortrack.monitor.glitches import blank_wild_values, breaks_relations
from minortrack.monitor.limits import observed_limit, predictive_limit
from minortrack.monitor.misfit import misfits_of
from minortrack.monitor.model import IGNORED, Model, new_covariance, new_model, take_snapshot
from minortrack.monitor.parameters import least_vectors
from minortrack.samples import Array

# How many times its misfit in hindsight a misfit in foresight may count. Without a bound, one
# change of operating point in the warm-up would set the limit by itself.
LARGEST_SURPRISE = 9.0


class Calibration(NamedTuple):
    vectors: Array  # the warm-up, less its glitches
    baseline: Model
    weights: Array
    typical: Array
    limit: float
    sample_limit: float


def calibrate(samples: Array, lags: int, gain: float, rate: float) -> Calibration | None:
    """Fit the baseline, and set limits from how well the warm-up predicted its own future.

    Returns None if too much of the warm-up is missing.
    """
    vectors = embed(blank_wild_values(samples), lags + 1)
    vectors = vectors[~np.isnan(vectors).all(axis=1)]
    vectors = _without(vectors, find_stuck(vectors))
    if _is_too_sparse(vectors).all():
        return None
    baseline = _fit(vectors)
    seen = misfits_of(baseline, vectors)
    clean = _without(vectors, breaks_relations(vectors, seen))
    if len(clean) < len(vectors):
        vectors, baseline = clean, _fit(clean)
        seen = misfits_of(baseline, vectors)

    unseen = _misfits_ahead(vectors)
    unseen = np.minimum(unseen, LARGEST_SURPRISE * np.maximum(seen[-len(unseen) :], 1))
    n_judged = np.count_nonzero(~np.isnan(unseen), axis=0)
    typical = np.where(n_judged, np.nansum(unseen, axis=0) / np.maximum(n_judged, 1), 1.0)
    # A column that the model predicts worse than it claims must not drown the others.
    weights = (baseline.inverse_scale > 0) / np.maximum(typical, 1)

    ahead, behind = (np.where(np.isnan(each), typical, each) @ weights for each in (unseen, seen))
    limit, sample_limit = (
        max(predictive_limit(ahead, each, rate), observed_limit(behind, each, rate))
        for each in (gain, 1.0)
    )
    return Calibration(vectors, baseline, weights, typical, limit, sample_limit)


def teach(covariance: RunningCovariance, vectors: Array) -> None:
    """Give a new covariance its first vectors.

    It fills their gaps badly until it knows the relations. So, as in the EM algorithm, it goes
    over them again until its first attempts are forgotten: the more gaps, the more often.
    """
    missing_share = np.isnan(vectors).mean()
    affordable = max(4, 2**22 // vectors.size)
    for _ in range(min(8 + int(100 * missing_share), affordable) if missing_share else 1):
        covariance.update(vectors)


def _taught_covariance(vectors: Array) -> RunningCovariance:
    memory = len(vectors) if np.isnan(vectors).any() else None
    covariance = new_covariance(vectors.shape[1], vectors.dtype, memory)
    teach(covariance, vectors)
    return covariance


def _fit(vectors: Array) -> Model:
    model = new_model(vectors.shape[1], vectors.dtype)
    least_scale = np.where(_is_too_sparse(vectors), IGNORED, 0)
    take_snapshot(model, _taught_covariance(vectors), len(vectors), least_scale)
    return model


def _misfits_ahead(vectors: Array) -> Array:
    """The second half's misfits, each block judged by a model of all that came before it."""
    n, d = vectors.shape
    half, block = (n + 1) // 2, max(16, n // 32)
    first_judged = _first_judged(vectors)
    covariance, model = _taught_covariance(vectors[:half]), new_model(d, vectors.dtype)
    misfits = []
    for start in range(half, n, block):
        take_snapshot(model, covariance, start, np.where(start < first_judged, IGNORED, 0))
        misfits.append(misfits_of(model, vectors[start : start + block]))
        covariance.update(vectors[start : start + block])
    return np.concatenate(misfits)


def _first_judged(vectors: Array) -> Array:
    """The rows after which each column has enough values, and has moved if it ever does."""
    d, is_present = vectors.shape[1], ~np.isnan(vectors)
    first_value = vectors[is_present.argmax(axis=0), np.arange(d)]
    first_move = (is_present & (vectors != first_value)).argmax(axis=0)
    too_few = np.count_nonzero(is_present.cumsum(axis=0) < least_vectors(d) // 3, axis=0)
    return np.where(_is_too_sparse(vectors), len(vectors), np.maximum(first_move, too_few) + 1)


def _is_too_sparse(vectors: Array) -> Array:
    """Which columns have too few values to be regressed on the others, and then checked."""
    n_values: Array = np.count_nonzero(~np.isnan(vectors), axis=0)
    return n_values < least_vectors(vectors.shape[1]) * 2 // 3


def _without(vectors: Array, is_unwanted: Array) -> Array:
    """Drop some vectors, unless they are so many that they must be the plant's normal."""
    rest: Array = vectors[~is_unwanted]
    return vectors if len(rest) < len(vectors) // 4 or _is_too_sparse(rest).all() else rest
