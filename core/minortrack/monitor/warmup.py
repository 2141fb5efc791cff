"""Which of a warm-up's samples are normal: what happens once is a fault, what recurs is not."""

from typing import NamedTuple

import numpy as np

from minortrack.covariance import CentredMoments, RunningCovariance
from minortrack.covariance.screening import find_stuck
from minortrack.monitor.calibration import Training, is_too_sparse
from minortrack.monitor.limits import moving_average
from minortrack.monitor.model import Model, find_resolution, find_roughness, new_noise
from minortrack.monitor.views import CHANGE, residuals_of
from minortrack.samples import MAX_MAGNITUDE, Array

_MOST_GLITCHES = 1 / 40  # of the samples
_LEAST_GLITCH = 25.0  # a squared residual
_SURPRISE = 8.0  # times the highest that a statistic had been before
_SURPRISE_GAIN = 1 / 8


class Upset(NamedTuple):
    """A stretch of the warm-up that is unlike all that came before it."""

    start: int
    end: int | None  # None if it lasts to the end of the warm-up
    peak: float
    peak_sample: int
    before: Model
    moments: CentredMoments  # of all the rows before it
    is_left_out: bool = False


def screen(vectors: Array, longest_fault: int) -> tuple[Training, Upset | None] | None:
    """Leave out stuck rows, glitches and a short upset. An upset's places are in `vectors`.

    Returns None if too little is left to learn from.
    """
    kept = np.flatnonzero(~np.isnan(vectors).all(axis=1) & ~find_stuck(vectors))
    if len(kept) < len(vectors) // 4 or is_too_sparse(vectors[kept]).all():
        return None
    warmup = _prepare(vectors[kept])

    def drop(unwanted: Array | slice) -> bool:
        nonlocal kept, warmup
        rest = np.delete(kept, unwanted)
        if len(rest) == len(kept) or is_too_sparse(vectors[rest]).all():
            return False
        kept, warmup = rest, _prepare(vectors[rest])
        return True

    for _ in range(3):  # a wild value hides milder ones
        if not drop(_find_glitches(warmup)):
            break
    longest = min(longest_fault, len(kept) // 3)
    if (upset := _find_upset(warmup)) is not None:
        start, end, peak, peak_sample, before, moments, _ = upset
        ended = None if end is None else int(kept[end])
        upset = Upset(int(kept[start]), ended, peak, int(kept[peak_sample]), before, moments)
        if (end or len(kept)) - start <= longest:
            upset = upset._replace(is_left_out=drop(slice(start, end)))
    elif (early := _find_upset(warmup.reversed())) is not None:
        # A plant's start has nothing before it to be unlike, so it is looked at backwards.
        first, stop = len(kept) - (early.end or len(kept)), len(kept) - early.start
        if stop - first <= longest:
            drop(slice(first, stop))
    return warmup, upset


def _prepare(vectors: Array) -> Training:
    is_ignored = is_too_sparse(vectors)
    noise = new_noise(len(is_ignored))._replace(
        resolution=find_resolution(vectors),
        roughness=find_roughness(vectors),
        is_ignored=is_ignored,
    )
    return Training(vectors, _fill_gaps(np.where(is_ignored, np.nan, vectors), is_ignored), noise)


def _fill_gaps(vectors: Array, is_ignored: Array) -> Array:
    """Draw each missing value from its distribution, given the rest of its row.

    Its mean would obey the relations exactly, and so make them look tighter than they are.
    """
    is_gap = np.isnan(vectors) & ~is_ignored
    if not is_gap.any():
        return vectors
    # As in the EM algorithm, it goes over the rows until its first, poor fillings are forgotten.
    covariance = RunningCovariance(len(vectors), scale=True, screen=False, missing="impute")
    for _ in range(min(8 + int(100 * is_gap.mean()), max(4, 2**22 // vectors.size))):
        covariance.update(vectors)
    values, directions = np.linalg.eigh(covariance.covariance_)
    parts = np.random.default_rng(0).normal(size=vectors.view(np.float64).shape)
    draws = parts.view(vectors.dtype) * np.sqrt(np.maximum(values, 0) * vectors.size / parts.size)
    draws = draws @ directions.T * covariance.scale_
    filled = covariance.impute(_within_range(vectors - draws)) + draws
    return np.where(is_gap, _within_range(filled), vectors)


def _within_range(values: Array) -> Array:
    return np.clip(values.view(np.float64), -MAX_MAGNITUDE, MAX_MAGNITUDE).view(values.dtype)


def _find_glitches(warmup: Training) -> Array:
    """The few rows that stand far beyond all others. The more of them, the farther they must."""
    most = max(2, int(_MOST_GLITCHES * len(warmup.vectors)))
    is_glitch = np.zeros(len(warmup.vectors), bool)
    for residuals in residuals_of(warmup.fit(), warmup.vectors)[:CHANGE]:
        squares = np.nan_to_num(np.abs(residuals) ** 2)
        squares = np.c_[squares, squares.sum(axis=1)]  # a glitch may be spread over all columns
        top = -np.sort(np.partition(-squares, most, axis=0)[: most + 1], axis=0)
        needed = np.arange(4, most + 4)[:, np.newaxis] * top[1:]
        stands_apart = top[:-1] > np.maximum(needed, _LEAST_GLITCH)
        is_far = squares >= top[:-1].min(axis=0, where=stands_apart, initial=np.inf)
        # Several in a row are a rare mode of the plant, such as a pump that seldom runs.
        is_glitch |= is_far[:, ~(is_far[1:] & is_far[:-1]).any(axis=0)].any(axis=1)
    return np.flatnonzero(is_glitch)


def _find_upset(warmup: Training) -> Upset | None:
    """The first surprise for a model of the earlier rows, unless the like comes again."""
    d = warmup.vectors.shape[1]
    peaks: list[Array] = []
    for _, known, residuals in warmup.look_ahead(4):
        statistics = _sustained(residuals, d)
        # The block before may hold the upset's first rows, so it sets no standard.
        highest = np.max(peaks[:-1] or peaks, axis=0, initial=d)
        if peaks and (statistics > _SURPRISE * highest).any():
            before = warmup.fit(known)
            later = _sustained(residuals_of(before, warmup.vectors[known:]), d)
            ratios = (later / (_SURPRISE * highest)).max(axis=1)
            if ratios.max() > 1:
                return _extent(ratios, known, before, warmup)
        peaks.append(statistics.max(axis=0))
    return None


def _sustained(residuals: Array, d: int) -> Array:
    """The moving geometric mean of two views' sums of squares, which lone spikes hardly move."""
    logs = np.log(np.maximum(np.nansum(np.abs(residuals[:CHANGE]) ** 2, axis=2), 1))
    averages = [moving_average(view, _SURPRISE_GAIN, np.log(d), np.inf) for view in logs]
    return np.asarray(np.exp(np.transpose(averages)))


def _extent(ratios: Array, first: int, before: Model, warmup: Training) -> Upset | None:
    """The stretch around the ratios above 1, or None if they come in several."""
    high = np.flatnonzero(ratios > 1)
    usual = np.flatnonzero(ratios <= 1 / _SURPRISE)
    if ((usual > high[0]) & (usual < high[-1])).any():
        return None
    start = first + max(
        high[0] - 2 * int(1 / _SURPRISE_GAIN), usual[usual < high[0]].max(initial=0)
    )
    stop = int(first + high[-1] + 1)
    end = stop if stop < len(warmup.vectors) else None
    peak, peak_sample = float(_SURPRISE * ratios.max()), first + int(ratios.argmax())
    return Upset(int(start), end, peak, peak_sample, before, warmup.moments(start))
