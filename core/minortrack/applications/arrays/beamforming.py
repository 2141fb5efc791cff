"""MVDR beamforming: listen in one direction, and cancel what comes from the others."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from minortrack.applications.arrays.geometry import (
    as_gains,
    as_positions,
    check_elevation,
    steering,
    unit_vectors,
)
from minortrack.applications.arrays.subspace_fitting import MAX_STEPS, refine
from minortrack.applications.moments import array_covariance
from minortrack.applications.noise import ROUNDING, Split, split
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_number
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array

_UNCERTAINTY = (
    0.15  # the share of the wanted wave's power by which it may differ from the given one
)


def mvdr_weights(
    tracker: BaseCovariance,
    positions: ArrayLike,
    azimuth_deg: float,
    elevation_deg: float = 0.0,
    *,
    loading: float | Literal["auto"] = "auto",
    calibration: ArrayLike | None = None,
) -> Array:
    """Find the weights of least output power that pass one direction unchanged.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
    positions : array-like of shape (n, 2) or (n, 3)
        In wavelengths, as in `music`.
    azimuth_deg, elevation_deg : float
        The direction to listen in. The elevation is 0 by default.
    loading : float or "auto", default="auto"
        w ∝ (R + δI)⁻¹a, where δ is this times the mean power of a sensor. Unloaded, a slight error
        in direction cancels the wanted signal. "auto" first turns to a source within about a fifth
        of a beam, if there is one. It then loads for the error that is left, as Li, Stoica and
        Wang's robust Capon beamformer does.
    calibration : array-like of shape (n,), optional
        Each channel's complex gain, as in `music`.

    Returns
    -------
    w : ndarray of shape (n,)
        The output is `X @ w.conj()`.

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import MinorTracker
    >>> line = np.column_stack([np.arange(8) / 2, np.zeros(8)])
    >>> wanted, jammer = steering(line, unit_vectors([90, 50])[:, :2])
    >>> signals = np.random.default_rng(0).normal(size=(1000, 2)) * [1, 100]
    >>> w = mvdr_weights(MinorTracker().fit(signals @ [wanted, jammer] + 0.01), line, 90)
    >>> abs(np.array([wanted, jammer]) @ w.conj()).round(2)
    array([1., 0.])
    """
    points = as_positions(positions, getattr(tracker, "n_features_in_", None))
    azimuth = check_number("azimuth_deg", azimuth_deg, -720, 720)
    direction = unit_vectors(azimuth, check_elevation(elevation_deg))
    gains = as_gains(calibration, len(points))
    if loading != "auto" and check_number("loading", loading, -np.inf, np.inf) < 0:
        raise ValueError(f'loading must be "auto" or at least 0; got {loading!r}')

    covariance, is_live = array_covariance(tracker, len(points) if loading == 0 else 1)
    points, gains = points[is_live], gains[is_live]
    eigenvalues, vectors = decompose(covariance)
    eigenvalues = np.maximum(eigenvalues / eigenvalues.mean(), ROUNDING)
    given = aim = vectors.conj() @ (gains * steering(points, direction))
    if loading == "auto":
        parts = split(covariance / np.outer(gains, gains.conj()), tracker.effective_samples_)
        direction, uncertainty = _nearest_source(parts, points, direction)
        aim = vectors.conj() @ (gains * steering(points, direction))
        loading = _robust_loading(eigenvalues, np.abs(aim) ** 2, uncertainty)
    response = aim / (eigenvalues + loading)
    weights = np.zeros(len(is_live), complex)
    weights[is_live] = response @ vectors / np.vdot(given, response)
    return weights


def _nearest_source(parts: Split, points: Array, direction: Array) -> tuple[Array, float]:
    """Climb the MUSIC spectrum to the wanted source. Also returns the uncertainty of its wave."""
    n, centred = len(points), points - points.mean(axis=0)
    signals = np.ascontiguousarray(parts.vectors[n - parts.rank :])
    beam = 1 / max(1.0, 2 * np.linalg.norm(centred, axis=1).max())
    (peak,), misfit, *_ = refine(centred, True, signals, direction[np.newaxis], beam / 4, MAX_STEPS)
    likeness = np.abs(steering(centred, peak - direction).mean()) ** 2
    if likeness < 1 - _UNCERTAINTY:  # That is another source, and the wanted one is not heard.
        return direction, _UNCERTAINTY
    # The wave's error shows only outside the signal subspace, so allow for more than is seen.
    return peak, min(4 * (misfit + 1 - parts.rank), _UNCERTAINTY)


def _robust_loading(eigenvalues: Array, power: Array, uncertainty: float) -> float:
    """The δ that gives the strongest wave that differs from the aim by this share of its power."""

    def excess(log_loading: float) -> float:
        moved = 1 / (1 + eigenvalues / np.exp(log_loading))
        return float(power @ moved**2 / power.sum() - uncertainty)

    least, most = np.log(eigenvalues[[0, -1]])
    return float(np.exp(least if excess(least) >= 0 else brentq(excess, least, most)))
