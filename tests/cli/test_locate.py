"""A radio's recordings, in each of their forms, and bearings over time."""

import json

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from tests.core.applications.arrays import complex_noise, ring, turn, waves
from tests.core.applications.test_locate import SQUARE, hiss, record

RING, CARRIER, RATE = ring(5, 0.42), 433e6, 10_000
TUNED = "--frequency", CARRIER, "--sample-rate", RATE
PARTS = {"cu8": ("u1", 127.5), "ci8": ("i1", 0), "ci16": ("<i2", 0), "cf32": ("<f4", 0)}


def heard(*paths, n=6000):
    """Sources at a tenth of full scale, on top of a receiver's offset."""
    rng = np.random.default_rng(0)
    signal = sum(complex_noise(rng, n, 1) * waves(RING, path) for path in paths)
    return 0.1 * (signal + 0.3 * complex_noise(rng, n, 5)) + 0.05


X = heard(70, 200)


@pytest.fixture
def locate(run, tmp_path):
    np.savetxt(tmp_path / "ring.csv", RING * 299_792_458 / CARRIER, delimiter=",")
    return lambda name, *options, **expected: run(
        "locate", tmp_path / name, "--positions", tmp_path / "ring.csv", *options, **expected
    )


def write_raw(path, kind, samples=X):
    part, middle = PARTS[kind]
    values = np.ascontiguousarray(samples).view(float)
    if kind != "cf32":
        values = np.rint(values * 2 ** (8 * np.dtype(part).itemsize - 1) + middle)
    values.astype(part).tofile(path)


def assert_both_found(result):
    assert_allclose(result.json["azimuth_deg"], [70, 200], atol=0.5)
    assert not result.json["moving"]
    assert_allclose(result.json["power"], [0.01, 0.01], rtol=0.1)


@pytest.mark.parametrize("kind", PARTS)
def test_bare_samples(locate, tmp_path, kind):
    write_raw(tmp_path / "a.bin", kind)
    assert_both_found(locate("a.bin", "--raw", kind, *TUNED, "--json"))
    assert "--raw" in locate("a.bin", *TUNED, status=3).err


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf-data"])
def test_sigmf_gives_its_rate_and_its_carrier(locate, tmp_path, name):
    write_raw(tmp_path / "a.sigmf-data", "ci16")
    fields = {"datatype": "ci16_le", "num_channels": 5, "sample_rate": RATE, "version": "1.2.0"}
    meta = {"global": {f"core:{key}": value for key, value in fields.items()}, "annotations": []}
    meta["captures"] = [{"core:sample_start": 0, "core:frequency": CARRIER}]
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    result = locate(name, "--json")
    assert_both_found(result)
    assert result.json["tracks"][0]["time"][-1] == pytest.approx(0.595)
    (tmp_path / "a.sigmf-data").unlink()
    locate("a.sigmf-meta", status=3)


@pytest.mark.parametrize("name", ["neighbours.csv", "blocks.csv", "a.wav"])
def test_i_and_q_as_columns_or_audio(locate, run, tmp_path, name):
    soundfile.write(tmp_path / "a.wav", X.view(float), RATE)
    for layout, values, names in [
        ("neighbours", X.view(float), [f"{part}{k}" for k in range(5) for part in "IQ"]),
        ("blocks", np.c_[X.imag, X.real], [f"a{k}_{p}" for p in ("im", "re") for k in range(5)]),
    ]:
        table, header = np.c_[np.arange(len(X)) / RATE, values], ",".join(["time", *names])
        np.savetxt(tmp_path / f"{layout}.csv", table, "%.5f", ",", header=header, comments="")
    assert_both_found(locate(name, "--iq", *TUNED, "--json"))
    assert "--iq" in locate(name, *TUNED, status=3).err
    assert "--iq" in run("analyze", tmp_path / name, "--no-monitor").out
    assert "--iq" not in run("analyze", tmp_path / name, "--iq", "--no-monitor").out
    assert "9 columns" in locate(name, "--iq", "--exclude", "3", *TUNED, status=3).err


def test_a_moving_source_is_one_track_and_is_plotted(locate, tmp_path):
    path = np.linspace(330, 400, 6000)
    np.save(tmp_path / "a.npy", heard(path))
    options = *TUNED, "--elevation", 0, "--every", 0.01
    result = locate("a.npy", *options, "--json").json
    (track,) = result["tracks"]
    assert (result["moving"], result["azimuth_deg"]) == (True, [pytest.approx(40, abs=2)])
    assert track["sample"] == [*range(50, 6000, 100)]
    assert turn(track["azimuth_deg"], path[track["sample"]]).max() < 2
    assert "1 track" in locate("a.npy", *options, "--plot", tmp_path / "a.svg").out
    assert "azimuth" in (tmp_path / "a.svg").read_text()
    assert "--frequency" in locate("a.npy", status=2).err
    assert "--every" in locate("a.npy", *TUNED, "--every", 1e-4, status=1).err


def test_a_reference_recording_calibrates_the_channels(locate, tmp_path):
    gains = np.exp(1j * np.arange(5) ** 2)
    np.save(tmp_path / "a.npy", gains * X)
    np.save(tmp_path / "known.npy", gains * heard(10))
    assert_both_found(locate("a.npy", *TUNED, "--reference", tmp_path / "known.npy", 10, "--json"))


def test_sound_has_bearings_over_time_too(run, tmp_path):
    sound = np.vstack([record(hiss(1, 16_000), SQUARE, azimuth) for azimuth in (40, 220)])
    soundfile.write(tmp_path / "a.wav", sound / 8, 16_000)
    np.savetxt(tmp_path / "mics.csv", SQUARE, delimiter=",")
    arguments = tmp_path / "a.wav", "--positions", tmp_path / "mics.csv", "--every", 0.5, "--json"
    result = run("locate", *arguments).json
    assert [track["time"] for track in result["tracks"]] == [[0.25, 0.75], [1.25, 1.75]]
    assert_allclose([t["azimuth_deg"] for t in result["tracks"]], [[40, 40], [220, 220]], atol=1)
    assert not result["input"]["notes"]


def test_a_source_that_circles_a_square_is_followed(run, tmp_path):
    rng, square, path = np.random.default_rng(0), ring(4, 0.3), np.linspace(0, 200, 20_000)
    signal = complex_noise(rng, 20_000, 1) * waves(square, path, 30)
    np.save(tmp_path / "a.npy", signal + 0.1 * complex_noise(rng, 20_000, 4))
    np.savetxt(tmp_path / "square.csv", square * 299_792_458 / CARRIER, delimiter=",")
    arguments = tmp_path / "a.npy", "--positions", tmp_path / "square.csv", *TUNED, "--json"
    assert run("locate", *arguments).json["azimuth_deg"] == [pytest.approx(199, abs=2)]
