"""Unit atoms, laid out as coding needs them."""

from typing import NamedTuple

from numpy.typing import DTypeLike

from minortrack.numerics.jit import kernel
from minortrack.numerics.products import adjoint, multiply
from minortrack.numerics.simd import padded
from minortrack.samples import Array

MAX_ATOMS = 16384
"""The Gram matrix of this many real atoms takes 2 GB."""


class Codebook(NamedTuple):
    atoms: Array  # (K, n), padded
    adjoint: Array  # (n, K), padded: the conjugate transpose
    gram: Array  # (K, K), padded: atoms @ adjoint


def new_codebook(unit_atoms: Array, dtype: DTypeLike) -> Codebook:
    n_atoms, n = unit_atoms.shape
    book = Codebook(
        padded(n_atoms, n, dtype), padded(n, n_atoms, dtype), padded(n_atoms, n_atoms, dtype)
    )
    book.atoms[:, :n] = unit_atoms
    refresh(book)
    return book


@kernel
def refresh(book: Codebook) -> None:
    """Bring the adjoint and the Gram matrix up to date with the atoms."""
    adjoint(book.adjoint, book.atoms, len(book.atoms), len(book.adjoint))
    multiply(book.gram, book.atoms, book.adjoint, len(book.atoms))
