"""What an operator's screen is made from: the fleet's lists, and the marks in a history."""

import numpy as np
import pytest

from tests.service.helpers import Remote, plant
from tests.service.test_alarms import faulty

CONFIG = {"dim": 5, "monitor": {"false_alarm_rate": 1e-6}}


def test_streams_are_paged_with_the_most_pressing_first(server):
    rows = {"a": faulty(600), "b": faulty(1), "c": faulty(600, slice(570, None)), "d": faulty(600)}
    for name, samples in rows.items():
        Remote(server, f"ranked-{name}", **CONFIG).push(samples)
    found, query = [], {"search": "ranked-", "order": "condition", "limit": 3, "after": ""}
    while query["after"] is not None:
        page = server.http.get("/v1/streams", params=query).json()
        found += [status["id"][-1] for status in page["streams"]]
        query["after"] = page["next"]
    assert found == ["c", "b", "a", "d"]


def test_unacknowledged_events_are_listed_across_streams(server):
    def listed():
        page = server.http.get("/v1/unacknowledged", params={"search": "UNSEEN"}).json()
        return [(each["stream"][-1], each["event"]["id"]) for each in page["events"]], page["count"]

    lasting, flickering = (Remote(server, f"unseen-{name}", **CONFIG) for name in "ab")
    lasting.push(faulty(600, slice(570, None)))
    flickering.push(faulty(2000, *(slice(start, start + 20) for start in range(600, 1800, 300))))
    a, b = (
        [(stream.name[-1], event["id"]) for event in stream.get("/alarms")["events"]]
        for stream in (lasting, flickering)
    )
    assert len(b) >= 4
    assert listed() == (a + b[:3], len(a + b))
    flickering.post(f"/alarms/{b.pop(1)[1]}/acknowledge")
    assert listed() == (a + b[:3], len(a + b))
    lasting.post("/alarms/acknowledge")
    flickering.post("/reset")
    assert listed() == ([], 0)


def test_the_history_marks_events_and_actions_and_a_snapshot_keeps_them(new_stream):
    rows, stream, copy = faulty(900, slice(600, 650)), new_stream(**CONFIG), new_stream()
    stream.push(rows[:700])
    for _ in range(2):
        event = stream.post("/alarms/0/acknowledge")
    stream.push(rows[700:800])
    stream.call("PATCH", json={"monitor": {"false_alarm_rate": 1e-3}}).raise_for_status()
    stream.call("PATCH", json={"channels": list("vwxyz")}).raise_for_status()
    stream.push(rows[800:])
    stream.post("/rebaseline")
    copy.call("PUT", "/snapshot", content=stream.call("GET", "/snapshot").content)

    history = copy.get("/history")
    assert history["events"] == [{"id": 0, "signal": "alarm", "start": 600, "end": event["end"]}]
    assert history["actions"][0]["time"] == event["acknowledged"]
    keys = ("kind", "sample", "event", "false_alarm_rate")
    assert [tuple(map(action.get, keys)) for action in history["actions"]] == [
        ("acknowledge", 700, 0, None),
        ("sensitivity", 800, None, 1e-3),
        ("rebaseline", 900, None, None),
    ]
    part = copy.get("/history", start=750, end=850)
    assert (part["events"], part["actions"]) == ([], history["actions"][1:2])


@pytest.mark.parametrize(("window", "hop"), [(1, 1), (3, 2)])
def test_each_point_says_which_samples_it_covers(new_stream, window, hop):
    stream = new_stream(dim=4, window=window, hop=hop, dictionary=None)
    residuals = np.array(stream.push(plant(40_000))["residual"])
    samples = np.arange(len(residuals)) * hop + window - 1
    for query in ({}, {"start": 1003, "end": 1010}, {"start": 25_001, "points": 7}, {"last": 5}):
        history = stream.get("/history", **query)
        runs = zip(history["first_sample"], history["sample"], strict=True)
        maxima = [residuals[(first <= samples) & (samples <= last)].max() for first, last in runs]
        assert maxima == history["residual"]
        assert history["first_sample"][0] in samples
    assert history["first_sample"] == history["sample"]
