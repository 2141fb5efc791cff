"""Orthogonal matching pursuit beside SPAMS and scikit-learn, on the same signals and one thread."""

import numpy as np
from sklearn.linear_model import orthogonal_mp_gram

from benchmarks.dictionary_signals import planted_signals, random_atoms
from benchmarks.harness import best_seconds, print_table, rate
from minortrack import KPCADictionary, omp

try:
    import spams
except ImportError:
    spams = None

SIZES = [(16, 32, 3), (20, 50, 3), (64, 256, 8), (256, 512, 16)]
FRAME = 256


def problem(n, n_atoms, sparsity, dtype=float):
    rng = np.random.default_rng(n)
    atoms = random_atoms(rng, n_atoms, n, dtype)
    count = FRAME * max(16, 80_000 // (n * n_atoms))
    return atoms, planted_signals(rng, atoms, count, sparsity)


def rates(contenders):
    """Signals a second, from (function, how many signals it takes) by name."""
    seconds = best_seconds({name: run for name, (run, _) in contenders.items()}, 9)
    return {name: count / seconds[name] for name, (_, count) in contenders.items()}


def coding_row(size):
    """Every contender is timed from the atoms, so each pays for its Gram matrix."""
    (atoms, X), (complex_atoms, Z), sparsity = problem(*size), problem(*size, complex), size[2]
    few = X[:200]
    contenders = {
        "ours": (lambda: omp(X, atoms, sparsity), len(X)),
        "complex": (lambda: omp(Z, complex_atoms, sparsity), len(Z)),
        "sklearn": (
            lambda: orthogonal_mp_gram(atoms @ atoms.T, atoms @ few.T, n_nonzero_coefs=sparsity),
            len(few),
        ),
    }
    if spams:
        contenders["spams"] = (lambda: spams.omp(X.T, atoms.T, L=sparsity, numThreads=1), len(X))
    speed = rates(contenders)
    row = [str(size)[1:-1], rate(speed["ours"])]
    for peer in ("spams", "sklearn"):
        known = peer in speed
        row += [rate(speed[peer]), f"{speed['ours'] / speed[peer]:.1f}x"] if known else ["-", "-"]
    return [*row, rate(speed["complex"])]


def learning_row(size):
    def feed(X, frame, **options):
        dictionary = KPCADictionary(*size[1:], **options).start(size[0], X.dtype)
        frames = np.split(X, len(X) // frame)
        return lambda: [dictionary.update(rows) for rows in frames], len(X)

    X, Z = problem(*size)[1], problem(*size, complex)[1]
    holed = X[: 4 * FRAME].copy()
    holed[np.arange(len(holed)), np.arange(len(holed)) % size[0]] = np.nan
    contenders = {
        "real": feed(X, FRAME),
        "single": feed(X[: 4 * FRAME], 1),
        "complex": feed(Z, FRAME),
        "holed": feed(holed, FRAME, missing="impute"),
    }
    return [str(size)[1:-1], *map(rate, rates(contenders).values())]


def main():
    if not spams:
        print("SPAMS is not installed (the package spams-bin), so its columns are empty.")
    print_table(
        "`omp`: signals a second",
        ["n, atoms, sparsity", "Real", "SPAMS", "Ratio", "scikit-learn", "Ratio", "Complex"],
        map(coding_row, SIZES),
    )
    print_table(
        f"`KPCADictionary.update`: samples a second, {FRAME} a call unless stated",
        ["n, atoms, sparsity", "Real", "One a call", "Complex", "A gap in every sample"],
        map(learning_row, SIZES),
    )


if __name__ == "__main__":
    main()
