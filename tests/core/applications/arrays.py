"""Simulated sensor arrays, written from the definitions and with none of the library's code."""

import numpy as np

from minortrack import MinorTracker

TRACKER_SETTINGS = [
    {"center": True},
    {"scale": True},
    {"center": True, "scale": True, "n_components": 1},
    {"method": "past", "stride": 100_000},
]


def line(n, spacing=0.5):
    return np.column_stack([spacing * np.arange(n), np.zeros(n)])


def ring(n, radius):
    angles = 2 * np.pi * np.arange(n) / n
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def path_lengths(positions, azimuth, elevation=0.0):
    """How far each sensor (column) is ahead of the origin, towards each source (row)."""
    a, e = np.broadcast_arrays(np.radians(np.atleast_1d(azimuth)), np.radians(elevation))
    u = np.column_stack([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
    return u[:, : np.shape(positions)[1]] @ np.transpose(positions)


def waves(positions, azimuth, elevation=0.0):
    return np.exp(2j * np.pi * path_lengths(positions, azimuth, elevation))


def complex_noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def snapshots(positions, azimuth, elevation=0.0, *, n=500, snr_db=20, seed=0):
    rng = np.random.default_rng(seed)
    A = waves(positions, azimuth, elevation)
    noise = 10 ** (-snr_db / 20) * complex_noise(rng, n, len(positions))
    return complex_noise(rng, n, len(A)) @ A + noise


def tracked(X, **params):
    return MinorTracker(**{"memory": None} | params).fit(X)


def turn(a, b):
    """The angle between azimuths, in degrees."""
    return np.abs((np.asarray(a) - b + 180) % 360 - 180)


def cramer_rao_deg(positions, azimuth, n, snr_db):
    """The stochastic bound on RMS error, from the Slepian-Bangs formula by finite differences.

    The azimuths, the source covariance and the noise power are all unknown.
    """
    k, m = len(azimuth), len(positions)

    def covariance(theta):
        A, parts = waves(positions, theta[:k]).T, theta[k:-1].reshape(k, k)
        P = parts + parts.T + 1j * (parts - parts.T)
        return A @ P @ A.conj().T + theta[-1] * np.eye(m)

    truth = np.concatenate([azimuth, np.eye(k).ravel() / 2, [10 ** (-snr_db / 10)]])
    steps = 1e-5 * np.eye(len(truth))
    changes = [(covariance(truth + h) - covariance(truth - h)) / 2e-5 for h in steps]
    slopes = np.linalg.inv(covariance(truth)) @ changes
    information = n * np.einsum("aij,bji->ab", slopes, slopes).real
    return np.sqrt(np.linalg.inv(information).diagonal()[:k])
