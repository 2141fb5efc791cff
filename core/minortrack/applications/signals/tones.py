"""The frequencies of tones, from the minor subspace of a signal's windows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from minortrack.applications.arrays.geometry import ArrayGeometry
from minortrack.applications.arrays.search import LEAST_FIT, Search
from minortrack.applications.moments import (
    physical_covariance,
    require_samples,
    smoothed,
)
from minortrack.applications.noise import description_length_count
from minortrack.applications.signals.lines import CaponSpectrum
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_count, check_number
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array


class Tones(NamedTuple):
    """The tones of a signal.

    Attributes
    ----------
    frequencies : ndarray
        Ascending. A complex signal's may be negative.
    power : ndarray
        Each one's mean square, summed over the channels. A real tone's amplitude is √(2 power).
    """

    frequencies: Array
    power: Array


def tone_frequencies(
    tracker: BaseCovariance,
    n_tones: int | None = None,
    sample_rate: float = 1.0,
    *,
    n_channels: int = 1,
) -> Array:
    """The `frequencies` of `find_tones`, whose parameters it has."""
    return find_tones(tracker, n_tones, sample_rate, n_channels=n_channels).frequencies


def find_tones(
    tracker: BaseCovariance,
    n_tones: int | None = None,
    sample_rate: float = 1.0,
    *,
    n_channels: int = 1,
) -> Tones:
    """Find the tones in a tracker fed by `DelayEmbedding`.

    A constant offset is no tone, unless the signal is complex and the tracker does not centre it.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
    n_tones : int, optional
        By default, they are counted, also in coloured noise.
    sample_rate : float, default=1
        It sets the unit of the result.
    n_channels : int, default=1
        The channels in each window. Their tones are pooled.

    Returns
    -------
    Tones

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
    >>> np.round(find_tones(tracker, sample_rate=1000), 1)
    array([[50. , 57.3],
           [ 0.5,  0.5]])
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
    moments, n_windows = smoothed(moments, size), tracker.effective_samples_
    eigenvalues, vectors = _decompose_without(offsets, moments)
    rank = description_length_count(eigenvalues, n_windows)
    if eigenvalues[-1] == eigenvalues[0] or not (rank or n_tones):
        return Tones(np.empty(0), np.empty(0))

    # In white noise, each tone has its own eigenvalues. Coloured noise raises many more, and then
    # only the lines that stand out of their surroundings are tones.
    spectrum = CaponSpectrum(eigenvalues, vectors, n_windows, is_real)
    cycles = spectrum.lines()
    could_be_white = rank <= per_tone * (2 * len(cycles) + 4)
    if n_tones is not None:
        if could_be_white or len(cycles) < n_tones or n_windows < 2 * size:
            cycles = _music(vectors[-n_tones * per_tone :], offsets, is_real, least_fit=0)
    elif could_be_white:
        finer = _music(vectors[-rank:], offsets, is_real, LEAST_FIT)
        if spectrum.stand_out(finer, white_level=eigenvalues[:-rank].mean()):
            cycles = finer
    power = _powers(moments, cycles, offsets, spectrum.floor(cycles))
    kept = np.argsort(-power)[:n_tones]
    kept = kept[np.argsort(cycles[kept])]
    return Tones(cycles[kept] * sample_rate, power[kept])


def _music(signals: Array, offsets: Array, is_real: bool, least_fit: float) -> Array:
    """The frequencies, in cycles a sample, that lie best in a signal subspace."""
    # A window is a line array in time: at half-wavelength spacing, cos(azimuth) is 2 f.
    (rank, size), per_tone = signals.shape, 1 + is_real
    geometry = ArrayGeometry(np.outer(np.arange(size) / 2, [1, 0, 0]))
    search = Search(geometry, np.concatenate([signals, offsets]))
    grid = geometry.grid[:, : len(geometry.azimuths) // (2 * per_tone) + 1]  # the rest mirrors it
    directions, fit = search.peaks(grid, search.scan(grid))
    cycles: Array = directions @ geometry.frame[:, 0] / 2
    could_be_tone = fit > least_fit
    if len(offsets):
        could_be_tone &= (cycles if is_real else np.abs(cycles)) > 1e-3 / size
    return cycles[could_be_tone][search.choose(directions[could_be_tone], -(-rank // per_tone))]


def _powers(moments: Array, cycles: Array, offsets: Array, floor: Array) -> Array:
    """Fit the tones to each window, under a taper that keeps distant noise out."""
    size, k = len(moments), len(cycles)
    phases, taper = 2 * np.pi * np.outer(cycles, np.arange(size)), np.hanning(size + 2)[1:-1] ** 0.5
    is_real = moments.dtype.kind != "c"
    waves = [np.cos(phases), np.sin(phases)] if is_real else [np.exp(1j * phases)]
    unmix = np.linalg.pinv((np.concatenate([*waves, offsets]) * taper).T, rcond=1e-7) * taper
    unmix = unmix[: len(waves) * k].reshape(len(waves), k, size)
    squares = np.vecdot(unmix, unmix @ moments - floor[:, np.newaxis] * unmix).real
    power: Array = np.maximum(squares.sum(axis=0) / (2 if is_real else 1), 0)
    return power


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
    both_ways: Array = (moments + moments[::-1, ::-1].conj()) / 2
    return both_ways


def _decompose_without(offsets: Array, moments: Array) -> tuple[Array, Array]:
    """Decompose the moments at right angles to `offsets`. What is only rounding comes out flat."""
    kept = null_space(offsets) if len(offsets) else np.eye(len(moments))
    rounding = 1e-14 * moments.trace().real * np.eye(kept.shape[1])
    eigenvalues, vectors = decompose(kept.T @ moments @ kept + rounding)
    return np.maximum(eigenvalues, 2 * rounding[0, 0]), vectors @ kept.T
