"""What a sensor does in months of running must neither erase the dictionary nor freeze it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.dictionary_signals import (
    gaussian,
    likeness,
    planted_signals,
    random_atoms,
    recovered,
    samples_to_recover,
)
from minortrack import KPCADictionary


@pytest.fixture
def truth(rng, dtype):
    return random_atoms(rng, 50, 20, dtype)


@pytest.fixture
def trained(rng, truth):
    dictionary = KPCADictionary(50, 3).partial_fit(planted_signals(rng, truth, 160 * 128))
    assert recovered(truth, dictionary.components_) == 1
    return dictionary


@pytest.mark.parametrize("deviation", [1e-50, 1e-3, 0.04, 0.4, 100])
def test_noise_of_any_level_and_length_changes_no_atom(rng, dtype, trained, deviation):
    before = trained.components_
    trained.update(deviation * rng.uniform(0.2, 2, 20) * gaussian(rng, (60_000, 20), dtype))
    assert_array_equal(trained.components_, before)


def test_faint_correlated_noise_is_waited_out_for_20000_samples(rng, dtype, trained):
    before = trained.components_
    trained.update(1e-4 * gaussian(rng, (20_000, 20), dtype) @ rng.normal(size=(20, 20)))
    assert_array_equal(trained.components_, before)


def test_a_machine_that_stops_within_a_block_leaves_its_atoms(rng, dtype, truth, trained):
    for length in range(1000, 1128, 9):
        trained.update(planted_signals(rng, truth, length))
        trained.update(0.04 * gaussian(rng, (3000, 20), dtype))
        assert recovered(truth, trained.components_) == 1


@pytest.mark.parametrize(("level", "dither"), [(0, 0), (1, 0), (1, 1e-3), (1e6, 1e-3)])
def test_silence_and_stuck_input_leave_the_atoms(rng, dtype, truth, trained, level, dither):
    stuck = level * planted_signals(rng, truth, 1) + dither * gaussian(rng, (60_000, 20), dtype)
    trained.update(stuck)
    assert recovered(truth, trained.components_) == 1
    trained.update(planted_signals(rng, truth, 500))
    assert recovered(truth, trained.components_) == 1


def test_input_that_sticks_within_a_block_counts_once(rng, dtype, truth, trained):
    for length in range(1000, 1128, 9):
        X = planted_signals(rng, truth, length)
        trained.update(np.vstack([X, X[-1] + 0.01 * gaussian(rng, (500, 20), dtype)]))
        assert recovered(truth, trained.components_) == 1


@pytest.mark.parametrize("size", [30, 1e9, 1e90])
@pytest.mark.parametrize("count", [1, 10, 1000])
def test_spikes_leave_the_atoms_and_learning_goes_on(rng, dtype, truth, trained, size, count):
    X = planted_signals(rng, truth, 1280)
    X[5 : 5 + count] = size * gaussian(rng, (count, 20), dtype)
    for block in np.split(X, 10):
        trained.update(block)
        assert recovered(truth, trained.components_) == 1
    other = random_atoms(rng, 50, 20, dtype)
    assert samples_to_recover(trained, other, planted_signals(rng, other, 15_000), 0.98) < np.inf


@pytest.mark.parametrize("count", [1, 20, 128, 1500])
@pytest.mark.parametrize("rank", [1, 20])
def test_huge_first_samples_do_not_blind_it(rng, dtype, truth, count, rank):
    huge = 1e9 * gaussian(rng, (count, rank), dtype) @ random_atoms(rng, rank, 20, dtype)
    dictionary = KPCADictionary(50, 3).partial_fit(huge)
    X = planted_signals(rng, truth, 25_000)
    assert samples_to_recover(dictionary, truth, X, 0.98) < np.inf


@pytest.mark.parametrize(("gain", "limit"), [(1, 10_000), (1e9, 15_000), (1e-9, 40_000)])
def test_a_lasting_new_signal_is_learned_at_any_level(rng, dtype, trained, gain, limit):
    other = random_atoms(rng, 50, 20, dtype)
    X = gain * planted_signals(rng, other, limit)
    assert samples_to_recover(trained, other, X, 0.98) < np.inf


def test_rare_knocks_in_faint_noise_are_learned(rng, dtype, truth):
    X = 1e-3 * gaussian(rng, (250_000, 20), dtype)
    X[::20] += planted_signals(rng, truth, len(X) // 20)
    dictionary = KPCADictionary(50, 3).partial_fit(X)
    assert recovered(truth, dictionary.components_) >= 0.98

    other = random_atoms(rng, 50, 20, dtype)
    faint = 1e-3 * planted_signals(rng, other, 120_000)
    assert samples_to_recover(dictionary, other, faint, 0.98) < np.inf


def test_frequent_spikes_in_a_signal_are_not_taken_for_knocks(rng, truth):
    X = planted_signals(rng, truth, 30_000)
    X[::50, 3] = 1e9 * rng.normal(size=600)
    roomy = KPCADictionary(52, 3)  # a glitch that keeps its shape earns an atom of its own
    assert recovered(truth, roomy.partial_fit(X).components_) == 1


def test_the_same_signal_turned_down_is_followed_at_once(rng, dtype, truth, trained):
    moved = truth + 0.05 * random_atoms(rng, 50, 20, dtype)
    moved /= np.linalg.norm(moved, axis=1, keepdims=True)
    before = 1 - likeness(moved, trained.components_).mean()
    trained.update(1e-6 * planted_signals(rng, moved, 2000))
    assert 1 - likeness(moved, trained.components_).mean() < before / 2


@pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e12, 1e99])
@pytest.mark.parametrize("learn", [KPCADictionary.partial_fit, KPCADictionary.fit])
def test_scale_changes_no_atom(rng, truth, scale, learn):
    X = planted_signals(rng, truth, 2500)
    plain, scaled = (learn(KPCADictionary(50, 3, max_iter=12), s * X) for s in (1, scale))
    assert_allclose(scaled.components_, plain.components_, atol=1e-6)
    assert_allclose(scaled.sparse_errors(scale * X) / scale**2, plain.sparse_errors(X), rtol=1e-3)


def test_small_changes_on_a_large_offset_are_learned(rng):
    shape = random_atoms(rng, 1, 8)
    X = 1e6 + 0.01 * rng.normal(size=(20_000, 1)) * shape + 1e-4 * rng.normal(size=(20_000, 8))
    assert KPCADictionary().update(X)[-1000:].mean() < 2 * 8 * 1e-4**2
