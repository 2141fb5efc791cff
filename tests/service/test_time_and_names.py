"""Samples with their own times, objects, and readings, against a real server."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from minortrack_app.pipeline.aligner import MAX_GAP, Aligner
from minortrack_client import wire
from tests.service.helpers import close_code, exchange, failure, plant, receive

MARCH = 1_773_498_600
NAMES = ["left", "right", "total", "other"]
X = plant(1500)
FAULTY = X + np.outer((np.arange(1500) >= 1000) & (np.arange(1500) < 1040), [0, 0, 2, 0])
TIMES = MARCH + 60.0 * np.arange(1500)


def objects(rows, times, names=NAMES):
    return [
        {"time": time, **{n: v for n, v in zip(names, row, strict=True) if not np.isnan(v)}}
        for row, time in zip(rows.tolist(), times.tolist(), strict=True)
    ]


def readings(n_periods, seed=0):
    """One tag a row, each at its own moment of a 10 s period, and a fifth of them never sent."""
    rng = np.random.default_rng(seed)
    rows = np.where(np.tile(np.eye(4), (n_periods, 1)), X[:n_periods].repeat(4, axis=0), np.nan)
    times = MARCH + 2.5 * np.arange(4 * n_periods) + rng.uniform(0, 2, 4 * n_periods)
    is_sent = (rng.random(4 * n_periods) < 0.8) | (np.arange(4 * n_periods) < 4)
    return rows[is_sent], times[is_sent]


def send(stream, frames, **query):
    with stream.socket(**query) as socket:
        for frame in frames:
            socket.send(frame if isinstance(frame, bytes) else json.dumps(frame))
        return [receive(socket) for _ in frames]


def history_times(stream):
    return stream.get("/history", points=5000)["time"]


def test_a_sensor_that_only_sends_objects_gets_dated_alarms(new_stream):
    stream, frames = new_stream(), objects(FAULTY, TIMES)
    for i, frame in enumerate(frames):
        frame["time"] = datetime.fromtimestamp(frame["time"], UTC).isoformat()
        frames[i] = dict(reversed(frame.items())) if i % 2 else frame
    assert send(stream, frames)[1020]["alarm"] == [True]
    config = stream.get()["config"]
    assert (config["channels"], config["missing"]) == (NAMES, "impute")
    assert config["tracker"]["center"] is config["tracker"]["scale"] is True
    event = stream.get("/alarms", order="strongest", signal="alarm")["events"][0]
    assert (event["start"], event["start_time"]) == (1000, TIMES[1000])
    assert event["end_time"] == TIMES[event["end"]]
    assert history_times(stream) == TIMES.tolist()
    assert stream.get()["time"] == TIMES[-1]


def test_times_change_no_model_and_every_way_in_agrees(new_stream):
    config = {"dim": 4, "channels": NAMES, "window": 3, "hop": 2}
    bare, timed, posted = (new_stream(**config) for _ in range(3))
    bare.push(X)
    send(
        timed,
        [wire.encode_binary(X[i : i + 7], times=TIMES[i : i + 7]) for i in range(0, 1500, 7)],
        timed=True,
    )
    posted.post("/samples", objects(X, TIMES))
    assert bare.models() == timed.models() == posted.models()
    assert history_times(timed) == history_times(posted) == TIMES[2::2].tolist()
    assert posted.post("/score", objects(X[:5], TIMES[:5])) == bare.post("/score", X[:5].tolist())


def test_late_repeated_and_far_off_times_keep_their_order(new_stream):
    stream, times = new_stream(), [MARCH, MARCH, MARCH - 3600, 0, 4e9, MARCH + 1]
    frames = [{"time": time, "a": 1, "b": 2} for time in [*times, 1000 * MARCH, None]]
    replies = send(stream, frames)
    assert replies[6]["error"]["code"] == "invalid_time"
    assert history_times(stream) == [*times, stream.get()["updated"]]


def test_subscribers_get_each_sample_s_time(new_stream):
    stream = new_stream(dim=4, channels=NAMES)
    with stream.socket("/subscribe") as subscriber:
        stream.post("/samples", objects(X[:3], TIMES[:3]))
        message = receive(subscriber)
    assert (message["time"], message["times"]) == (TIMES[2], TIMES[:3].tolist())


@pytest.mark.parametrize(
    ("frame", "code", "words"),
    [
        ({"a": 1, "b": 2, "c": 3}, "unknown_channel", "'c'"),
        ({"a": 1, "b": "high"}, "not_a_number", "'b'"),
        ([{"a": 1, "b": 2}, {"a": 1}], "missing_value", "'b' in row 1"),
        ({"a": 1e200, "b": 2}, "out_of_range", "'a' in row 0"),
    ],
)
def test_a_refusal_names_the_key(new_stream, frame, code, words):
    stream = new_stream(dim=2, channels=["a", "b"])
    refused, taken = send(stream, [frame, {"b": 1, "a": 2}])
    assert (refused["error"]["code"], taken["n_samples"]) == (code, 1)
    assert words in refused["error"]["message"]


def test_an_invalid_object_creates_no_stream(new_stream):
    stream = new_stream()
    frames = [{"a": 1, "id": "pump"}, {"time": "soon", "a": 1}, {"": 1}, {}, [MARCH, 1, 2]]
    assert all("error" in reply for reply in send(stream, frames, timed=True))
    assert failure(stream.call("GET")) == (404, "not_found")


def test_a_range_of_history(new_stream):
    stream, rows = new_stream(dim=4), plant(30_000)
    rows[1234] *= 10
    stream.push(rows)
    recent = stream.get("/history", start=29_000, end=29_010)
    assert recent["sample"] == list(range(29_000, 29_010))
    old, whole = stream.get("/history", start=1230, end=1235), stream.get("/history", start=100)
    assert 1234 <= old["sample"][-1] < 1300
    assert max(old["sparse_error"]) == max(whole["sparse_error"])
    assert stream.get("/history", start=40_000)["sample"] == []
    for query in ({"start": 5, "end": 5}, {"start": 5, "last": 5}):
        assert failure(stream.call("GET", "/history", params=query)) == (422, "invalid_request")


def test_readings_make_the_aligner_s_samples(new_stream):
    rows, times = readings(300)
    samples, sample_times = Aligner(4, 10, max_age=15).update(rows, times)
    config = {"dim": 4, "channels": NAMES, "missing": "impute"}
    plain = new_stream(**config)
    expected = plain.push(samples)["residual"]
    singles, binary = (new_stream(**config, period=10, max_age=15) for _ in range(2))
    replies = send(singles, objects(rows, times))
    send(binary, [wire.encode_binary(rows, times=times)], timed=True)
    assert [value for reply in replies for value in reply["residual"]] == expected
    assert (replies[0]["count"], replies[0]["readings"]) == (0, 1)
    assert singles.models() == binary.models() == plain.models()
    assert history_times(singles) == sample_times.tolist()


def test_late_and_far_off_readings(new_stream):
    stream = new_stream(dim=2, channels=["a", "b"], period=1)
    times = [0, 5, 3, 1e9, 6, 7]
    replies = send(stream, [{"time": MARCH + time, "a": time} for time in times])
    assert [reply["count"] for reply in replies] == [0, 5, 0, 1, 1, 1]
    assert [reply.get("late") for reply in replies] == [None, None, 1, None, 1, None]
    flood = [{"time": MARCH + MAX_GAP * i, "a": i} for i in range(5000)]
    refused, taken = send(stream, [flood, {"time": MARCH + 8, "b": 1}])
    assert (refused["error"]["code"], taken["n_samples"]) == ("too_large", 9)


def test_a_stream_of_readings_finds_its_channels(new_stream):
    rows, times = readings(700)
    rows[times < MARCH + 1000, 3] = np.nan
    frames = [frame for frame in objects(rows, times) if len(frame) > 1]
    found, told = new_stream(), new_stream()
    assert not any("error" in reply for reply in send(found, frames, period=10))
    send(told, [frames], period=10)
    assert found.get()["config"] == told.get()["config"]
    assert found.get()["config"]["channels"] == NAMES
    assert found.models() == told.models()
    assert history_times(found) == history_times(told)
    assert found.get()["warmup"]["monitor_remaining"] == 0

    refusal = send(found, [{"newcomer": 1}])[0]["error"]
    assert (refusal["code"], "after a reset" in refusal["message"]) == ("unknown_channel", True)
    found.post("/reset")
    send(found, [{"newcomer": 1}])
    assert found.get()["config"]["channels"] == [*NAMES, "newcomer"]


def test_an_old_first_reading_does_not_use_up_the_search_for_channels(new_stream):
    stream, first = new_stream(), {"time": MARCH - 9000, "setpoint": 5}
    replies = send(stream, [first, *objects(*readings(1400))], period=10)
    assert not any("error" in reply for reply in replies)
    assert stream.get()["config"]["channels"] == ["setpoint", *NAMES]
    assert stream.get()["condition"] == "normal"


@pytest.mark.parametrize(("key", "scale"), [("timestamp", 1), ("ts", 1000)])
def test_a_time_under_another_key_does_not_become_a_channel(new_stream, key, scale):
    [reply] = send(new_stream(), [{key: MARCH * scale, "a": 1, "b": 2}])
    assert reply["error"]["code"] == "invalid_time"
    assert f"'{key}' looks like a time" in reply["error"]["message"]
    assert send(new_stream(), [{key: 21.5, "a": 1}])[0]["n_samples"] == 1
    assert send(new_stream(dim=1, channels=[key]), [{key: MARCH}])[0]["n_samples"] == 1


@pytest.mark.parametrize("text", ["2026-03-14T14:30.5Z", "2026-03-14T14.5", "2026-03-14+01:00"])
def test_a_time_that_would_be_misread_is_refused(text):
    with pytest.raises(wire.ServiceError, match="give Unix seconds"):
        wire.parse_time(text)
    assert wire.parse_time("2026-03-14t14:30:00.5z") == MARCH + 0.5


def test_a_sender_that_expects_another_period_is_stopped(new_stream):
    with new_stream(dim=2).socket(period=5) as socket:
        assert exchange(socket, '{"x0": 1}')["error"]["code"] == "conflict"
        assert close_code(socket) == 1008


@pytest.mark.parametrize(
    "config", [{"max_age": 5}, {"discover": True}, {"period": 0}, {"period": 1, "missing": "error"}]
)
def test_a_configuration_of_readings_is_checked(new_stream, config):
    assert new_stream().call("PUT", json={"dim": 2, **config}).status_code == 422


@pytest.mark.parametrize("query", [{}, {"period": 0.01}], ids=["samples", "readings"])
def test_a_redelivery_is_not_applied_twice(new_stream, query):
    frames = objects(X[:60], MARCH + np.arange(60) // 2)
    once, twice = new_stream(), new_stream()
    send(once, frames, **query)
    replies = send(twice, [*frames[:40], frames[:50], *frames[45:]], dedupe=True, **query)
    assert sum(reply.get("repeated", 0) for reply in replies) == 45
    assert once.models() == twice.models()
    assert "repeated" not in send(twice, [{"left": 1}] * 2, dedupe=True)[1]
