"""The kernels that turn misfits into scores, and scores into episodes."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.monitor.blame import Blame, assign_blame, new_blame
from minortrack.monitor.misfit import Comparison, compare, new_comparison
from minortrack.monitor.model import Model
from minortrack.numerics.jit import kernel, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

# Channels that move together break no relation, so distance from the mean counts as well.
FAR_OUT = 10.0  # deviations that score 1
# The average carries no more than this forward, so that any fault clears soon after it ends.
LARGEST_CARRY = 2.0

CLOSED = -1

TALLY = np.dtype(
    [
        ("limit", "f8"),  # of the smoothed, weighted sum of misfits
        ("sample_limit", "f8"),  # of one sample's sum
        ("level", "f8"),  # the smoothed score that the next sample starts from
        ("start", "i8"),  # of the open episode, or CLOSED
        ("peak", "f8"),
        ("peak_sample", "i8"),
        ("suspect", "i8"),
    ]
)


class ChartState(NamedTuple):
    weights: Array  # (d,) of each column's misfit
    typical: Array  # (d,) the misfit that stands in for a missing value's
    contributions: Array  # (n,) at the peak
    suspect_values: Array  # (2,) the reading and the estimate, at the peak
    tally: Any  # one TALLY record, in an array so that it can be changed


@kernel
def score_until_episode_ends(
    model: Model, state: ChartState, gain: float, X: Array, first: int, scores: Array, i: int
) -> int:
    """Score rows from i on, of which row 0 is sample `first`.

    Returns len(X), or the row that ended an episode, which the caller must read and close.
    """
    tally = state.tally[0]
    comparison = new_comparison(model)
    blame = new_blame(model, len(state.contributions))
    while i < len(X):
        n_gaps = compare(model, X, i, comparison)
        score = tally.level
        if n_gaps < X.shape[1]:
            score += gain * (_sample_score(state, comparison, tally.limit) - score)
        scores[i] = score
        tally.level = min(score, LARGEST_CARRY)

        if score > 1:
            if tally.start == CLOSED:
                tally.start, tally.peak = first + i, 0.0
            if score > tally.peak:
                tally.peak, tally.peak_sample = score, first + i
                assign_blame(model, X, i, comparison, n_gaps, blame)
                _keep_blame(state, blame)
        elif tally.start != CLOSED:
            break
        i += 1
    return i


@kernel
def judge_rows(model: Model, state: ChartState, X: Array) -> tuple[Array, Array, Array]:
    """Each row's own score, contributions and estimates. Nothing is changed."""
    n = len(state.contributions)
    scores, contributions = np.empty(len(X)), np.empty((len(X), n))
    estimates = np.empty((len(X), n), X.dtype)
    comparison, blame = new_comparison(model), new_blame(model, n)
    for i in range(len(X)):
        n_gaps = compare(model, X, i, comparison)
        scores[i] = _sample_score(state, comparison, state.tally[0].sample_limit)
        assign_blame(model, X, i, comparison, n_gaps, blame)
        for j in range(n):
            contributions[i, j], estimates[i, j] = blame.contributions[j], blame.estimates[j]
    return scores, contributions, estimates


@step
def _sample_score(state: ChartState, comparison: Comparison, limit: float) -> float:
    total = farthest = 0.0
    for j in range(len(state.weights)):
        misfit = comparison.misfits[j]
        total += state.weights[j] * (state.typical[j] if np.isnan(misfit) else misfit)
        farthest = max(farthest, energy(comparison.standard[0, j]))
    return max(total / limit, farthest / FAR_OUT**2)


@step
def _keep_blame(state: ChartState, blame: Blame) -> None:
    suspect = 0
    for j in range(len(blame.contributions)):
        state.contributions[j] = blame.contributions[j]
        if blame.contributions[j] > blame.contributions[suspect]:
            suspect = j
    state.tally[0].suspect = suspect
    state.suspect_values[0] = blame.readings[suspect]
    state.suspect_values[1] = blame.estimates[suspect]
