"""Reconstruction of held-out ECG by 4 of 128 atoms, beside scikit-learn."""

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, public_data
from minortrack import KPCADictionary
from minortrack.embedding import embed

WINDOW, N_ATOMS, SPARSITY = 64, 128, 4
SEEDS = range(3)
PENALTIES = (0.5, 1, 2, 4)


def ecg_windows(folder, keep_means):
    """Windows of the first half, every 8 samples, and of the second half, end to end. In mV."""
    with np.load(folder / "ecg.dat") as recording:
        first, second = np.array_split((recording["ecg"][:, np.newaxis] - 1024.0) / 200, 2)
    parts = embed(first, WINDOW, 8), embed(second, WINDOW, WINDOW)
    return [part if keep_means else part - part.mean(axis=1, keepdims=True) for part in parts]


def snr_db(X, atoms):
    """Every dictionary is judged by the same coder: scikit-learn's."""
    units = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = sparse_encode(X, units, algorithm="omp", n_nonzero_coefs=SPARSITY)
    return 20 * np.log10(np.linalg.norm(X) / np.linalg.norm(X - codes @ units))


def fit_peer(X, alpha=1, seed=0):
    return MiniBatchDictionaryLearning(N_ATOMS, alpha=alpha, random_state=seed).fit(X).components_


def learners():
    for update in ("kpca", "ksvd"):
        yield (
            f'`fit`, "{update}"',
            lambda X, seed, u=update: KPCADictionary(N_ATOMS, SPARSITY, u, seed).fit(X).components_,
        )
    yield (
        "`update`, one pass in time order",
        lambda X, seed: KPCADictionary(N_ATOMS, SPARSITY, "kpca", seed).partial_fit(X).components_,
    )
    for alpha in PENALTIES:
        yield (
            f"MiniBatchDictionaryLearning, alpha={alpha}",
            lambda X, seed, alpha=alpha: fit_peer(X, alpha, seed),
        )


def main():
    cases = [ecg_windows(public_data("ecg"), keep_means) for keep_means in (False, True)]

    def cell(learn, train, test):
        return f"{np.mean([snr_db(test, learn(train, seed)) for seed in SEEDS]):.1f}"

    with threadpool_limits(1):
        print_table(
            f"Held-out ECG: signal-to-error ratio in dB, mean of {len(SEEDS)} seeds",
            ["Learner", "Means removed", "Means kept"],
            ([name, *(cell(learn, *case) for case in cases)] for name, learn in learners()),
        )


if __name__ == "__main__":
    main()
