"""A control chart: one signal's limits, its running score, and the episode that it is in.

A view's excess is its statistic on a scale where the usual value is 0 and the limit is 1.
"""

from typing import Any, NamedTuple

import numpy as np

from minortrack.monitor.blame import Blame, find_suspects
from minortrack.monitor.calibration import AVERAGED, SINGLE, Calibration
from minortrack.monitor.limits import FITTED, OBSERVED, cautious_limit, level_at
from minortrack.monitor.model import Model, new_model
from minortrack.monitor.results import LOOKBACK, Event, Outcome, Signal
from minortrack.monitor.views import CHANGE, LEVEL, N_VIEWS, RELATIONS
from minortrack.numerics.jit import kernel, large_step, step
from minortrack.numerics.reference import by_reference
from minortrack.numerics.rows import place_of_largest
from minortrack.samples import Array

# How each signal divides its false alarms among the views. They overlap, so the sum may pass 1.
# A plant's tight relations drift, which is for `off_baseline` to show and no reason for a page.
SHARES = {"alarm": (0.7, 0.06, 0.3), "off_baseline": (0.02, 1.0)}

# The evidence that makes an event, for each sample that a score averages. `off_baseline` waits
# much longer, and so leaves sudden changes to the alarm.
EVIDENCE = {"alarm": 4.0, "off_baseline": 25.0}

# One sample is an event by itself if it is well beyond what the warm-up reached at this share of
# the false-alarm rate, and if normal noise would give it only at SUDDEN_RATE.
SUDDEN_SHARES, SUDDEN_MARGIN = (0.15, 0.02, 0.3), 1.35
SUDDEN_RATE = 5e-9

# A brief event that barely passed that limit was more likely the plant's own tail than a fault.
# Each one raises the limit by a factor, which wears off over this many samples.
BARELY, CAUTION, MOST_CAUTION, CAUTION_SAMPLES = 1.15, 1.2, 4.0, 2000

# The most excess that an average carries on, so that it clears soon after a fault. A broken
# relation's residual often passes through zero, and its average must bridge that.
CARRIES = (1.5, 2.5, 1.2)

SLOW_AVERAGE = 1000  # samples

SETTLED = 32  # samples after which an alarm has shown its size
SUPERSEDING = 4.0  # times that size is another fault

CENTRE, SPAN, SUDDEN_SPAN, SINGLE_CENTRE, SINGLE_SPAN = range(5)  # rows of Chart.limits

IDLE, SUSPECTED, OPEN, ENDED = range(4)  # the phases of an episode

TALLY = np.dtype(
    [
        ("phase", "i8"),
        ("is_silent", "i8"),  # another event has told of this change
        ("was_learned", "i8"),
        ("start", "i8"),
        ("last_raised", "i8"),
        ("peak_sample", "i8"),
        ("peak", "f8"),
        ("strongest", "f8"),  # the largest excess of any one sample
        ("review", "i8"),  # the sample at which an open alarm is next looked at
        ("caution", "f8"),  # the factor on the limits for one sample
        ("slow_average", "f8"),
    ]
)


