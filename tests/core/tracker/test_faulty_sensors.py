"""Sensors stick, drop out and spike. With default settings, the answer stays right."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigvalsh

from minortrack import MinorTracker
from tests.core.tracker import naive
from tests.core.tracker.naive import SEPARATED, angles, gaussian, subspace_angle

X = gaussian(SEPARATED, 4000)
standardising = pytest.mark.parametrize("options", [{}, {"center": True, "scale": True}])
strides = pytest.mark.parametrize("stride", [1, 50])


def assert_exact(tracker, samples, memory=1000, **options):
    values, vectors = naive.minor_components(samples, len(tracker.components_), memory, **options)
    assert angles(tracker.components_, vectors).max() < 0.5
    assert_allclose(tracker.eigenvalues_, values, rtol=1e-3, atol=1e-13 * values[-1])


@standardising
@pytest.mark.parametrize("reading", [np.zeros(8), X[0]])
def test_a_stuck_input_does_not_age_the_model(reading, options):
    stuck = np.tile(reading, (800_000, 1))
    tracker = MinorTracker(**options).partial_fit(np.vstack([X[:2000], stuck, X[2000:]]))
    assert_exact(tracker, np.vstack([X[:2000], stuck[:100], X[2000:]]), **options)
    assert (tracker.n_stuck_, tracker.n_samples_seen_) == (799_900, 804_000)


@standardising
def test_a_stream_may_begin_with_silence(options):
    tracker = MinorTracker(**options)
    assert not tracker.update(np.zeros((5000, 8))).any()
    assert_exact(tracker.partial_fit(X), np.vstack([np.zeros((100, 8)), X]), **options)


def test_short_repeats_of_a_coarse_sensor_are_learned():
    coarse = np.round(gaussian([0.02, 0.1], 5000))
    assert (np.diff(coarse, axis=0) == 0).all(axis=1).mean() > 0.7
    assert_allclose(
        MinorTracker().partial_fit(coarse).covariance_, naive.statistics(coarse, 1000)[2]
    )


@strides
@pytest.mark.parametrize("dead", [[2], [1, 6]])
@pytest.mark.parametrize(("level", "options"), [(0, {}), (0.1, {"center": True, "scale": True})])
def test_dead_channels_are_minor_components_and_spoil_no_others(dead, level, options, stride):
    samples, live = X.copy(), np.setdiff1d(range(8), dead)
    samples[:, dead], samples[:, live] = level, gaussian(3.0 ** np.arange(len(live)), len(X))
    tracker = MinorTracker(len(dead) + 2, stride=stride, **options).partial_fit(samples)
    assert subspace_angle(tracker.components_[: len(dead)], np.eye(8)[dead]) < 1e-3
    values, vectors = naive.minor_components(samples[:, live], 2, **options)
    assert angles(tracker.components_[-2:, live], vectors).max() < 0.5
    assert_allclose(tracker.eigenvalues_, [0] * len(dead) + list(values), rtol=1e-3, atol=1e-15)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("dead", [[2], [1, 6]])
def test_channels_may_die_for_hundreds_of_memories_and_come_back(dead, center):
    live = np.setdiff1d(range(8), dead)
    r, samples = len(dead) + 2, np.full((400_000, 8), 3.7 * center)
    samples[:, live] = gaussian(2.0 ** np.arange(len(live)), len(samples))
    tracker = MinorTracker(r, memory=500, center=center).partial_fit(X).partial_fit(samples[:6100])
    for end in range(12_200, len(samples), 6100):
        recent = samples[end - 6100 : end]
        vectors = naive.minor_components(recent[:, live], 2, 500, center=center)[1]
        tracker.update(recent)
        assert subspace_angle(tracker.components_[:-2], np.eye(8)[dead]) < 0.5
        assert angles(tracker.components_[-2:, live], vectors).max() < 0.5
    vectors = naive.minor_components(np.vstack([recent, X]), r, 500, center=center)[1]
    assert angles(tracker.partial_fit(X).components_, vectors).max() < 0.5


@strides
@pytest.mark.parametrize("waking", [0, 1])
def test_when_one_dead_channel_wakes_the_other_is_found(waking, stride):
    samples = X.copy()
    samples[:2000, waking] = samples[:, 1 - waking] = 0
    assert (
        angles(
            MinorTracker(1, stride=stride).partial_fit(samples).components_, np.eye(8)[1 - waking]
        )
        < 1e-3
    )


@strides
@standardising
@pytest.mark.parametrize("method", ["wpast", "past"])
def test_a_duplicated_channel_is_a_minor_component(method, options, stride):
    samples = np.column_stack([X, X[:, 3]])
    tracker = MinorTracker(method=method, stride=stride, **options).partial_fit(samples)
    vectors = naive.minor_components(samples, 4, **options)[1]
    assert subspace_angle(tracker.components_, vectors) < 0.5
    if method == "wpast":
        assert angles(tracker.components_[0], np.eye(9)[3] - np.eye(9)[8]) < 1e-3
        assert_exact(tracker, samples, **options)


@strides
@standardising
@pytest.mark.parametrize("factor", [1e-100, 1e-80, 1e-12, 1e12, 1e80, 5e98])
def test_the_units_do_not_matter(factor, options, stride):
    plain, scaled = (MinorTracker(stride=stride, **options) for _ in range(2))
    power = 1 if options else factor**2
    assert_allclose(scaled.update(X * factor)[500:] / power, plain.update(X)[500:], rtol=1e-5)
    assert angles(scaled.components_, plain.components_).max() < 1e-4
    assert_allclose(scaled.eigenvalues_ / power, plain.eigenvalues_)


@strides
@pytest.mark.parametrize("dtype", [float, complex])
def test_channels_of_very_unlike_size(dtype, stride):
    samples = gaussian(SEPARATED, 3000, dtype) * [1, 1e-6, 1e5, 1e-3, 1e2, 1e-5, 1e4, 1e-1]
    values, vectors = naive.graded_components(samples, 4)
    tracker = MinorTracker(8, stride=stride).partial_fit(samples)
    assert angles(tracker.components_[:4], vectors).max() < 0.5
    assert_allclose(tracker.eigenvalues_[:4], values, rtol=1e-3)
    assert_allclose(tracker.exact_decomposition()[0][:4], values, rtol=1e-6)
    assert tracker.alignment().angles_deg.max() < 0.5


@pytest.mark.parametrize("scale", [False, True])
def test_a_large_offset_costs_no_accuracy(scale):
    tracker = MinorTracker(center=True, scale=scale).partial_fit(1e6 + 0.01 * X)
    assert_exact(tracker, 0.01 * X, center=True, scale=scale)
    assert tracker.n_spikes_ == 0


@standardising
@pytest.mark.parametrize(
    "rows", [[0], [3], [0, 1, 9], [12], [2000], range(2000, 2010), range(500, 4000, 100)]
)
@pytest.mark.parametrize("channels", [slice(None), 5])
def test_spikes_are_counted_and_leave_no_trace(rows, channels, options):
    spiky = X.copy()
    spiky[rows, channels] *= 1e9
    tracker = MinorTracker(**options).partial_fit(spiky)
    assert (tracker.n_spikes_, tracker.n_samples_seen_) == (len(rows), 4000)
    assert_exact(tracker, np.delete(X, rows, axis=0), **options)


def with_impulses(samples, share, size, seed):
    rng = np.random.default_rng(seed)
    is_hit = rng.random((len(samples), 1)) < share
    return samples + is_hit * size * samples.std() * rng.normal(size=samples.shape)


@standardising
@strides
@pytest.mark.parametrize(
    ("share", "size", "robust"), [(0.01, 100, False), (0.03, 1000, False), (0.01, 5, True)]
)
def test_impulses_do_not_spoil_the_components(share, size, robust, stride, options):
    for seed in range(20):
        clean = gaussian(SEPARATED, 4000, seed=seed)
        tracker = MinorTracker(robust=robust, stride=stride, **options)
        tracker.fit(with_impulses(clean, share, size, seed))
        expected = naive.minor_components(clean, 4, None, **options)[1]
        assert subspace_angle(tracker.exact_decomposition()[1][:4], expected) < 3


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 6, 24])
def test_samples_100_times_too_large_spoil_no_number_of_channels(n, dtype):
    for seed in range(30):
        clean = gaussian(np.geomspace(1, 16, n), 4000, dtype, seed=seed)
        is_hit = np.random.default_rng(seed).random(len(clean)) < 0.01
        is_hit[seed] = True
        found = MinorTracker(1).fit(clean * np.where(is_hit, 100, 1)[:, None]).covariance_
        ratios = eigvalsh(found, naive.statistics(clean[~is_hit], None)[2])
        assert_allclose(ratios, 1, atol=0.25)  # One whole impulse would add 2.5.


@pytest.mark.parametrize("n", [2, 3, 8])
def test_heavy_tails_and_a_flickering_sensor_keep_their_variance(n):
    rng = np.random.default_rng(n)
    samples = rng.standard_t(4, size=(50_000, n))
    samples[:, 0] = rng.random(len(samples)) < 0.005
    found = MinorTracker(1, center=True).fit(samples).covariance_
    assert_allclose(found.diagonal(), samples.var(axis=0), rtol=0.02)


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60j])
def test_a_robust_tracker_is_nearly_exact_on_ordinary_data_and_learns_a_change(unit):
    tracker, loud = MinorTracker(robust=True), 10 * gaussian(SEPARATED[::-1], 12_000, seed=1)
    for samples in unit * X, unit * loud:
        tracker.update(samples)
        values, vectors = naive.minor_components(samples, 4)
        assert angles(tracker.components_, vectors).max() < 1
        assert_allclose(tracker.eigenvalues_, values, rtol=0.02)


def test_fit_weighs_every_row_alike_and_later_updates_forget():
    tracker = MinorTracker().fit(X)
    assert_exact(tracker, X, memory=None)
    other = gaussian(SEPARATED[::-1], 20_000, seed=1)
    assert_exact(tracker.partial_fit(other), other)
    assert_exact(MinorTracker(memory=1000).fit(X), X)


def test_a_spike_is_scored_in_full():
    tracker = MinorTracker().partial_fit(X)
    assert tracker.update(1e9 * X[0]) == pytest.approx(1e18 * tracker.residuals(X[0]))


def test_a_spike_on_a_faint_channel_is_caught():
    samples = X * np.geomspace(1e-6, 1e5, 8)
    samples[2000, 0] = 1
    assert MinorTracker().partial_fit(samples).n_spikes_ == 1


def test_a_frozen_overflow_code_is_never_learned():
    tracker = MinorTracker().partial_fit(np.vstack([X, np.full((5000, 8), 9.9e37)]))
    assert_exact(tracker, X)


@standardising
@pytest.mark.parametrize("factor", [1e3, 1e9, 1e60])
def test_a_lasting_change_of_level_is_learned(factor, options):
    loud = factor * gaussian(SEPARATED, 4000, seed=1)
    tracker = MinorTracker(**options).partial_fit(np.vstack([X, loud]))
    assert tracker.n_spikes_ < np.log2(factor)
    assert angles(tracker.components_, naive.minor_components(loud, 4, **options)[1]).max() < 2


def test_the_first_steps_of_a_coarse_sensor_are_not_spikes():
    samples = X.copy()
    samples[:, 0] = 0.002 * X[:, 0] + np.round(0.3 * X[:, 1]) * (np.arange(len(X)) > 12)
    assert MinorTracker(center=True).partial_fit(samples).n_spikes_ == 0


def test_a_real_rig_has_no_spikes(data_dir):
    for path in data_dir.glob("skab/*/*.csv"):
        samples = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 9))
        assert MinorTracker(center=True).partial_fit(samples).n_spikes_ == 0


def test_heavy_tails_are_not_spikes():
    samples = np.random.default_rng(0).standard_t(4, size=(100_000, 8))
    assert MinorTracker().partial_fit(samples).n_spikes_ == 0


@pytest.mark.parametrize("n_samples", [1, 3, 11, 27])
def test_with_fewer_samples_than_channels_the_components_null_them_all(n_samples):
    samples = gaussian(np.geomspace(1, 10, 32), n_samples)
    tracker = MinorTracker().partial_fit(samples)
    assert not tracker.is_ready_
    assert tracker.residuals(samples).max() < 1e-6
    assert tracker.alignment().tied.all()


@pytest.mark.parametrize("n", [1, 2, 5])
def test_as_many_components_as_channels(n):
    samples = gaussian(2.0 ** np.arange(n), 2000)
    tracker = MinorTracker(n)
    assert_allclose(tracker.update(samples), (samples**2).sum(axis=1))
    assert_exact(tracker, samples)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.int64, np.float32])
def test_narrow_number_types_are_learned_in_double_precision(dtype):
    samples = (128 + 10 * X).astype(dtype)
    narrow, wide = (MinorTracker().partial_fit(rows) for rows in (samples, samples.astype(float)))
    assert_array_equal(narrow.components_, wide.components_)
    assert_exact(narrow, samples.astype(float))


def test_without_screening_every_sample_is_learned():
    samples = np.vstack([1e5 * X[:1], X, np.zeros((300, 8)), 1e3 * X[:1]])
    tracker = MinorTracker(screen=False).partial_fit(samples)
    assert_allclose(tracker.covariance_, naive.statistics(samples, 1000)[2])


@standardising
@pytest.mark.parametrize("n_relations", [1, 6])
def test_an_exact_relation_has_no_residual(n_relations, options):
    samples = np.column_stack([X, 2 * X[:, :n_relations] - X[:, -1:]])
    assert MinorTracker(1, **options).update(samples)[100:].max() < 1e-16  # rounding, squared
