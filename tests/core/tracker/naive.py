"""The tracker's oracle, in plain numpy over the whole record, and streams to try it on."""

import numpy as np


def statistics(X, memory, center=False, scale=False):
    """The weighted mean, the deviations, and R of the centred, scaled samples."""
    weights = (1 - 1 / memory if memory else 1.0) ** np.arange(len(X))[::-1]
    weights = weights / weights.sum()
    mean = weights @ (X - X[-1]) + X[-1] if center else np.zeros(X.shape[1])
    deviations = np.sqrt(weights @ np.abs(X - mean) ** 2) if scale else np.ones(X.shape[1])
    Z = (X - mean) / deviations
    return mean, deviations, Z.T @ (weights[:, None] * Z.conj())


def minor_components(X, r, memory=1000, **options):
    """The r smallest eigenvalues and their eigenvectors, as rows."""
    values, vectors = np.linalg.eigh(statistics(X, memory, **options)[2])
    return values[:r], vectors.T[:r]


def graded_components(X, r, memory=1000, **options):
    """The same for channels of very unlike size: the top of an equilibrated inverse."""
    R = statistics(X, memory, **options)[2]
    sizes = np.outer(*[np.sqrt(R.diagonal().real)] * 2)
    values, vectors = np.linalg.eigh(np.linalg.inv(R / sizes) / sizes)
    return 1 / values[::-1][:r], vectors.T[::-1][:r]


def signal_tracker(X, basis, memory, block):
    """Each row's residual, and the last eigenvalues and basis, with an explicit low-rank R.

    `basis` has one row more than is scored by. A block's rotations are exact here.
    """
    R, total, n_waiting, residuals = np.zeros((X.shape[1],) * 2), 0, 0, []
    for count, x in enumerate(X, 1):
        residuals.append(np.linalg.norm(x - basis[:-1].conj() @ x @ basis[:-1]) ** 2)
        R, total = (1 - 1 / memory) * R + np.outer(x, x.conj()), (1 - 1 / memory) * total + 1
        if (n_waiting := n_waiting + 1) >= min(block, count // 32):
            Z = R @ basis.T
            rotation = np.linalg.eigh(basis.conj() @ Z)[1][:, ::-1]
            Q, triangle = np.linalg.qr(Z @ rotation)
            basis, lengths, n_waiting = Q.T, abs(triangle.diagonal()), 0
            R, eigenvalues = Q * lengths @ Q.conj().T, lengths / total
    return np.array(residuals), eigenvalues[:-1], basis[:-1]


def angles(A, B):
    """Degrees between matching rows, whatever their length or phase."""
    A, B = np.atleast_2d(A, B)
    cosines = abs(np.vecdot(A, B)) / np.linalg.norm(A, axis=1) / np.linalg.norm(B, axis=1)
    return np.degrees(np.arccos(np.minimum(cosines, 1)))


def subspace_angle(A, B):
    """Degrees between the spans of two sets of orthonormal rows."""
    return np.degrees(np.arccos(min(np.linalg.svd(A @ B.conj().T)[1].min(), 1)))


def noise(rng, shape, dtype=float):
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape)) / 2**0.5 if dtype is complex else values


def gaussian(eigenvalues, n_samples, dtype=float, seed=0):
    """Samples with these eigenvalues along random directions."""
    rng, n = np.random.default_rng(seed), len(eigenvalues)
    directions = np.linalg.qr(noise(rng, (n, n), dtype))[0]
    return noise(rng, (n_samples, n), dtype) * np.sqrt(eigenvalues) @ directions


SEPARATED = [0.2, 0.5, 1, 1.6, 2.5, 3.5, 5, 7]
