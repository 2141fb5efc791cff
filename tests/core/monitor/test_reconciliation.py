import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from minortrack import Monitor
from minortrack.covariance import CentredMoments
from minortrack.monitor.reconciliation import reconcile
from tests.core.applications.networks import true_flows

# Six pipes join four nodes pairwise, so the balances tell every meter from every other.
BALANCES = np.array([[1, 0, 0, -1, -1, 0], [0, 1, 0, 1, 0, -1], [0, 0, 1, 0, 1, 1]])


def moments(mean, covariance):
    return CentredMoments(mean, covariance, 1e-13 * covariance.diagonal().real, 4000)


class Plant:
    def __init__(self, balances=BALANCES, turn=1, **options):
        rng = np.random.default_rng(0)
        flows = true_flows(balances, rng, n=6000, **options)
        if turn != 1:
            flows = (flows + 1j * flows[::-1]) * turn ** np.arange(flows.shape[1])
        self.spread = flows.std(axis=0)
        noise = rng.normal(size=flows.shape)
        noise = noise if turn == 1 else (noise + 1j * noise[::-1]) / np.sqrt(2)
        readings = flows + 0.02 * self.spread * noise
        self.mean, self.covariance = readings[:4000].mean(axis=0), np.cov(readings[:4000].T)
        self.truth, self.rows = flows[4000:], readings[4000:]

    def reconciled(self):
        given = self.rows.copy()
        result = reconcile(self.rows, moments(self.mean, self.covariance))
        np.testing.assert_array_equal(self.rows, given)
        return result


@pytest.mark.parametrize("options", [{}, {"inertia": 0.99}, {"turn": 1j}], ids=str)
def test_healthy_rows_stay_bit_for_bit(options):
    plant = Plant(**options)
    np.testing.assert_array_equal(plant.reconciled(), plant.rows)


@pytest.mark.parametrize("turn", [1, np.exp(1j)])
def test_gaps_get_their_conditional_mean(turn):
    plant = Plant(turn=turn)
    rows, R, mean = plant.rows[:50], plant.covariance, plant.mean
    rows[np.random.default_rng(1).random(rows.shape) < 0.3] = np.nan
    rows[7] = np.nan
    for row, got in zip(rows, plant.reconciled(), strict=False):
        gap = np.isnan(row)
        weights = np.linalg.solve(R[np.ix_(~gap, ~gap)], (row - mean)[~gap])
        assert got[gap] == pytest.approx(mean[gap] + R[np.ix_(gap, ~gap)] @ weights, abs=1e-7)
        np.testing.assert_array_equal(got[~gap], row[~gap])


@pytest.mark.parametrize("turn", [1, np.exp(1j)])
@pytest.mark.parametrize("length", [1, 40, 1500])
@pytest.mark.parametrize("meter", range(6))
def test_a_bias_of_three_deviations_is_corrected(meter, length, turn):
    plant, fault = Plant(turn=turn), (slice(500, 500 + length), meter)
    plant.rows[fault] -= 3 * plant.spread[meter] * turn
    result = plant.reconciled()
    assert np.sqrt(np.mean(np.abs(result - plant.truth)[fault] ** 2)) < 0.1 * plant.spread[meter]
    result[:, meter] = plant.rows[:, meter]
    np.testing.assert_array_equal(result, plant.rows)


@pytest.mark.parametrize("meter", range(6))
def test_a_run_proves_a_bias_of_three_times_the_noise(meter):
    plant, fault = Plant(), (slice(500, None), meter)
    noise = 0.02 * plant.spread[meter]
    plant.rows[fault] += 3 * noise
    result = plant.reconciled()
    assert abs((result - plant.truth)[fault].mean()) < 0.1 * noise
    assert set(np.nonzero(result != plant.rows)[1]) == {meter}
    np.testing.assert_array_equal(result[:490], plant.rows[:490])


def test_a_wild_value_fills_no_gap():
    plant = Plant()
    plant.rows[100, 0], plant.rows[100, 5] = 1e100, np.nan
    result = plant.reconciled()
    assert result[100] == pytest.approx(plant.truth[100], abs=0.2)
    np.testing.assert_array_equal(result[101:], plant.rows[101:])


@pytest.mark.parametrize("inertia", [0, 0.99])
def test_meters_that_cannot_be_told_apart_are_left_alone(inertia):
    plant = Plant(np.array([[1, 1, -1]]), inertia=inertia)
    plant.rows[500:, 0] += 0.5 * plant.spread[0]
    np.testing.assert_array_equal(plant.reconciled(), plant.rows)


def test_a_leak_is_no_sensors_fault():
    plant = Plant(np.delete(BALANCES, 2, axis=1))  # the third junction has no pipe to the outside
    plant.rows[500:, [1, 4]] += 1
    np.testing.assert_array_equal(plant.reconciled(), plant.rows)


def test_a_channel_that_no_other_predicts_keeps_its_values():
    rows = np.array([[50, 7.5], [0.1, 8], [np.nan, np.nan]])
    result = reconcile(rows, moments(np.array([0, 7.5]), np.diag([1.0, 0])))
    np.testing.assert_array_equal(result, [[50, 7.5], [0.1, 8], [0, 7.5]])


@pytest.mark.parametrize("lags", [0, 2])
def test_a_monitor_corrects_a_bias_that_it_has_since_learned(lags):
    plant, monitor = Plant(), Monitor(lags=lags)
    plant.rows[700:, 3] += 3 * plant.spread[3]
    with pytest.raises(NotFittedError, match="warming up"):
        monitor.fit(plant.rows[:10]).reconcile(plant.rows)
    assert monitor.update(plant.rows[10:]).events[0].outcome == "persisted"
    plant.rows[::50, 0] = np.nan
    result = monitor.reconcile(plant.rows)
    assert (np.abs(result - plant.truth).max(axis=0) < 0.2 * plant.spread).all()
    assert np.argwhere(result[:, 1:] != plant.rows[:, 1:]).tolist() == [
        [row, 2] for row in range(700, 2000)
    ]


def test_a_channel_that_the_warm_up_lacked_keeps_its_gaps():
    rows = np.c_[Plant().rows, np.full(2000, np.nan)]
    rows[-1, -1] = 3
    np.testing.assert_array_equal(Monitor(missing="impute").fit(rows).reconcile(rows), rows)
