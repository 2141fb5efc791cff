"""Unit atoms, laid out as coding needs them."""

from typing import NamedTuple

from numpy.typing import DTypeLike

from minortrack.numerics.jit import kernel
from minortrack.numerics.products import adjoint, multiply_part, span
from minortrack.numerics.reference import by_reference
from minortrack.numerics.simd import padded
from minortrack.samples import Array

MAX_ATOMS = 16384
"""The Gram matrix of this many real atoms takes 2 GB."""

_PANEL, _DEPTH = 128, 256  # a block of the adjoint that stays in cache


@by_reference
class Codebook(NamedTuple):
    atoms: Array  # (K, n), padded
    adjoint: Array  # (n, K), padded: the conjugate transpose
    gram: Array  # (K, K), padded: atoms @ adjoint


def new_codebook(unit_atoms: Array, dtype: DTypeLike) -> Codebook:
    book = allocate_codebook(unit_atoms, dtype)
    refresh(book)
    return book


def allocate_codebook(unit_atoms: Array, dtype: DTypeLike) -> Codebook:
    """A codebook that cannot code until it is refreshed."""
    n_atoms, n = unit_atoms.shape
    book = Codebook(
        padded(n_atoms, n, dtype), padded(n, n_atoms, dtype), padded(n_atoms, n_atoms, dtype)
    )
    book.atoms[:, :n] = unit_atoms
    return book


@kernel
def refresh(book: Codebook) -> None:
    """Bring the adjoint and the Gram matrix up to date with the atoms."""
    n_atoms, n, gram = len(book.atoms), len(book.adjoint), book.gram
    adjoint(book.adjoint, 1.0, book.atoms, n_atoms, n)
    for first in range(0, n_atoms, _PANEL):
        end = min(first + _PANEL, n_atoms)
        for k in range(0, n, _DEPTH):
            keep, inner = 1.0 if k else 0.0, span(k, min(k + _DEPTH, n))
            multiply_part(
                gram, keep, book.atoms, book.adjoint, span(0, end), inner, span(first, end)
            )
        for j in range(first):
            for i in range(first, end):
                gram[i, j] = gram[j, i].conjugate()
