"""Dictionary learners as generators that yield their atoms as they go, with settings to try."""

from importlib.util import find_spec
from itertools import cycle, product

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning

from minortrack import KPCADictionary


def chunks(X, size):
    return cycle(X[: len(X) // size * size].reshape(-1, size, X.shape[1]))


def minortrack_stream(X, n_atoms, sparsity):
    dictionary = KPCADictionary(n_atoms, sparsity)
    for rows in chunks(X, 512):
        yield dictionary.partial_fit(rows).components_


def spams_online(X, n_atoms, sparsity, penalty, batch, rho):
    """A penalty of None codes by OMP; any other by the lasso. `rho` keeps that much of the past."""
    import spams

    coder = {"mode": 3, "lambda1": sparsity} if penalty is None else {"mode": 2, "lambda1": penalty}
    options = {"batchsize": batch, "numThreads": 1, "verbose": False} | coder
    options |= {"modeParam": 2, "rho": rho} if rho else {}
    atoms = model = None
    for rows in chunks(X, 1024 if n_atoms < 128 else 2048):
        atoms, model = spams.trainDL(
            rows.T, True, model, atoms, K=n_atoms, iter=len(rows) // batch, **options
        )
        yield atoms.T


def dictlearn_batch(X, n_atoms, sparsity, algorithm, rows_per_atom):
    from dictlearn import DictionaryLearning

    rows, atoms = X[: rows_per_atom * n_atoms], X[-n_atoms:]
    options = {"fit_algorithm": algorithm, "transform_algorithm": "batch_omp", "max_iter": 3}
    while True:
        units = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
        learner = DictionaryLearning(
            n_atoms, n_nonzero_coefs=sparsity, dict_init=units, random_state=0, **options
        )
        atoms = learner.fit(rows).components_
        yield atoms


def dictlearn_online(X, n_atoms, sparsity, algorithm, forgetting):
    from dictlearn import MiniBatchDictionaryLearning as Learner

    options = {"fit_algorithm": algorithm, "transform_algorithm": "batch_omp", "random_state": 0}
    learner = Learner(n_atoms, n_nonzero_coefs=sparsity, forgetting_factor=forgetting, **options)
    for rows in chunks(X, 256):
        yield learner.partial_fit(rows).components_


def sklearn_online(X, n_atoms, sparsity, alpha, batch):
    learner = MiniBatchDictionaryLearning(
        n_atoms, alpha=alpha, batch_size=batch, fit_algorithm="cd", random_state=0
    )
    for rows in chunks(X, batch):
        yield learner.partial_fit(rows).components_


def grid(learner, **choices):
    return [(learner, dict(zip(choices, c, strict=True))) for c in product(*choices.values())]


def peers():
    """For each library, its learners and settings, likeliest first; None if it is not installed."""
    spams = grid(spams_online, penalty=(None,), batch=(256, 128, 64, 512), rho=(0.3, 0.1, 0.5))
    spams += grid(spams_online, penalty=(0.3, 0.5, 0.8), batch=(128, 256), rho=(None, 0.7))
    dictlearn = grid(dictlearn_online, algorithm=("mairal",), forgetting=(0.8, 0.5, 0.9))
    dictlearn += grid(dictlearn_batch, algorithm=("aksvd", "mod"), rows_per_atom=(30,))
    dictlearn += grid(dictlearn_online, algorithm=("rlsdl",), forgetting=(0.998,))
    return {
        "SPAMS": spams if find_spec("spams") else None,
        "dictlearn": dictlearn if find_spec("dictlearn") else None,
        "scikit-learn": grid(sklearn_online, alpha=(0.3, 0.5), batch=(16, 8, 64)),
    }
