"""A stream that tracks the signal subspace."""

import numpy as np
import pytest

from minortrack import SignalTracker
from tests.core.applications.arrays import line, snapshots
from tests.service.helpers import failure


def test_a_stream_wider_than_max_dim_gives_the_librarys_results(new_stream):
    rng, stream, copy = (
        np.random.default_rng(0),
        new_stream(dim=5000, subspace="signal"),
        new_stream(),
    )
    shapes = rng.normal(size=(4, 5000))
    X = rng.normal(size=(300, 4)) * [27, 9, 3, 1] @ shapes + rng.normal(size=(300, 5000))
    tracker = SignalTracker()
    assert stream.push(X[:205])["residual"] == pytest.approx(tracker.update(X[:205]))
    copy.call(
        "PUT", "/snapshot", content=stream.call("GET", "/snapshot").content
    ).raise_for_status()
    assert copy.push(X[205:])["residual"] == pytest.approx(tracker.update(X[205:]))

    assert np.allclose(copy.get("/components")["components"], tracker.components_)
    assert min(copy.post("/direction-cosines", {"reference": shapes.tolist()})["cosines"]) > 0.99
    assert copy.get("/history")["cosines"]["sample"] == []
    assert failure(copy.call("GET", "/direction-cosines"))[1] == "not_enabled"
    assert failure(copy.call("PATCH", json={"dictionary": {"n_atoms": 8}}))[1] == "limit_exceeded"
    copy.call("PATCH", json={"tracker": {"memory": 500}}).raise_for_status()


def test_it_finds_directions_but_nothing_that_needs_a_covariance(new_stream):
    array = {"positions": line(200).tolist()}
    stream = new_stream(dim=200, dtype="complex", subspace="signal", array=array | {"every": 250})
    stream.push(snapshots(line(200), [63.2, 101.7], snr_db=0), dtype="complex128")
    for found in stream.post("/directions", array), stream.get("/bearings")["latest"]:
        assert found["azimuth_deg"] == pytest.approx([63.2, 101.7], abs=0.02)
    for path in "/laws", "/tones":
        assert failure(stream.call("GET", path))[1] == "not_enabled"


@pytest.mark.parametrize(
    "fields", [{"missing": "impute"}, {"tracker": {"scale": True}}, {"dim": 65537}], ids=str
)
def test_what_it_cannot_do_is_refused(new_stream, fields):
    response = new_stream().call("PUT", json={"dim": 8, "subspace": "signal"} | fields)
    assert failure(response) == (422, "invalid_config")
