import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

from minortrack import DelayEmbedding, KPCADictionary, MinorTracker
from minortrack.applications import NotReadyError, denoise


def pulses(n=20_000):
    """Ringing after impacts at random times, without and with noise."""
    rng = np.random.default_rng(0)
    impacts = rng.normal(size=n) * (rng.random(n) < 0.01)
    clean = np.convolve(impacts, np.exp(-np.arange(60) / 12) * np.sin(0.6 * np.arange(60)))[:n]
    return clean, clean + 0.5 * clean.std() * rng.normal(size=n)


def windows(signal, window=32):
    return DelayEmbedding(window).update(signal.reshape(len(signal), -1))


def gain_db(clean, noisy, cleaned):
    return 20 * np.log10(np.linalg.norm(noisy - clean) / np.linalg.norm(cleaned - clean))


@pytest.mark.parametrize(("channels", "hop"), [(1, 1), (2, 3), (1, 16)])
def test_it_is_the_average_of_sparse_reconstructions(channels, hop):
    signal = pulses(4500 * channels)[1].reshape(-1, channels)
    dictionary = KPCADictionary(24, 2).partial_fit(windows(signal, 16))
    starts = sorted({*range(0, 4485, hop), 4484})
    pieces = np.array([signal[start : start + 16].ravel() for start in starts])
    atoms = dictionary.components_
    rebuilt = orthogonal_mp(atoms.T, pieces.T, n_nonzero_coefs=2).T @ atoms
    total, cover = np.zeros((2, *signal.shape))
    for start, piece in zip(starts, rebuilt, strict=True):
        total[start : start + 16] += piece.reshape(16, channels)
        cover[start : start + 16] += 1
    assert_allclose(denoise(dictionary, signal, hop=hop), total / cover, atol=1e-10)


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_noise_is_removed_by_atoms_learned_from_the_noisy_signal(learn):
    clean, noisy = pulses()
    dictionary = getattr(KPCADictionary(sparsity=2, max_iter=10), learn)(windows(noisy))
    assert gain_db(clean, noisy, denoise(dictionary, noisy)) > 5


def test_a_trackers_centring_and_scaling_are_undone():
    clean, noisy = 1000 + 50 * np.array(pulses())
    tracker = MinorTracker(center=True, scale=True, stride=256)
    standardized = tracker.update_and_standardize(windows(noisy))[1]
    dictionary = KPCADictionary(sparsity=2).partial_fit(standardized)
    assert gain_db(clean, noisy, denoise(dictionary, noisy, tracker=tracker)) > 5


def test_gaps_are_filled_if_the_dictionary_imputes():
    clean, noisy = pulses()
    dictionary = KPCADictionary(sparsity=2, missing="impute").partial_fit(windows(noisy))
    gappy = np.where(np.arange(len(noisy)) % 10 == 0, np.nan, noisy)
    assert gain_db(clean, noisy, denoise(dictionary, gappy)) > 4


def test_misuse_is_named():
    noisy = pulses(2000)[1]
    with pytest.raises(NotReadyError):
        denoise(KPCADictionary(), noisy)
    dictionary = KPCADictionary().partial_fit(windows(noisy))
    for signal, hop, message in [
        (noisy[:31], 1, "one window takes 32"),
        (noisy[np.newaxis], 1, "samples are rows"),
        (noisy, 33, "hop"),
        (noisy * np.nan, 1, "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            denoise(dictionary, signal, hop=hop)
