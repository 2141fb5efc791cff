"""MVDR beamforming: listen in one direction, and cancel what comes from the others."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from minortrack.applications.arrays.geometry import as_positions, steering, unit_vectors
from minortrack.applications.moments import array_covariance
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_number
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array


def mvdr_weights(
    tracker: BaseCovariance,
    positions: ArrayLike,
    azimuth_deg: float,
    elevation_deg: float = 0.0,
    *,
    loading: float | Literal["auto"] = "auto",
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
        in direction cancels the wanted signal. "auto" takes the least δ, from 10 times the noise
        floor up, that passes at most twice the least sensor noise.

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
    if abs(check_number("elevation_deg", elevation_deg, -np.inf, np.inf)) > 90:
        raise ValueError(f"elevation_deg must be from -90 to 90; got {elevation_deg!r}")
    if loading != "auto" and check_number("loading", loading, -np.inf, np.inf) < 0:
        raise ValueError(f'loading must be "auto" or at least 0; got {loading!r}')

    covariance, is_live = array_covariance(tracker, len(points) if loading == 0 else 1)
    eigenvalues, vectors = decompose(covariance)
    eigenvalues = np.maximum(eigenvalues / eigenvalues.mean(), 1e-13)
    wanted = vectors.conj() @ steering(points[is_live], unit_vectors(azimuth, elevation_deg))
    power = np.abs(wanted) ** 2
    loaded = eigenvalues + (_robust_loading(eigenvalues, power) if loading == "auto" else loading)
    weights = np.zeros(len(points), complex)
    weights[is_live] = (wanted / loaded) @ vectors / (power / loaded).sum()
    return weights


def _robust_loading(eigenvalues: Array, power: Array) -> float:
    """Keep ‖w‖² within twice its least value, 1/n."""

    def excess(log_loading: float) -> float:
        gains = 1 / (eigenvalues + np.exp(log_loading))
        return float(len(power) * (power @ gains**2) / (power @ gains) ** 2 - 2)

    least, most = np.log(10 * eigenvalues[[0, -1]])
    return float(np.exp(least if excess(least) <= 0 else brentq(excess, least, most)))
