"""Data reconciliation: the values that missing and faulty sensors should have given.

With C the inverse covariance, z = (Cx)ⱼ / √Cⱼⱼ is how far channel j lies from what the others
predict, in deviations. One row proves only a gross fault, so z is searched for runs of rows with
a common bias. A channel that explains its run, as no other could, is treated there as missing.
"""

from typing import NamedTuple

import numpy as np

from minortrack.covariance import CentredMoments
from minortrack.covariance.conditioning import condition, marginalize
from minortrack.monitor.model import LEAST_ALLOWANCE
from minortrack.monitor.views import FARTHEST
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import place_of_largest
from minortrack.numerics.simd import padded
from minortrack.samples import Array

_MOST_FAULTS = 3  # in one row
_LEAST_BIAS = 2.0  # in z; a run is found if its mean is over half of this
_CLEARANCE = 7.0  # in deviations of a residual's slow part, which a short record understates
_GROSS = 10.0  # a z that no wander excuses
_ODDS = 1e6  # against a fault starting in any one row
_SURE = 10.0  # a sum of z² that decides between two channels, at odds of about 100 to 1
_MINOR = 0.05  # a share of a fault's z² that is too small to cast doubt on it


class _Suspects(NamedTuple):
    """For each row, one channel to distrust."""

    channel: Array  # -1 for none
    strength: Array  # the mean z² of its run
    is_isolated: Array  # whether no other channel could explain the run


def reconcile(X: Array, normal: CentredMoments) -> Array:
    """A copy of consecutive rows, with gaps filled and faulty sensors' values replaced."""
    result = np.where(np.isnan(X), normal.mean, X)
    live, spread, R = normal.correlations()
    if not len(live) or not len(X):
        return result
    # A fit of n columns to N samples understates a new sample's residuals by about 1 - n/N.
    spread = spread / max(1 - len(live) / normal.n_samples, LEAST_ALLOWANCE)
    centred = X[:, live] - normal.mean[live]
    rows = np.ascontiguousarray(centred / np.fmax(spread, np.abs(centred) / FARTHEST))

    expected, is_faulty = _find_faults(rows, np.linalg.inv(R))
    is_replaced = is_faulty | np.isnan(centred)
    result[:, live] = np.where(is_replaced, normal.mean[live] + spread * expected, X[:, live])
    return result


def _find_faults(rows: Array, precision: Array) -> tuple[Array, Array]:
    """The standardised rows as they should be, and which values are surely wrong."""
    n = len(precision)
    transposed = padded(n, n, rows.dtype)
    transposed[:, :n] = precision.T

    def compare() -> tuple[Array, Array]:
        return _compare(transposed, rows, padded(n + 2, n, rows.dtype), np.empty_like(transposed))

    diagonal = precision.diagonal().real
    likeness = np.abs(precision) ** 2 / np.outer(diagonal, diagonal)  # of two channels' faults
    expected, z = compare()
    found: list[_Suspects] = []
    while len(found) < _MOST_FAULTS and len(runs := _biased_runs(z, np.log(_ODDS * n))):
        for start, end, j in runs.tolist():
            rows[start:end, j] = np.nan
        before, (expected, z) = z, compare()
        found.append(_judge(runs, before, z, likeness))

    is_faulty, are_close = np.zeros(rows.shape, bool), likeness @ likeness > 0.02
    for one in found:
        # Where the others predict under half of a channel's variance, they are no witnesses.
        is_sure = one.is_isolated & (diagonal[one.channel] > 2)
        # Two suspects close together, or any three, point to a change in the plant, like a leak.
        doubts = np.zeros(len(rows))
        for other in (other for other in found if other is not one):
            is_close = are_close[one.channel, other.channel]
            doubts += (other.strength > _MINOR * one.strength) * (1 + is_close)
        is_sure &= doubts < 2
        is_faulty[is_sure, one.channel[is_sure]] = True
    return expected, is_faulty


def _biased_runs(z: Array, penalty: float) -> Array:
    """(start, end, channel) of runs that do not overlap."""
    n_parts = 2 if z.dtype.kind == "c" else 1
    parts = z.view(float) * np.sqrt(n_parts)
    # A slow residual stays on one side without any fault, so a run's mean must stand well clear.
    least = np.clip(2 * _CLEARANCE * _slow_deviations(parts), _LEAST_BIAS, 2 * _GROSS)
    runs = _viterbi(parts, least, penalty)
    runs[:, 2] //= n_parts
    return runs


