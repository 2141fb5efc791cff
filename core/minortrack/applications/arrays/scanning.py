"""The power of beams over many directions, which is most of the work of any search."""

import math

import numpy as np

from minortrack.numerics.allocation import empty, zeroed
from minortrack.numerics.jit import kernel, lean_kernel, step
from minortrack.samples import Array

MAX_PEAKS = 6

_BLOCK = 128
_SINE, _COSINE = (
    tuple((-1) ** k / math.factorial(2 * k + odd) for k in range(8, -1, -1)) for odd in (1, 0)
)


@kernel
def scan(points: Array, rows: Array, places: Array) -> Array:
    """Σ |rowᴴa|² over the rows, for the unit steering vector a of each place.

    `points` is (sensors, axes), in wavelengths, and `places` is (axes, directions).
    """
    n, n_places = len(points), places.shape[1]
    power: Array = zeroed((n_places,), np.float64)
    waves = empty((2 * n, _BLOCK), np.float64)
    real, imaginary = empty((_BLOCK,), np.float64), empty((_BLOCK,), np.float64)
    for first in range(0, n_places, _BLOCK):
        size, total = min(_BLOCK, n_places - first), power[first:]
        for i in range(n):
            cosines, sines = waves[i], waves[n + i]
            for g in range(size):
                real[g] = 0
            for axis in range(points.shape[1]):
                position, along = points[i, axis], places[axis, first:]
                for g in range(size):
                    real[g] += position * along[g]
            for g in range(size):
                cosines[g], sines[g] = phasor(real[g])
        for k in range(len(rows)):
            form_beams(real[:size], imaginary, rows[k], waves)
            for g in range(size):
                total[g] += (real[g] * real[g] + imaginary[g] * imaginary[g]) * (1 / n)
    return power


@step
def form_beams(real: Array, imaginary: Array, row: Array, waves: Array) -> None:
    """Set the parts of rowᴴa. Each column of `waves` holds an a: its real, then imaginary parts."""
    n = len(row)
    for g in range(len(real)):
        real[g] = imaginary[g] = 0
    for i in range(n):
        x, y, cosines, sines = row[i].real, row[i].imag, waves[i], waves[n + i]
        for g in range(len(real)):
            real[g] += x * cosines[g] + y * sines[g]
            imaginary[g] += x * sines[g] - y * cosines[g]


@kernel
def peaks(heights: Array, places: Array, beam: float, least_share: float) -> Array:
    """The highest places, each in a beam of its own, down to a share of the first's height."""
    found: Array = empty((MAX_PEAKS, len(places)), np.float64)
    highest = 0.0
    for count in range(MAX_PEAKS):
        peak = 0
        for g in range(len(heights)):
            peak = g if heights[g] > heights[peak] else peak
        highest = max(highest, heights[peak])
        if heights[peak] < least_share * highest:
            return found[:count]
        for axis in range(len(places)):
            found[count, axis] = places[axis, peak]
        clear_beams(heights, places, found[count : count + 1], beam)
    return found


@lean_kernel
def clear_beams(heights: Array, places: Array, centres: Array, beam: float) -> None:
    """Set the heights to -1 in the main beam around each centre (row)."""
    for j in range(len(centres)):
        for g in range(len(heights)):
            distance = 0.0
            for axis in range(len(places)):
                distance += (places[axis, g] - centres[j, axis]) ** 2
            heights[g] = -1 if distance < (0.7 * beam) ** 2 else heights[g]


@step
def phasor(turns: float) -> tuple[float, float]:
    """The cosine and sine of 2π turns, to rounding. Unlike the C library's, these vectorise."""
    quarter = (turns - np.rint(turns)) * (math.pi / 2)
    sine, cosine = quarter * _series(_SINE, quarter * quarter), _series(_COSINE, quarter * quarter)
    cosine, sine = cosine * cosine - sine * sine, 2 * sine * cosine
    return cosine * cosine - sine * sine, 2 * sine * cosine


@step
def _series(c: tuple[float, ...], x: float) -> float:
    """Horner's rule, written out, since a loop here would keep its caller's from vectorising."""
    high = (((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]
    return (((high * x + c[5]) * x + c[6]) * x + c[7]) * x + c[8]
