import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp_gram

from benchmarks.dictionary_signals import gaussian, random_atoms
from minortrack import omp
from tests.core.dictionary.naive import dense, naive_code, naive_codes


@pytest.mark.parametrize(
    ("n", "n_atoms", "sparsity"),
    [(1, 1, 1), (2, 4, 1), (3, 9, 2), (7, 5, 5), (20, 50, 3), (64, 256, 8), (1024, 300, 5)],
)
def test_codes_equal_those_of_least_squares_on_explicit_residuals(rng, dtype, n, n_atoms, sparsity):
    atoms = gaussian(rng, (n_atoms, n), dtype) * rng.uniform(0.01, 100, (n_atoms, 1))
    X = gaussian(rng, (23, n), dtype)
    codes = dense(*omp(X, atoms, sparsity), n_atoms)
    assert_allclose(codes, naive_codes(X, atoms, sparsity), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("stop", [{"n_nonzero_coefs": 6}, {"tol": 0.3}])
def test_codes_equal_scikit_learns(rng, stop):
    atoms, X = random_atoms(rng, 90, 40), rng.normal(size=(200, 40))
    expected = orthogonal_mp_gram(
        atoms @ atoms.T, atoms @ X.T, norms_squared=(X**2).sum(axis=1), **stop
    )
    codes = dense(*omp(X, atoms, stop.get("n_nonzero_coefs"), tol=stop.get("tol")), 90)
    assert_allclose(codes, expected.T, atol=1e-9)


@pytest.mark.parametrize("sparsity", [None, 4])
def test_a_tolerance_stops_each_code_as_soon_as_it_is_met(rng, dtype, sparsity):
    atoms = random_atoms(rng, 60, 30, dtype)
    X = gaussian(rng, (40, 30), dtype) * np.geomspace(0.01, 100, 40)[:, np.newaxis]
    expected = naive_codes(X, atoms, sparsity or 30, tol=0.5)
    indices, values = omp(X, atoms, sparsity, tol=0.5)
    assert values.shape[1] == np.count_nonzero(expected, axis=1).max()
    assert not values[0].any()
    assert_allclose(dense(indices, values, 60), expected, atol=1e-8)


def test_a_tolerance_far_below_the_signal_is_still_met(rng):
    X = 1e6 + 0.001 * rng.normal(size=(50, 8))
    atoms = np.vstack([np.ones(8), np.eye(8)])
    errors = ((X - dense(*omp(X, atoms, tol=2e-6), 9) @ atoms) ** 2).sum(axis=1)
    assert errors.max() <= 2e-6


def test_a_short_code_ends_in_zeros_on_other_atoms():
    indices, values = omp([[3, 0, 0], [0, 0, 0], [0, 2, 1]], np.eye(3), 3)
    assert_array_equal(values, [[3, 0, 0], [0, 0, 0], [2, 1, 0]])
    assert_array_equal(indices, [[0, 1, 2], [0, 1, 2], [1, 2, 0]])


@pytest.mark.parametrize("jitter", [0, 1e-15, 1e-12, 1e-9])
def test_duplicate_dependent_and_zero_atoms_add_nothing(rng, dtype, jitter):
    basis = random_atoms(rng, 3, 8, dtype)
    atoms = np.vstack([basis, basis, -basis, gaussian(rng, (5, 3), dtype) @ basis])
    atoms = np.vstack([np.zeros(8), atoms + jitter * gaussian(rng, atoms.shape, dtype)])
    X = gaussian(rng, (200, 8), dtype)
    indices, values = omp(X, atoms, 8)
    assert_array_equal(np.count_nonzero(values, axis=1), 3)
    projected = X @ np.linalg.pinv(basis) @ basis
    assert_allclose(dense(indices, values, len(atoms)) @ atoms, projected, atol=1e-5)


def test_nearly_parallel_atoms_never_make_the_error_grow(rng):
    for spread in np.geomspace(1e-8, 1e-2, 13):
        atoms, X = 1 + spread * rng.normal(size=(40, 12)), rng.normal(size=(100, 12))
        errors = [((X - dense(*omp(X, atoms, t), 40) @ atoms) ** 2).sum(axis=1) for t in (1, 12)]
        assert (errors[1] <= errors[0] * 1.001).all()


@pytest.mark.parametrize("signal_scale", [1e-100, 1e99])
@pytest.mark.parametrize("atom_scale", [1e-100, 1, 1e99])
def test_scale_changes_only_the_values(rng, dtype, signal_scale, atom_scale):
    atoms, X = random_atoms(rng, 20, 10, dtype), gaussian(rng, (30, 10), dtype)
    indices, values = omp(X, atoms, 4)
    scaled = omp(signal_scale * X, atom_scale * atoms, 4)
    assert_array_equal(scaled[0], indices)
    assert_allclose(scaled[1], values * (signal_scale / atom_scale), rtol=1e-10)


def test_a_rows_code_does_not_depend_on_the_others(rng, dtype):
    atoms, X = random_atoms(rng, 37, 13, dtype), gaussian(rng, (27, 13), dtype)
    alone = [omp(x, atoms, 5)[1][0] for x in X]
    assert_array_equal(omp(X, atoms, 5)[1], alone)


def test_missing_channels_are_left_out(rng, dtype):
    atoms, X = random_atoms(rng, 30, 14, dtype), gaussian(rng, (35, 14), dtype)
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = [naive_code(x[~np.isnan(x)], atoms[:, ~np.isnan(x)], 4) for x in X]
    assert_allclose(dense(*omp(X, atoms, 4, missing="impute"), 30), expected, atol=1e-10)


def test_a_code_has_no_more_atoms_than_observed_channels(rng):
    X = np.full((3, 6), np.nan)
    X[1, 0], X[2, :2] = 1, (1, 2)
    values = omp(X, random_atoms(rng, 12, 6), 3, missing="impute")[1]
    assert_array_equal(np.count_nonzero(values, axis=1), [0, 1, 2])


def test_an_atom_that_hardly_shows_cannot_fill_in_a_huge_value():
    indices, _ = omp([1, 1, np.nan], [[1e-6, 1e-6, 1], [1, 0.9, 0]], 1, missing="impute")
    assert indices.item() == 1


def test_real_and_complex_may_be_mixed():
    assert omp([[2j, 0]], np.eye(2), 1)[1].item() == 2j
    assert omp([[2, 0]], 1j * np.eye(2), 1)[1].item() == -2j


def test_no_rows_give_no_codes():
    assert omp(np.empty((0, 2)), np.eye(2), 2)[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sparsity": None}, "give sparsity"),
        ({"sparsity": 0}, "sparsity must be a whole number from 1 to 2"),
        ({"sparsity": 3}, "sparsity must be a whole number from 1 to 2"),
        ({"tol": -1}, "tol must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"X": [[1, 2, 3]]}, "atoms are rows"),
        ({"X": [[1, np.nan]]}, "row 0, column 1 is missing"),
        ({"atoms": [[1, np.inf]]}, "atoms must be a matrix of finite numbers"),
        ({"atoms": np.ones((20_000, 2))}, "the number of atoms must be"),
    ],
)
def test_misuse_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        omp(**{"X": [[1, 2]], "atoms": np.eye(2), "sparsity": 1} | arguments)
