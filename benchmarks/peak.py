"""The kernels' arithmetic as a share of the CPU's peak: the rate of a large BLAS product."""

import numpy as np

from benchmarks.harness import best_seconds, print_table
from benchmarks.tracker import SIZES, gaussian_stream
from minortrack import MinorTracker, omp

SIDE = 1024


def jobs():
    """Each job, with the multiply-adds that its algorithm cannot do without."""
    for n, r in SIZES:
        X = gaussian_stream(n, r, 2**18 // n)
        tracker = MinorTracker(r).fit(X)
        products = len(X) * (n * n * (r + 2.5) + 2 * n * r * r)
        yield f"Tracker, each sample, ({n}, {r})", lambda t=tracker, X=X: t.update(X), products
    rng = np.random.default_rng(0)
    for n, K, T in (20, 50, 3), (64, 256, 8):
        X, atoms = rng.normal(size=(20_000, n)), rng.normal(size=(K, n))
        products = len(X) * K * (n + T * (T + 1) / 2)
        yield f"`omp`, ({n}, {K}, {T})", lambda X=X, D=atoms, T=T: omp(X, D, T), products


def main():
    A, B = np.random.default_rng(0).normal(size=(2, SIDE, SIDE))
    rows = []
    for name, job, products in jobs():
        seconds = best_seconds({"job": job, "peak": lambda: A @ B})
        ours, peak = 2e-9 * products / seconds["job"], 2e-9 * SIDE**3 / seconds["peak"]
        rows.append([name, f"{ours:.1f}", f"{peak:.1f}", f"{ours / peak:.0%}"])
    print_table("Share of the peak rate", ["Kernel", "GFLOP/s", "dgemm", "Share"], rows)


if __name__ == "__main__":
    main()
