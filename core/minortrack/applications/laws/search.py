"""Which channels make up each law: a sparsest basis of the minor subspace.

R is the channels' correlation matrix, and a law is a vector a whose residual, of variance aᴴRa,
is small. A law is judged on its own channels alone, so tight and loose laws can stand together.
"""

import numpy as np
import scipy.linalg

from minortrack.samples import Array

# A law is no looser than if each channel's noise were 14% of its spread, and an exact balance 4%.
_LOOSEST, _LOOSEST_BALANCE = 0.14**2, 0.04**2
# Equally long laws within this factor of looseness go in channel order, which noise cannot upset.
_TIE = 4.0
# Where two paths predict a channel, losing the worse one at most doubles the variance. So a term
# whose loss costs more than that is no mere averaging of noise.
_ESSENTIAL = 2.0
# A law may be this many times looser than it would be with every channel in it.
_MOST_LOSS = 10.0
# A law is new if the others leave this share of its variance unexplained.
_NEW = 1 / 30
# A residual that shares less than this of its variance with every other channel is only noise.
_WHITE = 0.03
_MOST_EXCHANGES = 200
_EXCHANGE_WORK = 2_000_000  # over n², the number of exchanges that wide inputs get


def find_supports(R: Array, n_samples: float) -> list[Array]:
    """The channels of each law, shortest law first, and equally long ones in channel order."""
    basis = _peel(R, n_samples)
    if not len(basis):
        return []
    laws = _shortest_independent(R, n_samples, basis, _candidates(R, n_samples, basis))
    supports = {tuple(np.flatnonzero(law)) for law in laws}
    return [np.array(each) for each in sorted(supports, key=lambda each: (len(each), each))]


def _peel(R: Array, n_samples: float) -> Array:
    """Some basis of the laws: take the best-predicted channel's law, and set the channel aside."""
    left, is_open, laws = np.arange(len(R)), np.ones(len(R), bool), []
    while len(left) > 1:
        precisions = np.linalg.inv(R[np.ix_(left, left)]).diagonal().real * is_open[left]
        best = np.argmax(precisions)
        if precisions[best] < _ESSENTIAL:
            break
        others = np.delete(left, best)
        law = _law_among(R, n_samples, np.r_[left[best], others], _MOST_LOSS)
        is_open[left[best]] = False
        if law is not None:
            laws.append(law)
            left = others
    return np.array(laws)


