"""The monitor's loop over samples: residuals become statistics, which drive the two charts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from minortrack.monitor.blame import blame_change, blame_level, blame_relations, new_blame
from minortrack.monitor.calibration import Calibration
from minortrack.monitor.chart import (
    OPEN,
    SUSPECTED,
    Chart,
    advance,
    follow_episode,
    is_superseded,
    new_chart,
    pool_blame,
)
from minortrack.monitor.model import Model
from minortrack.monitor.sensors import NOBODY, Runs, follow_runs, new_runs
from minortrack.monitor.views import (
    CHANGE,
    LEVEL,
    N_VIEWS,
    RELATIONS,
    Tile,
    change,
    compare,
    new_tile,
    residual,
)
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel, large_step, step
from minortrack.numerics.reference import by_reference
from minortrack.numerics.rows import energy, place_of_largest
from minortrack.samples import Array

# The alarm judges by the baseline a sample that fits it this much better, such as after the
# repair of a lasting fault. The margin leaves the false alarms of a steady plant as they are.
BASELINE_MARGIN = 1.3

FIRST_REVIEW = 16  # samples after an alarm's start

COUNTS = np.dtype([("n_seen", "i8"), ("n_imputed", "i8")])

# Why `watch_rows` stopped early, as flags.
EPISODE_NEWS, SENSOR_NEWS, REVIEW_DUE, SUPERSEDED = 1, 2, 4, 8


@by_reference
class Watch(NamedTuple):
    """All that the loop reads and changes."""

    adapting: Chart
    frozen: Chart
    weights: Array  # (views, d)
    typical: Array  # (views, d)
    sensors: Runs
    recent: Array  # a ring of the latest vectors, by sample number
    is_normal: Array  # which of them are to be learned
    counts: Any  # one COUNTS record


def new_watch(
    params: Mapping[str, Any], n_channels: int, dtype: np.dtype[Any], calibration: Calibration
) -> Watch:
    shape, d = (n_channels, params["lags"], params["smoothing"], dtype), len(calibration.weights[0])
    size = max(512, 2 * d)  # the most samples between two fits, which cost about d³ each
    return Watch(
        new_chart("alarm", *shape),
        new_chart("off_baseline", *shape),
        calibration.weights,
        calibration.typical,
        new_runs(n_channels, dtype),
        np.zeros((size, d), dtype),
        np.zeros(size, bool),
        np.zeros(1, COUNTS),
    )


@kernel
def watch_rows(watch: Watch, X: Array, i: int, stop: int, scores: Array) -> tuple[int, int]:
    """Score X[i:stop] into row 0 (adapting) and row 1 (frozen) of `scores`.

    Returns the next row, and why it stopped there if there is something to report or to learn.
    """
    adapting, frozen, counts = watch.adapting, watch.frozen, watch.counts[0]
    tile, frozen_tile = new_tile(adapting.model), new_tile(frozen.model)
    blame, statistics = new_blame(frozen.model, len(frozen.pooled)), empty((2, N_VIEWS), np.float64)
    alarm, departure = adapting.tally[0], frozen.tally[0]
    while i < stop:
        count = compare(adapting.model, X, i, stop, tile)
        count = compare(frozen.model, X, i, i + count, frozen_tile)
        for t in range(count):
            sample = counts.n_seen
            previous = watch.recent[(sample - 1) % len(watch.recent)]
            _measure(watch, X, i, previous, tile, frozen_tile, t, statistics)
            if is_superseded(adapting, statistics[0], sample):
                return i, SUPERSEDED

            has_event, is_news = follow_runs(watch.sensors, X, i, previous, sample)
            news = SENSOR_NEWS * has_event
            for k in range(2):
                chart = frozen if k else adapting
                was_open = chart.tally[0].phase == OPEN
                score, is_far, is_jump, is_sure = advance(chart, statistics[k], is_news)
                scores[k, i] = score
                if follow_episode(chart, score, sample) and is_news:
                    own_tile = frozen_tile if k else tile
                    blame_relations(chart.model, X, i, own_tile, t, blame)
                    if is_far:
                        blame_level(chart.model, X, i, own_tile, t, blame)
                    if is_jump:
                        blame_change(chart.model, X, i, previous, blame)
                    pool_blame(chart, blame, X, i, score, sample)
                if is_sure and chart.tally[0].phase == SUSPECTED:
                    _confirm(watch, chart, sample)
                if was_open != (chart.tally[0].phase == OPEN):
                    news |= EPISODE_NEWS
            departure.is_silent |= departure.phase == SUSPECTED and alarm.phase >= OPEN
            if alarm.phase == OPEN and sample >= alarm.review and scores[0, i] > 1 and is_news:
                news |= REVIEW_DUE

            _remember(watch, X, i, is_news and alarm.phase < OPEN)
            i += 1
            if news:
                return i, news
    return i, 0


@kernel
def judge_rows(
    model: Model, weights: Array, typical: Array, X: Array, n_channels: int, is_far: bool
) -> tuple[Array, Array, Array]:
    """Each row's level and relations statistics, contributions and estimates.

    With `is_far`, channels are also blamed for their level.
    """
    statistics, contributions = (
        empty((len(X), CHANGE), np.float64),
        empty((len(X), n_channels), np.float64),
    )
    estimates = empty((len(X), n_channels), X.dtype)
    tile, blame, first = new_tile(model), new_blame(model, n_channels), 0
    while first < len(X):
        count = compare(model, X, first, len(X), tile)
        for t in range(count):
            i = first + t
            statistics[i, LEVEL], statistics[i, RELATIONS] = _sums(weights, typical, tile, t)
            blame_relations(model, X, i, tile, t, blame)
            if is_far:
                blame_level(model, X, i, tile, t, blame)
            for j in range(n_channels):
                contributions[i, j], estimates[i, j] = blame.contributions[j], blame.estimates[j]
        first += count
    return statistics, contributions, estimates


@step
def _sums(weights: Array, typical: Array, tile: Tile, t: int) -> tuple[float, float]:
    level = relations = 0.0
    for j in range(weights.shape[1]):
        squares = energy(residual(tile, t, LEVEL, j)), energy(residual(tile, t, RELATIONS, j))
        if tile.is_missing[j]:
            squares = typical[LEVEL, j], typical[RELATIONS, j]
        level += weights[LEVEL, j] * squares[0]
        relations += weights[RELATIONS, j] * squares[1]
    return level, relations


@step
def _measure(
    watch: Watch, X: Array, i: int, previous: Array, tile: Tile, frozen: Tile, t: int, out: Array
) -> None:
    """Each view's statistic, against the adapting model (row 0) and the frozen one (row 1)."""
    level, relations = _sums(watch.weights, watch.typical, tile, t)
    out[1, LEVEL], out[1, RELATIONS] = _sums(watch.weights, watch.typical, frozen, t)
    for view, statistic in ((LEVEL, level), (RELATIONS, relations)):
        out[0, view] = out[1, view] if statistic > BASELINE_MARGIN * out[1, view] else statistic
    total = 0.0
    for j in range(X.shape[1]):
        square = energy(change(watch.adapting.model, X[i, j], previous[j], j))
        total += watch.weights[CHANGE, j] * (square if square >= 0 else watch.typical[CHANGE, j])
    out[0, CHANGE] = total


@large_step
def _confirm(watch: Watch, chart: Chart, sample: int) -> None:
    """Make the episode an event. An alarm's samples so far are no longer to be learned."""
    tally = chart.tally[0]
    tally.phase, tally.review = OPEN, tally.start + FIRST_REVIEW
    tally.is_silent |= watch.sensors.owner[place_of_largest(chart.pooled)] != NOBODY
    if len(chart.averages) == N_VIEWS:
        for earlier in range(max(tally.start, sample - len(watch.recent)), sample):
            watch.is_normal[earlier % len(watch.recent)] = False


@step
def _remember(watch: Watch, X: Array, i: int, is_normal: bool) -> None:
    counts = watch.counts[0]
    place = counts.n_seen % len(watch.recent)
    for j in range(X.shape[1]):
        watch.recent[place, j] = X[i, j]
    watch.is_normal[place] = is_normal
    counts.n_seen += 1
