"""One-source MUSIC in each time-frequency zone of a recording.

A zone is one frequency bin over a few frames. Even among several talkers and their echoes,
many zones hold one plane wave, and those are given the weight.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from minortrack.applications.arrays.geometry import ArrayGeometry
from minortrack.applications.arrays.refinement import refine_peak, row
from minortrack.applications.arrays.scanning import form_beams, phasor
from minortrack.numerics.allocation import empty, zeroed
from minortrack.numerics.jit import kernel, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

ZONE_FRAMES = 4
ZONE_HOP = 2
_MAIN_LOBE = 1.5  # bins; a sound that is farther from one only leaks into it


class Votes(NamedTuple):
    directions: Array
    weights: Array
    covariances: Array
    """Each bin's covariance, summed over the frames. It is 0 where the sound only leaked in."""
    n_frames: int
    clarity: float
    """About the squared coherence of the sensors in the clearest bin, beyond what chance gives."""


def cast_votes(spectra: Array, first_bin: int, top_bin: float, geometry: ArrayGeometry) -> Votes:
    """Search the zones of some frames. `geometry` is in wavelengths at `top_bin`.

    `spectra` is (bins, frames, sensors) from `first_bin` up, taken with no window. Its outer
    two bins and its first ZONE_FRAMES frames are only context.
    """
    spectra = np.ascontiguousarray(spectra)
    waves, power, moment = _windowed(spectra)
    fresh, slopes = waves[:, ZONE_FRAMES:], (spectra[:-2] - spectra[2:])[:, ZONE_FRAMES:]
    conjugates = fresh.conj()
    covariances = fresh.mT @ conjugates
    covariances[_has_leaked(covariances, slopes.mT @ conjugates / 4)] = 0
    clarity = _clarity(covariances, fresh.shape[1])
    lag = ZONE_FRAMES // ZONE_HOP
    here, before, moment = power[:, lag:], power[:, :-lag], moment[:, lag:]
    bins, zones = np.nonzero(
        (clarity > 0)[:, np.newaxis]
        & (np.abs(moment) < _MAIN_LOBE * here)  # else it leaked in from another frequency
        & (here > 0.95 * before)  # else it is dying away, and mostly echo
    )
    here, before, moment = here[bins, zones], before[bins, zones], moment[bins, zones]
    frequency = (first_bin + 1 + bins + moment / here) / top_bin
    corners = np.column_stack([bins, ZONE_FRAMES + ZONE_HOP * zones])
    beam = 1 / max(1.0, geometry.aperture)  # radians
    directions, explained = _search_zones(
        waves, corners, here, frequency, geometry.points, _coarse_directions(geometry), beam
    )
    # Trust high frequencies, onsets, and zones that one wave explains.
    weights = frequency**2 * (here / (here + before)) ** 4 / (1.1 - explained)
    return Votes(directions, weights, covariances, fresh.shape[1], float(clarity.max()))


def _has_leaked(covariances: Array, moments: Array) -> Array:
    """Mark the bins where what the sensors share has another frequency, as a hum below the band.

    Noise hides that from a single zone, but adds nothing between different sensors.
    """
    i, j = np.triu_indices(covariances.shape[1], 1)
    unit = np.einsum("fii->f", covariances).real[:, np.newaxis] + 1e-300
    shared, moment = covariances[:, i, j] / unit, (moments + moments.conj().mT)[:, i, j] / unit / 2
    offset, size = np.vecdot(shared, moment).real, np.vecdot(shared, shared).real
    has_leaked: Array = np.abs(offset) > _MAIN_LOBE * size
    return has_leaked


def _clarity(covariances: Array, n_frames: int) -> Array:
    """How much more each bin's sensors agree than independent noise would, once in 1e8."""
    deviations = np.sqrt(np.einsum("fii->fi", covariances).real) + 1e-150
    i, j = np.triu_indices(covariances.shape[1], 1)
    coherence = (np.abs(covariances[:, i, j]) / deviations[:, i] / deviations[:, j]) ** 2
    independent_frames = 0.9 * (n_frames - 1)  # they overlap
    evidence = -independent_frames * np.log1p(-0.9999 * coherence).sum(axis=1)
    clarity: Array = (evidence - gammainccinv(len(i), 1e-8)) / (len(i) * independent_frames)
    return clarity


def _coarse_directions(geometry: ArrayGeometry) -> Array:
    """Few directions, yet one inside the main beam of any source."""
    per_unit = max(2, int(np.ceil(geometry.aperture / 0.35)))
    nodes = np.indices((2 * per_unit + 1,) * geometry.rank).reshape(geometry.rank, -1).T - per_unit
    length = np.linalg.norm(nodes, axis=1)
    nodes = nodes[length <= per_unit if geometry.rank < 3 else abs(length - per_unit) < 0.5]
    return geometry.lift(
        np.pad(nodes / per_unit, [(0, 0), (0, 3 - geometry.rank)]), least_height=0.3
    )


