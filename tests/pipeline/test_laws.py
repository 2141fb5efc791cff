import numpy as np
import pytest

from minortrack_app.pipeline import laws, reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.events import key_of
from minortrack_app.pipeline.models import Pipeline
from tests.service.helpers import cut, plant

NAMES = ["a", "b", "sum", "free"]


def monitored(**options):
    config = {"dim": 4, "channels": NAMES, "missing": "impute", "dictionary": None, "monitor": {}}
    return Pipeline(StreamConfig(**config | options))


def events_of(pipeline, batches):
    episodes = [episode for rows in batches for episode in pipeline.update(rows).events]
    return list({key_of(episode): episode for episode in episodes}.values())


@pytest.mark.parametrize("options", [{}, {"monitor": {"lags": 2}}], ids=str)
def test_an_event_says_which_law_broke_and_by_how_much(options):
    rows = plant(1200)
    rows[700:750, 1] += 0.5
    rows[1000:1050, 3] += 20
    bias, excursion = events_of(monitored(**options), [rows])
    a, b, total, _ = rows[bias["peak_sample"]]
    assert bias["laws"] == [
        {
            "equation": "sum = a + b + 5 ± 0.02",
            "residual": pytest.approx(total - a - b - 5),
            "deviation": pytest.approx(0.01 * np.sqrt(3), rel=0.1),
        }
    ]
    assert (excursion["suspect"], excursion["laws"]) == ("free", [])


def test_broken_laws_do_not_depend_on_framing_or_restarts_when_the_baseline_changes():
    rows = plant(1500)
    rows[600:, 2] += 0.5
    rows[750:780, 2] += 1
    rows[1300:1330, 2] -= 1

    def told(n_cuts):
        first, second = monitored(), monitored()
        first.update(rows[:700])
        first.rebaseline()
        second.set_state(first.get_state())
        return events_of(second if n_cuts else first, cut(rows[700:], n_cuts))

    whole = told(0)
    assert [event["laws"][0]["residual"] for event in whole] == pytest.approx([1, -1], abs=0.1)
    assert told(40) == whole


def test_laws_are_searched_for_once_and_only_at_an_event(monkeypatch):
    searches, laws_of = [], laws.laws_of
    monkeypatch.setattr(laws, "laws_of", lambda *given: searches.append(1) or laws_of(*given))
    pipeline, rows = monitored(), plant(1000)
    rows[800:, 1] += 1
    assert (events_of(pipeline, [rows[:800]]), searches) == ([], [])
    assert events_of(pipeline, np.split(rows[800:], 20))[0]["laws"]
    assert searches == [1]


def test_a_streams_laws_ignore_a_fault_and_a_channel_that_never_reported():
    pipeline, rows = monitored(), plant(1000)
    rows[800:900, 1] += 1
    rows[:, 3] = np.nan
    pipeline.update(rows)
    book = laws.law_book(reports.normal_moments(pipeline), NAMES)
    assert [law["equation"] for law in book["laws"]] == ["sum = a + b + 5 ± 0.02"]
    assert book["unchecked"] == ["free"]


def test_an_event_leaves_out_the_laws_that_a_learned_change_broke():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(2500, 2)), 2, axis=1) + 0.01 * rng.normal(size=(2500, 4))
    rows[800:, 0] += 1
    rows[2000:2050, 2] += 1
    events = Pipeline(StreamConfig(dim=4, monitor={})).update(rows).events
    assert [event["outcome"] for event in events] == ["persisted", "recovered"]
    equations = [[law["equation"][:7] for law in event["laws"]] for event in events]
    assert equations == [["x0 = x1"], ["x2 = x3"]]
