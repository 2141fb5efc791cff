"""From a model's covariance to its laws."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from minortrack.applications.laws.fitting import fit_law
from minortrack.applications.laws.law import Law, round_to
from minortrack.applications.laws.search import find_supports
from minortrack.applications.moments import physical_covariance, require_samples
from minortrack.covariance import BaseCovariance
from minortrack.samples import Array

MAX_LAW_CHANNELS = 256

_SPARE_SAMPLES = 3  # beyond one for each channel; with fewer, anything would fit
_ROUNDING = 1e-13  # of a second moment


class CentredMoments(NamedTuple):
    """All that laws depend on, in physical units."""

    mean: Array
    covariance: Array
    rounding: Array  # how much of each variance may be the arithmetic's error
    n_samples: float

    @classmethod
    def of(cls, tracker: BaseCovariance, columns: slice = slice(None)) -> Self:
        """Copy some of a model's columns, whether it centres or not."""
        require_samples(tracker, 1)
        n = len(range(tracker.n_features_in_)[columns])
        if n > MAX_LAW_CHANNELS:
            raise ValueError(f"laws are found among at most {MAX_LAW_CHANNELS} channels; got {n}")
        second = physical_covariance(tracker, n + _SPARE_SAMPLES)[columns, columns]
        origin, mean = tracker.mean_[columns], tracker.sample_mean_[columns]
        if np.isnan(mean).any():  # A state of format 1 kept no mean: its laws have no constant.
            mean = origin
        covariance = second - np.outer(mean - origin, (mean - origin).conj())
        return cls(mean, covariance, _ROUNDING * second.diagonal().real, tracker.effective_samples_)


def find_laws(tracker: BaseCovariance, channels: Sequence[str] | None = None) -> list[Law]:
    """The shortest independent linear laws that the channels obey.

    Minor components blend laws that are about equally tight. This finds the sparsest basis of
    the same subspace, and decides how many laws there are. Independent noise has none.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
        A model of at most `MAX_LAW_CHANNELS` (256) channels. Only its mean and covariance count,
        so `n_components`, `center` and `scale` change no answer.
    channels : sequence of str, optional
        Names for the equations; by default a data frame's, or x0, x1, ...

    Returns
    -------
    list of Law
        Shortest first. Last comes a one-term law for each constant channel.

    Raises
    ------
    NotReadyError
        If the model holds too few samples: about four more than it has channels.

    Examples
    --------
    >>> from minortrack import MinorTracker
    >>> rng = np.random.default_rng(0)
    >>> a, b, level = rng.normal(10, 2, size=(3, 2000))
    >>> X = np.column_stack([a + b, a, b, level, 101 + 9.8 * level])
    >>> tracker = MinorTracker().fit(rng.normal(X, [0.2, 0.1, 0.1, 0.01, 0.2]))
    >>> for law in find_laws(tracker, ["flow_in", "a", "b", "level", "pressure"]):
    ...     print(law)
    pressure = 9.8·level + 101 ± 0.25
    flow_in = a + b ± 0.25
    """
    moments = CentredMoments.of(tracker)
    n = len(moments.mean)
    if channels is None:
        channels = getattr(tracker, "feature_names_in_", [f"x{j}" for j in range(n)])
    if not len(channels) == len(set(channels)) == n:
        raise ValueError(f"channels must list {n} different names; got {list(channels)}")
    return laws_of(moments, tuple(channels))


def laws_of(moments: CentredMoments, names: tuple[str, ...]) -> list[Law]:
    """As `find_laws`, for moments that were copied from a model."""
    mean, covariance, rounding, n_samples = moments
    variance = covariance.diagonal().real
    is_constant = variance <= rounding + np.abs(np.finfo(float).eps * mean) ** 2
    live = np.flatnonzero(~is_constant)
    spread = np.sqrt(variance[live])
    # The conjugate lets coefficients multiply samples as they are. The loading keeps an exact law
    # from being tighter than the arithmetic.
    values, vectors = np.linalg.eigh(
        covariance[np.ix_(live, live)].conj() / np.outer(spread, spread)
    )
    R = (vectors * np.maximum(values, 0)) @ vectors.conj().T
    R += np.diag(10 * rounding[live] / variance[live])

    laws = []
    for support in find_supports(R, n_samples):
        coefficients, used = np.zeros_like(mean), live[support]
        coefficients[used], constant, deviation, target = fit_law(
            R[np.ix_(support, support)], spread[support], mean[used], n_samples
        )
        laws.append(Law(coefficients, constant, float(deviation), int(used[target]), names))
    for j in np.flatnonzero(is_constant).tolist():
        value, deviation = mean[j].item(), float(np.sqrt(rounding[j]))
        # Second moments about 0 blur a constant's last digits, which a round value gives away.
        if deviation and abs(round_to(value, 8) - value) <= _ROUNDING * abs(value):
            value, deviation = round_to(value, 8), 0.0
        laws.append(Law(np.eye(1, len(mean), j, mean.dtype)[0], value, deviation, j, names))
    return laws