@by_reference
class Chart(NamedTuple):
    model: Model
    limits: Array  # (5, views)
    averages: Array  # (views,) the excess that the next sample's average starts from
    evidence: Array  # (views,) Page's cumulative sum of the excess beyond 1
    tally: Any  # one TALLY record, in an array so that it can be changed
    pooled: Array  # (n,) the episode's contributions, averaged like its score
    contributions: Array  # (n,) the same, at its peak
    estimates: Array  # (2,) the suspect's reading and its estimate, at the peak
    sample: Array  # (d,) the vector at the peak
    mean: Array  # (d,) the model's, at the peak
    gain: float  # the newest sample's weight in an average
    smoothing: int  # samples over which one disturbance shows
    enough: float  # the evidence that makes an event

    def set_limits(self, calibration: Calibration, signal: Signal, rate: float) -> None:
        for view, share in enumerate(SHARES[signal]):
            centres, curves = calibration.centres[:, view], calibration.curves[:, view]
            limits = [cautious_limit(curves[scale], rate * share) for scale in (AVERAGED, SINGLE)]
            observed = level_at(curves[SINGLE, OBSERVED], rate * SUDDEN_SHARES[view])
            fitted = level_at(curves[SINGLE, FITTED], min(SUDDEN_RATE, rate * share))
            sudden = max(SUDDEN_MARGIN * (observed - centres[AVERAGED]), fitted - centres[AVERAGED])
            self.limits[[CENTRE, SINGLE_CENTRE], view] = centres
            self.limits[[SPAN, SINGLE_SPAN], view] = limits - centres
            self.limits[SUDDEN_SPAN, view] = max(sudden, self.limits[SPAN, view])

    def score_singly(self, statistics: Array) -> Array:
        """The scores of rows of level and relations statistics, each row by itself."""
        centres, spans = self.limits[[SINGLE_CENTRE, SINGLE_SPAN], :CHANGE]
        return _scores((statistics - centres) / spans)

    @property
    def is_open(self) -> bool:
        return bool(self.tally.item()[0] == OPEN)

    def report(self, signal: Signal, names: tuple[str, ...]) -> list[Event]:
        """The episode as an event, if it is one. Reporting its end also clears it."""
        phase, is_silent, was_learned, start, last, peak_sample, peak, *_ = self.tally.item()
        if phase < OPEN:
            return []
        outcome: Outcome | None = None
        if phase == ENDED:
            outcome = "persisted" if was_learned else "recovered"
            self.tally["phase"], self.evidence[...] = IDLE, 0
        if is_silent:
            return []
        suspects = find_suspects(self.contributions)
        reading, estimate = self.estimates.tolist()
        event = Event(
            signal=signal,
            start=start,
            end=last + 1 if outcome else None,
            peak=peak,
            peak_sample=peak_sample,
            contributions=self.contributions.copy(),
            suspect=suspects[0],
            reading=reading,
            estimate=estimate,
            channels=names,
            outcome=outcome,
            suspects=suspects,
            sample=self.sample.copy(),
            mean=self.mean.copy(),
        )
        return [event]

    def accept(self) -> None:
        """End the episode as a change that is now normal."""
        self.tally[["phase", "was_learned"]] = ENDED if self.is_open else IDLE, True
        self.averages[...] = self.evidence[...] = 0

    def state_arrays(self) -> dict[str, Array]:
        stored = ("averages", "evidence", "pooled", "contributions", "estimates", "mean")
        arrays = {name: getattr(self, name) for name in stored} | {"sample": as_bits(self.sample)}
        return arrays | {name: self.tally[name] for name in self.tally.dtype.names}


def new_chart(signal: Signal, n: int, lags: int, smoothing: int, dtype: np.dtype[Any]) -> Chart:
    n_views, n_columns, tally = len(SHARES[signal]), n * (lags + 1), np.zeros(1, TALLY)
    tally["caution"] = 1
    spread = max(smoothing, lags + 1, 8)
    return Chart(
        model=new_model(n_columns, dtype),
        limits=np.ones((5, n_views)),
        averages=np.zeros(n_views),
        evidence=np.zeros(n_views),
        tally=tally,
        pooled=np.zeros(n),
        contributions=np.zeros(n),
        estimates=np.zeros(2, dtype),
        sample=np.zeros(n_columns, dtype),
        mean=np.zeros(n_columns, dtype),
        gain=1 / max(1, smoothing - lags),  # lags already spread a sample over several
        smoothing=spread,
        enough=EVIDENCE[signal] * spread,
    )


def as_bits(samples: Array) -> Array:
    """A view in which samples can be stored with their gaps, since a state holds no NaN."""
    return samples.view(np.int64)


@step
def is_superseded(chart: Chart, statistics: Array, sample: int) -> bool:
    """Note an alarm's size, and say whether this sample is far beyond one that has settled."""
    tally = chart.tally[0]
    size = max(_excess(chart, statistics, LEVEL), _excess(chart, statistics, RELATIONS))
    is_settled = tally.phase == OPEN and sample >= tally.start + SETTLED
    if is_settled and size > SUPERSEDING * max(tally.strongest, SUPERSEDING):
        return True
    tally.strongest = size if tally.phase == IDLE else max(tally.strongest, size)
    return False


