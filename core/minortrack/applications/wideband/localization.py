"""Find the directions of wideband sources, such as talkers, in a recording of any length."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from minortrack.applications.arrays.geometry import (
    ArrayGeometry,
    Directions,
    as_positions,
    check_source_count,
)
from minortrack.applications.arrays.scanning import scan
from minortrack.applications.wideband.histogram import DirectionHistogram
from minortrack.applications.wideband.incoherent_music import refine_jointly
from minortrack.applications.wideband.spectrogram import spectrogram
from minortrack.applications.wideband.steered_response import steered_response
from minortrack.applications.wideband.zones import cast_votes
from minortrack.estimator import check_number
from minortrack.samples import Array

_PERIODS_PER_FRAME = 110  # of the band's top: 32 ms for speech up to 3.5 kHz
_MAX_WAVELENGTHS = 32
_GRATING_LOBE = 0.8  # of the main beam's power
_LEAST_CLARITY = 0.2  # Below this, every bin has more noise than sound, and the votes scatter.


def locate(
    blocks: Array | Iterable[ArrayLike],
    sample_rate: float,
    positions: ArrayLike,
    n_sources: int = 1,
    *,
    band: tuple[float, float] | None = None,
    speed: float = 343.0,
) -> Directions:
    """Find the directions of distant wideband sources in a real recording.

    Each time-frequency zone votes for a direction, by one-source MUSIC. Sources that are fainter
    than the noise are found by the steered response of the whole recording.

    Parameters
    ----------
    blocks : ndarray of shape (samples, n), or an iterable of them
        It is read once, in bounded memory.
    sample_rate : float
        In Hz.
    positions : array-like of shape (n, 2) or (n, 3)
        In metres.
    n_sources : int, default=1
    band : (float, float), optional
        In Hz. By default it ends where neighbouring sensors are half a wavelength apart, or up to
        an octave higher on a flat array that still tells all directions apart there.
    speed : float, default=343
        Of the waves, in m/s.

    Returns
    -------
    Directions

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal(8001)
    >>> recording = np.column_stack([noise[:-1], noise[1:]])  # the second hears it first
    >>> found = locate(recording, 16_000, [[0, 0], [2 * 343 / 16_000, 0]])
    >>> found.azimuth_deg.round(), found.mirror_azimuth_deg.round()
    (array([60.]), array([300.]))
    """
    metres = as_positions(positions)
    n_sources = check_source_count(n_sources, len(metres))
    sample_rate = check_number("sample_rate", sample_rate, 0, 1e12)
    speed = check_number("speed", speed, 0, 1e12)
    low, high = choose_band(band, metres / speed, sample_rate)
    frame = 2 ** round(np.log2(_PERIODS_PER_FRAME * sample_rate / high))
    top_bin = high * frame / sample_rate
    first, last = max(2, round(low * frame / sample_rate)), min(round(top_bin), frame // 2 - 1)
    bins = slice(min(first, last) - 1, last + 2)

    geometry = ArrayGeometry(metres * high / speed)
    histogram = DirectionHistogram(geometry)
    covariances = np.zeros((bins.stop - bins.start - 2, len(metres), len(metres)), complex)
    n_frames, clarity = 0, 0.0
    for spectra in spectrogram(blocks, len(metres), frame, bins):
        votes = cast_votes(spectra, bins.start, top_bin, histogram.search_geometry)
        histogram.add(votes.directions, votes.weights)
        covariances += votes.covariances
        n_frames, clarity = n_frames + votes.n_frames, max(clarity, votes.clarity)
    frequencies = np.arange(bins.start + 1, bins.stop - 1) / top_bin
    if clarity < _LEAST_CLARITY:
        faint = steered_response(geometry, covariances, frequencies, n_frames, n_sources)
        if faint is not None:
            return faint
    if histogram.is_empty:
        raise ValueError(
            f"no sound from {low:.4g} to {high:.4g} Hz comes from a direction: the recording is "
            "silent or only noise in that band, or too short to tell. Another band may hold one"
        )
    peaks = geometry.lift(histogram.peaks(n_sources))
    return histogram.report(refine_jointly(peaks, geometry, covariances, frequencies))


def choose_band(
    band: tuple[float, float] | None, seconds: Array, sample_rate: float
) -> tuple[float, float]:
    """The band in Hz, for positions given as travel times."""
    crossing = 2 * np.linalg.norm(seconds - seconds.mean(axis=0), axis=1).max()
    if band is None:
        distinct = np.unique(seconds, axis=0)
        spacing = np.median(KDTree(distinct).query(distinct, k=2)[0][:, 1])
        most = min(8 / crossing, 0.45 * sample_rate)
        high = min(0.5 / spacing, most)
        if high < max(sample_rate / 1000, min(50, sample_rate / 100)):
            raise ValueError(
                f"sensors so far apart can use only frequencies below {high:.3g} Hz; are the "
                "positions in metres? If so, give a band or lower the sample rate"
            )
        return high / 20, max(high, _unambiguous(seconds, min(2 * high, most)))
    if np.shape(band) != (2,):
        raise ValueError(f"band must be two frequencies in Hz, low and high; got {band!r}")
    low, high = band
    if not (0 <= low < high and sample_rate / 1000 <= high <= sample_rate / 2):
        raise ValueError(
            f"band must rise from 0 Hz or more to between {sample_rate / 1000:g} and "
            f"{sample_rate / 2:g} Hz, half the sample rate; got {low:g} to {high:g}"
        )
    if high * crossing > _MAX_WAVELENGTHS:
        raise ValueError(
            f"at {high:g} Hz the array is {high * crossing:.4g} wavelengths wide, and the limit "
            f"is {_MAX_WAVELENGTHS}; lower the band, or check that the positions are in metres"
        )
    return low, high


def _unambiguous(seconds: Array, most: float) -> float:
    """The highest frequency, up to `most`, at which the array's pattern has no grating lobe."""
    geometry = ArrayGeometry(as_positions(seconds * most))
    if geometry.rank == 3:  # A solid array's pattern is too large to search.
        return 0.0
    # Two directions differ by a vector of length up to 2.
    reach = int(20 * geometry.aperture) + 1
    nodes = np.indices((2 * reach + 1,) * geometry.rank).reshape(geometry.rank, -1)
    offsets = (nodes - reach) * (2 / reach)
    ones = np.ones((1, len(seconds)), complex)
    pattern = scan(geometry.coordinates, ones, offsets) / len(seconds)
    lengths = np.linalg.norm(offsets, axis=0)
    is_lobe = (pattern > _GRATING_LOBE) & (lengths * geometry.aperture > 0.5)  # past the main one
    return float(most * (lengths[is_lobe] / 2 - 1 / reach).min(initial=1))
