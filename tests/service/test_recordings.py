"""The samples that are kept around an event."""

import csv
import io
from datetime import datetime

import numpy as np
import pytest

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import Settings
from minortrack_app.streams import limits
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import snapshot
from minortrack_app.streams.storage.entry import Entry
from minortrack_client import wire
from tests.service.helpers import cut, failure
from tests.service.test_alarms import faulty

MARCH = 1773498600


def fed(pieces, settings, saves=False, **config):
    state, first = StreamState(StreamConfig(dim=5, dictionary=None, **config), settings), 0
    for rows in pieces:
        state.apply(Entry("samples", 1.0, rows, times=MARCH + np.arange(len(rows)) + float(first)))
        state = snapshot.load(snapshot.dump(state), settings) if saves else state
        first += len(rows)
    return state


def recordings(state):
    return {(e["start"], e["signal"]): state.recorder.recording(e) for e in state.alarms.events}


def test_a_fault_that_the_model_then_learns_is_recorded_against_the_truth():
    healthy, rows = faulty(6000), faulty(6000)
    rows[3000:, 1] += 1
    rows[3300:3310, 1] += 0.3
    state = fed([rows], Settings(), monitor={})
    (event,), recording = state.alarms.events, recordings(state)[3000, "alarm"]
    samples = recording["sample"]
    assert event["outcome"] == "persisted"
    around_peak = event["peak_sample"] + np.arange(-25, 25)
    assert samples.tolist() == [*range(2950, 3100), *around_peak]
    np.testing.assert_array_equal(recording["time"], MARCH + samples)
    np.testing.assert_array_equal(recording["readings"], rows[samples])
    np.testing.assert_allclose(recording["expected"][:, 1], healthy[samples, 1], atol=0.05)
    assert recording["complete"]


def eventful(dtype):
    rows = faulty(9000, slice(900, 930), slice(1990, 2020), slice(2060, 2080), slice(3000, None))
    rows[2500:2800, 0] += np.linspace(0, 2, 300)
    rows[4500:4700, 3] = rows[4500, 3]
    rows[5000:5200, 2] = np.nan
    rows[6000:, 4] += np.linspace(0, 0.5, 3000)
    return rows * (1 + 1j) if dtype == "complex" else rows


@pytest.mark.parametrize(
    "config",
    [
        {"monitor": {}},
        {"monitor": {"warmup": 100, "lags": 2}, "dtype": "complex"},
        {"monitor": {"warmup": 200}, "window": 3, "hop": 2},
    ],
    ids=str,
)
def test_recordings_depend_on_neither_framing_nor_checkpoints(config):
    rows, settings = eventful(config.get("dtype")), Settings(max_recordings=4)
    whole, *others = (
        recordings(fed(pieces, settings, saves, missing="impute", **config))
        for pieces, saves in [([rows], False), (cut(rows, 900), False), (cut(rows, 12), True)]
    )
    assert sum(map(bool, whole.values())) >= 3
    for other in others:
        np.testing.assert_equal(other, whole)


@pytest.mark.parametrize(("start", "is_kept"), [(1500, False), (3000, True)])
def test_a_long_warm_up_keeps_only_its_last_samples_in_any_framing(start, is_kept):
    rows = faulty(4100, slice(start, start + 60))
    for pieces in ([rows], cut(rows, 300)):
        (recording,) = recordings(fed(pieces, Settings(), monitor={"warmup": 4000})).values()
        assert (recording is not None) == is_kept


def test_the_latest_and_the_strongest_are_kept_within_the_budget():
    starts, settings = range(1000, 7000, 500), Settings(max_recordings=4, max_alarm_events=20)
    rows = faulty(7000)
    for start, size in zip(starts, [1, 9, 1, 1, 8, 1, 1, 1, 1, 1, 1, 1], strict=True):
        rows[start : start + 200, 1] += np.linspace(1, 2, 200) * size
    state = fed([rows], settings, monitor={})
    kept = sorted(start for (start, _), recording in recordings(state).items() if recording)
    assert kept == [1500, 3000, 6000, 6500]

    saved, off = snapshot.dump(state), Settings(max_recordings=0)
    without = snapshot.dump(snapshot.load(saved, off))
    budget = limits.budget_for(state.config, settings).recordings
    assert budget / 2 < len(saved) - len(without) <= budget
    assert limits.budget_for(state.config, off).recordings == 0
    assert not any(recordings(snapshot.load(without, settings)).values())


def test_a_recording_is_served_as_json_and_as_a_table(new_stream):
    names = ["=1+1", "+b", "@sum", " -c", 'é,"\n']
    stream, copy = new_stream(dim=5, channels=names, monitor={}, missing="impute"), new_stream()
    rows = faulty(1000, slice(800, 850))
    rows[790, 3] = np.nan
    timed = np.c_[MARCH + np.arange(1000) / 4, rows]
    stream.push(timed[:840], timed=True)
    assert stream.get("/alarms/0")["recording"]["sample"] == list(range(750, 840))
    copy.call("PUT", "/snapshot", content=stream.call("GET", "/snapshot").content)
    copy.push(timed[840:], timed=True)
    copy.call("PATCH", json={"channels": list("vwxyz")}).raise_for_status()

    recording = copy.get("/alarms/0")["recording"]
    assert recording["channels"] == names
    assert recording["readings"] == wire.loads(wire.dumps(rows[750:900]))
    text = copy.call("GET", "/alarms/0/recording.csv").raise_for_status().text
    header, *table = csv.reader(io.StringIO(text))
    assert header == ["sample", "time", "'=1+1", "'+b", "'@sum", "' -c", names[4], "'+b (expected)"]
    assert [datetime.fromisoformat(row[1]).timestamp() for row in table] == recording["time"]
    values = np.array([[cell or "nan" for cell in row[2:]] for row in table], float)
    expected = np.array(recording["expected"])[:, 1]
    np.testing.assert_array_equal(values, np.c_[rows[750:900], expected])

    for monitor in (None, {}):
        copy.call("PATCH", json={"monitor": monitor}).raise_for_status()
    assert copy.get("/alarms/0")["recording"] is None
    assert failure(copy.call("GET", "/alarms/0/recording.csv")) == (404, "not_found")
