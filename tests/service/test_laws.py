import numpy as np
import pytest

from minortrack import Monitor
from minortrack_client import Client
from tests.service.helpers import failure, plant

NAMES = ["a", "b", "sum", "free"]


def test_a_streams_laws_and_what_they_check(new_stream):
    stream = new_stream(dim=5, channels=[*NAMES, "setpoint"])
    assert failure(stream.call("GET", "/laws")) == (409, "not_ready")
    stream.push(np.c_[plant(1000), np.full(1000, 7.5)])
    assert stream.get("/laws") == {
        "n_samples": 1000,
        "laws": [
            {
                "terms": {"sum": 1, "a": -1, "b": -1},
                "constant": 5,
                "deviation": pytest.approx(0.01 * np.sqrt(3), rel=0.1),
                "equation": "sum = a + b + 5 ± 0.02",
            },
            {
                "terms": {"setpoint": 1},
                "constant": 7.5,
                "deviation": 0,
                "equation": "setpoint = 7.5",
            },
        ],
        "unchecked": ["free"],
        "indistinguishable": [["a", "b", "sum"]],
    }


def test_a_window_has_the_laws_of_one_moment(new_stream):
    stream = new_stream(dim=4, channels=NAMES, window=3)
    stream.push(plant(1000))
    assert [law["equation"] for law in stream.get("/laws")["laws"]] == ["sum = a + b + 5 ± 0.02"]


def test_the_client_gives_complex_numbers(new_stream):
    stream, rows = new_stream(dim=2, dtype="complex"), plant(1000)
    stream.push(np.c_[rows[:, 0] + rows[:, 1], 2j * rows[:, 2]], dtype="complex128")
    with Client(stream.server.url) as client:
        (law,) = client.laws(stream.name).laws
    assert (law.terms, law.constant) == ({"x1": 1, "x0": -2j}, 10j)


def test_too_many_channels_are_refused(new_stream):
    response = new_stream(dim=257, dictionary=None).call("GET", "/laws")
    assert failure(response)[1] == "limit_exceeded"
    assert "at most 256 channels" in response.text


@pytest.mark.parametrize("config", [{"monitor": {}}, {"monitor": {}, "window": 2}, {}], ids=str)
def test_reconciling_fills_gaps_and_replaces_a_faulty_sensor(new_stream, config):
    truth = plant(1200)
    truth[:, 3] = truth[:, 0] - truth[:, 1] + 0.01 * truth[:, 3]
    rows = truth[1000:].copy()
    rows[100:, 2] += 3
    rows[5, 0] = np.nan
    stream = new_stream(dim=4, **config)
    assert failure(stream.call("POST", "/reconcile", json=[[1, 2, 3, 4]])) == (409, "not_ready")
    stream.push(truth[:1000])
    with Client(stream.server.url) as client:
        found = client.reconcile(stream.name, rows)
    assert found.n_samples == stream.get()["n_samples"] == 1000
    assert found.rows == pytest.approx(truth[1000:], abs=0.1)
    assert (found.rows != rows).sum(axis=0).tolist() == [1, 0, 100, 0]
    if config == {"monitor": {}}:
        assert found.rows == pytest.approx(Monitor().fit(truth[:1000]).reconcile(rows), abs=1e-12)
