import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from minortrack.monitor import Monitor
from minortrack_client import Client
from tests.server import Server
from tests.service.helpers import close_code, cut, exchange, failure, plant, receive

CONFIG = {"dim": 5, "channels": ["a", "b", "sum", "c", '<b>"difference"\n'], "monitor": {}}


def faulty(n_samples, *spans):
    """Two relations, so that a faulty sensor can be told from the others."""
    rows = plant(n_samples)
    noise = 0.01 * np.random.default_rng(1).normal(size=n_samples)
    rows = np.column_stack([rows, rows[:, 0] - 2 * rows[:, 1] + noise])
    for span in spans:
        rows[span, 1] += 1
    return rows


def without(events, *keys):
    return [{key: value for key, value in event.items() if key not in keys} for event in events]


def test_replies_hold_the_monitors_values(new_stream):
    rows, stream = faulty(1000, slice(800, 850)), new_stream(**CONFIG)
    stream.push(rows[:100])
    assert stream.get()["warmup"]["monitor_remaining"] == 400
    reply, expected = stream.push(rows[100:]), Monitor().update(rows)
    for name in ("score", "baseline_score", "alarm", "off_baseline"):
        assert reply[name] == getattr(expected, name)[100:].tolist()
    history = stream.get("/history", points=10)
    assert (history["limit"], history["alarm"][8]) == (1, True)
    assert history["score"][8] == expected.score[800:900].max()
    assert stream.post("/score", rows[820].tolist())["score"][0] > 1


def test_a_fault_is_an_event_that_names_the_sensor(server, new_stream):
    rows, stream = faulty(1000, slice(800, 900)), new_stream(**CONFIG)
    stream.push(rows[:850])
    event = stream.get("/alarms", signal="alarm")["events"][0]
    assert (event["start"], event["end"], event["end_time"]) == (800, None, None)
    assert event["suspect"] == event["top_channels"][0]["channel"] == "b"
    assert event["estimate"] == pytest.approx(rows[event["peak_sample"], 1] - 1, abs=0.05)
    gauge = f'minortrack_stream_alarm{{stream="{stream.name}"}}'
    assert f"{gauge} 1.0" in server.http.get("/metrics").text
    stream.push(rows[850:])
    (ended,) = [e for e in stream.get("/alarms")["events"] if e["id"] == event["id"]]
    assert 900 <= ended["end"] < 950
    assert ended["end_time"] > ended["start_time"] == event["start_time"]
    assert f"{gauge} 0.0" in server.http.get("/metrics").text


def test_events_are_paged_and_do_not_depend_on_framing(new_stream):
    rows = faulty(4000, *(slice(start, start + 10) for start in range(600, 4000, 200)))
    whole, pieces = new_stream(**CONFIG), new_stream(**CONFIG)
    whole.push(rows)
    with pieces.socket() as socket:
        for part in cut(rows, 300):
            exchange(socket, part)
    paged, page = [], pieces.get("/alarms", limit=7)
    while page["next"] is not None:
        paged += page["events"]
        page = pieces.get("/alarms", limit=7, before=page["next"])
    events, times = whole.get("/alarms", limit=1000)["events"], ("start_time", "end_time")
    # A normal sample just before a fault may be over the limit by chance.
    assert [event["start"] for event in events[::-1]] == pytest.approx(range(600, 4000, 200), abs=1)
    assert without(paged + page["events"], *times) == without(events, *times)


def test_rebaseline_accepts_a_new_normal_and_goes_on_watching(new_stream):
    rows, stream = faulty(2000, slice(700, None)), new_stream(**CONFIG)
    stream.push(rows[:800])
    assert stream.get()["off_baseline"]
    status = stream.post("/rebaseline")
    assert (status["condition"], status["off_baseline"], status["n_pending"]) == (
        "normal",
        False,
        0,
    )
    (event,) = stream.get("/alarms")["events"]
    assert (event["end"], event["outcome"]) == (800, "persisted")
    assert event["acknowledged"] >= event["end_time"]
    rows[850:870, 0] += 1
    flags = stream.push(rows[800:])["off_baseline"]
    assert np.mean(flags[:50] + flags[100:]) < 0.1
    event = stream.get("/alarms")["events"][0]
    assert (event["start"], event["suspect"], event["outcome"]) == (850, "a", "recovered")


def test_a_lasting_change_stays_in_view_until_it_is_acknowledged(new_stream):
    stream = new_stream(**CONFIG)
    stream.push(faulty(3000, slice(700, None)))
    (event,) = stream.get("/alarms", pending=True)["events"]
    assert (event["start"], event["outcome"], event["suspects"]) == (700, "persisted", ["b"])
    assert stream.get()["condition"] == "changed"
    stream.post(f"/alarms/{event['id']}/acknowledge")
    assert stream.get()["condition"] == "off_baseline"
    assert stream.post("/rebaseline")["condition"] == "normal"


