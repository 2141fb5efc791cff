"""A stream that knows its array."""

import numpy as np
import pytest

from minortrack import MinorTracker
from minortrack.applications import music
from minortrack_client import Client, ServiceError
from tests.core.applications.arrays import complex_noise, line, ring, snapshots, turn, waves
from tests.server import Server
from tests.service.helpers import Remote, cut, exchange, failure, receive

LINE = line(8).tolist()
COMPLEX = {"dim": 8, "dtype": "complex", "dictionary": None}
CONFIG = COMPLEX | {"tracker": {"memory": 50}, "array": {"positions": LINE, "every": 50}}
PATHS = np.linspace([50, 120], [70, 110], 2000).T


def moving(positions, paths, seed=0):
    rng, n = np.random.default_rng(seed), len(paths[0])
    signal = sum(complex_noise(rng, n, 1) * waves(positions, path) for path in paths)
    return signal + 0.5 * complex_noise(rng, n, len(positions))


X = moving(LINE, PATHS)


def push(stream, rows):
    return stream.push(rows, dtype="complex128")


def untimed(report):
    return [track | {"time": None} for track in report["tracks"]]


def test_each_source_is_one_track_in_the_history_and_to_subscribers(new_stream):
    stream = new_stream(**CONFIG)
    assert (stream.get("/bearings")["latest"], stream.get("/bearings")["tracks"]) == (None, [])
    with stream.socket("/subscribe", results=False) as subscriber:
        push(stream, X)
        messages = [receive(subscriber) for _ in range(40)]
    report = stream.get("/bearings")
    assert messages[-1] == {"type": "bearings", **report["latest"]}
    expected = music(MinorTracker(memory=50).fit(X), LINE)
    assert report["latest"]["azimuth_deg"] == pytest.approx(expected.azimuth_deg)
    assert report["ambiguity"] == expected.ambiguity
    for i, (track, path) in enumerate(zip(report["tracks"], PATHS, strict=True)):
        assert (track["id"], track["active"], track["elevation_deg"]) == (i, True, None)
        assert track["sample"] == [*range(49, 2000, 50)] == [look["sample"] for look in messages]
        assert track["azimuth_deg"] == [look["azimuth_deg"][i] for look in messages]
        assert turn(track["azimuth_deg"], path[track["sample"]]).max() < 1.5
        assert np.mean(track["power"]) == pytest.approx(1, abs=0.1)
    assert stream.get("/bearings", last=100)["tracks"][0]["sample"] == [1949, 1999]
    part = stream.get("/bearings", start=100, end=400, points=2)
    assert part["tracks"][1]["sample"] == [149, 399]


def test_framing_restarts_and_snapshots_change_nothing(new_stream, tmp_path):
    whole = new_stream(**CONFIG)
    push(whole, X)
    with Server(tmp_path) as server:
        stream = Remote(server, "cut", **CONFIG)
        for piece in cut(X[:1230], 40):
            push(stream, piece)
        server.kill()
    with Server(tmp_path) as server:
        stream, copy = Remote(server, "cut"), Remote(server, "copy")
        saved = stream.call("GET", "/snapshot").content
        copy.call("PUT", "/snapshot", content=saved).raise_for_status()
        assert copy.get("/bearings") == stream.get("/bearings")
        push(copy, X[1230:])
        assert untimed(copy.get("/bearings")) == untimed(whole.get("/bearings"))
        assert copy.models() == whole.models()


def test_a_track_ends_with_its_source_and_has_the_sensors_times(new_stream, server):
    positions = ring(8, 0.6)
    stream = new_stream(**CONFIG | {"array": {"positions": positions.tolist()}})
    assert stream.get()["config"]["array"]["every"] == 25
    rows = np.vstack([snapshots(positions, [300], 40, snr_db=5), snapshots(positions, [], n=1000)])
    rows[500:] *= 10 ** (15 / 20)
    with Client(server.url) as client:
        client.push(stream.name, rows, times=1e9 + np.arange(1500))
        report = client.bearings(stream.name)
    (track,) = report.tracks
    assert (track.active, len(report.latest.track), report.latest.sample) == (False, 0, 1499)
    assert (track.time == 1e9 + track.sample).all()
    assert np.median(track.elevation_deg) == pytest.approx(40, abs=1)


def test_an_array_can_be_added_changed_and_removed(new_stream):
    stream = new_stream(**CONFIG | {"array": None})
    push(stream, X[:500])
    assert failure(stream.call("GET", "/bearings")) == (409, "not_enabled")
    for array, rows in (CONFIG["array"], X[500:600]), ({"every": 100}, X[600:800]):
        stream.call("PATCH", json={"array": array}).raise_for_status()
        push(stream, rows)
    tracks = [(t["id"], t["active"], t["sample"]) for t in stream.get("/bearings")["tracks"]]
    assert tracks[::2] == [(0, False, [549, 599]), (2, True, [699, 799])]
    stream.post("/reset")
    push(stream, np.zeros((100, 8), complex))
    assert stream.get("/bearings")["latest"]["azimuth_deg"] == []
    stream.call("PATCH", json={"array": None}).raise_for_status()
    assert failure(stream.call("GET", "/bearings")) == (409, "not_enabled")


