"""How many samples a stream needs before it has 98% of a planted dictionary."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.dictionary_signals import planted_signals, random_atoms, samples_to_recover
from benchmarks.harness import print_table
from minortrack import KPCADictionary

# n, atoms, sparsity, values, dB, seeds
CASES = [
    (20, 50, 3, "Gaussian", 20, 40),
    (20, 50, 3, "0.5 to 1.5", 20, 40),
    (20, 50, 3, "complex", 20, 40),
    (20, 50, 3, "Gaussian", 10, 40),
    (16, 32, 3, "Gaussian", 20, 40),
    (64, 256, 8, "Gaussian", 20, 9),
]


def samples_needed(seed, n, n_atoms, sparsity, values, snr_db):
    """Infinity if 500 samples an atom are not enough."""
    rng = np.random.default_rng(seed)
    truth = random_atoms(rng, n_atoms, n, complex if values == "complex" else float)
    X = planted_signals(rng, truth, 500 * n_atoms, sparsity, snr_db, values == "0.5 to 1.5")
    return samples_to_recover(KPCADictionary(n_atoms, sparsity), truth, X, 0.98)


def row(case):
    *problem, n_seeds = case
    needed = [samples_needed(seed, *problem) for seed in range(1, n_seeds + 1)]
    return [str(case[:3])[1:-1], *case[3:], f"{np.median(needed):,.0f}", f"{max(needed):,.0f}"]


def main():
    with threadpool_limits(1):
        print_table(
            "Samples until 98% of the atoms are matched with |cosine| above 0.99",
            ["n, atoms, sparsity", "Values", "SNR, dB", "Seeds", "Median", "Worst"],
            map(row, CASES),
        )


if __name__ == "__main__":
    main()
