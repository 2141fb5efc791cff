"""WPAST's weighting, in closed form.

With W = Q D^(-1/2) the criterion (eq. 2) is J = tr(C) - tr(D⁻¹H), where H = QᴴCQ. Its minimum
over each of the paper's rotation angles is the Jacobi rotation that diagonalises and sorts
a 2x2 block of H, whatever the weights are.
"""

import math

from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import add_rows, energy
from minortrack.numerics.simd import add_scaled, load, store, vector_columns, zeros
from minortrack.samples import Array

SMALL_TANGENT = 0.03


@step
def jacobi_sweep(Z: Array, H: Array) -> None:
    """Rotate each pair of Z's rows to the criterion's minimum, given H's upper triangle."""
    r = len(H)
    for i in range(r - 1):
        first = i + 1
        for j in range(i + 1, r + 1):
            if j < r and _is_slight(H, i, j):
                # To first order only row i moves, and Gram-Schmidt will turn row j to match.
                H[i, j] *= 1 / (H[i, i].real - H[j, j].real)
                continue
            add_rows(Z, i, H, first, j)
            if j < r:
                for k in range(first, j):  # The rotation reads H, so its entries are put back.
                    H[i, k] *= H[i, i].real - H[k, k].real
                _rotate(Z, H, i, j)
            first = j + 1


@step
def _is_slight(H: Array, i: int, j: int) -> bool:
    gap = H[i, i].real - H[j, j].real
    return bool(gap > 0 and energy(H[i, j]) < SMALL_TANGENT**2 * gap * min(gap, H[j, j].real))


@large_step
def _rotate(Z: Array, H: Array, i: int, j: int) -> None:
    """Diagonalise H's block for i < j, the larger value first. H is kept as its upper triangle."""
    a, b, h = H[i, i].real, H[j, j].real, H[i, j]
    half_gap, size = (a - b) / 2, math.sqrt(energy(h))
    reach = abs(half_gap) + math.sqrt(half_gap * half_gap + energy(h))
    if not reach > 0:
        return
    tangent = size / reach
    cosine = 1 / math.sqrt(1 + tangent * tangent)
    c, s = (cosine, cosine * tangent) if half_gap >= 0 else (cosine * tangent, cosine)
    sine = h * (s / size) if size else s
    counter_sine = -sine.conjugate()

    H[i, i], H[j, j], H[i, j] = max(a, b) + tangent * size, min(a, b) - tangent * size, 0
    for k in range(i + 1, j):
        p, q = H[i, k], H[k, j].conjugate()
        H[i, k], H[k, j] = c * p + sine * q, (c * q + counter_sine * p).conjugate()
    for k in range(j + 1, len(H)):
        p, q = H[i, k], H[j, k]
        H[i, k], H[j, k] = c * p + sine * q, c * q + counter_sine * p
    for k in vector_columns(Z):
        first, second = load(Z, i, k), load(Z, j, k)
        store(Z, i, k, add_scaled(add_scaled(zeros(Z), c, first), sine, second))
        store(Z, j, k, add_scaled(add_scaled(zeros(Z), c, second), counter_sine, first))
