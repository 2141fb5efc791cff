"""The power of beams over many directions, which is most of the work of any search."""

import math

import numpy as np

from minortrack.numerics.jit import kernel, step
from minortrack.samples import Array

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
    power = np.zeros(n_places)
    waves, work = np.empty((2, n, _BLOCK)), np.empty((2, _BLOCK))
    real, imaginary = work[0], work[1]
    for first in range(0, n_places, _BLOCK):
        size = min(_BLOCK, n_places - first)
        for i in range(n):
            cosines, sines = waves[0, i], waves[1, i]
            for g in range(size):
                real[g] = 0
            for axis in range(points.shape[1]):
                position, along = points[i, axis], places[axis, first:]
                for g in range(size):
                    real[g] += position * along[g]
            for g in range(size):
                cosines[g], sines[g] = phasor(real[g])
        for k in range(len(rows)):
            for g in range(size):
                real[g] = imaginary[g] = 0
            for i in range(n):
                x, y, cosines, sines = rows[k, i].real, rows[k, i].imag, waves[0, i], waves[1, i]
                for g in range(size):
                    real[g] += x * cosines[g] + y * sines[g]
                    imaginary[g] += x * sines[g] - y * cosines[g]
            total = power[first:]
            for g in range(size):
                total[g] += (real[g] * real[g] + imaginary[g] * imaginary[g]) * (1 / n)
    return power


@step
def phasor(turns: float) -> tuple[float, float]:
    """The cosine and sine of 2π turns, to rounding. Unlike the C library's, these vectorise."""
    quarter = (turns - np.rint(turns)) * (math.pi / 2)
    square, sine, cosine = quarter * quarter, 0.0, 0.0
    for k in range(len(_SINE)):
        sine, cosine = sine * square + _SINE[k], cosine * square + _COSINE[k]
    sine *= quarter
    for _ in range(2):
        cosine, sine = cosine * cosine - sine * sine, 2 * sine * cosine
    return cosine, sine
