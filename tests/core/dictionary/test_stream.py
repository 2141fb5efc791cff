import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from benchmarks.dictionary_recovery import samples_needed
from benchmarks.dictionary_signals import (
    gaussian,
    planted_signals,
    random_atoms,
    recovered,
)
from minortrack import KPCADictionary, MinorTracker
from tests.core.dictionary.naive import naive_codes


@pytest.mark.parametrize("values", ["Gaussian", "0.5 to 1.5", "complex"])
def test_a_planted_dictionary_is_recovered_within_25000_samples(values):
    needed = [samples_needed(seed, 20, 50, 3, values, 20) for seed in range(1, 41)]
    assert np.median(needed) <= 25_000


def test_each_row_is_scored_before_it_is_learned(rng, dtype):
    X = gaussian(rng, (384, 10), dtype)
    dictionary = KPCADictionary().partial_fit(X[:256])
    atoms, scored = dictionary.components_, dictionary.sparse_errors(X[256:])
    expected = np.linalg.norm(X[256:] - naive_codes(X[256:], atoms, 3) @ atoms, axis=1) ** 2
    assert_allclose(dictionary.update(X[256:]), expected)
    assert_allclose(scored, expected)
    assert not np.allclose(dictionary.components_, atoms)


def test_it_is_ready_after_one_block(rng):
    dictionary, X = KPCADictionary(), rng.normal(size=(128, 16))
    assert not dictionary.is_ready_
    dictionary.update(X[:-1])
    assert (dictionary.is_ready_, dictionary.usage_.sum()) == (False, 0)
    dictionary.update(X[-1])
    assert (dictionary.is_ready_, dictionary.n_samples_seen_) == (True, 128)
    assert dictionary.components_.shape == (32, 16)
    assert dictionary.usage_.sum() == pytest.approx(1)


def test_usage_is_each_atoms_share_of_the_energy(rng):
    X = rng.normal(size=(20_000, 1)) * np.diag([1.0, 2.0])[rng.integers(2, size=20_000)]
    dictionary = KPCADictionary(2, 1).partial_fit(X)
    order = np.abs(dictionary.components_).argmax(axis=0)
    assert_allclose(dictionary.usage_[order], [0.2, 0.8], atol=0.05)


def test_dead_atoms_move_to_channels_that_come_alive(rng):
    first, second = np.zeros((2, 16, 20))
    first[:, :10], second[:, 10:] = random_atoms(rng, 16, 10), random_atoms(rng, 16, 10)
    dictionary = KPCADictionary(32, 2)
    dictionary.update(planted_signals(rng, first, 100_000, 2, snr_db=np.inf))
    both = np.vstack([first, second])
    dictionary.update(planted_signals(rng, both, 30_000, 2, snr_db=30))
    assert recovered(both, dictionary.components_) == 1


def test_rare_atoms_are_kept_once_all_is_well_coded(rng):
    truth = random_atoms(rng, 50, 20)
    X = planted_signals(rng, truth * np.geomspace(1, 0.25, 50)[:, np.newaxis], 60_000, snr_db=30)
    assert recovered(truth, KPCADictionary(50, 3).partial_fit(X).components_) >= 0.96


def test_missing_values_are_learned_around_and_filled_in(rng, dtype):
    truth = random_atoms(rng, 50, 20, dtype)
    X = planted_signals(rng, truth, 25_000, snr_db=30)
    gaps = rng.random(X.shape) < 0.1
    holed = np.where(gaps, np.nan, X)
    dictionary = KPCADictionary(50, 3, missing="impute").partial_fit(holed)
    assert recovered(truth, dictionary.components_) >= 0.98
    misses = np.abs(dictionary.reconstruct(holed) - X)
    assert np.median(misses[gaps]) < 0.1 * np.median(np.abs(X))
    assert_allclose(dictionary.sparse_errors(holed), np.where(gaps, 0, misses**2).sum(axis=1))


