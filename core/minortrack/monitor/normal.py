"""What is normal: a covariance with the columns' noise, and how it learns."""

from typing import Any

import numpy as np

from minortrack.covariance import CentredMoments, RunningCovariance
from minortrack.monitor.model import (
    Model,
    Noise,
    find_resolution,
    find_roughness,
    fit_model,
    new_noise,
)
from minortrack.samples import MAX_MAGNITUDE, Array

_COARSEST = 2.0  # deviations; a sensor whose step grows beyond this is faulty


class Normal:
    """Keeps a `Model` fitted to what has been learned."""

    def __init__(self, model: Model, memory: int | None, missing: Any) -> None:
        self.model, self.noise = model, new_noise(len(model.mean))
        self.covariance = RunningCovariance(memory, scale=True, screen=False, missing=missing)
        self.covariance.start(len(model.mean), model.mean.dtype)
        self._moments: CentredMoments | None = None

    @property
    def moments(self) -> CentredMoments:
        """A copy of what it has learned, which stays the same object until the next fit."""
        if self._moments is None:
            self._moments = CentredMoments.of(self.covariance, self.noise.is_ignored.nonzero()[0])
        return self._moments

    def restart(self, vectors: Array, noise: Noise) -> None:
        self.covariance.fit(vectors)
        self._take(noise)
        self.noise.totals[...] = self.model.totals

    def copy(self, other: "Normal") -> None:
        self.covariance.set_state(other.covariance.get_state())
        self._take(other.noise)

    def refit(self) -> None:
        fit_model(self.model, self.covariance, self.noise)
        self._moments = None

    def learn(self, vectors: Array, is_wanted: Array, least_roughness: Array) -> None:
        """Learn some of a run of consecutive vectors."""
        self.covariance.update(vectors.compress(is_wanted, axis=0))
        n_changes = np.count_nonzero(is_wanted[1:] & is_wanted[:-1])
        share = min(2 * n_changes / max(self.covariance.effective_samples_, 1), 1)
        roughness = (1 - share) * self.noise.roughness + share * find_roughness(vectors, is_wanted)
        np.maximum(roughness, least_roughness, out=self.noise.roughness)
        self.refit()

    def follow_resolution(self, vectors: Array) -> None:
        """Allow for values that now come more coarsely rounded, as from another logger."""
        resolution = find_resolution(vectors)
        is_coarser = resolution > self.noise.resolution * 1.5
        is_coarser &= resolution * self.model.inverse_scale <= _COARSEST
        if is_coarser.any():
            self.noise.resolution[is_coarser] = resolution[is_coarser]
            self.refit()

    def move_to(self, vectors: Array) -> None:
        """Centre the model on vectors that are the new normal, and allow for their roughness.

        Moving the mean leaves the model as sharp as it was, which learning both the old and the
        new would not. Along a slow direction, their mean may be only where the plant happens to
        be, so there it counts only if it lies well beyond what such wandering explains.
        """
        covariance, is_known = self.covariance, ~np.isnan(vectors) & ~self.noise.is_ignored
        offsets = np.where(is_known, vectors - covariance.mean_, 0)
        offset = offsets.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
        scale = np.maximum(covariance.scale_, np.abs(offsets).max(axis=0) / MAX_MAGNITUDE)
        variances, directions = np.linalg.eigh(covariance.covariance_)
        along = offset / scale @ directions.conj()
        spread = np.where(is_known, offsets - offset, 0) / scale @ directions.conj()
        wandering = np.maximum(variances - (np.abs(spread) ** 2).mean(axis=0), 1e-200)
        unproven = along / (1 + np.abs(along) ** 2 / np.maximum(4 * wandering, 1e-100))
        covariance.shift(offset - directions @ unproven * scale)
        roughness = find_roughness(vectors)
        np.maximum(self.noise.roughness, roughness, out=self.noise.roughness)

    def _take(self, noise: Noise) -> None:
        for own, given in zip(self.noise, noise, strict=True):
            own[...] = given
        self.refit()
