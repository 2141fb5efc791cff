"""From a model's covariance to its laws."""

from collections.abc import Sequence

import numpy as np

from minortrack.applications.laws.fitting import fit_law
from minortrack.applications.laws.law import Law, round_to
from minortrack.applications.laws.search import find_supports
from minortrack.applications.moments import NotReadyError, require_samples
from minortrack.covariance import BaseCovariance
from minortrack.covariance.centred import ROUNDING, CentredMoments

MAX_LAW_CHANNELS = 256

_SPARE_SAMPLES = 4  # beyond one for each channel; with fewer, anything would fit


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
        If the model holds fewer than n + 4 samples.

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
    require_samples(tracker, 1)
    n = tracker.n_features_in_
    if channels is None:
        channels = getattr(tracker, "feature_names_in_", [f"x{j}" for j in range(n)])
    if not len(channels) == len(set(channels)) == n:
        raise ValueError(f"channels must list {n} different names; got {list(channels)}")
    return laws_of(CentredMoments.of(tracker), tuple(channels))


def laws_of(moments: CentredMoments, names: tuple[str, ...]) -> list[Law]:
    """As `find_laws`, for moments that were copied from a model."""
    mean, _, rounding, n_samples = moments
    if len(mean) > MAX_LAW_CHANNELS:
        raise ValueError(
            f"laws are found among at most {MAX_LAW_CHANNELS} channels; got {len(mean)}"
        )
    if round(n_samples) < (needed := len(mean) + _SPARE_SAMPLES):
        raise NotReadyError(f"laws need {needed} samples, and the model holds {n_samples:.0f}")
    live, spread, R = moments.correlations()
    R = R.conj()  # This lets coefficients multiply the samples as they are.

    laws = []
    for support in find_supports(R, n_samples):
        coefficients, used = np.zeros_like(mean), live[support]
        coefficients[used], constant, deviation, target = fit_law(
            R[np.ix_(support, support)], spread[support], mean[used], n_samples
        )
        laws.append(Law(coefficients, constant, float(deviation), int(used[target]), names))
    for j in np.flatnonzero(moments.is_constant).tolist():
        value, deviation = mean[j].item(), float(np.sqrt(rounding[j]))
        # Second moments about 0 blur a constant's last digits, which a round value gives away.
        if deviation and abs(round_to(value, 8) - value) <= ROUNDING * abs(value):
            value, deviation = round_to(value, 8), 0.0
        laws.append(Law(np.eye(1, len(mean), j, mean.dtype)[0], value, deviation, j, names))
    return laws
