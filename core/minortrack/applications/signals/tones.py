"""The frequencies of tones, from the minor subspace of a signal's windows."""

import numpy as np
from scipy.linalg import null_space

from minortrack.applications.arrays.geometry import ArrayGeometry
from minortrack.applications.arrays.search import LEAST_FIT, Search
from minortrack.applications.moments import (
    description_length_count,
    physical_covariance,
    require_samples,
    smoothed,
)
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_count, check_number
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array


def tone_frequencies(
    tracker: BaseCovariance,
    n_tones: int | None = None,
    sample_rate: float = 1.0,
    *,
    n_channels: int = 1,
) -> Array:
    """Find the frequencies of the tones in a tracker fed by `DelayEmbedding`.

    A constant offset is no tone, unless the signal is complex and the tracker does not centre it.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
    n_tones : int, optional
        By default, they are counted by minimum description length.
    sample_rate : float, default=1
        It sets the unit of the result.
    n_channels : int, default=1
        The channels in each window. Their tones are pooled.

    Returns
    -------
    ndarray
        Ascending. A complex signal's may be negative.

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import DelayEmbedding, MinorTracker
    >>> t = np.arange(1000)[:, np.newaxis] / 1000
    >>> signal = 9.81 + np.sin(2 * np.pi * 50 * t) + np.sin(2 * np.pi * 57.3 * t)
    >>> tracker = MinorTracker().fit(DelayEmbedding(window=32).update(signal))
    >>> tone_frequencies(tracker, sample_rate=1000).round(3)
    array([50. , 57.3])
    """
    sample_rate = check_number("sample_rate", sample_rate, 0, np.inf)
    moments = _window_moments(tracker, check_count("n_channels", n_channels))
    window, is_real = len(moments), moments.dtype.kind != "c"
    per_tone, n_offsets = 1 + is_real, int(is_real or tracker.params_["center"])
    wanted = 1 if n_tones is None else check_count("n_tones", n_tones)
    least_window = wanted * per_tone + n_offsets + 1
    if window < least_window:
        raise ValueError(
            f"{wanted} tone(s) need a window of at least {least_window} samples, to leave a "
            f"minor subspace; this one has {window}"
        )
    # Tones are coherent if the hop is a whole number of their beats, as with mains harmonics.
    size = max(window - window // 4, least_window)
    require_samples(tracker, size if n_tones is None else wanted / (window - size + 1))
    offsets = np.full((n_offsets, size), size**-0.5)
    eigenvalues, vectors = _decompose_without(offsets, smoothed(moments, size))
    rank = wanted * per_tone
    if n_tones is None:
        rank = description_length_count(eigenvalues, tracker.effective_samples_)
    if rank == 0 or eigenvalues[-1] == eigenvalues[0]:
        return np.empty(0)

    # A window is a line array in time: at half-wavelength spacing, cos(azimuth) is 2 f.
    geometry = ArrayGeometry(np.outer(np.arange(size) / 2, [1, 0, 0]))
    search = Search(geometry, np.concatenate([vectors[-rank:], offsets]))
    grid = geometry.grid[:, : len(geometry.azimuths) // (2 * per_tone) + 1]  # the rest mirrors it
    directions, fit = search.peaks(grid, search.scan(grid))
    cycles = directions @ geometry.frame[:, 0] / 2
    could_be_tone = fit > (LEAST_FIT if n_tones is None else 0)
    if n_offsets:
        could_be_tone &= (cycles if is_real else np.abs(cycles)) > 1e-3 / size
    chosen = search.choose(directions[could_be_tone], -(-rank // per_tone))
    frequencies: Array = np.sort(cycles[could_be_tone][chosen]) * sample_rate
    return frequencies


def _window_moments(tracker: BaseCovariance, n_channels: int) -> Array:
    """The second moments of one channel's windows, summed over the channels."""
    covariance = physical_covariance(tracker, 0)
    window, rest = divmod(len(covariance), n_channels)
    if rest:
        raise ValueError(f"{len(covariance)} values are no whole window of {n_channels} channels")
    # If the hop is a whole number of its periods, a tone is part of the mean.
    means = tracker.mean_.reshape(window, n_channels)
    means -= means[0]
    moments = np.einsum("icjc->ij", covariance.reshape(means.shape * 2)) + means @ means.conj().T
    # A steady tone is the same tone when conjugated and played backwards.
    both_ways: Array = moments + moments[::-1, ::-1].conj()
    return both_ways


def _decompose_without(offsets: Array, moments: Array) -> tuple[Array, Array]:
    """Decompose the moments at right angles to `offsets`. What is only rounding comes out flat."""
    kept = null_space(offsets) if len(offsets) else np.eye(len(moments))
    rounding = 1e-14 * moments.trace().real * np.eye(kept.shape[1])
    eigenvalues, vectors = decompose(kept.T @ moments @ kept + rounding)
    return np.maximum(eigenvalues, 2 * rounding[0, 0]), vectors @ kept.T
