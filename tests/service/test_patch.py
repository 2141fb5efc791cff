"""Changing a live stream's settings."""

import numpy as np
import pytest

from minortrack import MinorTracker, Monitor
from tests.server import Server
from tests.service.helpers import Remote, failure, plant, receive
from tests.service.test_time_and_names import FAULTY, NAMES, X, objects, readings, send


def patch(stream, **changes):
    return stream.call("PATCH", json=changes).raise_for_status().json()["config"]


def test_names_and_memories_change_and_nothing_is_forgotten(new_stream):
    stream = new_stream(dim=4, monitor={"warmup": 200})
    stream.push(X[:700])
    before = stream.get("/components")["components"]
    with stream.socket("/subscribe") as subscriber:
        changes = {"tracker": {"memory": 200}, "monitor": {"false_alarm_rate": 0.001}}
        config = patch(stream, channels=NAMES, **changes)
        assert receive(subscriber)["config"] == config
    assert (config["monitor"]["false_alarm_rate"], config["monitor"]["warmup"]) == (0.001, 200)
    assert stream.get("/components")["components"] == before
    assert stream.get()["warmup"]["monitor_remaining"] == 0
    expected = MinorTracker().partial_fit(X[:700]).retune(memory=200).update(X[700:])
    reply = stream.post("/samples", objects(X[700:], np.arange(800)))
    assert reply["residual"] == expected.tolist()
    monitor = Monitor(warmup=200)
    monitor.update(X[:700])
    assert reply["score"] == monitor.retune(false_alarm_rate=0.001).update(X[700:]).score.tolist()
    created_again = stream.call("PUT", json={"dim": 4, "monitor": {"warmup": 200}})
    assert (created_again.status_code, created_again.json()["config"]) == (200, config)
    assert patch(stream, **config) == config == stream.post("/reset")["config"]


@pytest.mark.parametrize("shape", [{}, {"window": 2, "hop": 2}])
def test_a_monitor_turned_on_later_numbers_its_events_as_the_stream_does(new_stream, shape):
    stream = new_stream(dim=4, dictionary=None, **shape)
    stream.push(plant(3000, seed=1))
    patch(stream, monitor={"warmup": 200}, dictionary={})
    assert len(stream.push(FAULTY[:1030])["sparse_error"]) == 1030 // shape.get("hop", 1)
    patch(stream, channels=NAMES)
    patch(stream, monitor=None)
    assert "alarm" not in stream.push(X)
    assert stream.get("/history")["score"] is None
    patch(stream, monitor={})
    event = stream.get("/alarms", order="strongest", signal="alarm")["events"][0]
    assert (event["start"], event["end"] is None) == (4000 + bool(shape), False)
    assert set(event["suspects"]) <= set(NAMES)
    history = stream.get("/history")
    assert not any(history["score"])
    assert history["sparse_error"][0] == 0 < history["sparse_error"][-1]


def test_an_open_sensor_event_follows_its_channel_s_new_name(new_stream):
    stream, rows = new_stream(dim=4, missing="impute", monitor={"warmup": 200}), X.copy()
    rows[500:1200, 3] = np.nan
    stream.push(rows[:1000])
    patch(stream, channels=NAMES)
    stream.push(rows[1000:])
    (event,) = stream.get("/alarms", signal="sensor")["events"]
    assert (event["suspect"], event["outcome"]) == ("other", "recovered")


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"tracker": {"n_components": 1}}, "invalid_config", "tracker.n_components"),
        ({"monitor": {"lags": 2}}, "invalid_config", "turn the monitor off"),
        ({"missing": "impute"}, "invalid_config", "missing cannot change"),
        ({"window": 2}, "invalid_config", "window"),
        ({"channels": ["a"]}, "invalid_config", "dim is 4"),
        ({"tracker": {"memory": -1}}, "invalid_config", "memory"),
        ({"tracker": None}, "invalid_config", "tracker"),
        ({"chanels": NAMES}, "invalid_config", "chanels"),
        ({"dictionary": {"n_atoms": 10_000}}, "limit_exceeded", "max_atoms"),
    ],
)
def test_a_refused_change_changes_nothing(new_stream, changes, code, words):
    stream = new_stream(dim=4, monitor={}, dictionary=None)
    before = stream.get()["config"]
    response = stream.call("PATCH", json={"channels": NAMES} | changes)
    assert failure(response) == (422, code)
    assert words in response.json()["error"]["message"]
    assert stream.get()["config"] == before


def test_all_of_it_survives_a_kill_a_stop_and_an_export(tmp_path, new_stream):
    frames = objects(*readings(1200))
    query = {"period": 10, "dedupe": True}
    steps = [
        lambda stream: send(stream, frames[:2], **query),
        lambda stream: send(stream, [frames[:900]], **query),
        lambda stream: patch(stream, max_age=15, dictionary=None, monitor=None),
        lambda stream: send(stream, [{"time": frames[899]["time"], "new": 1}], **query),
        lambda stream: send(stream, [frames[880:2000]], **query),
        lambda stream: patch(stream, tracker={"memory": 300}, monitor={"warmup": 100}),
        lambda stream: send(stream, [frames[1990:3000]], **query),
        lambda stream: patch(stream, monitor={"false_alarm_rate": 0.1, "memory": 400}),
        lambda stream: send(stream, [frames[3000:]], **query),
    ]
    steady, moved = new_stream(), new_stream()
    with Server(tmp_path) as server:
        shaken = Remote(server, "shaken")
        for number, step in enumerate(steps):
            for stream in (steady, shaken, moved):
                step(stream)
            saved, moved = moved.call("GET", "/snapshot").content, new_stream()
            moved.call("PUT", "/snapshot", content=saved).raise_for_status()
            if end := {2: server.kill, 4: server.stop, 7: server.kill}.get(number):
                end()
                server.start()
        for stream in (shaken, moved):
            assert stream.models() == steady.models()
            assert stream.get()["config"] == steady.get()["config"]
            assert stream.get("/history")["score"] == steady.get("/history")["score"]
    assert (steady.get()["n_samples"], steady.get()["dim"]) == (1199, 5)
