"""Denoising by a dictionary of a signal's windows: shapes recur, and noise does not."""

import numpy as np
from numpy.typing import ArrayLike

from minortrack.applications.moments import NotReadyError
from minortrack.covariance import BaseStatistics
from minortrack.dictionary import KPCADictionary
from minortrack.embedding import embed
from minortrack.estimator import check_count
from minortrack.samples import Array, as_samples

_VALUES_AT_ONCE = 2**16


def denoise(
    dictionary: KPCADictionary,
    signal: ArrayLike,
    *,
    hop: int = 1,
    tracker: BaseStatistics | None = None,
) -> Array:
    """Code each window of a signal sparsely, and average the reconstructions where they overlap.

    Parameters
    ----------
    dictionary : KPCADictionary
        It must have learned windows made by `DelayEmbedding`, noisy or not.
    signal : array-like of shape (samples,) or (samples, channels)
    hop : int, default=1
        Samples between windows. A longer hop is faster, and averages less.
    tracker : MinorTracker, SignalTracker or RunningCovariance, optional
        The one that centred or scaled the windows before the dictionary learned them.

    Returns
    -------
    ndarray
        Of the shape of `signal`.

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import DelayEmbedding
    >>> clean = np.sin(0.3 * np.arange(4000))
    >>> noisy = clean + np.random.default_rng(0).normal(scale=0.5, size=4000)
    >>> windows = DelayEmbedding(window=64).update(noisy[:, np.newaxis])
    >>> dictionary = KPCADictionary(n_atoms=8, sparsity=1).partial_fit(windows)
    >>> bool(np.std(denoise(dictionary, noisy) - clean) < 0.15)
    True
    """
    if not dictionary.is_ready_:
        raise NotReadyError("the dictionary has learned nothing yet; give it more windows")
    values = np.asanyarray(signal)
    rows = as_samples(
        values[:, np.newaxis] if values.ndim == 1 else values, missing=dictionary.params_["missing"]
    )
    window, rest = divmod(dictionary.n_features_in_, rows.shape[1])
    if rest:
        raise ValueError(
            f"the atoms have {dictionary.n_features_in_} values, which is no whole window of "
            f"{rows.shape[1]} channels; samples are rows"
        )
    if len(rows) < window:
        raise ValueError(f"the signal has {len(rows)} sample(s), and one window takes {window}")
    hop = check_count("hop", hop, high=window)

    total, cover = np.zeros(rows.shape, dictionary.dtype_), np.zeros((len(rows), 1))
    last = len(rows) - window
    stride = hop * max(window, _VALUES_AT_ONCE // dictionary.n_features_in_)
    for start in [*range(0, last + 1, stride), *([last] if last % hop else [])]:
        windows = embed(rows[start : start + stride - hop + window], window, hop)
        cleaned = _reconstruct(dictionary, tracker, windows).reshape(len(windows), window, -1)
        for lag in range(window):
            samples = slice(start + lag, start + lag + hop * len(windows), hop)
            total[samples] += cleaned[:, lag]
            cover[samples] += 1
    return (total / cover).reshape(values.shape)


def _reconstruct(
    dictionary: KPCADictionary, tracker: BaseStatistics | None, windows: Array
) -> Array:
    if tracker is None:
        return dictionary.reconstruct(windows)
    return tracker.unstandardize(dictionary.reconstruct(tracker.standardize(windows)))
