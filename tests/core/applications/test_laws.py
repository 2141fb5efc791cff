import numpy as np
import pandas as pd
import pytest

from minortrack import MinorTracker, RunningCovariance
from minortrack.applications import MAX_LAW_CHANNELS, NotReadyError, find_laws, law_coverage
from tests.core.applications.networks import is_recovered, metered_network, misfit_of


def laws_in(X, names=None):
    """The laws of all the rows, each checked against them as it is printed."""
    laws = find_laws(RunningCovariance(memory=None, screen=False).fit(X), names)
    for law in laws:
        misfit, bound = misfit_of(law.equation, law.channels, X)
        assert misfit <= law.deviation * (1 + 1e-9) <= bound * (1 + 1e-9) <= 1.34 * law.deviation
        assert np.sqrt(np.mean(np.abs(law.residuals(X)) ** 2)) == pytest.approx(
            misfit, abs=0.01 * bound
        )
    return laws


def texts(laws):
    return [law.equation.partition(" ± ")[0] for law in laws]


def signals(k, n=2000, seed=0):
    return np.random.default_rng(seed).normal(size=(k, n))


def metered(*columns, noise=0.02):
    X = np.column_stack(columns)
    return X + noise * X.std(axis=0) * signals(X.shape[1], len(X), seed=99).T


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": 0},
        {"noise": 0.08},
        {"unequal": 10},
        {"sizes": 20},
        {"n": 100},
        {"inertia": 0.99},
        {"demand": 5},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_junctions", [5, 20])
def test_a_networks_balances_are_recovered(n_junctions, options):
    balances, X = metered_network(n_junctions, seed=n_junctions, **options)
    laws = laws_in(X)
    assert is_recovered(laws, balances)
    assert [law.constant for law in laws] == [0] * n_junctions


@pytest.mark.parametrize("options", [{}, {"center": True}, {"center": True, "scale": True}])
def test_a_trackers_settings_change_no_law(options):
    a, b, c, d = 100 + signals(4)
    X = np.c_[metered(a, b, a + b - 20, c, d), np.full(2000, 7.5)]
    laws = find_laws(MinorTracker(1, **options).fit(X))
    assert texts(laws) == ["x2 = x0 + x1 − 20", "x5 = 7.5"]
    assert [law.deviation for law in laws] == pytest.approx([0.04, 0], rel=0.05, abs=0)


def test_laws_read_as_a_person_writes_them():
    celsius, level, a, b, x = 20 + 5 * signals(5)
    names = ["celsius", "fahrenheit", "level", "pressure", "a", "b", "y", "x", "reading"]
    columns = celsius, 1.8 * celsius + 32, level, 101.3 + 9.81 * level, a, b, 3 * a - 2 * b
    assert texts(laws_in(metered(*columns, x, 1.015 * x, noise=0.001), names)) == [
        "fahrenheit = 1.8·celsius + 32",
        "pressure = 9.81·level + 101.3",
        "x = 0.9852·reading",
        "y = 3·a − 2·b",
    ]


def test_a_tight_law_is_not_lost_among_loose_ones():
    demand, a, b = signals(3)
    a, b = demand + 0.1 * a, 2 * demand + 0.1 * b
    tightest = min(laws_in(metered(a, b, a + b, noise=0.001)), key=lambda law: law.deviation)
    assert texts([tightest]) == ["x2 = x0 + x1"]


def test_a_term_below_the_noise_completes_a_balance():
    a, b, drip = signals(3)
    X = metered(a, b, 0.025 * drip, a + b + 0.025 * drip)
    assert texts(laws_in(X)) == ["x3 = x0 + x1 + x2"]


def test_complex_channels():
    a, b, c, noise = signals(4) + 1j * signals(4, seed=1)
    X = np.c_[a, b, c, 2j * a + (0.5 - 1.5j) * b + (3 + 1j) + 0.01 * noise]
    (law,) = laws_in(X)
    assert law.coefficients / law.coefficients[3] == pytest.approx(
        [-2j, -0.5 + 1.5j, 0, 1], abs=2e-3
    )
    assert law.constant / law.coefficients[3] == pytest.approx(3 + 1j, abs=5e-3)


@pytest.mark.parametrize(("n_rows", "n"), [(8, 4), (30, 13), (70, 60), (2000, 1), (2000, 100)])
def test_noise_has_no_laws(n_rows, n):
    for seed in range(3):
        X = 100 + signals(n_rows, n, seed) * np.geomspace(1e-3, 1e3, n)
        assert find_laws(MinorTracker().fit(X)) == []


def test_copies_and_constants():
    a, b = signals(2)
    ones = np.ones(2000)
    laws = laws_in(np.c_[0 * ones, a, a, b, -a, np.float32(7.3) * ones])
    assert texts(laws) == ["x1 = x2", "x1 = −x4", "x0 = 0", "x5 = 7.300000190734863"]
    assert texts(laws_in(np.full((10, 2), -1.5))) == ["x0 = −1.5", "x1 = −1.5"]


@pytest.mark.parametrize(("unit", "offset"), [(1e-20, 0), (1e20, 0), (1e-3, 1e9)])
def test_any_units(unit, offset):
    a, b = signals(2)
    (law,) = laws_in(metered(a, unit * b + offset, a + b))
    assert law.coefficients / law.coefficients[0] == pytest.approx([1, 1 / unit, -1], rel=0.01)


def test_dense_laws_are_all_found():
    X = metered(*(signals(12, 4, seed=1) @ signals(4)))
    found = np.array([law.coefficients for law in laws_in(X)])
    assert np.linalg.matrix_rank(found) == len(found) == 8


def test_laws_are_steady():
    _, X = metered_network(10, seed=3, n=12_000, unequal=3)
    tracker, seen = MinorTracker(center=True), set()
    for batch in np.split(X, 12):
        tracker.update(batch)
        seen.add(tuple(texts(find_laws(tracker))))
    assert len(seen) == 1


@pytest.mark.parametrize("name", ["d00.dat", "d00_te.dat"])
def test_tennessee_eastmans_pairs(data_dir, name):
    X = np.loadtxt(data_dir / "tep" / name)
    laws = laws_in(X.T if name == "d00.dat" else X)
    supports = [tuple(np.flatnonzero(law.coefficients) + 1) for law in laws]
    assert {(1, 44), (7, 13), (12, 48), (15, 49), (17, 52)} <= set(supports)


def test_coverage_says_where_a_meter_would_help():
    a, b, c, weather = signals(4)
    names = ["inflow", "a", "rest", "b", "c", "weather"]
    X = pd.DataFrame(metered(a + b + c, a, b + c, b, c, weather), columns=names)
    laws = find_laws(MinorTracker().fit(X))
    assert texts(laws) == ["inflow = a + rest", "rest = b + c"]
    assert laws[0].terms == {"inflow": 1, "a": -1, "rest": -1}
    assert law_coverage(laws) == (["weather"], [["inflow", "a"], ["b", "c"]])
    assert law_coverage([], names) == (names, [])


def test_refusals():
    with pytest.raises(NotReadyError, match="no samples"):
        find_laws(MinorTracker())
    with pytest.raises(NotReadyError, match="need 9"):
        find_laws(MinorTracker().fit(signals(6, 5)))
    with pytest.raises(ValueError, match="at most 256 channels"):
        find_laws(RunningCovariance().fit(signals(3, MAX_LAW_CHANNELS + 1)))
    with pytest.raises(ValueError, match="2 different names"):
        find_laws(MinorTracker().fit(signals(50, 2)), ["a", "a"])
    with pytest.raises(TypeError, match="ndarray"):
        find_laws(signals(50, 2))
