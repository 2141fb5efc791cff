import numpy as np
import pytest

from minortrack.monitor import Event
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLog
from minortrack_app.pipeline.events import describe
from minortrack_app.pipeline.laws import BaselineLaws
from minortrack_client import wire
from minortrack_client.wire import ServiceError


def episode(start, end=None, outcome="recovered", peak=2.0, signal="alarm", suspect="a"):
    outcome = None if end is None else outcome
    fields = {"signal": signal, "start": start, "end": end, "outcome": outcome, "peak": peak}
    return fields | {"suspect": suspect, "suspects": [suspect], "reading": 1.0, "estimate": 0.0}


def tell(log, *episodes):
    return log.follow(episodes, float)


def spans(log):
    return {event["id"]: (event["start"], event["end"]) for event in log.events}


def test_the_strongest_and_the_unacknowledged_outlive_any_number_of_weak_events():
    log = EventLog(10)
    tell(log, episode(0, 1, peak=50), episode(2, 3, "persisted", peak=1.0))
    tell(log, episode(4, signal="off_baseline", peak=1.0))
    peaks = np.random.default_rng(0).uniform(1.1, 2, 3000)
    for number, peak in enumerate(peaks, 3):
        tell(log, episode(2 * number, 2 * number + 1, peak=peak))
    strongest, latest = np.argsort(peaks[:-5])[-4:] + 3, range(2998, 3003)
    assert set(spans(log)) == {0, 1, 2, *strongest, *latest}
    assert log.page(1, order="strongest")["events"][0]["id"] == 0
    assert (log.n_changed, log.n_pending) == (1, 2)
    log.acknowledge(1, 9.0)
    tell(log, *(episode(7000 + 2 * n, 7001 + 2 * n) for n in range(5)))
    with pytest.raises(ServiceError, match="no longer kept"):
        log[1]


@pytest.mark.parametrize("order", ["newest", "strongest"])
def test_pages_hold_each_event_once(order):
    log = EventLog(100)
    tell(log, *(episode(2 * n, 2 * n + 1, peak=1 + n % 3) for n in range(20)))
    pages = [log.page(3, order=order)]
    while pages[-1]["next"] is not None:
        pages.append(log.page(3, pages[-1]["next"], order=order))
    key = (lambda n: (n % 3, n)) if order == "strongest" else None
    expected = sorted(range(20), key=key, reverse=True)
    assert [event["id"] for page in pages for event in page["events"]] == expected


def test_changes_are_told_in_order_and_as_they_were():
    log = EventLog(10)
    tell(log, episode(5))
    tell(log, episode(5, peak=3), episode(7, 8, signal="sensor"))
    log.acknowledge(0, 100.0)
    log.acknowledge(0, 200.0)
    tell(log, episode(5, 9, "persisted"))
    changes = log.changes(10, after=0)["events"]
    assert [(c["id"], c["change"], c["end"], c["acknowledged"]) for c in changes] == [
        (0, "begun", None, None),
        (1, "begun", None, None),
        (1, "ended", 8, None),
        (0, "acknowledged", None, 100),
        (0, "ended", 9, 100),
    ]
    first = log.changes(2, after=0)
    assert first["events"] + log.changes(10, after=first["next"])["events"] == changes
    assert log.changes(10, after=log.cursor) == {"events": [], "next": None, "cursor": 5}
    assert log.changes(10, after=99)["events"] == changes
    assert log.n_pending == 0


def test_sensor_events_are_open_side_by_side_and_none_ends_before_it_begins():
    log = EventLog(10)
    tell(log, episode(5, signal="sensor"), episode(5, signal="sensor", suspect="b"))
    (ended,) = log.follow([episode(5, 9, signal="sensor", suspect="b")], lambda sample: -3600.0)
    assert (ended["id"], ended["start_time"], ended["end_time"]) == (1, 5, 5)
    assert (spans(log), log.open_signals) == ({0: (5, None), 1: (5, 9)}, {"sensor"})


def test_a_replay_that_differs_loses_nothing_and_repeats_nothing():
    writer, replay = EventLog(10), EventLog(10)
    tell(writer, episode(10, 20), episode(22, 24), episode(50, 60))
    tell(replay, episode(11, 25), episode(30, 40, "persisted"), episode(55))
    replay.adopt(writer.unsaved)
    assert spans(replay) == {0: (10, 20), 1: (22, 24), 2: (50, 60), 3: (30, 40), 4: (55, None)}
    assert [record["event"]["id"] for record in replay.unsaved] == [3]
    tell(replay, episode(55, 62))
    replay.adopt([])
    assert set(spans(replay)) == {0, 1, 2, 3}
    cursors = [change["cursor"] for change in replay.changes(100, after=0)["events"]]
    assert len(set(cursors)) == len(cursors) == 8


def test_a_stored_log_goes_on_as_it_would_have():
    log, copy = EventLog(10), EventLog(10)
    tell(log, episode(1, 2), episode(3, 4, "persisted"), episode(5))
    copy.set_state(wire.loads(wire.dumps(log.get_state())))
    assert tell(copy, episode(5, 6), episode(7)) == tell(log, episode(5, 6), episode(7))
    assert copy.get_state() == log.get_state()


def test_a_window_tells_of_a_frozen_channel_once():
    config = StreamConfig(dim=2, window=3, channels=["a", "b"])
    blank = dict.fromkeys(Event._fields) | {
        "contributions": np.ones(6),
        "peak": 1,
        "peak_sample": 9,
    }
    fields = blank | {"signal": "sensor", "reading": 7.5, "estimate": np.nan}
    events = [Event(**fields | {"start": 9 + lag, "suspects": (5 - 2 * lag,)}) for lag in range(3)]
    (told,) = describe(events, config, BaselineLaws())
    assert (told["start"], told["suspects"], told["estimate"]) == (11, ["b"], None)
