import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.dictionary_ecg import ecg_windows, fit_peer, snr_db
from benchmarks.dictionary_signals import gaussian, planted_signals, random_atoms, recovered
from minortrack import KPCADictionary
from tests.core.dictionary.naive import naive_pass


@pytest.mark.parametrize("atom_update", ["kpca", "ksvd"])
@pytest.mark.parametrize("positive", [False, True])
def test_a_pass_equals_the_papers_with_full_eigendecompositions(rng, dtype, atom_update, positive):
    truth = random_atoms(rng, 16, 10, dtype)
    X = planted_signals(rng, truth, 300, 2, positive=positive)
    start = truth + 0.3 * random_atoms(rng, 16, 10, dtype)
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    expected, error = naive_pass(X, start, 2, centre=atom_update == "kpca")
    fitted = KPCADictionary(16, 2, atom_update, max_iter=1).fit(X, initial_atoms=start)
    assert_allclose(np.abs((fitted.components_ * expected.conj()).sum(axis=1)), 1, atol=1e-12)
    assert_allclose(fitted.error_history_, [error], rtol=1e-6)
    assert ((fitted.components_ * start.conj()).sum(axis=1).real > 0.9).all()


@pytest.mark.parametrize("atom_update", ["kpca", "ksvd"])
@pytest.mark.parametrize("positive", [False, True])
def test_fit_recovers_a_planted_dictionary(rng, dtype, atom_update, positive):
    truth = random_atoms(rng, 50, 20, dtype)
    X = planted_signals(rng, truth, 3000, positive=positive)
    assert recovered(truth, KPCADictionary(50, 3, atom_update).fit(X).components_) >= 0.96


def test_spikes_silence_and_gaps_do_not_spoil_a_fit(rng, dtype):
    truth = random_atoms(rng, 50, 20, dtype)
    X = planted_signals(rng, truth, 6000)
    X[:10], X[10:3000] = 1e9 * gaussian(rng, (10, 20), dtype), 0
    X[rng.random(X.shape) < 0.05] = np.nan
    assert recovered(truth, KPCADictionary(50, 3, missing="impute").fit(X).components_) >= 0.96


def test_rare_loud_events_are_not_taken_for_spikes(rng):
    truth = random_atoms(rng, 8, 10)
    X = np.vstack([1e-4 * rng.normal(size=(10_000, 10)), planted_signals(rng, truth, 200, 1, 40)])
    assert recovered(truth, KPCADictionary(10, 1).fit(X).components_) == 1


def test_a_stream_carries_on_from_a_fit(rng):
    truth = random_atoms(rng, 50, 20)
    dictionary = KPCADictionary(50, 3).fit(1e5 * planted_signals(rng, truth, 3000))
    fitted = dictionary.components_
    dictionary.update(rng.normal(size=(128 * 100, 20)))
    assert_array_equal(dictionary.components_, fitted)
    dictionary.update(1e5 * planted_signals(rng, truth, 256))
    assert 0 < np.abs(dictionary.components_ - fitted).max() < 0.1
    assert dictionary.n_samples_seen_ == 3000 + 128 * 100 + 256


def test_a_tolerance_gives_each_sample_the_atoms_that_it_needs(rng):
    truth = random_atoms(rng, 30, 20)
    sizes = np.repeat([1, 2, 3], 1000)
    X = 100 * np.vstack([planted_signals(rng, truth, 1000, t, 40, True) for t in (1, 2, 3)])
    dictionary = KPCADictionary(30, tol=300).fit(X)
    assert np.mean(np.count_nonzero(dictionary.transform(X), axis=1) == sizes) > 0.95
    assert np.mean(dictionary.sparse_errors(X) <= 300) > 0.99


def test_all_forms_of_a_code_agree(rng, dtype):
    X = gaussian(rng, (200, 8), dtype)
    dictionary = KPCADictionary(max_iter=3).fit(X)
    indices, values = dictionary.encode(X)
    rows = np.einsum("it,itj->ij", values, dictionary.components_[indices])
    assert_allclose(dictionary.reconstruct(X), rows)
    assert_allclose(dictionary.inverse_transform(dictionary.transform(X)), rows)
    assert dictionary.score(X) == pytest.approx(-(np.linalg.norm(X - rows) ** 2) / 200)


@pytest.mark.parametrize(
    "X", [[[1, 2, 3, 4]], np.ones((50, 4)), np.zeros((9, 4)), np.eye(4), [[5]]]
)
def test_few_or_identical_samples_are_coded_exactly(X):
    dictionary = KPCADictionary().fit(X)
    assert_allclose(dictionary.reconstruct(X), X, atol=1e-9)
    assert_allclose(np.linalg.norm(dictionary.components_, axis=1), 1)


@pytest.mark.parametrize(
    ("atoms", "message"),
    [(np.eye(3, 2), "none all zero"), (np.eye(2), "3 rows"), (np.full((3, 2), 1j), "complex")],
)
def test_unusable_initial_atoms_are_named(atoms, message):
    with pytest.raises(ValueError, match=message):
        KPCADictionary(3).fit(np.eye(2), initial_atoms=atoms)


@pytest.mark.parametrize("keep_means", [False, True])
def test_ecg_is_reconstructed_as_well_as_by_scikit_learn(data_dir, keep_means):
    train, test = ecg_windows(data_dir / "ecg", keep_means)
    ours = KPCADictionary(128, 4).fit(train).components_
    assert snr_db(test, ours) >= snr_db(test, fit_peer(train))
