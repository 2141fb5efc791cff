"""The frequencies of tones, from the minor subspace of a signal's windows."""

import numpy as np
from scipy.linalg import null_space

from minortrack.applications.geometry import Layout
from minortrack.applications.moments import (
    NotReadyError,
    description_length_count,
    physical_covariance,
)
from minortrack.applications.search import LEAST_FIT, choose_sources, find_peaks
from minortrack.estimator import check_count, check_number
from minortrack.samples import Array
from minortrack.tracker import MinorTracker
from minortrack.tracker.exact import decompose


def tone_frequencies(
    tracker: MinorTracker,
    n_tones: int | None = None,
    sample_rate: float = 1.0,
    *,
    n_channels: int = 1,
) -> Array:
    """The frequencies, ascending, of the tones in a tracker fed by `DelayEmbedding`.

    Without `n_tones`, they are counted by MDL. A complex signal's may be negative. A constant
    offset is no tone, unless the signal is complex and the tracker does not centre it.

    >>> from minortrack import DelayEmbedding
    >>> t = np.arange(1000)[:, np.newaxis] / 1000
    >>> signal = 9.81 + np.sin(2 * np.pi * 50 * t) + np.sin(2 * np.pi * 57.3 * t)
    >>> tracker = MinorTracker().fit(DelayEmbedding(window=32).update(signal))
    >>> tone_frequencies(tracker, sample_rate=1000).round(3)
    array([50. , 57.3])
    """
    sample_rate = check_number("sample_rate", sample_rate, 0, np.inf)
    n_channels = check_count("n_channels", n_channels)
    covariance = physical_covariance(tracker, 1)
    window, rest = divmod(len(covariance), n_channels)
    if rest:
        raise ValueError(f"{len(covariance)} values are no whole window of {n_channels} channels")
    is_real = covariance.dtype.kind != "c"
    per_tone, n_offsets = 1 + is_real, int(is_real or tracker.params_["center"])
    wanted = 1 if n_tones is None else check_count("n_tones", n_tones)
    least_window = wanted * per_tone + n_offsets + 1
    if window < least_window:
        raise ValueError(
            f"{wanted} tone(s) need a window of at least {least_window} samples, to leave a "
            f"minor subspace; this one has {window}"
        )
    needed = window if n_tones is None else wanted
    if round(tracker.effective_samples_) < needed:
        raise NotReadyError(
            f"this needs {needed} windows, and the tracker's memory holds "
            f"{tracker.effective_samples_:.0f}"
        )

    offsets = np.full((n_offsets, window), window**-0.5)
    eigenvalues, vectors = _decompose_windows(covariance, tracker.mean_, offsets)
    rank = wanted * per_tone
    if n_tones is None:
        rank = description_length_count(eigenvalues, tracker.effective_samples_)
    if rank == 0 or eigenvalues[-1] == 0:
        return np.empty(0)

    # A window is a line array in time: at half-wavelength spacing, cos(azimuth) is 2 f.
    layout = Layout(np.outer(np.arange(window) / 2, [1, 0, 0]))
    basis = np.concatenate([vectors[-rank:], offsets])
    directions, fit, _ = find_peaks(layout, basis)
    cycles = directions @ layout.frame[:, 0] / 2
    could_be_tone = fit > (LEAST_FIT if n_tones is None else 0)
    if n_offsets:
        could_be_tone &= (cycles if is_real else np.abs(cycles)) > 1e-3 / window
    chosen = choose_sources(layout, basis, directions[could_be_tone], -(-rank // per_tone))
    frequencies: Array = np.sort(cycles[could_be_tone][chosen]) * sample_rate
    return frequencies


def _decompose_windows(covariance: Array, mean: Array, offsets: Array) -> tuple[Array, Array]:
    """Decompose the windows' second moments, pooled over channels and clear of `offsets`."""
    window = offsets.shape[1]
    kept = null_space(offsets) if len(offsets) else np.eye(window)
    pooled = np.einsum("icjc->ij", covariance.reshape(window, len(mean) // window, window, -1))
    # If the hop is a whole number of its periods, a tone is part of the mean.
    means = mean.reshape(window, -1)
    means = means - means[0]
    pooled = pooled + means @ means.conj().T
    # A steady tone is the same tone when conjugated and played backwards.
    eigenvalues, vectors = decompose(kept.T @ (pooled + pooled[::-1, ::-1].conj()) @ kept)
    rounding = 1e-15 * pooled.trace().real
    if eigenvalues[-1] <= rounding:
        return np.zeros_like(eigenvalues), vectors @ kept.T
    return np.maximum(eigenvalues, rounding), vectors @ kept.T
