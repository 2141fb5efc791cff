"""The monitor and its peers behind one call: (training rows, test rows, lags) -> flags by name."""

import numpy as np
from scipy import stats

from minortrack.embedding import embed
from minortrack.monitor import Monitor

try:
    from process_improve.multivariate import AdaptivePCA
except ImportError:
    AdaptivePCA = None

RATE = 0.01
DEFAULTS, SAME_MEMORY = "AdaptivePCA", "AdaptivePCA with the monitor's memory"
NO_PEER = "process-improve is not installed, so AdaptivePCA is left out"


class ClassicPCA:
    """PCA on standardised rows, with the textbook limits: F for T², Box's scaled χ² for SPE."""

    def __init__(self, train, n_components=None):
        self.mean, self.scale = train.mean(axis=0), train.std(axis=0, ddof=1)
        values, vectors = np.linalg.eigh(np.corrcoef(train.T))
        values, vectors = values[::-1], vectors[:, ::-1]
        k = n_components or min(
            np.searchsorted(values.cumsum(), 0.85 * len(values)) + 1, len(values) - 1
        )
        self.n_components, self.values, self.loadings = int(k), values[:k], vectors[:, :k]
        n = len(train)
        self.t2_limit = k * (n * n - 1) / (n * (n - k)) * stats.f.isf(RATE, k, n - k)
        spe = self.contributions(train).sum(axis=1)
        self.spe_limit = (
            spe.var() / (2 * spe.mean()) * stats.chi2.isf(RATE, 2 * spe.mean() ** 2 / spe.var())
        )

    def standardize(self, X):
        return np.nan_to_num((X - self.mean) / self.scale)  # a missing value becomes the mean

    def contributions(self, X):
        Z = self.standardize(X)
        return (Z - Z @ self.loadings @ self.loadings.T) ** 2

    def flags(self, X):
        t2 = ((self.standardize(X) @ self.loadings) ** 2 / self.values).sum(axis=1)
        spe = self.contributions(X).sum(axis=1)
        return {"PCA T²": t2 > self.t2_limit, "PCA SPE": spe > self.spe_limit}


def adaptive_pca(train, n_components, variant):
    """Each of its two limits gets half of the false alarms."""
    names = ("forgetting_factor", "lambda_center", "alpha_scale")
    options = dict.fromkeys(names, 1 / len(train)) if variant == SAME_MEMORY else {}
    return AdaptivePCA(n_components, conf_level=1 - RATE / 2, **options).fit(train)


def all_flags(train, test, *, lags=0, n_components=None, variants=(DEFAULTS, SAME_MEMORY)):
    """What each method flags in `test`. The peers get the same lags as the monitor."""
    missing = "impute" if np.isnan(test).any() else "error"
    out = Monitor(warmup=len(train), lags=lags, missing=missing).fit(train).update(test)
    flags = {"off_baseline": out.off_baseline, "alarm": out.alarm}

    vectors = embed(np.vstack([train, test]), lags + 1)
    train, test = vectors[: -len(test)], vectors[-len(test) :]
    pca = ClassicPCA(train, n_components)
    flags |= pca.flags(test)
    for variant in variants if AdaptivePCA else ():
        peer = adaptive_pca(train, pca.n_components, variant)
        flags[variant] = np.array([not peer.update(x).in_control for x in test])
    return flags


def pooled(runs):
    """Several results of `all_flags`, as a list of runs for each method."""
    runs = list(runs)
    return {name: [run[name] for run in runs if name in run] for name in runs[0]}


def gaussian_stream(n, n_samples, seed, dtype=float):
    """n // 2 hidden causes, seen by n noisy sensors."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype is complex else 0)

    return normal(n_samples, n // 2) @ normal(n // 2, n) + 0.3 * normal(n_samples, n)