@pytest.mark.parametrize(
    ("dtype", "part", "middle"),
    [("cu8", "u1", 127.5), ("ci8", "i1", 0), ("ci16", "<i2", 0), ("cf32", "<f4", 0)],
)
def test_a_radios_integers_are_complex_samples(new_stream, dtype, part, middle):
    counts = np.rint(20 * X[:200].view(float) + middle).astype(part)
    raw, plain = new_stream(**CONFIG), new_stream(**CONFIG)
    timed = np.zeros(100, [("time", "<f8"), ("values", part, 16)])
    timed["time"], timed["values"] = 1e9, counts[100:]
    with raw.socket(dtype=dtype) as socket:
        assert exchange(socket, counts[:100])["count"] == 100
        assert exchange(socket, counts.ravel()[:15])["error"]["code"] == "partial_row"
    raw.push(timed, dtype=dtype, timed=True)
    push(plain, (counts.astype(float) - middle).view(complex))
    assert raw.models() == plain.models()


def test_a_measured_calibration_serves_the_bearings(new_stream, server):
    gains, stream = np.exp(1j * np.arange(8) ** 2), new_stream(**CONFIG).name
    with Client(server.url) as client:
        client.push(stream, gains * snapshots(LINE, 90))
        measured = client.calibration(stream, LINE, 90).calibration
        client.configure(stream, array={"calibration": measured, "elevation_deg": 0})
        client.push(stream, gains * snapshots(LINE, 60, n=2000))
        assert client.bearings(stream).latest.azimuth_deg == pytest.approx([60], abs=0.2)
        found = client.directions(stream, LINE, calibration=measured)
    assert found.azimuth_deg == pytest.approx([60], abs=0.2)


@pytest.mark.parametrize(
    ("config", "array", "words"),
    [
        ({"dtype": "real"}, {}, "complex"),
        ({"window": 2}, {}, "window"),
        ({"dim": 7}, {}, "8 positions"),
        ({}, {"n_sources": 8}, "more sensors"),
        ({}, {"every": 0}, "every"),
        ({}, {"positions": ring(8, 100).tolist()}, "wavelengths"),
        ({}, {"positions": ring(8, 1).tolist(), "subarray": 4}, "evenly spaced"),
    ],
)
def test_a_bad_array_is_refused_when_the_stream_is_made(server, config, array, words):
    body = COMPLEX | config | {"array": {"positions": LINE} | array}
    response = Remote(server, "bad-array").call("PUT", json=body)
    assert response.status_code == 422
    assert words in response.json()["error"]["message"]


def test_the_smear_of_loud_moving_sources_makes_no_track(new_stream):
    rng, positions = np.random.default_rng(0), ring(6, 0.5)
    paths = np.add.outer([40, 170], np.arange(3000) / 50)
    rows = sum(complex_noise(rng, 3000, 1) * waves(positions, path, 20) for path in paths)
    stream = new_stream(**CONFIG | {"dim": 6, "array": {"positions": positions.tolist()}})
    push(stream, rows + 0.05 * complex_noise(rng, 3000, 6))
    tracks = stream.get("/bearings", start=500)["tracks"]
    assert [len(track["sample"]) for track in tracks] == [100, 100]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("dtype", "part", "centre"),
    [("cu8", "u1", 127.5), ("ci8", "i1", 0), ("ci16", "<i2", 0), ("cf32", "<f4", 0)],
)
def test_the_client_sends_a_radios_own_numbers(new_stream, server, dtype, part, centre, timed):
    pairs = np.round(20 * X[:200].view(float).reshape(200, 8, 2) + centre).astype(part)
    rows = (pairs.astype(float) - centre) @ [1, 1j]
    times = 1e9 + np.arange(200) if timed else None
    wide, paired, narrowed = (new_stream(**CONFIG).name for _ in range(3))
    with Client(server.url) as client:
        expected = client.push(wide, rows).residual
        for name, samples in (paired, pairs), (narrowed, rows):
            result = client.push(name, samples, times=times, dtype=dtype, batch_size=64)
            assert (result.residual == expected).all()
        unfit = [] if dtype == "cf32" else [rows + 0.25, rows + 1e5]
        for wrong in pairs[..., 0], pairs.astype(float), *unfit:
            with pytest.raises(ServiceError, match=dtype):
                client.push(paired, wrong, dtype=dtype)
