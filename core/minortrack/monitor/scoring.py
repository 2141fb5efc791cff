"""The monitor's loop over samples: misfits become scores, and scores become episodes."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.monitor.backlog import Backlog, keep_row
from minortrack.monitor.blame import Blame, assign_blame, new_blame
from minortrack.monitor.chart import CLOSED, Chart
from minortrack.monitor.misfit import Comparison, compare, new_comparison
from minortrack.numerics.jit import kernel, large_step, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

# Channels that move together break no relation, so distance from the mean counts as well.
FAR_OUT = 10.0  # deviations that score 1
# The average carries no more than this forward, so that any fault clears soon after it ends.
LARGEST_CARRY = 2.0
HOLD = 20  # samples after an alarm that are not learned, since the fault may only have dipped

COUNTS = np.dtype([("n_seen", "i8"), ("warmup_end", "i8"), ("n_imputed", "i8"), ("hold", "i8")])


class Watch(NamedTuple):
    """All that the loop reads and changes."""

    adapting: Chart
    frozen: Chart
    backlog: Backlog  # its capacity is the number of samples between refreshes
    counts: Any  # one COUNTS record
    gain: float  # the newest sample's weight in a score


@kernel
def watch_rows(
    watch: Watch, X: Array, i: int, scores: Array, is_raised: Array
) -> tuple[int, bool, bool]:
    """Score rows from i on, until an episode ends or the adapting model is due for a refresh.

    Results go in row 0 (adapting) and row 1 (frozen) of `scores` and `is_raised`. Returns the
    next row, whether there is an episode to report, and whether the refresh is due. It falls on
    fixed sample numbers, so that framing changes nothing.
    """
    adapting, frozen, counts = watch.adapting, watch.frozen, watch.counts[0]
    comparison = new_comparison(frozen.model)
    blame = new_blame(frozen.model, len(frozen.contributions))
    period = len(watch.backlog.rows)
    due = counts.n_seen + period - (counts.n_seen - counts.warmup_end) % period
    has_ended = False
    while i < len(X) and counts.n_seen < due and not has_ended:
        for k in range(2):
            chart = frozen if k else adapting
            scores[k, i] = _advance(chart, watch.gain, X, i, counts.n_seen, comparison, blame)
            is_raised[k, i] = scores[k, i] > 1
            has_ended |= chart.tally[0].start != CLOSED and not is_raised[k, i]
        if is_raised[0, i]:
            counts.hold = HOLD
        elif counts.hold:
            counts.hold -= 1
        else:
            keep_row(watch.backlog, X, i)
        counts.n_seen += 1
        i += 1
    is_open = adapting.tally[0].start != CLOSED or frozen.tally[0].start != CLOSED
    return i, has_ended or (is_open and i == len(X)), counts.n_seen == due


@kernel
def judge_rows(chart: Chart, X: Array) -> tuple[Array, Array, Array]:
    """Each row's own score, contributions and estimates. Nothing is changed."""
    n = len(chart.contributions)
    scores, contributions = np.empty(len(X)), np.empty((len(X), n))
    estimates = np.empty((len(X), n), X.dtype)
    comparison, blame = new_comparison(chart.model), new_blame(chart.model, n)
    for i in range(len(X)):
        n_gaps = compare(chart.model, X, i, comparison)
        scores[i] = _sample_score(chart, comparison, chart.tally[0].sample_limit)
        assign_blame(chart.model, X, i, comparison, n_gaps, blame)
        for j in range(n):
            contributions[i, j], estimates[i, j] = blame.contributions[j], blame.estimates[j]
    return scores, contributions, estimates


@large_step
def _advance(
    chart: Chart, gain: float, X: Array, i: int, sample: int, comparison: Comparison, blame: Blame
) -> float:
    """Move a chart on by row i, and return its smoothed score. An empty row is no news."""
    tally = chart.tally[0]
    n_gaps = compare(chart.model, X, i, comparison)
    score: float = tally.level
    if n_gaps < X.shape[1]:
        score += gain * (_sample_score(chart, comparison, tally.limit) - score)
    tally.level = min(score, LARGEST_CARRY)
    if score > 1:
        if tally.start == CLOSED:
            tally.start, tally.peak = sample, 0.0
        # One sample is often too noisy to tell two related channels apart.
        assign_blame(chart.model, X, i, comparison, n_gaps, blame)
        share = max(gain, 1 / (sample - tally.start + 1))
        for j in range(len(chart.evidence)):
            chart.evidence[j] = (1 - share) * chart.evidence[j] + share * blame.contributions[j]
        if score > tally.peak:
            tally.peak, tally.peak_sample = score, sample
            _keep_blame(chart, blame)
    return score


@step
def _sample_score(chart: Chart, comparison: Comparison, limit: float) -> float:
    total = farthest = 0.0
    for j in range(len(chart.weights)):
        misfit = comparison.misfits[j]
        total += chart.weights[j] * (chart.typical[j] if np.isnan(misfit) else misfit)
        farthest = max(farthest, energy(comparison.standard[0, j]))
    return max(total / limit, farthest / FAR_OUT**2)


@step
def _keep_blame(chart: Chart, blame: Blame) -> None:
    suspect = 0
    for j in range(len(blame.contributions)):
        chart.contributions[j] = chart.evidence[j]
        if chart.evidence[j] > chart.evidence[suspect]:
            suspect = j
    chart.tally[0].suspect = suspect
    chart.suspect_values[0] = blame.readings[suspect]
    chart.suspect_values[1] = blame.estimates[suspect]