@kernel
def _windowed(spectra: Array) -> tuple[Array, Array, Array]:
    """Apply a Hann window. Also return each zone's power, and its first moment in bins."""
    n_bins, n_frames, n = spectra.shape
    waves = empty((n_bins - 2, n_frames, n), np.complex128)
    power = zeroed((n_bins - 2, (n_frames - ZONE_FRAMES) // ZONE_HOP + 1), np.float64)
    moment = zeroed(power.shape, np.float64)
    for f in range(n_bins - 2):
        for t in range(n_frames):
            frame_power = frame_moment = 0.0
            for i in range(n):
                below, above = spectra[f, t, i], spectra[f + 2, t, i]
                wave = waves[f, t, i] = 0.5 * spectra[f + 1, t, i] - 0.25 * (below + above)
                frame_power += energy(wave)
                frame_moment += 0.25 * ((below - above) * wave.conjugate()).real
            first = max(0, (t - ZONE_FRAMES) // ZONE_HOP + 1)
            for zone in range(first, min(t // ZONE_HOP + 1, power.shape[1])):
                power[f, zone] += frame_power
                moment[f, zone] += frame_moment
    return waves, power, moment


@kernel
def _search_zones(
    waves: Array,
    corners: Array,
    power: Array,
    frequency: Array,
    points: Array,
    starts: Array,
    beam: float,
) -> tuple[Array, Array]:
    """Each zone's best direction, and the share of its power that a wave from there explains."""
    n = len(points)
    directions, explained = empty((len(corners), 3), np.float64), empty((len(corners),), np.float64)
    responses, work = empty((2 * n, len(starts)), np.float64), empty((2, len(starts)), np.float64)
    response, basis = empty((n,), np.complex128), empty((1, 1, n), np.complex128)
    scaled = empty((n, 3), np.float64)
    for c in range(len(corners)):
        f, t = corners[c, 0], corners[c, 1]
        _scale(scaled, points, frequency[c])
        if c == 0 or f != corners[c - 1, 0]:
            _steer(responses, scaled, starts)
        zone = waves[f, t : t + ZONE_FRAMES]
        dominance = _principal_wave(basis[0, 0], zone, power[c], response)
        start = row(starts, _nearest(basis[0, 0], responses, work))
        u, fit = refine_peak(scaled, basis, start, 0.5 * beam, 0.05 * beam, response)
        directions[c, 0], directions[c, 1], directions[c, 2] = u
        explained[c] = dominance * fit
    return directions, explained


@step
def _principal_wave(wave: Array, zone: Array, power: float, work: Array) -> float:
    """Set `wave` to the zone's signal subspace, and return its share of the power.

    A few power iterations suffice in the zones that matter, where one wave dominates.
    """
    n = len(wave)
    strongest = share = 0.0
    for frame in range(len(zone)):
        size = 0.0
        for i in range(n):
            size += energy(zone[frame, i])
        if size > strongest:
            strongest = size
            for i in range(n):
                wave[i] = zone[frame, i] * (1 / math.sqrt(size))
    for _ in range(3):
        for i in range(n):
            work[i] = 0
        for frame in range(len(zone)):
            amplitude = 0j
            for i in range(n):
                amplitude += zone[frame, i] * wave[i].conjugate()
            for i in range(n):
                work[i] += zone[frame, i] * (amplitude.conjugate() * (1 / power))
        size = 0.0
        for i in range(n):
            size += energy(work[i])
        share = math.sqrt(size)
        for i in range(n):
            wave[i] = work[i] * (1 / share)
    return share


@step
def _steer(responses: Array, points: Array, starts: Array) -> None:
    """Each sensor's (row) response to each start: the real parts, then the imaginary ones."""
    for i in range(len(points)):
        (x, y, z), cosines, sines = row(points, i), responses[i], responses[len(points) + i]
        for g in range(len(starts)):
            cosines[g], sines[g] = phasor(x * starts[g, 0] + y * starts[g, 1] + z * starts[g, 2])


@step
def _nearest(wave: Array, responses: Array, work: Array) -> int:
    """The column of `responses` that is most like the wave."""
    real, imaginary = work[0], work[1]
    form_beams(real, imaginary, wave, responses)
    best, best_fit = 0, 0.0
    for g in range(len(real)):
        fit = real[g] * real[g] + imaginary[g] * imaginary[g]
        if fit > best_fit:
            best, best_fit = g, fit
    return best


@step
def _scale(scaled: Array, points: Array, factor: float) -> None:
    for i in range(len(points)):
        for axis in range(3):
            scaled[i, axis] = factor * points[i, axis]
