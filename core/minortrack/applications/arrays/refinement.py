"""How well one direction fits a signal subspace, and Newton's method for the nearest peak.

A steering vector's `fit` is its share in the signal subspace: 1 minus its share in the whole
noise subspace, but cheaper, as there are usually fewer sources than sensors. `bases` is
(bands, sources, sensors): each frequency band's orthonormal rows that span its signal subspace.
`points` lists the sensors once for each band, in its wavelengths. The fit is the bands' mean.
"""

import math

from minortrack.applications.arrays.scanning import phasor
from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

Xyz = tuple[float, float, float]


@large_step
def refine_peak(
    points: Array, bases: Array, u: Xyz, reach: float, tolerance: float, response: Array
) -> tuple[Xyz, float]:
    """Newton's method on the unit sphere, in steps of at most `reach` radians.

    A step shorter than `tolerance` is the last, and the fit is the one from before it.
    """
    fit, east, north = _newton_step(points, bases, u, response)
    for _ in range(100):
        length = math.sqrt(east * east + north * north)
        share = reach / length if length > reach else 1.0
        trial = _moved(u, share * east, share * north)
        if share * length < tolerance:
            return trial, fit
        trial_fit, trial_east, trial_north = _newton_step(points, bases, trial, response)
        if trial_fit >= fit - 1e-15:  # near the top, the slope is more exact than the height
            u, fit, east, north = trial, trial_fit, trial_east, trial_north
        else:
            reach = share * length / 2
    return u, fit


@step
def row(A: Array, i: int) -> Xyz:
    return A[i, 0], A[i, 1], A[i, 2]


@large_step
def _newton_step(points: Array, bases: Array, u: Xyz, response: Array) -> Xyz:
    """The fit at u, and the step east and north towards its peak."""
    for i in range(len(points)):
        response[i] = complex(*phasor(_phase(points, i, u) * (0.5 / math.pi)))
    east, north = _tangents(u)
    fit = slope_e = slope_n = curve_ee = curve_nn = curve_en = 0.0
    for pair in range(bases.shape[0] * bases.shape[1]):
        band, k = divmod(pair, bases.shape[1])
        c = c_e = c_n = c_ee = c_nn = c_en = 0j  # a projection and its derivatives
        for sensor in range(bases.shape[2]):
            i = band * bases.shape[2] + sensor
            term = bases[band, k, sensor].conjugate() * response[i]
            phase, e, n = _phase(points, i, u), _phase(points, i, east), _phase(points, i, north)
            c += term
            c_e += term * complex(0, e)
            c_n += term * complex(0, n)
            c_ee -= term * complex(e * e, phase)
            c_nn -= term * complex(n * n, phase)
            c_en -= term * (e * n)
        fit += energy(c)
        slope_e += (c.conjugate() * c_e).real
        slope_n += (c.conjugate() * c_n).real
        curve_ee += (c.conjugate() * c_ee).real + energy(c_e)
        curve_nn += (c.conjugate() * c_nn).real + energy(c_n)
        curve_en += (c.conjugate() * c_en + c_e.conjugate() * c_n).real
    curve_nn -= 1e-12 * abs(curve_ee)  # broadside to a line, north has no curvature at all
    # Dividing by |H| = √(H²) in place of -H leads uphill from a saddle too.
    determinant = abs(curve_ee * curve_nn - curve_en**2)
    a, b = curve_ee**2 + curve_en**2 + determinant, curve_nn**2 + curve_en**2 + determinant
    cross = curve_en * (curve_ee + curve_nn)
    divisor = determinant * math.sqrt(a + b) + 1e-100
    step_e, step_n = b * slope_e - cross * slope_n, a * slope_n - cross * slope_e
    return fit / len(points), step_e / divisor, step_n / divisor


@step
def _phase(points: Array, i: int, u: Xyz) -> float:
    x, y, z = row(points, i)
    return 2 * math.pi * (x * u[0] + y * u[1] + z * u[2])


@step
def _tangents(u: Xyz) -> tuple[Xyz, Xyz]:
    level = math.sqrt(u[0] ** 2 + u[1] ** 2)
    cos, sin = (u[0] / level, u[1] / level) if level > 0 else (1.0, 0.0)
    return (-sin, cos, 0.0), (-u[2] * cos, -u[2] * sin, level)


@step
def _moved(u: Xyz, east: float, north: float) -> Xyz:
    e, n = _tangents(u)
    x = u[0] + east * e[0] + north * n[0]
    y = u[1] + east * e[1] + north * n[1]
    z = u[2] + north * n[2]
    length = math.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length
