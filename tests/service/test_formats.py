"""What each release has stored opens whole: in a data folder, in NATS, and as a snapshot."""

import contextlib
import json
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack_app.streams.storage import records
from minortrack_app.streams.storage.upgrade import FORMAT_VERSION
from tests.cluster.programs import Nats
from tests.server import Server
from tests.service.helpers import Remote, failure
from tests.service.make_format_fixture import CONFIGS, FOLDER, LENGTHS, answers, samples

RELEASED = range(1, FORMAT_VERSION + 1)
KINDS = [(kind, version) for version in RELEASED for kind in ("folder", "nats", "snapshot")]


@pytest.fixture(scope="module", params=KINDS, ids=lambda pair: "{}-{}".format(*pair))
def old(request, tmp_path_factory):
    """A server on old data, with what the old release answered and what this one first does."""
    (kind, version), root = request.param, tmp_path_factory.mktemp("old")
    with tarfile.open(FOLDER / f"v{version}.tar.xz") as archive:
        archive.extractall(root, filter=getattr(tarfile, "data_filter", None))
    folder = root / ("nats" if kind == "nats" else "folder")
    with contextlib.ExitStack() as stack:
        if kind == "snapshot":
            server = request.getfixturevalue("server")
            for name in CONFIGS:
                data = (folder / f"{name}.minortrack").read_bytes()
                Remote(server, name).call("PUT", "/snapshot", content=data).raise_for_status()
                stack.callback(Remote(server, name).call, "DELETE")
        else:
            settings = stack.enter_context(Nats(folder, 1)).settings() if kind == "nats" else {}
            server = stack.enter_context(Server(folder, **settings))
        streams = {name: Remote(server, name) for name in CONFIGS}
        listed = server.http.get("/v1/streams", params={"limit": 1000}).json()["streams"]
        yield SimpleNamespace(
            streams=streams,
            listed={status["id"]: status for status in listed},
            then=json.loads((folder / "answers.json").read_text()),
            now={name: answers(stream) for name, stream in streams.items()},
            kind=kind,
            version=version,
        )
        assert "damaged" not in server.log


def go_on(stream, rows):
    return stream.push(rows, dtype=rows.dtype.name)


def test_counts_marks_and_settings_are_kept(old):
    for name, stream in old.streams.items():
        then, now = old.then[name], old.now[name]
        for key in ("n_samples", "n_vectors", "n_imputed", "state", "updated", "warmup", "fault"):
            assert now[""][key] == then[""][key], (name, key)
        assert now["/producers/sensor"]["mark"] == then["/producers/sensor"]["mark"] > 0
        assert old.listed[name]["condition"] != "quarantined"
        # A shared journal is listed from its summaries, which may lag behind a kill.
        least = LENGTHS[name][0] if old.kind == "nats" else then[""]["n_samples"]
        assert least <= old.listed[name]["n_samples"] <= then[""]["n_samples"]
        assert stream.call("PUT", json=CONFIGS[name]).status_code == 200
        assert stream.call("PUT", json=then[""]["config"]).status_code == 200
        other = CONFIGS[name] | {"tracker": {"memory": 77}}
        assert failure(stream.call("PUT", json=other)) == (409, "conflict")


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("/components", ["components", "eigenvalues", "mean", "scale"]),
        ("/dictionary", ["atoms", "usage"]),
        ("/history", ["sample", "time", "residual"]),
    ],
)
def test_what_was_learned_is_kept(old, path, keys):
    names = [name for name in CONFIGS if path in old.then[name]]
    assert len(names) >= 4
    for name in names:
        for key in keys:
            now, then = old.now[name][path][key], old.then[name][path][key]
            assert_allclose(now, then, rtol=1e-12, atol=1e-6, err_msg=f"{name} {key}")


def test_the_history_keeps_the_old_monitors_scores(old):
    then, now = old.then["recovered"]["/history"], old.now["recovered"]["/history"]
    saved = np.array(then["sample"]) < LENGTHS["recovered"][old.kind == "snapshot"]
    for key in ("score", "baseline_score", "alarm", "off_baseline"):
        assert np.array(now[key])[saved].tolist() == np.array(then[key])[saved].tolist()
        assert np.array(now[key])[saved].any()
    assert now["cosines"]["sample"] == then["cosines"]["sample"]


@pytest.mark.parametrize("name", ["recovered", "unsaved"])
def test_events_that_were_told_stand_and_none_is_told_twice(old, name):
    then, now = (side[name]["/alarms"]["events"] for side in (old.then, old.now))
    assert len(then) >= (2 if old.version == 1 else 1)  # Format 1 told a fault by both signals.
    assert [{key: event[key] for key in then[0]} for event in now] == then
    for event in now:
        assert (event["outcome"], event["suspects"]) == ("recovered", [event["suspect"]])
    changes = old.streams[name].get("/alarms", after=0)["events"]
    assert len({change["cursor"] for change in changes}) >= 2 * len(then)


@pytest.mark.parametrize("name", ["recovered", "waves", "unsaved", "warming"])
def test_the_monitor_goes_on_watching(old, name):
    stream, start = old.streams[name], LENGTHS[name][1]
    known = {event["id"] for event in old.now[name]["/alarms"]["events"]}
    rows = samples(name)[start : start + 1100]
    rows[1000:, 3] += 1
    quiet = go_on(stream, rows[:1000])
    assert np.flatnonzero(quiet["score"])[0] == max(
        old.then[name][""]["warmup"]["monitor_remaining"], 0
    )
    assert np.mean(quiet["alarm"]) <= 0.03
    # The limits of so short a warm-up give 1% on average over seeds, and up to 7% on one.
    assert np.mean(quiet["off_baseline"]) <= 0.07
    assert {event["id"] for event in stream.get("/alarms")["events"]} == known
    assert stream.get()["condition"] == "normal"
    assert np.mean(go_on(stream, rows[1000:])["off_baseline"]) > 0.9
    events = stream.get("/alarms", pending=True)["events"]
    assert events
    for event in events:
        assert event["id"] > max(known, default=-1)
        assert event["suspect"] == stream.get()["config"]["channels"][3]
        assert event["start"] == pytest.approx(start + 1000, abs=3)


def test_an_open_event_carries_on(old):
    stream, then = old.streams["faulty"], old.then["faulty"]["/alarms"]["events"]
    ongoing = [event for event in then if event["end"] is None]
    assert ongoing
    assert old.now["faulty"][""]["condition"] == old.listed["faulty"]["condition"] == "alarm"
    go_on(stream, samples("faulty")[490:510])
    assert all(stream.get(f"/alarms/{event['id']}")["end"] is None for event in ongoing)
    go_on(stream, samples("faulty")[510:1200])
    for event in ongoing:
        now = stream.get(f"/alarms/{event['id']}")
        assert all(now[key] == event[key] for key in ("signal", "start", "start_time", "suspect"))
        assert (now["outcome"], 520 <= now["end"] < 600) == ("recovered", True)
    assert stream.get()["condition"] == "normal"


def test_settings_that_are_no_longer_allowed_are_brought_within_bounds():
    monitor = {"warmup": 500, "false_alarm_rate": 1e-320, "memory": 2**62}
    config = records.load_config(json.dumps({"dim": 3, "monitor": monitor}).encode())
    assert 0 < config.monitor["false_alarm_rate"] < 1e-12
    assert 1e12 < config.monitor["memory"] < 2**62
