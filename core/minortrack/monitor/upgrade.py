"""A monitor's state of format 1, as today's.

Format 1 had the view of the relations alone, and kept no samples from which the others could be
calibrated. So that view goes on with its weights and its limit, the level view gets a wide limit,
and the next `warmup` samples set new limits for all three. The baseline stays.
"""

import numpy as np

from minortrack.estimator import state_under
from minortrack.monitor.calibration import AVERAGED, SINGLE
from minortrack.monitor.chart import OPEN, SHARES
from minortrack.monitor.engine import Engine
from minortrack.monitor.limits import RATES
from minortrack.monitor.model import RIDGE
from minortrack.monitor.views import LEVEL, RELATIONS
from minortrack.samples import Array

_FAR_OUT = 100.0  # format 1 raised both signals for a channel 10 deviations from its mean
_IGNORED = 1e300


def upgrade(old: dict[str, Array], blank: Engine) -> dict[str, Array]:
    """Fill a new engine from the state, and return its arrays with those of the parts."""
    n_seen = old["n_seen"].item()
    blank.watch.counts[["n_seen", "n_imputed"]] = n_seen, old["n_imputed"].item()
    tracker = state_under("tracker.", old)
    if old["warmup_end"].item() > n_seen:
        rows, baseline = _rows(old, "warmup"), tracker
        blank.kept[: len(rows)] = rows
        blank.schedule[["n_kept", "warmup_start"]] = len(rows), n_seen - len(rows)
    else:
        baseline = _baseline(old, tracker, blank.params["warmup"] - blank.params["lags"])
        _resume(old, blank, n_seen)
    parts = {
        "covariance.": tracker,
        "baseline.": baseline,
        "embedding.": state_under("embedding.", old),
    }
    return blank.state_arrays() | {
        prefix + name: part[name] for prefix, part in parts.items() for name in part
    }


def _resume(old: dict[str, Array], engine: Engine, n_seen: int) -> None:
    fields = ["is_ready", "warmup_start", "keeps_baseline", "next_refresh"]
    engine.schedule[fields] = True, n_seen, True, n_seen + 1
    engine.watch.sensors.since[...] = n_seen
    waiting, ring = _rows(old, "backlog"), engine.watch.recent
    places = np.arange(n_seen - len(waiting), n_seen) % len(ring)
    ring[places], engine.watch.is_normal[places] = waiting, True

    is_ignored = old["least_scale"] >= _IGNORED
    engine.normal.noise.least_deviation[...] = np.where(is_ignored, 0, old["least_scale"])
    engine.normal.noise.is_ignored[...] = engine.baseline.noise.is_ignored[...] = is_ignored

    weights, typical, centres, curves = engine.calibration
    weights[LEVEL], weights[RELATIONS] = ~is_ignored, old["alarm.weights"]
    typical[LEVEL], typical[RELATIONS] = 1, old["alarm.typical"]
    # An exponential tail through the one known limit gives those for other rates.
    depth = np.log(RATES) / np.log(engine.params["false_alarm_rate"] * SHARES["off_baseline"][1])
    curves[:, LEVEL] = 2 * len(is_ignored) + _FAR_OUT * np.maximum(depth, 1)
    for scale, name in ((AVERAGED, "alarm.limit"), (SINGLE, "alarm.sample_limit")):
        centre = min(weights[RELATIONS] @ typical[RELATIONS], 0.9 * old["alarm.limit"].item())
        centres[scale, RELATIONS] = centre
        curves[scale, RELATIONS] = centre + max(old[name].item() - centre, 1e-3) * depth

    for signal, chart in engine.charts.items():
        own = state_under(f"{signal}.", old)
        if own["start"].item() >= 0:
            times = own["start"].item(), n_seen - 1, n_seen + engine.params["patience"]
            chart.tally[["phase", "start", "last_raised", "review"]] = OPEN, *times
            for name in ("peak", "peak_sample"):
                chart.tally[name] = own[name]
            chart.tally["strongest"] = 1e300  # unknown, so no sample supersedes it
            chart.averages[RELATIONS] = 1.0
            chart.evidence[RELATIONS] = chart.enough
            chart.pooled[...], chart.contributions[...] = own["evidence"], own["contributions"]
            chart.estimates[...], chart.sample[...] = own["suspect_values"], np.nan


def _baseline(old: dict[str, Array], like: dict[str, Array], n_samples: int) -> dict[str, Array]:
    """The frozen model, which was stored inverted, as a covariance's state of format 1."""
    frozen = state_under("off_baseline.", old)
    R = np.linalg.inv(frozen["precision"])
    is_varying = frozen["inverse_scale"] * (1e-11 * np.abs(frozen["mean"]) + 1e-149) < 1
    is_varying &= frozen["inverse_scale"] > 0
    deviations = np.divide(1, frozen["inverse_scale"], np.zeros(len(R)), where=is_varying)
    gains = deviations * np.sqrt(n_samples * (1 + RIDGE) / R.diagonal().real)
    moments = np.triu(R * gains * gains[:, np.newaxis], 1) + np.diag(n_samples * deviations**2)
    counts = dict.fromkeys(["n_learned", "total_weight", "total_square_weight"], n_samples)
    values = {"moments": moments, "power": moments.diagonal(), "origin": frozen["mean"]}
    values |= {"offset": 0, "n_pending": 0, "weight": 1, **counts}
    return like | {name: np.full_like(like[name], value) for name, value in values.items()}


def _rows(state: dict[str, Array], name: str) -> Array:
    count = max(state[f"{name}.n_kept"].item(), 0)
    return np.where(state[f"{name}.is_missing"], np.nan, state[f"{name}.rows"])[:count]
