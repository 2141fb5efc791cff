"""Bounds on what one sample of a stream can do to the atoms."""

import numpy as np

from minortrack.dictionary.coding import SparseCodes
from minortrack.numerics.jit import step
from minortrack.numerics.rows import set_row
from minortrack.numerics.simd import (
    add_energy,
    add_scaled,
    horizontal_sum,
    load,
    vector_width,
    zeros,
)
from minortrack.samples import Array

OUTLYING = 8.0  # times the typical energy
CEILING = 32.0  # the most energy that a sample may bring, in typical samples
_OUTLIER_ERROR = 0.25  # the most error that an outlier keeps, in typical samples
_NEAR_REPEAT = 0.01  # a squared distance, as a share of the typical energy


@step
def bound_samples(samples: Array, energies: Array, codes: SparseCodes, typical: float) -> float:
    """Shrink the outliers of a block, with their codes. Returns the mean energy left."""
    total = 0.0
    for i in range(len(samples)):
        # It is the error that turns atoms, so a sample that is mostly error is held tighter.
        is_outlier = codes.errors[i] > typical
        size = max(energies[i] / CEILING, codes.errors[i] / _OUTLIER_ERROR if is_outlier else 0.0)
        if size > typical:
            factor = np.sqrt(typical) / np.sqrt(size)
            scale_code(codes, i, factor)
            set_row(samples, i, factor, samples, i)
            energies[i] = energies[i] * factor * factor
        total += energies[i]
    return total / len(samples)


@step
def skip_near_repeats(samples: Array, codes: SparseCodes, level: float) -> None:
    """Zero the codes of samples that all but repeat the one before, so that a run counts once."""
    last = 0
    for i in range(1, len(samples)):
        distance = zeros(samples)
        for j in range(0, samples.shape[1], vector_width(samples)):
            change = add_scaled(load(samples, i, j), -1.0, load(samples, last, j))
            distance = add_energy(distance, change)
        if horizontal_sum(distance) < _NEAR_REPEAT * level:
            scale_code(codes, i, 0.0)
        else:
            last = i


@step
def scale_code(codes: SparseCodes, i: int, factor: float) -> None:
    """Make code i, with its residual, that of its sample times `factor`."""
    set_row(codes.residuals, i, factor, codes.residuals, i)
    for t in range(codes.values.shape[1]):
        codes.values[i, t] *= factor
    codes.errors[i] = codes.errors[i] * factor * factor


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
        limit, count = min(limit, OUTLYING * total / kept), kept
