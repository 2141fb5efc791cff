"""The tracker beside LAPACK and scikit-learn, on the same samples and one thread."""

import numpy as np
from scipy.linalg import blas, lapack
from sklearn.decomposition import IncrementalPCA

from benchmarks.harness import best_seconds, print_table, rate
from minortrack import MinorTracker

SIZES = [(8, 2), (16, 4), (64, 4), (64, 16), (256, 8)]
STRIDE = 256


def gaussian_stream(n, r, n_samples, dtype=float, ratio=1.5):
    """Rows whose r + 1 smallest eigenvalues grow by `ratio`; the rest spread a decade above."""
    rng = np.random.default_rng(n)
    minor = ratio ** np.arange(r + 1)
    eigenvalues = np.append(minor, minor[-1] * np.geomspace(1.1, 10, n - r - 1))
    parts = 2 if dtype is complex else 1
    directions = np.linalg.qr(rng.normal(size=(n, n * parts)).view(dtype))[0]
    return rng.normal(size=(n_samples, n * parts)).view(dtype) * eigenvalues**0.5 @ directions


def noisy_signals(n, rank, n_samples, dtype=float):
    """A few signals, each 10 dB above white noise, whose eigenvalues therefore all tie."""
    rng, parts = np.random.default_rng(n), 2 if dtype is complex else 1
    X = rng.normal(size=(n_samples, n * parts)).view(dtype)
    X[:, :rank] *= 11**0.5
    return X @ np.linalg.qr(rng.normal(size=(n, n * parts)).view(dtype))[0]


def lapack_tracker(X, r, stride):
    """Update R by `syrk`, then take its r smallest eigenvectors by `syevr`, once a stride."""
    n = X.shape[1]
    is_complex = np.iscomplexobj(X)
    update, solve = (blas.zherk, lapack.zheevr) if is_complex else (blas.dsyrk, lapack.dsyevr)
    R = np.asfortranarray(X[: 4 * n].T @ X[: 4 * n].conj())
    beta = (1 - 1 / max(1000, 20 * n)) ** stride

    def run(n_samples):
        for i in range(0, n_samples, stride):
            update(1.0, X[i : i + stride].T, beta=beta, c=R, overwrite_c=True)
            solve(R, range="I", il=1, iu=r)

    return run


def compare(n, r, stride, dtype=float, rank=0, **options):
    """One row of a table: samples a second for each contender, and the tracker's worst angle.

    With the `rank` of a signal in white noise, the angle is the leak into the signal subspace.
    """
    work = n * n * (r + 4 if stride == 1 else 1) + 2000
    n_samples = STRIDE * max(16, 200_000_000 // work // STRIDE)
    if rank:  # Rows that came round again within the memory would not be white.
        n_samples = max(n_samples, STRIDE * (n // 2))
    X = (noisy_signals if rank else gaussian_stream)(n, rank or r, n_samples, dtype)
    tracker = MinorTracker(r, stride=stride, **options).fit(X)
    peer = lapack_tracker(X, r, stride)
    counts = {"ours": n_samples, "lapack": n_samples // 64 if stride == 1 else n_samples}
    contenders = {"ours": lambda: tracker.update(X), "lapack": lambda: peer(counts["lapack"])}
    if stride > 1 and dtype is float:
        counts["pca"] = 8 * STRIDE
        contenders["pca"] = lambda: IncrementalPCA(batch_size=STRIDE).fit(X[: counts["pca"]])
    rates = {name: counts[name] / seconds for name, seconds in best_seconds(contenders, 9).items()}

    row = [f"{n}, {r}", rate(rates["ours"])]
    for name in list(rates)[1:]:
        row += [rate(rates[name]), f"{rates['ours'] / rates[name]:.1f}x"]
    worst = 0
    for block in np.array_split(X[: 16 * STRIDE], 16 if stride > 1 else 37):
        alignment = tracker.partial_fit(block).alignment()
        is_subspace = options.get("method") == "past"
        angle = alignment.subspace_angle_deg if is_subspace else max(alignment.angles_deg)
        if rank:
            signal = tracker.exact_decomposition()[1][-rank:]
            angle = np.degrees(np.arcsin(np.linalg.norm(tracker.components_ @ signal.conj().T, 2)))
        worst = max(worst, angle)
    return [*row, f"{worst:.2f}°"]


def one_row_calls():
    """Microseconds for `update` on one row at a time, and for a row within a large batch."""
    X = gaussian_stream(16, 4, 20_000)
    tracker = MinorTracker().fit(X)
    seconds = best_seconds(
        {"one row": lambda: [tracker.update(x) for x in X], "batch": lambda: tracker.update(X)}
    )
    return [[name, f"{1e6 * value / len(X):.2f}"] for name, value in seconds.items()]


def main():
    header = ["n, r", "Samples/s", "LAPACK", "Ratio", "Worst angle"]
    with_pca = [*header[:-1], "IncrementalPCA", "Ratio", header[-1]]
    for title, columns, sizes, options in [
        ("each sample", header, [*SIZES, (12, 3), (52, 4), (150, 5)], {"stride": 1}),
        ("each sample, complex", header, SIZES, {"stride": 1, "dtype": complex}),
        ("each sample, scaled", header, SIZES[1:3], {"stride": 1, "center": True, "scale": True}),
        ("each sample, PAST", header, SIZES[1:3], {"stride": 1, "method": "past"}),
        ("stride=256", with_pca, SIZES, {"stride": STRIDE}),
        ("stride=256, complex", header, SIZES, {"stride": STRIDE, "dtype": complex}),
        ("stride=256, tied", with_pca, SIZES, {"stride": STRIDE, "rank": 3}),
        (
            "stride=256, complex, tied",
            header,
            SIZES,
            {"stride": STRIDE, "dtype": complex, "rank": 3},
        ),
    ]:
        print_table(f"Tracker, {title}", columns, (compare(n, r, **options) for n, r in sizes))
    print_table("Tracker, 16 channels", ["Call", "µs a sample"], one_row_calls())


if __name__ == "__main__":
    main()
