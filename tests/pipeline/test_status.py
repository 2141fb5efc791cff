import numpy as np
import pytest

from minortrack_app.pipeline.activity import Activity
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLog
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.pipeline.status import CONDITIONS, judge, summarize
from minortrack_client import wire
from tests.pipeline.test_event_log import episode, tell

HOUR = 3600


def arrived(times):
    activity = Activity()
    for time in times:
        activity.add(1, float(time))
    return activity


def test_each_condition_hides_the_less_pressing_ones():
    rows, log = np.random.default_rng(0).normal(size=(100, 3)), EventLog(10)
    activity, found = arrived(range(5)), []

    def note(pipeline, now=5, fault=None):
        stored = wire.loads(wire.dumps(summarize(pipeline, log, activity, fault, 4.0)))
        found.append(judge("s", "i", stored, now)["condition"])

    plain = Pipeline(StreamConfig(dim=3, dictionary=None))
    monitored = Pipeline(StreamConfig(dim=3, dictionary=None, monitor={"warmup": 100}))
    plain.update(rows)
    note(plain)
    monitored.update(rows[:99])
    note(monitored)
    monitored.update(rows[99:])
    note(monitored)
    monitored.update(3 * np.tile(rows, (5, 1)))
    note(monitored)
    note(monitored, HOUR)
    tell(log, episode(1, 2, "persisted"))
    note(monitored, HOUR)
    tell(log, episode(3, signal="sensor"))
    note(monitored, HOUR)
    note(monitored, HOUR, "broken")
    found[1:3] = found[2:0:-1]
    assert tuple(found[::-1]) == CONDITIONS


@pytest.mark.parametrize(
    ("times", "patient", "silent"),
    [
        pytest.param(np.arange(0, 5, 0.001), 9, 11, id="a kilohertz"),
        pytest.param(HOUR * np.arange(2), 2.9 * HOUR, 3.1 * HOUR, id="hourly"),
        pytest.param(
            (600 * np.arange(30)[:, None] + np.arange(40)).ravel(), 1200, 1800, id="bursts"
        ),
        pytest.param(np.r_[0:100, HOUR : HOUR + 100], 9, 11, id="after one outage"),
        pytest.param(np.r_[0:600:60, 600:2000], 9, 11, id="sped up"),
        pytest.param([0, 0.01, 0.02], 23 * HOUR, 25 * HOUR, id="one upload"),
    ],
)
def test_silence_is_judged_by_a_streams_own_cadence(times, patient, silent):
    activity = arrived(times)
    assert not activity.is_silent(times[-1] + patient)
    assert activity.is_silent(times[-1] + silent)


def test_a_stream_without_samples_is_not_silent():
    assert not Activity().is_silent(1e10)
