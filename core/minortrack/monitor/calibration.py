"""Weights and limits, from how well each part of a warm-up is predicted by the rest."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from minortrack.covariance import CentredMoments, RunningCovariance
from minortrack.monitor.limits import RATES, tail_curves, without_lone_excursion
from minortrack.monitor.model import Model, Noise, fit_model, new_model
from minortrack.monitor.parameters import least_vectors
from minortrack.monitor.views import N_VIEWS, residuals_of
from minortrack.samples import Array, Missing

N_BLOCKS = 20

AVERAGED, SINGLE = range(2)

# How many times its squared residual in hindsight a held-out one may count. Without a bound,
# one change of operating point in the warm-up would set the limit by itself.
LARGEST_SURPRISE = 9.0

# A residual that wandered in the warm-up will wander farther. Its weight is divided by one plus
# this many times the share of its variance that lay between tenths of the warm-up.
WANDER_PENALTY = 12.0


class Calibration(NamedTuple):
    """A view's statistic is the weighted sum of its columns' squared residuals."""

    weights: Array  # (views, d)
    typical: Array  # (views, d) the square that stands in for a missing value's
    centres: Array  # (2, views) the median of the statistic, AVERAGED and SINGLE
    curves: Array  # (2, views, 2, rates) its `tail_curves`


class Training(NamedTuple):
    """The vectors that define normal behaviour."""

    vectors: Array
    filled: Array  # the same with each gap drawn at random, given the rest of its row
    noise: Noise

    def reversed(self) -> "Training":
        return Training(self.vectors[::-1].copy(), self.filled[::-1].copy(), self.noise)

    def new_covariance(self) -> RunningCovariance:
        missing: Missing = "impute" if self.noise.is_ignored.any() else "error"
        covariance = RunningCovariance(None, scale=True, screen=False, missing=missing)
        return covariance.start(self.filled.shape[1], self.filled.dtype)

    def moments(self, stop: int) -> CentredMoments:
        """Those of the first vectors."""
        covariance = self.new_covariance().update(self.filled[:stop])
        return CentredMoments.of(covariance, self.noise.is_ignored.nonzero()[0])

    def fit(self, stop: int | None = None) -> Model:
        """A model of the first vectors, or of all."""
        model = new_model(self.filled.shape[1], self.filled.dtype)
        return fit_model(model, self.new_covariance().update(self.filled[:stop]), self.noise)

    def look_ahead(self, first_block: int) -> Iterator[tuple[int, int, Array]]:
        """Each later block's start, the rows that its model has learned, and its residuals.

        That model lacks the block before, too, since neighbours share their errors.
        """
        n, d = self.vectors.shape
        edges = np.linspace(0, n, N_BLOCKS + 1).astype(int).tolist()
        covariance, model, known = self.new_covariance(), new_model(d, self.filled.dtype), 0
        for before, (start, stop) in zip(
            edges[first_block - 1 :], pairwise(edges[first_block:]), strict=False
        ):
            covariance.update(self.filled[known:before])
            known = before
            if known > d:
                fit_model(model, covariance, self.noise)
                yield start, known, residuals_of(model, self.vectors[start - 1 : stop])[:, 1:]


def new_calibration(n_columns: int) -> Calibration:
    weights, typical = np.zeros((2, N_VIEWS, n_columns))
    return Calibration(
        weights, typical, np.zeros((2, N_VIEWS)), np.ones((2, N_VIEWS, 2, len(RATES)))
    )


def calibrate(warmup: Training, baseline: Model, gain: float) -> Calibration:
    """Judge the second half by what came before it, and the first half by what came after."""
    n, d = warmup.vectors.shape
    seen = residuals_of(baseline, warmup.vectors)
    wandering = np.array([wander(residuals, 10) for residuals in seen])
    squares = np.abs(seen) ** 2
    del seen
    for half, own in ((warmup, squares), (warmup.reversed(), squares[:, ::-1])):
        for start, _, residuals in half.look_ahead(N_BLOCKS // 2):
            block = own[:, start : start + residuals.shape[1]]
            block[...] = np.minimum(np.abs(residuals) ** 2, LARGEST_SURPRISE * np.fmax(block, 1))

    calibration = new_calibration(d)
    for view, held_out in enumerate(squares):
        is_missing = np.isnan(held_out)
        n_values = n - np.count_nonzero(is_missing, axis=0)
        typical = held_out.sum(axis=0, where=~is_missing) / np.maximum(n_values, 1)
        # A column that the model predicts worse than it claims must not drown the others.
        weights = 1 / np.maximum(typical, 1) / (1 + WANDER_PENALTY * wandering[view])
        calibration.weights[view], calibration.typical[view] = weights * (n_values > 0), typical
        statistic = np.where(is_missing, typical, held_out) @ weights
        usual = without_lone_excursion(statistic, gain)
        for scale, values, scale_gain in ((AVERAGED, usual, gain), (SINGLE, statistic, 1.0)):
            centre, curves = tail_curves(values, scale_gain)
            calibration.centres[scale, view], calibration.curves[scale, view] = centre, curves
    return calibration


def wander(values: Array, n_parts: int) -> Array:
    """The share of each column's variance that lies between parts, beyond what noise gives."""
    is_known = ~np.isnan(values)
    values = (
        values - values[is_known.argmax(axis=0), np.arange(values.shape[1])]
    )  # exact if constant
    n_values = np.maximum(is_known.sum(axis=0), 1)
    centred = np.where(is_known, values - values.sum(axis=0, where=is_known) / n_values, 0)
    starts = np.linspace(0, len(values), n_parts, endpoint=False).astype(int)
    sums, counts = np.add.reduceat(centred, starts), np.add.reduceat(is_known, starts, dtype=int)
    between = (np.abs(sums) ** 2 / np.maximum(counts, 1)).sum(axis=0)
    total = (np.abs(centred) ** 2).sum(axis=0)
    shares: Array = np.maximum(between / np.where(total, total, 1) - 2 * n_parts / n_values, 0)
    return shares


def is_too_sparse(vectors: Array) -> Array:
    """Which columns have too few values to be regressed on the others, and then checked."""
    n_values: Array = np.count_nonzero(~np.isnan(vectors), axis=0)
    return n_values < least_vectors(vectors.shape[1]) * 2 // 3
