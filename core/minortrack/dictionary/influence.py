"""Bounds on what one sample can do to the atoms, and the units in which they learn."""

import numpy as np

from minortrack.dictionary.coding import Codes
from minortrack.numerics.jit import step
from minortrack.numerics.rows import set_row
from minortrack.samples import Array

_OUTLYING = 8.0


@step
def typical_energy(energies: Array) -> float:
    """The mean of the energies that are not far above that mean. An eighth may be spikes."""
    limit, count = np.inf, -1
    while True:
        total, kept = 0.0, 0
        for value in energies:
            total += value if value <= limit else 0.0
            kept += value <= limit
        if kept == count:
            return total / kept
        limit, count = _OUTLYING * total / kept, kept


@step
def scale_code(codes: Codes, i: int, factor: float) -> None:
    """Make code i, with its residual, that of its sample times `factor`."""
    set_row(codes.residuals, i, factor, codes.residuals, i)
    for t in range(codes.values.shape[1]):
        codes.values[i, t] *= factor
    codes.errors[i] = codes.errors[i] * factor * factor
