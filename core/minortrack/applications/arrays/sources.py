"""From a decomposed covariance to its sources: fit them, add any echoes, and drop the ghosts."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import fdtri, gammainccinv

from minortrack.applications.arrays.geometry import ArrayGeometry, steering
from minortrack.applications.arrays.scanning import clear_beams, scan
from minortrack.applications.arrays.search import LEAST_FIT
from minortrack.applications.arrays.subspace_fitting import MAX_STEPS, promising, refine
from minortrack.applications.noise import Split
from minortrack.samples import Array

RESPONSE_ERROR = 0.1
"""How far a sensor's gain, and its phase in radians, are expected to be off."""

FALSE_ALARMS = 1e-3
"""How often noise alone may pass a test."""

GHOSTS = 0.01
"""About how often noise alone may pass for a source that was asked for."""

MAX_ECHOES = 2
MAX_CANDIDATES = 4096
FEW_SOURCES = 6  # With more, a refinement costs so much that it is made from only one start.
MAX_RETRIES = 8
FEW_SENSORS = 12  # With more, matching the covariance on the whole lattice costs too much.


class Sources(NamedTuple):
    places: Array
    power: Array
    have_aliases: bool


def find_sources(
    geometry: ArrayGeometry, parts: Split, n_samples: float, n_sources: int | None, most: int
) -> Sources:
    """Up to `n_sources`; or as many as there are, up to `most`."""
    if not (n_sources or parts.rank):
        return Sources(np.empty((0, geometry.rank)), np.empty(0), False)
    fit = _Fit(geometry, parts, n_samples, n_sources or min(parts.rank, most))
    places, misfit = fit.first_guess()
    if parts.rank < len(places) or misfit > fit.by_chance(places):
        places = fit.without_ghosts(fit.with_echoes(places))
    exact, misfit, amplitudes = fit.refine(fit.exact, places)
    if misfit <= fit.by_chance(places):
        places, weights = exact, fit.exact_weights
    else:  # The array is not quite as described, and the exact weights would trust it too much.
        (places, _, amplitudes), weights = fit.refine(fit.tolerant, places), fit.tolerant_weights
    power, total = fit.powers / weights @ np.abs(amplitudes) ** 2, sum(fit.powers.tolist())
    strongest = (-power).argsort()[: n_sources or most]
    if n_sources is None:  # One smeared source may be fitted by two whose huge amplitudes cancel.
        strongest = np.delete(strongest, np.flatnonzero(power[strongest] > 100 * total)[1::2])
    places, have_aliases = fit.nearest_aliases(places.take(strongest, axis=0))
    return Sources(places, np.minimum(power[strongest], total), have_aliases)


@cache
def _misfit_by_chance(freedom: float) -> float:
    return float(gammainccinv(freedom, FALSE_ALARMS))


