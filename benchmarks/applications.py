"""The applications' accuracy against independent answers, and their speed beside plain numpy.

Run with `python -m benchmarks.applications`.
"""

from functools import partial

import numpy as np

from benchmarks.harness import best_seconds, print_table, public_data, rate
from minortrack import DelayEmbedding, KPCADictionary
from minortrack.applications import (
    CircleFit,
    EllipsoidFit,
    PlaneFit,
    TotalLeastSquares,
    denoise,
    mvdr_weights,
    tone_frequencies,
)
from tests.core.applications.arrays import ring, snapshots, tracked


def coef_by_svd(rows):
    relation = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][-1]
    return -relation[:-1] / relation[-1]


def fitting_speed(n=200_000):
    rng, rows = np.random.default_rng(0), []
    for width in 3, 16, 64:
        X = rng.normal(size=(n, width))
        y = X @ rng.normal(size=width) + 0.1 * rng.normal(size=n)
        contenders = {
            "ours": lambda X=X, y=y: TotalLeastSquares().fit(X, y).coef_,
            "svd": lambda X=X, y=y: coef_by_svd(np.column_stack([X, y])),
        }
        gap = np.abs(contenders["ours"]() - contenders["svd"]()).max()
        rows.append(
            [f"Total least squares, {width} inputs", *fit_rates(n, contenders), f"{gap:.0e}"]
        )

    points = rng.normal(size=(n, 3))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) + 0.01 * rng.normal(size=(n, 3))
    flat, (i, j) = points * [1, 1, 0.01], np.triu_indices(3)
    for name, fit, terms in [
        ("Plane", lambda: PlaneFit().fit(flat).normal_, lambda: flat),
        (
            "Sphere",
            lambda: CircleFit().fit(points).center_,
            lambda: np.c_[points, (points**2).sum(1)],
        ),
        (
            "Ellipsoid",
            lambda: EllipsoidFit().fit(points).center_,
            lambda: np.c_[points, points[:, i] * points[:, j]],
        ),
    ]:
        contenders = {"ours": fit, "svd": lambda terms=terms: coef_by_svd(terms())}
        rows.append([name, *fit_rates(n, contenders), ""])
    header = ["Fit", "Samples/s", "One SVD of all samples", "Ratio", "Largest difference"]
    print_table("Fitting", header, rows)


def fit_rates(n, contenders):
    ours, svd = best_seconds(contenders, rounds=3).values()
    return rate(n / ours), rate(n / svd), f"{svd / ours:.1f}x"


def query_speed():
    positions = ring(64, 5)
    tracker = tracked(snapshots(positions, [50, 110]))
    queries = {"mvdr_weights, ring of 64": lambda: mvdr_weights(tracker, positions, 50)}
    signal = np.sin(np.outer(np.arange(5000), [0.3, 1.1])).sum(axis=1, keepdims=True)
    signal += np.random.default_rng(0).normal(size=signal.shape)
    for window in 32, 256:
        windows = tracked(DelayEmbedding(window).update(signal), stride=1024)
        queries[f"tone_frequencies, window {window}"] = lambda t=windows: tone_frequencies(t)
    rows = [[name, f"{1000 * taken:.2f}"] for name, taken in best_seconds(queries).items()]
    print_table("Queries", ["Query", "ms"], rows)


def ecg_denoising():
    clean = (np.load(public_data("ecg") / "ecg.dat")["ecg"].astype(float) - 1024) / 200
    rng, rows = np.random.default_rng(0), []

    def snr(signal):
        return f"{20 * np.log10(clean.std() / np.sqrt(np.mean((signal - clean) ** 2))):.1f} dB"

    for deviation in clean.std() * np.array([1, 0.3, 0.1]):
        noisy = clean + deviation * rng.normal(size=len(clean))
        windows = DelayEmbedding(32).update(noisy[:, np.newaxis])
        plain, told = (
            partial(denoise, KPCADictionary(tol=tol).partial_fit(windows), noisy)
            for tol in (None, 1.3 * 32 * deviation**2)
        )
        averages = (np.convolve(noisy, np.ones(k) / k, "same") for k in range(1, 33, 2))
        best_average = min(averages, key=lambda signal: np.linalg.norm(signal - clean))
        speed = rate(len(clean) / best_seconds({"plain": plain}, rounds=2)["plain"])
        rows.append([*map(snr, (noisy, plain(), told(), best_average)), speed])
    header = [
        "With added noise",
        "Default dictionary",
        "With tol",
        "Best moving average",
        "Samples/s",
    ]
    print_table("Denoising an ECG in windows of 32", header, rows)


def main():
    fitting_speed()
    query_speed()
    ecg_denoising()


if __name__ == "__main__":
    main()
