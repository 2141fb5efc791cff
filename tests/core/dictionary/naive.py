"""Slow, literal versions of the algorithms, to check the kernels against."""

import numpy as np


def naive_code(x, atoms, sparsity, tol=0.0):
    """Orthogonal matching pursuit by explicit residuals and least squares."""
    lengths = np.linalg.norm(atoms, axis=1)
    chosen, values, residual = [], np.zeros(0), x
    while len(chosen) < sparsity and np.linalg.norm(residual) ** 2 > tol:
        chosen.append(np.argmax(np.abs(atoms.conj() @ residual) / lengths))
        values = np.linalg.lstsq(atoms[chosen].T, x, rcond=None)[0]
        residual = x - values @ atoms[chosen]
    code = np.zeros(len(atoms), np.result_type(x, atoms))
    code[chosen] = values
    return code


def naive_codes(X, atoms, sparsity, tol=0.0):
    return np.array([naive_code(x, atoms, sparsity, tol) for x in X])


def naive_pass(X, atoms, sparsity, centre):
    """One pass of Yu et al., with a full eigendecomposition for each atom."""
    atoms, codes = atoms.copy(), naive_codes(X, atoms, sparsity)
    for k in range(len(atoms)):
        users = np.flatnonzero(codes[:, k])
        codes[users, k] = 0
        errors = X[users] - codes[users] @ atoms
        mean, moment = errors.mean(axis=0), errors.T @ errors.conj() / len(users)
        power = (atoms[k].conj() @ moment @ atoms[k]).real
        if centre and len(users) >= 3 and abs(np.vdot(mean, atoms[k])) ** 2 <= 0.1 * power:
            moment -= np.outer(mean, mean.conj())
        atoms[k] = np.linalg.eigh(moment)[1][:, -1]
        codes[users, k] = errors @ atoms[k].conj()
    return atoms, np.linalg.norm(X - codes @ atoms) ** 2


def dense(indices, values, n_atoms):
    codes = np.zeros((len(values), n_atoms), values.dtype)
    np.put_along_axis(codes, indices, values, axis=1)
    return codes
