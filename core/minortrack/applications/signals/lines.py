"""Spectral lines in noise of any colour: the narrow peaks of Capon's spectrum."""

import numpy as np
from scipy.fft import fft

from minortrack.samples import Array

_POINTS_PER_BIN = 16
_REACH = 24  # points; a line has fallen to the noise within a bin and a half


class CaponSpectrum:
    """The noise density at each frequency, with each line's power times the window on top.

    Unlike a periodogram, it does not leak from a loud band into a quiet one. `vectors` are rows,
    and may leave out the constant one. Frequencies are in cycles a sample.
    """

    def __init__(self, eigenvalues: Array, vectors: Array, n_windows: float, is_real: bool) -> None:
        size = vectors.shape[1]
        self._eigenvalues, self._vectors, self._is_real = eigenvalues, vectors, is_real
        self._has_offset, self._length = len(vectors) < size, _POINTS_PER_BIN * size
        sums = np.zeros((2, self._length))
        for first in range(0, len(vectors), 64):
            power = np.abs(fft(vectors[first : first + 64], self._length)) ** 2
            sums += power.sum(axis=0), 1 / eigenvalues[first : first + 64] @ power
        self._density = sums[0] / np.maximum(sums[1], 1e-300)
        if self._has_offset:
            self._density[0] = np.inf
        # A line is twice as high as its floor, beyond five times the spectrum's own scatter.
        self._least_rise = np.log(2) + 5 * np.sqrt(size / max(n_windows - size, 1))

    def lines(self) -> Array:
        """The frequencies of the peaks that stand out."""
        before, here, after = (1 / np.roll(self._density, shift) for shift in (1, 0, -1))
        peaks = np.flatnonzero((here < before) & (here <= after) & (here > 0))
        peaks = peaks[peaks <= self._length // 2] if self._is_real else peaks
        before, here, after = before[peaks], here[peaks], after[peaks]
        cycles = (peaks + (before - after) / (before + after - 2 * here) / 2) / self._length
        cycles = cycles - np.round(cycles)
        cycles = np.abs(cycles) if self._is_real else cycles
        lines: Array = cycles[-np.log(here * self.floor(cycles)) > self._least_rise]
        return lines

    def stand_out(self, cycles: Array, white_level: float) -> bool:
        """Whether all these are lines. Less is asked of one, the nearer its floor is to white."""
        waves = np.exp(2j * np.pi * np.outer(np.arange(self._vectors.shape[1]), cycles))
        power, floor = np.abs(self._vectors.conj() @ waves) ** 2, self.floor(cycles)
        height = power.sum(axis=0) / (1 / self._eigenvalues @ power)
        return bool((np.log(height / floor) > (1 - white_level / floor) * self._least_rise).all())

    def floor(self, cycles: Array) -> Array:
        """The higher of the valleys on the two sides of each frequency."""
        steps = np.outer([-1, 1], np.arange(_REACH + 1))
        nearest = np.rint(cycles * self._length).astype(int)
        sides = self._density[(nearest[:, np.newaxis, np.newaxis] + steps) % self._length]
        # Beyond 0 Hz lies only the other flank of a drift.
        sides[np.logical_or.accumulate(np.isinf(sides), axis=2)] = np.inf
        floor: Array = np.minimum(sides.min(axis=2).max(axis=1), self._eigenvalues[-1])
        return floor
