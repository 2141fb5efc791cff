"""1e8 samples through one tracker and dictionary: memory must stay flat, and accuracy too."""

import resource
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from minortrack import KPCADictionary, MinorTracker

BLOCK = 100_000
EIGENVALUES = np.append([1e-8, 0.1, 0.2, 0.4], np.geomspace(0.8, 8, 12))


def worst_angle(tracker, X):
    """Against an offline decomposition of the block, which is a hundred memories long."""
    weights = (1 - 1 / tracker.params_["memory"]) ** np.arange(len(X))[::-1]
    exact = np.linalg.eigh(np.cov(X.T, aweights=weights))[1].T[:4]
    return np.degrees(np.arccos(min(abs(np.vecdot(exact, tracker.components_)).min(), 1)))


def soak(n_samples):
    """Feed a 16-channel signal on a large offset, with a spike and a stuck spell in each block."""
    rng = np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(16, 16)))[0]
    tracker, dictionary = MinorTracker(center=True), KPCADictionary()
    n_blocks, angles = n_samples // BLOCK, []
    for block in range(1, n_blocks + 1):
        X = 1e4 + rng.normal(size=(BLOCK + block % 97, 16)) * EIGENVALUES**0.5 @ directions
        X[1000] *= 1e9
        X[2000:3000] = X[2000]
        errors = dictionary.update(tracker.update_and_standardize(X)[1])
        angles.append(worst_angle(tracker, X[3000:]))
        if block % max(1, n_blocks // 5) == 0:
            Q = tracker.components_
            yield [
                f"{tracker.n_samples_seen_:.2g}",
                f"{max(angles):.2f}°",
                f"{abs(Q @ Q.T - np.eye(4)).max():.0e}",
                f"{errors[3000:].mean():.3f}",
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}",
            ]
            angles.clear()


def main(n_samples=1e8):
    header = ["Samples", "Worst angle", "Orthonormality", "Sparse error", "Peak memory, MB"]
    with threadpool_limits(1):
        print_table("Soak", header, soak(int(float(n_samples))))


if __name__ == "__main__":
    main(*sys.argv[1:])