def _slow_deviations(z: Array) -> Array:
    """How far each column wanders, apart from its white noise and from a few jumps.

    A wander shows between the means of blocks of rows. One that is too slow even for that shows
    as the part of z's unit variance that the steps from row to row do not account for.
    """
    length = max(1, len(z) // 16)
    means = np.nan_to_num(z[len(z) % length :]).reshape(-1, length, z.shape[1]).mean(axis=1)
    white = _step_variances(z) * (1.1 + 5 / np.sqrt(len(z)))  # with room for its own error
    slow = np.maximum(_step_variances(means) - 3 * white / length, 1 - white)
    deviations: Array = np.sqrt(np.maximum(slow, 0))
    return deviations


def _step_variances(z: Array) -> Array:
    """The variance of white noise that takes steps of the same median size."""
    steps = np.sort(np.abs(np.diff(z, axis=0, prepend=np.nan)), axis=0)
    medians = steps[np.isfinite(steps).sum(axis=0) // 2, np.arange(z.shape[1])]
    variances: Array = np.nan_to_num(medians / 0.954) ** 2
    return variances


def _judge(runs: Array, before: Array, after: Array, likeness: Array) -> _Suspects:
    """Weigh each run by the z of all channels, before and after its own was left out."""
    n_rows = len(before)
    before, after = (np.nan_to_num(np.abs(z) ** 2) for z in (before, after))
    suspects = _Suspects(np.full(n_rows, -1), np.zeros(n_rows), np.zeros(n_rows, bool))
    for start, end, j in runs.tolist():
        run, length = slice(start, end), end - start
        totals = before[run].sum(axis=0)
        # What channel j would still have to explain, beyond chance, if another were to blame.
        left = totals[j] - totals + after[run].sum(axis=0) - length
        # Between twins, only their usual ranges decide, and a long run adds nothing to that.
        share = np.where(likeness[j] > 0.9, np.inf, _MINOR * totals[j])
        is_ruled_out = left > np.clip(share, _SURE, _SURE * length)
        suspects.channel[run], suspects.strength[run] = j, totals[j] / length
        # A gross fault shows in each of its rows, so healthy rows that its run took in are spared.
        shows = (before[run, j] > 3**2) | (totals[j] / length < 6**2)
        suspects.is_isolated[run] = shows & np.delete(is_ruled_out, j).all()
    return suspects


@kernel
def _compare(precision: Array, rows: Array, work: Array, marginal: Array) -> tuple[Array, Array]:
    """The rows with their gaps filled, and each value's z, which is NaN in a gap."""
    n = rows.shape[1]
    filled, z, gaps = (
        empty(rows.shape, rows.dtype),
        empty(rows.shape, rows.dtype),
        empty((n,), np.intp),
    )
    for i in range(len(rows)):
        m = 0
        for j in range(n):
            work[1, j] = rows[i, j]
            if np.isnan(rows[i, j]):
                work[1, j], gaps[m] = 0, j
                m += 1
        if m:
            condition(precision, gaps, m, work, 1)
            marginalize(marginal, precision, m, work, 1)
        multiply(work, work[1:], precision, 1)
        for j in range(n):
            # A standardised channel's precision is at least 1, whatever rounding made of it.
            pivot = max((marginal[j, j] if m else precision[j, j]).real, 1.0)
            filled[i, j] = work[1, j]
            z[i, j] = np.nan if np.isnan(rows[i, j]) else work[0, j] / np.sqrt(pivot)
    return filled, z


@kernel
def _viterbi(z: Array, least: Array, penalty: float) -> Array:
    """The likeliest runs in which one column is biased, up or down, by at least `least`.

    A run gains the log-likelihood ratio of its rows, and pays `penalty` to begin.
    """
    n_rows, n = z.shape
    gains = empty((2 * n,), np.float64)  # of each open run, over the best path that has none open
    starts = empty((2 * n,), np.intp)
    endings = empty((n_rows, 2), np.intp)  # the start and column of the run that best ends here
    for i in range(n_rows):
        for k in range(2 * n):
            if i == 0 or gains[k] <= -penalty:
                gains[k], starts[k] = -penalty, i
            value = z[i, k // 2] * (1 - 2 * (k % 2))
            bias = max(value, least[k // 2])
            gains[k] += 0 if np.isnan(value) else bias * (value - bias / 2)
        best = place_of_largest(gains)
        gain = max(gains[best], 0.0)
        endings[i, 0], endings[i, 1] = starts[best] if gain else -1, best // 2
        for k in range(2 * n):
            gains[k] -= gain

    runs: Array = empty((n_rows, 3), np.intp)
    count, end = 0, n_rows
    while end:
        start, column = endings[end - 1, 0], endings[end - 1, 1]
        if start >= 0:
            runs[count, 0], runs[count, 1], runs[count, 2] = start, end, column
            count += 1
        end = start if start >= 0 else end - 1
    return runs[:count]