class _Fit:
    """The signal subspace under two weightings, in which a misfit is a log-likelihood.

    The `exact` one reaches the Cramér-Rao bound on a perfect array. The `tolerant` one allows for
    RESPONSE_ERROR too (Viberg and Swindlehurst), or a strong source's error would hide a weak one.
    """

    def __init__(self, geometry: ArrayGeometry, parts: Split, n_samples: float, count: int) -> None:
        self._points, self._beam = geometry.coordinates, min(1 / geometry.aperture, 1.0)
        self._array = self._points, geometry.on_sphere
        self._parts, self._n_samples = parts, n_samples
        n, self._rank = len(self._points), min(parts.rank, count)
        self._n_noise = n - max(parts.rank, count)
        eigenvalues = parts.eigenvalues.tolist()  # For so few, Python is quicker than numpy.
        self._noise = sum(eigenvalues[: self._n_noise]) / self._n_noise
        excess = [max(value / self._noise - 1, 1e-9) for value in eigenvalues[: -count - 1 : -1]]
        exact = [n_samples * each**2 / (each + 1) for each in excess]
        tolerant = [1 / (1 / weight + RESPONSE_ERROR**2 / n) for weight in exact]
        self._unclear = sum(exact[self._rank :])  # Such an eigenvector may be all noise.
        table = np.array([exact, tolerant, [each * self._noise / n for each in excess]])
        self.exact_weights, self.tolerant_weights, self.powers = table[0], table[1], table[2]
        self.vectors = parts.vectors[: -count - 1 : -1].copy()
        weighted = self.vectors * np.sqrt(table[:2, :, np.newaxis])
        self.exact, self.tolerant = weighted[0], weighted[1]
        self._lattice = lattice = geometry.lattice
        if lattice.shape[1] > MAX_CANDIDATES:
            best = np.argsort(-scan(self._points, self.vectors, lattice))[:MAX_CANDIDATES]
            self._lattice = lattice.take(best, axis=1)

    def first_guess(self) -> tuple[Array, float]:
        """With few sensors to spare, false directions fit the subspace too, but not the powers."""
        n, count = len(self._points), len(self.vectors)
        if count > 2 and n <= min(count + 2, FEW_SENSORS):
            places, misfit, _ = self.refine(self.tolerant, self._independent_sources())
            if len(places) == count and misfit <= self.by_chance(places):
                return places, misfit
        return self.greedy(self.tolerant, np.empty((0, len(self._lattice))), count)

    def greedy(self, signals: Array, places: Array, count: int) -> tuple[Array, float]:
        """Add sources one by one, each where it helps most, until there are `count`."""
        for k in range(len(places) + 1, count + 1):
            if k < count and k > FEW_SOURCES and k % FEW_SOURCES:
                places = np.concatenate([places, self._starts(signals, places, 1.0)])
                continue
            # The lattice may miss a peak's top by a quarter, so lower ones are tried too.
            places, misfit = self._best(self._additions(signals, places, least_share=0.75))
        return places, misfit

    def refine(self, signals: Array, places: Array) -> tuple[Array, float, Array]:
        return refine(*self._array, signals, places, self._beam, MAX_STEPS)[:3]

    def by_chance(self, places: Array) -> float:
        """The most misfit that noise leaves."""
        freedom = max(self._freedom(len(places), self._rank), 1)
        return _misfit_by_chance(freedom) + self._unclear

    def with_echoes(self, places: Array) -> Array:
        """Look harder for the best fit, and add sources while it is still poor."""
        best, misfit = self._improved(self.exact, places)
        if misfit <= self.by_chance(best):
            return best
        places, misfit = self._improved(self.tolerant, places)
        more, clear = places, self.tolerant[: self._rank]
        for k in range(len(places) + 1, len(places) + MAX_ECHOES + 1):
            if misfit <= self.by_chance(more) or self._freedom(k, self._rank) <= 0:
                break
            more, misfit = self._improved(self.tolerant, self.greedy(self.tolerant, more, k)[0])
            before, after = (self.refine(clear, each)[1] for each in (places, more))
            if before - after > self._gain_by_error(after, k, k - len(places)):
                places = more
        return places

    def without_ghosts(self, places: Array) -> Array:
        """Drop, one at a time, the sources that are neither independent waves nor echoes."""
        while len(places):
            waves = steering(self._points, places) / np.sqrt(len(self._points))
            duals = np.linalg.pinv(waves, rcond=1e-7).T.conj()
            duals /= np.linalg.norm(duals, axis=1, keepdims=True)
            # On a regular array a few waves may add up to another one, which then does as well.
            is_spare = 0 < self._rank < len(places) <= FEW_SOURCES
            fewer = [self.greedy(self.tolerant, places[:0], len(places) - 1)] if is_spare else []
            need = self._need(waves, duals, [each for each, _ in fewer])
            support = np.maximum(self._independence(waves, duals), need)
            if support.min() > 1:
                break
            places = np.delete(places, support.argmin(), axis=0)
            if len(places) <= FEW_SOURCES:
                places = self._best([self.refine(self.tolerant, places)[:2], *fewer])[0]
        return places

    def nearest_aliases(self, places: Array) -> tuple[Array, bool]:
        """Of the directions that give one wave, to within its error, take the nearest broadside."""
        waves = refine(*self._array, self.vectors, places, self._beam, 0)[3]
        heights = scan(self._points, waves, self._lattice)
        clear_beams(heights, self._lattice, places, self._beam)
        strays, have_aliases = self._lattice.T.compress(heights > 0.7, axis=0), False
        for j, wave in enumerate(waves[:, np.newaxis] if len(strays) else ()):
            starts = strays[scan(self._points, wave, strays.T.copy()) > 0.7]
            if not len(starts):
                continue
            slack = np.clip(3 * (1 - self._shares(wave)[0]), 1e-6, 0.01)
            for start in starts[np.argsort((starts**2).sum(axis=1))[: 4 * MAX_RETRIES]]:
                (alias,), misfit, _ = self.refine(wave, start[np.newaxis])
                if misfit < 2 * slack and np.linalg.norm(alias - places[j]) > self._beam / 2:
                    have_aliases = True
                    places[j] = alias if alias @ alias < places[j] @ places[j] - 1e-9 else places[j]
                    break
        return places, have_aliases

    def _independent_sources(self) -> Array:
        """Match the covariance by uncorrelated waves from the lattice, and pool the nearest."""
        (i, j), places = np.triu_indices(len(self._points)), self._lattice.T
        waves = steering(self._points, places)
        products = np.ascontiguousarray(waves[:, i] * waves[:, j].conj()).view(float)
        covariance = self.vectors.T * (self.powers / self.powers[0]) @ self.vectors.conj()
        power = nnls(products.T, covariance[i, j].view(float))[0]
        places, power = places[power > 0], power[power > 0]
        while len(places) > len(self.vectors):  # Ward's rule
            squares = ((places[:, np.newaxis] - places) ** 2).sum(axis=2)
            np.fill_diagonal(squares, np.inf)
            a, b = divmod((squares / np.add.outer(1 / power, 1 / power)).argmin(), len(places))
            power[a] += power[b]
            places[a] += power[b] / power[a] * (places[b] - places[a])
            places, power = np.delete(places, b, axis=0), np.delete(power, b)
        if self._array[1]:
            places /= np.linalg.norm(places, axis=1, keepdims=True)
        return np.asarray(places)

    def _improved(self, signals: Array, places: Array) -> tuple[Array, float]:
        """Escape a local optimum: begin from other peaks, and then seek each source afresh."""
        k, fits = len(places), [self.refine(signals, places)[:2]]
        if 1 < k <= FEW_SOURCES // 2:
            starts = self._starts(signals, places[:0], 0.0)
            fits += [self.greedy(signals, start[np.newaxis], k) for start in starts]
        (places, misfit), untried = self._best(fits), k
        for _ in range(MAX_RETRIES):  # Ziskind and Wax's alternating projection
            others = np.delete(places, untried - 1, axis=0)
            trial = self._best(self._additions(signals, others, least_share=0.0))
            (places, misfit), untried = (
                (trial, k - 1) if trial[1] < 0.99 * misfit else ((places, misfit), untried - 1)
            )
            if not untried:
                break
        return places, misfit

    def _starts(self, signals: Array, places: Array, least_share: float) -> Array:
        starts = promising(self._points, signals, places, self._lattice, self._beam, least_share)
        return starts if len(places) < FEW_SOURCES else starts[:1]

    def _additions(
        self, signals: Array, places: Array, least_share: float
    ) -> list[tuple[Array, float]]:
        starts = self._starts(signals, places, least_share)
        return [
            self.refine(signals, np.concatenate([places, starts[i : i + 1]]))[:2]
            for i in range(len(starts))
        ]

    @staticmethod
    def _best(fits: list[tuple[Array, float]]) -> tuple[Array, float]:
        return min(fits, key=lambda fit: fit[1])

    def _independence(self, waves: Array, duals: Array) -> Array:
        """The evidence for power that no other source predicts, over what noise may give."""
        (k, n), (eigenvalues, vectors, rank) = waves.shape, self._parts
        basis = np.linalg.qr(waves.T)[0]
        seen, own = vectors.conj() @ basis, duals @ basis.conj()
        excess = eigenvalues[n - len(vectors) :] / self._noise - 1
        powers, axes = np.linalg.eigh(seen.conj().T * excess @ seen)
        ratio = 1 + 1 / (np.abs(own @ axes.conj()) ** 2 @ (1 / np.maximum(powers, 1e-6)))
        if k > rank:
            ratio[ratio.argmin()] = 1 + powers[0]  # All k are independent only if that stands out.
            # The eigenvalues that the fit left over are only the lowest of the noise.
            others = eigenvalues[: n - rank].sum() / self._noise - ratio
            ratio = ratio * (n - rank - 1) / np.maximum(others, n - rank - 1)
        ratio = np.maximum(ratio, 1)
        evidence: Array = self._n_samples * (ratio - 1 - np.log(ratio)) / np.log(n / GHOSTS)
        # Where the eigenvalues are clear, so must be the wave's place in their subspace.
        return evidence * (self._shares(waves) > LEAST_FIT) if k <= rank else evidence

    def _need(self, waves: Array, duals: Array, rivals: list[Array]) -> Array:
        """How much worse the clear signals fit without each source, over what errors may give."""
        signals, k = self.tolerant[: self._rank], len(waves)
        if self._freedom(k, self._rank) <= 0:
            return np.zeros(k)
        basis = np.linalg.qr(waves.T)[0]
        misfit = np.linalg.norm(signals - signals @ basis.conj() @ basis.T) ** 2
        gains: Array = np.linalg.norm(signals @ duals.conj().T, axis=0) ** 2
        for places in rivals:
            gains = np.minimum(gains, self.refine(signals, places)[1] - misfit)
        return gains / self._gain_by_error(float(misfit), k, 1)

    def _gain_by_error(self, misfit: float, n_sources: int, n_added: int) -> float:
        """The most that added sources take from the misfit if they only fit the array's errors.

        Those are RESPONSE_ERROR (a χ² test), or as large as the misfit that is left (an F test).
        """
        n, left = len(self._points), self._freedom(n_sources, self._rank)
        used = n_added * (self._rank + self._n_angles / 2)
        chance = GHOSTS if n_sources <= len(self.vectors) else GHOSTS / n**n_added
        ratio = fdtri(2 * used, 2 * left, 1 - chance) * used / left
        return float(max(gammainccinv(used, FALSE_ALARMS / n), ratio * misfit))

    def _shares(self, waves: Array) -> Array:
        """The part of each unit wave that lies in the signal subspace."""
        inside = waves @ self._parts.vectors[self._n_noise - len(self._points) :].conj().T
        shares: Array = np.vecdot(inside, inside).real
        return shares

    @property
    def _n_angles(self) -> int:
        return int(self._points.shape[1] - self._array[1])

    def _freedom(self, n_sources: int, n_signals: int) -> float:
        """The complex numbers that a fit leaves free, which is the misfit that noise gives."""
        return n_signals * (len(self._points) - n_sources) - n_sources * self._n_angles / 2