@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize("is_frozen", [True, False])
def test_a_dead_sensor_is_one_event_with_the_time_of_its_first_sample(
    new_stream, window, is_frozen
):
    rows, stream = faulty(1200), new_stream(**CONFIG, missing="impute", window=window)
    rows[800:1100, 3] = rows[800, 3] if is_frozen else np.nan
    arrivals = [
        stream.push(part) and stream.get()["updated"] for part in np.split(rows[:1100], [803])
    ]
    assert stream.get()["condition"] == "alarm"
    (event,) = stream.get("/alarms", signal="sensor")["events"]
    assert (event["suspects"], event["start_time"]) == (["c"], arrivals[0])
    assert event["reading"] == (rows[800, 3] if is_frozen else None)
    stream.push(rows[1100:])
    assert [(e["signal"], e["outcome"]) for e in stream.get("/alarms")["events"]] == [
        ("sensor", "recovered")
    ]


def test_acknowledgements_and_the_cursor_survive_a_kill(tmp_path):
    rows = faulty(1500, slice(700, 730), slice(1000, 1030), slice(1450, None))
    rows[1000:1030, 1] += 5
    with Server(tmp_path) as server, Client(server.url) as client:
        client.create("s", **CONFIG)
        client.push("s", rows[:900])
        cursor = client.describe("s").cursor
        client.push("s", rows[900:])
        (strongest,) = client.alarms("s", limit=1, order="strongest")
        assert strongest.start == 1000
        seen = client.acknowledge("s", strongest.id)
        assert seen.acknowledged >= seen.end_time
        assert client.acknowledge("s", strongest.id) == seen
        assert client.alarm("s", strongest.id).acknowledged == seen.acknowledged
        changes = client.alarm_changes("s", cursor)
        own = [change.change for change in changes if change.id == seen.id]
        assert own == ["begun", "ended", "acknowledged"]
        assert min(change.start for change in changes) > 730
        server.kill()
        server.start()
        assert client.alarm_changes("s", cursor) == changes
        (listed,) = client.streams()
        assert (listed.cursor, listed.condition) == (changes[-1].cursor, "alarm")
        assert {event.start for event in client.alarms("s", pending=True)} == {1450}
        assert client.acknowledge("s").n_pending == 0 < listed.n_pending
        assert client.describe("s").condition == "alarm"


def test_requests_about_events_that_make_no_sense(new_stream):
    stream, plain = new_stream(**CONFIG), new_stream(dim=2)
    assert failure(stream.call("GET", "/alarms/7")) == (404, "not_found")
    assert failure(stream.call("POST", "/alarms/7/acknowledge")) == (404, "not_found")
    assert failure(stream.call("GET", "/alarms?after=0&before=3")) == (422, "invalid_request")
    assert failure(plain.call("POST", "/alarms/acknowledge")) == (409, "not_enabled")


def test_subscribers_hear_results_and_events(new_stream):
    rows, stream = faulty(900, slice(800, 810)), new_stream(**CONFIG)
    stream.push(rows[:790])
    with stream.socket("/subscribe") as full, stream.socket("/subscribe", results=False) as brief:
        full.send("[1, 2, 3, 4, 5]")
        reply = stream.push(rows[790:])
        results = receive(full)
        assert (results["type"], results["n_samples"]) == ("results", 900)
        assert results["score"] == reply["score"]
        stream.post("/reset")
        stream.call("DELETE")
        heard = [receive(brief)]
        while heard[-1]["type"] != "deleted":
            heard.append(receive(brief))
        assert close_code(brief) == 1000
    assert heard[-2]["type"] == "reset"
    events = [message["event"] for message in heard[:-2]]
    began, ended = [e for e in events if (e["signal"], e["start"]) == ("alarm", 800)]
    assert (began["end"], began["id"]) == (None, ended["id"])
    assert ended["end"] >= 810
    with pytest.raises(InvalidStatus, match="404"), stream.socket("/subscribe"):
        pass


def test_a_subscriber_that_does_not_read_is_told_what_it_missed(new_stream):
    rows, stream = plant(4096), new_stream(dim=4)
    with stream.socket("/subscribe") as subscriber:
        for _ in range(200):
            stream.push(rows, reply="count")
        heard = dropped = 0
        while heard + dropped < 200:
            message = receive(subscriber)
            heard += message["type"] == "results"
            dropped += message.get("messages", 0)
    assert dropped > 0
    assert heard + dropped == 200