def test_a_standardised_plant_uses_every_atom(data_dir):
    X = np.loadtxt(data_dir / "tep" / "d00_te.dat")
    Z = MinorTracker(center=True, scale=True).update_and_standardize(X)[1]
    dictionary = KPCADictionary().partial_fit(Z)
    assert dictionary.usage_.min() > 0
    assert dictionary.usage_.max() < 0.1


def odd_stream(rng, n, dtype):
    """Runs of signal, noise, silence, stuck input, knocks and gaps, at wildly different levels."""
    truth, runs = random_atoms(rng, 2 * n, n, dtype), []
    for kind in rng.integers(8, size=12):
        rows = planted_signals(rng, truth, rng.integers(1, 700), min(3, n))
        if kind == 0:
            rows[:] = rows[0] * rng.integers(2)
        elif kind == 1:
            rows[rng.random(rows.shape) < 0.3] = np.nan
        elif kind == 2:
            rows = rows.round()
        elif kind == 3:
            rows = rows[0] + 10.0 ** rng.integers(-17, 0) * gaussian(rng, rows.shape, dtype)
        elif kind == 4:
            rows *= 10.0 ** rng.integers(-320, 98, size=rng.choice([1, n]))
        elif kind == 5:
            rows *= 10.0 ** rng.integers(-320, 98, size=(len(rows), 1))
        elif kind == 6:
            rows = 1e-3 * gaussian(rng, (4000, n), dtype)
            rows[::20] += planted_signals(rng, truth, 200, 1)
        runs.append(rows)
    return np.vstack(runs)


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5, 16]), st.sampled_from([float, complex]))
def test_any_stream_gives_the_same_sound_model_however_it_is_framed(seed, n, dtype):
    rng = np.random.default_rng(seed)
    X = odd_stream(rng, n, dtype)
    whole, framed = (KPCADictionary(missing="impute").start(n, dtype) for _ in range(2))
    errors, pieces = whole.update(X), []
    for frame in np.split(X, np.sort(rng.integers(len(X), size=60))):
        pieces.append(framed.update(frame))
        if rng.random() < 0.2:
            framed = KPCADictionary(missing="impute").start(n, dtype).set_state(framed.get_state())
    assert_array_equal(np.concatenate(pieces), errors)
    assert_equal(framed.get_state(), whole.get_state())
    assert_allclose(np.linalg.norm(whole.components_, axis=1), 1)
    assert (errors <= 1.001 * np.nansum(np.abs(X) ** 2, axis=1) + 1e-300).all()


@pytest.mark.parametrize(("n", "shape"), [(1, (2, 1)), (2, (4, 2)), (1024, (2048, 1024))])
def test_the_smallest_and_largest_widths_learn(rng, n, shape):
    X = planted_signals(rng, random_atoms(rng, min(n, 8), n), 2100, 1, snr_db=60)
    dictionary = KPCADictionary()
    errors = dictionary.update(X)
    assert dictionary.components_.shape == shape
    assert errors[-50:].sum() < 1e-3 * (X[-50:] ** 2).sum()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("counts", 128, "block's length"),
        ("block_indices", 8, "atom's index"),
        ("block_indices", -1, "atom's index"),
        ("atoms", 0, "unit length"),
        ("atom_age", -1, "negative"),
    ],
)
def test_a_damaged_state_is_refused(name, value, message):
    dictionary = KPCADictionary().start(4)
    state = dictionary.get_state()
    state[name][...] = value
    with pytest.raises(ValueError, match=message):
        dictionary.set_state(state)


@pytest.mark.parametrize(
    "params",
    [
        {"n_atoms": 0},
        {"n_atoms": 10**6},
        {"sparsity": 5},
        {"atom_update": "mod"},
        {"tol": -1},
        {"max_iter": 0},
        {"random_state": None},
    ],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        KPCADictionary(**params).update(np.ones(4))
