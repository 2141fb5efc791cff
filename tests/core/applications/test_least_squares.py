import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from minortrack.applications import (
    NotReadyError,
    NoUniqueSolutionError,
    TotalLeastSquares,
    least_squares_relation,
)
from tests.core.applications.arrays import TRACKER_SETTINGS, complex_noise, tracked

COEF = np.array([2.0, -1.0, 0.5])
SCALES = np.array([0.1, 0.4, 0.02, 0.3])


def noisy(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)) * [1, 3, 0.5] + [5, -2, 0]
    rows = np.column_stack([X, X @ COEF + 7]) + SCALES * rng.normal(size=(n, 4))
    return rows[:, :3], rows[:, 3]


def by_svd(X, y, scales=1.0, fit_intercept=True):
    rows = np.column_stack([X, y])
    mean = rows.mean(axis=0) * fit_intercept
    relation = np.linalg.svd((rows - mean) / scales, full_matrices=False)[2][-1].conj() / scales
    coef = -relation[:-1] / relation[-1]
    return [*coef, mean[-1] - mean[:-1] @ coef]


def solution(model):
    return [*model.coef_, model.intercept_]


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("scales", [np.ones(4), SCALES])
def test_streaming_matches_the_svd(scales, fit_intercept):
    X, y = noisy()
    model = TotalLeastSquares(scales, fit_intercept=fit_intercept).partial_fit(X[0], y[0])
    for start, end in (1, 10), (10, 777), (777, 1000):
        model.partial_fit(X[start:end], y[start:end])
        assert_allclose(solution(model), by_svd(X[:end], y[:end], scales, fit_intercept), 1e-8)
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_every_row_counts_however_unusual():
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy(size=(3000, 3))
    X[2], X[500] = 1e5, -3e4
    y = X @ COEF + rng.normal(size=3000)
    X[1000:1500], y[1000:1500] = X[1000], y[1000]
    assert_allclose(solution(TotalLeastSquares().fit(X, y)), by_svd(X, y), 1e-6)


def test_unlike_units_and_large_offsets():
    X, y = noisy()
    units = np.array([1e-8, 1, 1e7, 1e3])
    model = TotalLeastSquares(SCALES * units).fit((X + 1e6) * units[:3], y * units[3])
    assert_allclose(model.coef_ * units[:3] / units[3], by_svd(X, y, SCALES)[:3], 1e-8)


def test_complex_samples():
    rng = np.random.default_rng(0)
    X = complex_noise(rng, 300, 2)
    y = X @ [1 + 2j, -1j] + 3j + 0.2 * complex_noise(rng, 300)
    assert_allclose(solution(TotalLeastSquares().fit(X, y)), by_svd(X, y), 1e-9)
    assert_allclose(solution(TotalLeastSquares().fit(X.real, y)), by_svd(X.real, y), 1e-9)


def test_exact_inputs_give_ordinary_least_squares():
    X, y = noisy()
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    assert_allclose(solution(TotalLeastSquares([0, 0, 0, 1]).fit(X, y)), expected, 1e-8)


def test_exact_fits():
    X = noisy()[0]
    assert_allclose(solution(TotalLeastSquares().fit(X[:4], X[:4] @ COEF + 7)), [*COEF, 7], 1e-9)
    assert_allclose(
        solution(TotalLeastSquares().fit(X, np.full(1000, 7))), [0, 0, 0, 7], atol=1e-12
    )


def test_standard_errors_match_the_scatter_of_repeated_fits():
    models = [TotalLeastSquares(SCALES).fit(*noisy(300, seed)) for seed in range(300)]
    scatter = np.sqrt(np.mean([(model.coef_ - COEF) ** 2 for model in models], axis=0))
    assert_allclose(np.mean([model.standard_errors_ for model in models], axis=0), scatter, 0.12)


def test_memory_follows_a_change():
    X, y = noisy(4000)
    model = TotalLeastSquares(SCALES, memory=200).fit(X, y).partial_fit(X, -y)
    assert_allclose(model.coef_, -COEF, atol=0.1)


