import numpy as np
import pytest

from minortrack.applications import mvdr_weights
from minortrack.tracker import MinorTracker
from minortrack_client import wire
from tests.service.helpers import failure, plant

LINE = [[k / 2, 0] for k in range(6)]


def steering(azimuth_deg):
    return np.exp(1j * np.pi * np.arange(6) * np.cos(np.radians(azimuth_deg)))


def test_an_array_finds_two_sources_and_listens_to_one(new_stream):
    rng = np.random.default_rng(0)
    signals, noise = (rng.normal(size=(1000, 2 * n)).view(complex) for n in (2, 6))
    stream = new_stream(dim=6, dtype="complex")
    rows = signals @ [steering(50), steering(110)] + 0.1 * noise
    stream.push(rows, dtype="complex128")
    found = stream.post("/directions", {"positions": LINE})
    assert found["azimuth_deg"] == pytest.approx([50, 110], abs=0.2)
    weights = stream.post("/beamformer", {"positions": LINE, "azimuth_deg": 50})["weights"]
    assert wire.from_pairs(weights) == pytest.approx(
        mvdr_weights(MinorTracker().partial_fit(rows), LINE, 50)
    )
    for bad in ({"positions": LINE, "n_sources": 6}, {"positions": LINE[:3]}, {"positions": [[]]}):
        assert failure(stream.call("POST", "/directions", json=bad)) == (422, "invalid_request")


def test_one_channel_gives_tones_and_a_cleaner_signal(new_stream):
    clean = np.sin(2 * np.pi * 57.3 * np.arange(6000) / 1000)
    noisy = clean + np.random.default_rng(0).normal(scale=0.3, size=6000)
    stream = new_stream(dim=1, window=32, dictionary={"n_atoms": 8, "sparsity": 2})
    stream.push(noisy)
    tones = stream.get("/tones", sample_rate=1000, n_tones=1)
    assert tones["frequencies"] == pytest.approx([57.3], abs=0.1)
    denoised = np.ravel(stream.post("/denoise", noisy[:500].tolist())["signal"])
    assert np.std(denoised - clean[:500]) < 0.15


def test_regression_by_channel_name(new_stream):
    stream = new_stream(dim=4, channels=["a", "b", "sum", "c"], tracker={"center": True})
    stream.push(plant(2000))
    fit = stream.post("/regression", {"target": "sum"})
    assert (fit["target"], fit["channels"]) == ("sum", ["a", "b", "c"])
    assert [*fit["coef"], fit["intercept"]] == pytest.approx([1, 1, 0, 5], abs=0.03)
    assert failure(stream.call("POST", "/regression", json={"target": "d"}))[0] == 422


def test_regression_goes_through_the_origin_only_when_asked(new_stream):
    stream = new_stream(dim=3)
    stream.push(plant(2000)[:, :3] - [0, 0, 5])
    refused = stream.call("POST", "/regression", json={})
    assert failure(refused) == (409, "not_enabled")
    assert "center" in refused.text
    fit = stream.post("/regression", {"fit_intercept": False})
    assert [*fit["coef"], fit["intercept"]] == pytest.approx([1, 1, 0], abs=0.01)
