"""Weighted subspace fitting (Viberg and Ottersten): place all the sources at once.

MUSIC asks of one direction at a time whether it lies in the signal subspace. This asks which
directions together span it, so it also parts sources that share a peak, and a source from its echo.

`signals` holds the weighted eigenvectors as rows, and the misfit is the squared length of their
part outside the sources' span. A `place` is a direction's components along the array's axes. It
lies within the unit ball, or with `on_sphere` on its surface.
"""

import math

import numpy as np

from minortrack.applications.arrays.scanning import peaks, phasor, scan
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel, routine, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

MAX_STEPS = 50


def promising(
    points: Array, signals: Array, places: Array, lattice: Array, beam: float, least_share: float
) -> Array:
    """Where one more source would take most from the misfit: the highest peaks on the lattice.

    Each takes at least `least_share` of what the first does.
    """
    if not len(places):
        return peaks(scan(points, signals, lattice), lattice, beam, least_share)
    *_, basis, rest = refine(points, False, signals, places, beam, 0)
    gains = scan(points, rest, lattice) / (1 + 1e-9 - scan(points, basis, lattice))
    return peaks(gains, lattice, beam, least_share)


@kernel
def refine(
    points: Array, on_sphere: bool, signals: Array, places: Array, beam: float, n_steps: int
) -> tuple[Array, float, Array, Array, Array, Array]:
    """Descend by Levenberg and Marquardt's method, on Kaufman's variable projection.

    Returns the places, their misfit, and each signal's (row) amplitude from each source. Then come
    the sources' unit waves, a basis of them, and the signals' part outside it.
    """
    basis, waves, amplitudes, rest, misfit = _project(points, signals, places)
    damping = 1e-9
    for _ in range(n_steps):
        system = _normal_equations(points, on_sphere, places, basis, waves, amplitudes, rest)
        trial, length = _moved(places, _solve(system, damping), on_sphere, beam / 2)
        if length < 1e-9 * beam:
            break
        projection = _project(points, signals, trial)
        gain = misfit - projection[4]
        if gain > 0:
            places, damping = trial, damping / 10
            basis, waves, amplitudes, rest, misfit = projection
        else:
            damping = max(10 * damping, 0.01)
        if abs(gain) < 1e-6 * misfit:
            break
    return places, misfit, amplitudes, waves, basis, rest


@routine
def _project(
    points: Array, signals: Array, places: Array
) -> tuple[Array, Array, Array, Array, float]:
    """The sources' basis and unit waves; the signals' amplitudes, remainder and misfit."""
    n, k, d = len(points), len(places), len(signals)
    waves, basis = empty((k, n), np.complex128), empty((k, n), np.complex128)
    triangle, amplitudes = empty((k, k), np.complex128), empty((d, k), np.complex128)
    for j in range(k):
        for i in range(n):
            turns = 0.0
            for axis in range(points.shape[1]):
                turns += points[i, axis] * places[j, axis]
            cosine, sine = phasor(turns)
            basis[j, i] = waves[j, i] = complex(cosine, sine) * (1 / math.sqrt(n))
        length = math.sqrt(_remove(basis[j], basis, triangle[j], j))
        triangle[j, j] = inverse = 1 / length if length > 1e-7 else 0.0  # a repeat adds nothing
        for i in range(n):
            basis[j, i] *= inverse
    rest, misfit = empty((d, n), np.complex128), 0.0
    for m in range(d):
        for i in range(n):
            rest[m, i] = signals[m, i]
        misfit += _remove(rest[m], basis, amplitudes[m], k)
        for j in range(k - 1, -1, -1):
            amplitudes[m, j] *= triangle[j, j]
            for earlier in range(j):
                amplitudes[m, earlier] -= amplitudes[m, j] * triangle[j, earlier]
    return basis, waves, amplitudes, rest, misfit