@step
def advance(chart: Chart, statistics: Array, is_news: bool) -> tuple[float, bool, bool, bool]:
    """Move the averages and the evidence on by one sample.

    Returns the score, whether the level view is raised, whether no view but that of change is,
    and whether the evidence is enough for an event.
    """
    tally, is_alarm = chart.tally[0], len(chart.averages) == N_VIEWS
    most_excess = max(np.sqrt(2 / chart.gain), 2.0)  # so that one spike is little evidence
    level = others = -np.inf
    is_far = is_jump = is_sure = False
    for view in range(len(chart.averages)):
        average, sudden = chart.averages[view], -np.inf
        if is_news:
            excess = _excess(chart, statistics, view)
            average += chart.gain * (excess - average)
            chart.averages[view] = min(average, CARRIES[view])
            gained = min(excess, most_excess) - 1
            evidence = chart.evidence[view] + (max(gained, 1.0) if average > 1 else gained)
            sudden_limit = (
                tally.caution * chart.limits[SUDDEN_SPAN, view] / chart.limits[SPAN, view]
            )
            if excess > sudden_limit:
                sudden, evidence = excess / sudden_limit, chart.enough if is_alarm else evidence
            chart.evidence[view] = min(max(evidence, 0.0), chart.enough)
            is_sure |= evidence >= chart.enough
        if view == LEVEL:
            level, others, is_far = average, sudden, max(average, sudden) > 1
        else:
            is_jump = max(level, others) <= 1 and view == CHANGE
            others = max(others, average, sudden)

    # Below the limit, a score is at least its slow average, which shows a faint, lasting change.
    score = _score(level, others)
    tally.slow_average += (min(score, 1.0) - tally.slow_average) / SLOW_AVERAGE
    tally.caution = max(tally.caution * CAUTION ** (-1 / CAUTION_SAMPLES), 1.0)
    return max(score, tally.slow_average), is_far, is_jump, is_sure and score > 1


@step
def follow_episode(chart: Chart, score: float, sample: int) -> bool:
    """Begin, continue or end the episode. Returns whether this sample is to be blamed."""
    tally = chart.tally[0]
    quiet = sample - tally.last_raised
    is_stale = quiet > chart.smoothing or sample - tally.start >= LOOKBACK - 1
    if tally.phase == SUSPECTED and is_stale:
        tally.phase = IDLE
    if score > 1:
        if tally.phase == IDLE:
            tally.phase, tally.start, tally.peak = SUSPECTED, sample, 0.0
            tally.is_silent = tally.was_learned = 0
        tally.last_raised = sample
    elif tally.phase == OPEN and (
        not chart.evidence[place_of_largest(chart.evidence)] or quiet >= LOOKBACK // 2
    ):
        tally.phase = ENDED
        if tally.last_raised - tally.start < chart.smoothing and tally.peak < BARELY:
            tally.caution = min(tally.caution * CAUTION, MOST_CAUTION)
    return bool(score > 1 and not tally.is_silent)


@large_step
def pool_blame(chart: Chart, blame: Blame, X: Array, i: int, score: float, sample: int) -> None:
    """One sample is often too noisy to tell two related channels apart, so they are averaged."""
    tally = chart.tally[0]
    share = max(chart.gain, 1 / (sample - tally.start + 1)) if tally.peak else 1.0
    for j in range(len(chart.pooled)):
        chart.pooled[j] = (1 - share) * chart.pooled[j] + share * blame.contributions[j]
    if score > tally.peak:
        suspect = place_of_largest(chart.pooled)
        tally.peak, tally.peak_sample = score, sample
        chart.estimates[0], chart.estimates[1] = blame.readings[suspect], blame.estimates[suspect]
        for j in range(len(chart.pooled)):
            chart.contributions[j] = chart.pooled[j]
        for j in range(X.shape[1]):
            chart.sample[j], chart.mean[j] = X[i, j], chart.model.mean[j]


@step
def _excess(chart: Chart, statistics: Array, view: int) -> Any:
    return (statistics[view] - chart.limits[CENTRE, view]) / chart.limits[SPAN, view]


@step
def _score(level: float, others: float) -> float:
    """A positive score from the level view's average excess, and the largest other excess.

    That one can be vast for a slight fault, so past 1 it counts by its eighth root.
    """
    excess = max(level, np.sqrt(np.sqrt(np.sqrt(others))) if others > 1 else others)
    return excess if excess > 1 else 1 / (2 - excess) ** 2


@kernel
def _scores(excess: Array) -> Array:
    scores = np.empty(len(excess))
    for i in range(len(excess)):
        scores[i] = _score(excess[i, LEVEL], excess[i, RELATIONS])
    return scores