x, z = np.random.default_rng(0).normal(size=(2, 200))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.c_[x, 2 * x], z),
        (np.c_[x, 3 * x + 1], x),
        (np.c_[x, np.full(200, 0.1)], z),
        ([[1], [-1], [0], [0]], [0, 0, 1, -1]),  # every line through the centre fits alike
        ([[1], [-1], [0], [0]], [0, 0, 5, -5]),  # the best line is upright
    ],
)
def test_no_unique_solution_is_said(X, y):
    model = TotalLeastSquares().fit(X, y)
    with pytest.raises(NoUniqueSolutionError, match="no unique solution"):
        model.predict(X)


def test_refused_batches_leave_the_model_alone():
    X, y = noisy()
    model = TotalLeastSquares().partial_fit(X[:2], y[:2])
    with pytest.raises(NotReadyError, match="needs 4 sample"):
        model.predict(X)
    for bad_X, bad_y, message in [
        (X, y[1:], "y has 999"),
        (X, y * np.nan, "in y, row 0"),
        (X, np.c_[y, y], "1d array"),
        (X[:, :2], y, "2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(bad_X, bad_y)
    assert_allclose(solution(model.partial_fit(X[2:], y[2:])), by_svd(X, y), 1e-9)


@pytest.mark.parametrize(
    "scales", [[1, 1, 1], [0] * 4, [1, 1, 1, -1], [1, 1, np.nan, 1], list("abcd")]
)
def test_bad_noise_scales_are_refused(scales):
    with pytest.raises(ValueError, match="noise_scales"):
        TotalLeastSquares(scales).fit(*noisy())


@pytest.mark.parametrize("settings", TRACKER_SETTINGS)
def test_any_tracker_gives_the_relation_in_physical_units(settings):
    X, y = noisy()
    tracker = tracked(np.insert(X, 1, y, axis=1), **settings)
    relation = least_squares_relation(tracker, 1, SCALES[[0, 3, 1, 2]])
    expected = by_svd(X, y, SCALES, settings.get("center", False))
    assert_allclose([*relation.coef, relation.intercept], expected, 1e-8)
    if settings.get("center"):
        assert relation.noise_variance == pytest.approx(1, abs=0.1)
    with pytest.raises(ValueError, match="target"):
        least_squares_relation(tracker, 4)


# Employment, then six inputs: J. W. Longley, Journal of the American Statistical Association 62
# (1967), in the public domain. It and NIST's certified values are as statsmodels 0.15 has them.
LONGLEY = [
    [60323, 83, 234289, 2356, 1590, 107608, 1947],
    [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
    [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
    [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
    [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
    [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
    [64989, 99, 365385, 1870, 3547, 115094, 1953],
    [63761, 100, 363112, 3578, 3350, 116219, 1954],
    [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
    [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
    [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
    [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
    [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
    [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
    [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
    [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
]
CERTIFIED = [  # Each input's coefficient, and its standard error.
    (15.0618722713733, 84.9149257747669),
    (-0.358191792925910e-01, 0.334910077722432e-01),
    (-2.02022980381683, 0.488399681651699),
    (-1.03322686717359, 0.214274163161675),
    (-0.511041056535807e-01, 0.226073200069370),
    (1829.15146461355, 455.478499142212),
]


def test_longleys_data_give_nists_certified_values():
    rows = np.array(LONGLEY)
    model = TotalLeastSquares([0] * 6 + [1]).fit(rows[:, 1:], rows[:, 0])
    assert_allclose(np.transpose([model.coef_, model.standard_errors_]), CERTIFIED, rtol=1e-9)
    assert model.intercept_ == pytest.approx(-3482258.63459582, rel=1e-9)


def test_standard_errors_cover_as_students_law_says():
    models = [TotalLeastSquares(SCALES).fit(*noisy(12, seed)) for seed in range(600)]
    ratios = [abs(model.coef_ - COEF) / model.standard_errors_ for model in models]
    assert np.mean(np.less(ratios, t.ppf(0.975, 12 - len(COEF) - 1))) == pytest.approx(
        0.95, abs=0.025
    )
