"""Signals made from a known dictionary, and how much of it a learner found."""

import numpy as np


def gaussian(rng, shape, dtype=float):
    if dtype is complex:
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)
    return rng.normal(size=shape)


def random_atoms(rng, n_atoms, n, dtype=float):
    atoms = gaussian(rng, (n_atoms, n), dtype)
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def planted_signals(rng, atoms, count, sparsity=3, snr_db=20, positive=False):
    """Sums of `sparsity` different atoms, plus white noise.

    Their values are Gaussian or, if `positive`, uniform on 0.5 to 1.5.
    """
    dtype = complex if np.iscomplexobj(atoms) else float
    chosen = np.empty((count, sparsity), int)
    redraw = np.ones(count, bool)
    while redraw.any():
        chosen[redraw] = rng.integers(len(atoms), size=(redraw.sum(), sparsity))
        redraw = (np.diff(np.sort(chosen), axis=1) == 0).any(axis=1)
    shape = chosen.shape
    values = rng.uniform(0.5, 1.5, shape) if positive else gaussian(rng, shape, dtype)
    clean = sum(values[:, [t]] * atoms[chosen[:, t]] for t in range(sparsity))
    noise = np.sqrt(np.mean(np.abs(clean) ** 2)) * 10 ** (-snr_db / 20)
    return clean + noise * gaussian(rng, clean.shape, dtype)


def likeness(truth, learned):
    """For each true atom, its largest |cosine| with a learned one."""
    lengths = np.maximum(np.linalg.norm(learned, axis=1), 1e-300)
    return (np.abs(truth @ learned.conj().T) / lengths).max(axis=1)


def recovered(truth, learned):
    """The share of true atoms that a learned one matches with |cosine| above 0.99."""
    return float(np.mean(likeness(truth, learned) > 0.99))


def samples_to_recover(dictionary, truth, X, share, step=512):
    """How many rows of X a streaming dictionary needs to recover `share` of the truth."""
    for stop in range(step, len(X) + 1, step):
        dictionary.update(X[stop - step : stop])
        if recovered(truth, dictionary.components_) >= share:
            return stop
    return np.inf
