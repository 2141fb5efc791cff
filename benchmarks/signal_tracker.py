"""The signal tracker beside a plain compiled OPAST and the full tracker, on one thread."""

import numba
import numpy as np
from scipy.linalg import subspace_angles

from benchmarks.harness import best_seconds, print_table
from minortrack import MinorTracker, SignalTracker

SIZES = [(200, 3), (1000, 4), (1000, 16), (8192, 8), (65536, 4)]
MEMORY = 2000
WIDEST_FULL = 1000
PEERS = ("plain", "vectorised", "full")


def opast(X, W, Z, beta, residuals):
    """Abed-Meraim, Chkeif & Hua (2000), with W's columns kept as rows. It updates W and Z."""
    for t in range(len(X)):
        x, y = X[t], np.zeros(len(W), X.dtype)
        for k in range(len(W)):
            for j in range(len(x)):
                y[k] += W[k, j].conjugate() * x[j]
        q = Z @ y / beta
        gamma, q_energy = 1 / (1 + np.vdot(y, q).real), np.vdot(q, q).real
        residuals[t] = np.vdot(x, x).real - np.vdot(y, y).real
        shrink = 1 / np.sqrt(1 + q_energy * gamma**2 * residuals[t])
        p = gamma * shrink * x + ((shrink - 1) / q_energy * q - gamma * shrink * y) @ W
        Z[...] = Z / beta - gamma * np.outer(q, q.conj())
        Z[...] = (Z + Z.conj().T) / 2
        for k in range(len(W)):
            for j in range(len(x)):
                W[k, j] += q[k].conjugate() * p[j]


PLAIN, VECTORISED = numba.njit(opast), numba.njit(opast, fastmath=True)


def turning_signals(n, k, n_samples, dtype, turn_deg):
    """k signals, each with 10% to 40% of the noise's energy, and their subspace at the end."""
    rng, parts = np.random.default_rng(n + k), 2 if dtype is complex else 1

    def normal(n_rows, n_columns):
        return rng.standard_normal((n_rows, n_columns * parts)).view(dtype)

    first, second = np.split(np.linalg.qr(normal(n, 2 * k))[0].T, 2)
    angle = np.radians(np.linspace(0, turn_deg, n_samples))[:, np.newaxis]
    signals = normal(n_samples, k) * np.sqrt(np.geomspace(40, 10, k) * n / 100)
    X = normal(n_samples, n)
    X += np.hstack([signals * np.cos(angle), signals * np.sin(angle)]) @ np.vstack([first, second])
    return X, np.cos(angle[-1]) * first + np.sin(angle[-1]) * second


def compare(n, k, dtype):
    """One row of the table."""
    n_samples, angles = min(3 * MEMORY, 20_000_000 // n), []
    residuals = np.empty(n_samples)
    for turn_deg in (0, 30):
        X, truth = turning_signals(n, k, n_samples, dtype, turn_deg)
        tracker = SignalTracker(k, memory=MEMORY).start(n, dtype)
        W, Z = tracker.components_, np.eye(k, dtype=dtype)
        tracker.update(X)
        VECTORISED(X, W, Z, 1 - 1 / MEMORY, residuals)
        ours, theirs = (subspace_angles(rows.T, truth.T).max() for rows in (tracker.components_, W))
        angles.append(f"{np.degrees(ours):.2f}°, {np.degrees(theirs):.2f}°")

    while tracker.n_samples_seen_ < MEMORY:  # Its blocks grow until then.
        tracker.update(X)
    X, counts = X[:512], {"full": 8}
    contenders = {
        "ours": lambda: tracker.update(X),
        "plain": lambda: PLAIN(X, W, Z, 1 - 1 / MEMORY, residuals),
        "vectorised": lambda: VECTORISED(X, W, Z, 1 - 1 / MEMORY, residuals),
    }
    if n <= WIDEST_FULL:
        full = MinorTracker(k).partial_fit(X[:130])
        contenders["full"] = lambda: full.update(X[130 : 130 + counts["full"]])
    times = {name: t / counts.get(name, len(X)) for name, t in best_seconds(contenders).items()}
    ratios = [f"{times[name] / times['ours']:.1f}x" if name in times else "" for name in PEERS]
    return [dtype.__name__, f"{n}, {k}", f"{1e6 * times['ours']:.1f}", *ratios, *angles]


def main():
    header = ["Samples", "n, k", "µs a sample", "OPAST", "With fastmath", "MinorTracker"]
    header += ["Still", "Turning"]
    rows = (compare(n, k, dtype) for dtype in (float, complex) for n, k in SIZES)
    print_table("Signal tracker: speed, and its angle and OPAST's to the truth", header, rows)


if __name__ == "__main__":
    main()