@routine
def _normal_equations(
    points: Array,
    on_sphere: bool,
    places: Array,
    basis: Array,
    waves: Array,
    amplitudes: Array,
    rest: Array,
) -> Array:
    """The Gauss-Newton matrix over each source's axes, with the descent as a last column."""
    (k, n_axes), n = places.shape, len(points)
    slopes, spare = empty((k * n_axes, n), np.complex128), empty((k,), np.complex128)
    system: Array = empty((k * n_axes, k * n_axes + 1), np.float64)
    pull, radial = empty((n,), np.complex128), empty((n,), np.float64)
    for j in range(k):
        outwards = square = 0.0
        for axis in range(n_axes):
            square += places[j, axis] ** 2
        for i in range(n):
            pull[i], radial[i] = 0, 0
            for m in range(len(rest)):
                pull[i] += rest[m, i] * amplitudes[m, j].conjugate()
            for axis in range(n_axes):
                radial[i] += points[i, axis] * places[j, axis]
            outwards += radial[i] * (pull[i] * waves[j, i].conjugate()).imag
        is_held = on_sphere or (square > 1 - 1e-12 and outwards > 0)  # it can only slide
        for axis in range(n_axes):
            p = j * n_axes + axis
            for i in range(n):
                lever = points[i, axis] - is_held * radial[i] * places[j, axis]
                slopes[p, i] = complex(0, 2 * math.pi * lever) * waves[j, i]
            _remove(slopes[p], basis, spare, k)
            system[p, -1] = _inner(pull, slopes[p]).real
        for other in range(j + 1):
            weight = _inner(amplitudes[:, j], amplitudes[:, other])
            for p in range(j * n_axes, (j + 1) * n_axes):
                for q in range(other * n_axes, (other + 1) * n_axes):
                    system[p, q] = system[q, p] = (weight * _inner(slopes[p], slopes[q])).real
    return system


@routine
def _solve(system: Array, damping: float) -> Array:
    """Gaussian elimination, in place. The damped matrix is positive definite."""
    size, largest = len(system), 1e-200
    for p in range(size):
        largest = max(largest, system[p, p])
    for p in range(size):
        system[p, p] += damping * system[p, p] + 1e-12 * largest
    for p in range(size):
        for q in range(p + 1, size):
            factor = system[q, p] / system[p, p]
            for column in range(p, size + 1):
                system[q, column] -= factor * system[p, column]
    steps: Array = empty((size,), np.float64)
    for p in range(size - 1, -1, -1):
        for q in range(p + 1, size):
            system[p, size] -= system[p, q] * steps[q]
        steps[p] = system[p, size] / system[p, p]
    return steps


@routine
def _moved(places: Array, steps: Array, on_sphere: bool, reach: float) -> tuple[Array, float]:
    """Step each source, by at most `reach` along an axis. Also returns the longest step."""
    (k, n_axes), moved, longest = places.shape, empty(places.shape, np.float64), 0.0
    for j in range(k):
        square, length = 0.0, reach
        for axis in range(n_axes):
            length = max(length, abs(steps[j * n_axes + axis]))
        for axis in range(n_axes):
            moved[j, axis] = places[j, axis] + steps[j * n_axes + axis] * reach / length
            square += moved[j, axis] ** 2
        for axis in range(n_axes):
            moved[j, axis] /= math.sqrt(square) if on_sphere or square > 1 else 1.0
            longest = max(longest, abs(moved[j, axis] - places[j, axis]))
    return moved, longest


@step
def _remove(vector: Array, basis: Array, coefficients: Array, count: int) -> float:
    """Take the first rows of a basis out of a vector, and return the energy that is left."""
    for j in range(count):
        coefficients[j] = coefficient = _inner(vector, basis[j])
        for i in range(len(vector)):
            vector[i] -= coefficient * basis[j, i]
    left = 0.0
    for i in range(len(vector)):
        left += energy(vector[i])
    return left


@step
def _inner(a: Array, b: Array) -> complex:
    total = 0j
    for i in range(len(a)):
        total += a[i] * b[i].conjugate()
    return total