def _candidates(R: Array, n_samples: float, basis: Array) -> Array:
    """Other laws that the basis spans, one for each support, in channel order.

    Solved for any m channels, m laws become laws that share none of those channels. A short law
    comes out whenever just one of its channels is among the m, so random choices soon find it.
    """
    (m, n), rng = basis.shape, np.random.default_rng(0)
    rows, longest = np.linalg.qr(basis.T)[0].T, np.count_nonzero(basis, axis=1).max()
    found = [basis]
    for _ in range(min(10 * n, _MOST_EXCHANGES, _EXCHANGE_WORK // n**2)):
        shuffled = rows * 10 ** rng.uniform(-2, 0, n)
        pivots = scipy.linalg.qr(shuffled, mode="r", pivoting=True, check_finite=False)[1][:m]
        laws = np.linalg.solve(rows[:, pivots], rows)
        variance = _variances(R, laws)
        laws[np.abs(laws) ** 2 < variance[:, np.newaxis]] = 0
        holds = _variances(R, laws) < np.minimum(_ESSENTIAL * variance, _LOOSEST * _energies(laws))
        found.append(laws[holds & (np.count_nonzero(laws, axis=1) <= longest)])
    pool = {(law == 0).tobytes(): law for law in np.vstack(found)[::-1]}
    return np.array([pool[key] for key in sorted(pool)])


def _shortest_independent(R: Array, n_samples: float, basis: Array, pool: Array) -> list[Array]:
    """Take the shortest candidates whose residuals the earlier ones do not explain.

    Judging by residuals keeps two loose laws from standing in for the tight one between them.
    """
    factor = np.linalg.cholesky(R).conj()
    # A law times this gives the part of its residual that the chosen laws leave unexplained.
    unexplained = factor @ np.linalg.qr((basis @ factor).T)[0].conj()
    lengths, looseness = np.count_nonzero(pool, axis=1), _looseness(R, pool)
    laws: list[Array] = []
    for length in np.unique(lengths):
        group = np.flatnonzero(lengths == length)
        parts, least = pool[group] @ unexplained, _NEW * _variances(R, pool[group])
        while (is_new := _energies(parts) >= least).any():
            group, parts, least = group[is_new], parts[is_new], least[is_new]
            i = np.argmax(looseness[group] <= _TIE * looseness[group].min())
            channels = np.argsort(-np.abs(pool[group[i]]))[:length]
            law = _law_among(R, n_samples, channels, _ESSENTIAL)
            parts[i] = 0
            if law is None:
                continue
            part = law @ unexplained
            if _energies(part) >= _NEW * _variances(R, law):
                laws.append(law)
                part /= np.linalg.norm(part)
                parts -= np.outer(parts @ part.conj(), part)
                unexplained -= np.outer(unexplained @ part.conj(), part)
    return laws


def _law_among(R: Array, n_samples: float, channels: Array, most_loss: float) -> Array | None:
    """The law that gives the first of these channels from some of the others, if there is one."""
    channels, looseness = _prune(R, n_samples, channels, most_loss)
    if looseness > _LOOSEST:
        return None
    is_balance = looseness <= _LOOSEST_BALANCE
    return _regress(R, _complete(R, n_samples, channels) if is_balance else channels)[0]


def _prune(R: Array, n_samples: float, channels: Array, most_loss: float) -> tuple[Array, float]:
    """Backward elimination: drop the cheapest terms until every one that is left is essential.

    Terms that are cheap one by one may loosen the law by no more than `most_loss` together.
    Returns the channels that are left, and their law's looseness.
    """

    def fit(channels: Array) -> tuple[float, float, Array]:
        law, variance, costs = _regress(R, channels)
        variance *= n_samples / (n_samples - len(channels))
        return variance, variance / float(_energies(law)), costs

    variance, looseness, costs = fit(channels)
    loosest, step = most_loss * looseness, len(channels)
    while len(channels) > 1:
        is_significant = np.log(costs.min()) > _chance(len(R), n_samples - len(channels))
        if is_significant and costs.min() > _ESSENTIAL:
            break
        step = max(1, min(step, len(channels) // 4))
        fewer = np.delete(channels, 1 + np.argsort(costs, kind="stable")[:step])
        trial = fit(fewer)
        if step > 1 and trial[0] > 1.2 * variance:
            step //= 2  # Many terms go at once only if that costs next to nothing.
        elif is_significant and trial[1] > loosest:
            break
        else:
            channels, (variance, looseness, costs) = fewer, trial
    return channels, looseness


def _complete(R: Array, n_samples: float, channels: Array) -> Array:
    """Add a term that is smaller than the noise, if it alone makes the law an exact balance.

    The residual of an exact balance is its own meters' noise, which no other channel shares.
    """

    def shared(channels: Array) -> Array:
        law, variance, _ = _regress(R, channels)
        return np.where(law == 0, np.abs(R @ law) ** 2 / variance, 0)

    white, before = max(_WHITE, _chance(len(R), n_samples)), shared(channels)
    if before.max() <= white:
        return channels
    options = [np.r_[channels, j] for j in np.argsort(-before)[:3] if before[j] > white]
    best = min(options, key=lambda option: _regress(R, option)[1])
    return best if shared(best).max() <= white else channels


def _regress(R: Array, channels: Array) -> tuple[Array, float, Array]:
    """Regress the first channel on the others.

    Returns the law, its variance, and the factor by which that grows without each other channel.
    """
    precision = np.linalg.inv(R[channels[:, np.newaxis], channels])
    diagonal, law = precision.diagonal().real, np.zeros(len(R), R.dtype)
    law[channels] = precision[:, 0] / diagonal[0]
    shares = np.abs(precision[1:, 0]) ** 2 / (diagonal[1:] * diagonal[0])
    return law, 1 / diagonal[0], 1 / np.maximum(1 - shares, 1e-15)


def _variances(R: Array, laws: Array) -> Array:
    """aᴴRa for each row a."""
    result: Array = np.vecdot(laws, laws @ R.T).real
    return result


def _looseness(R: Array, laws: Array) -> Array:
    """aᴴRa / aᴴa: the share of each channel's variance that would be noise, were all alike."""
    return _variances(R, laws) / _energies(laws)


def _energies(rows: Array) -> Array:
    result: Array = np.vecdot(rows, rows).real
    return result


def _chance(n_channels: int, n_samples: float) -> float:
    """A squared correlation that chance seldom gives to even the best of so many channels."""
    return float(2 * np.log(1000 * n_channels) / n_samples)
