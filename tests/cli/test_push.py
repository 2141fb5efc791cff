"""The commands that use a server."""

import json
import re
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from minortrack import MinorTracker
from tests.client.link import Link, wait_until


@pytest.fixture(autouse=True)
def _use_the_test_server(server, monkeypatch):
    monkeypatch.setenv("MINORTRACK_URL", server.url)


def count(client, stream):
    return next((found.n_samples for found in client.streams() if found.id == stream), None)


def assert_learned(client, stream, rows):
    expected = MinorTracker(center=True, scale=True, missing="impute").partial_fit(rows).components_
    assert count(client, stream) == len(rows)
    assert_array_equal(client.components(stream).components, expected)


@pytest.mark.parametrize("exists", [False, True])
def test_tennessee_eastman_against_an_offline_decomposition(
    start, server, stream, data_dir, exists
):
    path, url = data_dir / "tep" / "d00_te.dat", f"/v1/streams/{stream}"
    if exists:
        server.http.put(url, json={"dim": 52, "tracker": {"center": True, "scale": True}})
    assert start("push", path, "--stream", stream, "--center", "--scale").wait() == 0

    X = np.loadtxt(path)
    memory = server.http.get(url).json()["config"]["tracker"]["memory"]
    covariance = np.cov(X.T, aweights=(1 - 1 / memory) ** np.arange(len(X))[::-1])
    deviations = np.sqrt(covariance.diagonal())
    exact = np.linalg.eigh(covariance / np.outer(deviations, deviations))[1][:, :4]
    components = server.http.get(f"{url}/components").json()["components"]
    assert (abs(np.vecdot(components, exact.T)) > np.cos(np.radians(1))).tolist() == [True] * 4
    assert min(server.http.get(f"{url}/direction-cosines").json()["cosines"]) > 0.999
    assert len(server.http.get(f"{url}/residuals").json()["residual"]) == 100
    assert np.shape(server.http.get(f"{url}/dictionary").json()["atoms"]) == (104, 52)


def test_push_and_analyze_agree(run, plant):
    assert "Sent 1,600 samples to plant, a new stream" in run("push", plant.path).out
    shown, offline = run("show", "plant", "--json").json, run("analyze", plant.path, "--json").json
    for key in ("config", "channels", "components", "eigenvalues", "cosines"):
        assert shown[key] == offline[key]
    assert shown["alarms"][0]["suspect"] == "flow_b"
    text = run("show", "plant").out
    assert text.index(shown["laws"][0]["equation"]) < text.index(offline["equations"][0])
    assert re.search(r"plant +4 +1,600 .* ALARM", run("streams").out)


def test_a_second_file_is_matched_by_name(run, client, plant, stream):
    run("push", plant.save(plant.lines[:801]), "-s", stream)
    turned = [
        ",".join(line.split(",")[::-1]) for line in [plant.lines[0].upper(), *plant.lines[801:]]
    ]
    assert run("push", plant.save(turned), "-s", stream, "--json").json["sent"] == 800
    assert_learned(client, stream, plant.rows)


def test_gaps_are_filled_in_a_new_stream(run, client, plant, stream):
    plant.lines[900] = plant.lines[900].replace(str(plant.rows[899, 3]), "")
    plant.rows[899, 3] = np.nan
    assert "1 value, filled" in run("push", plant.save(plant.lines), "-s", stream).out
    assert_learned(client, stream, plant.rows)


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ({"dim": 4}, ["--center"], "--center (it has --no-center)"),
        ({"dim": 4}, ["--warmup", 99], "it has no monitor"),
        ({"dim": 3}, [], "has 3 channels, and the file 4"),
        ({"dim": 4, "channels": [*"abcd"]}, [], "has the channels a, b, c, d"),
        ({"dim": 4}, ["--missing", "{}"], "impute"),
    ],
)
def test_a_stream_that_does_not_fit_gets_nothing(
    run, client, plant, stream, config, options, words
):
    client.create(stream, **config)
    options = [str(option).format(plant.rows[-1, 0]) for option in options]
    assert words in run("push", plant.path, "-s", stream, *options, status=1).err
    assert count(client, stream) == 0


def test_a_row_for_each_sensor_is_not_taken_for_one_signal(run, plant, stream):
    path = plant.save(["time,tag,value", *["10:00:00,flow,1.5", "10:00:00,level,200.5"] * 9])
    assert "a column each" in run("push", path, "-s", stream, status=3).err


def test_a_bad_last_row_sends_nothing(run, client, plant, stream):
    path = plant.save([*plant.lines, "2024-03-02 00:00:00,1,2,Fault,4,day"])
    message = run("push", path, "-s", stream, status=3).err
    assert re.search("line 1602, column 'flow_b'.*Nothing was sent", message)
    assert count(client, stream) is None
    assert "1 bad row, at line 1,602" in run("push", path, "-s", stream, "--skip-bad-rows").out


def test_a_bad_row_in_a_pipe_says_what_was_stored(start, client, plant, stream):
    text = "\n".join([*plant.lines[:1001], "2024-03-02 00:00:00,1,2", *plant.lines[1001:]])
    process = start("push", "-", "-s", stream)
    message = process.communicate(text)[1]
    assert process.returncode == 3
    assert re.search("line 1002 has 3 cells.*1,000 samples.*up to line 1001.*--start 1000", message)
    assert_learned(client, stream, plant.rows[:1000])


def test_a_slow_pipe_is_sent_as_it_comes(start, client, plant, stream):
    process = start("push", "-", "-s", stream)
    for n_rows, line in enumerate(plant.lines[:4]):
        print(line, file=process.stdin, flush=True)
        wait_until(lambda n=n_rows: (count(client, stream) or 0) == n)
    assert "Sent 3 samples" in process.communicate()[0]


def test_follow(start, client, plant, stream):
    path = plant.save(plant.lines[:1001])
    process = start("push", path, "-s", stream, "--follow", "--json")
    wait_until(lambda: count(client, stream) == 1000)
    with path.open("a") as file:
        print(*plant.lines[1001:], sep="\n", file=file)
    wait_until(lambda: count(client, stream) == 1600)
    process.terminate()
    assert json.loads(process.communicate()[0])["sent"] == 1600
    assert process.returncode == 0
    assert_learned(client, stream, plant.rows)


def test_an_interrupted_replay_resumes_exactly(run, start, client, plant, stream):
    began = time.monotonic()
    process = start("push", plant.path, "-s", stream, "--rate", 100)
    wait_until(lambda: (count(client, stream) or 0) > 20)
    process.send_signal(signal.SIGTERM)
    resume = re.search(r"--start (\d+)", process.communicate()[1])[1]
    assert process.returncode == 130
    assert int(resume) <= 100 * (time.monotonic() - began)
    run("push", plant.path, "-s", stream, "--start", resume)
    assert_learned(client, stream, plant.rows)


def test_a_lost_server(run, start, server, client, plant, stream):
    with Link(server.port) as link:
        options = ("--url", link.url, "--rate", 100, "--retry-for", 0.1)
        process = start("push", plant.path, "-s", stream, *options)
        wait_until(lambda: count(client, stream))
        link.down = True
        link.cut()
        assert re.search("gave up.*has stored.*--start", process.communicate()[1])
        assert process.returncode == 4
        assert "minortrack serve" in run("streams", "--url", link.url, status=4).err


def test_export_import_reset_delete(run, client, plant, stream, tmp_path):
    run("push", plant.path, "-s", stream)
    saved = tmp_path / f"{stream}-copy.minortrack"
    run("export", stream, saved)
    assert "--force" in run("export", stream, saved, status=3).err
    run("import", saved)
    run("import", saved, status=1)
    run("import", plant.path, "--stream", stream, "--replace", status=1)
    assert_learned(client, f"{stream}-copy", plant.rows)
    assert run("rebaseline", stream, "--json").json["alarm"] is False
    run("reset", stream)
    assert "warming up, 0 samples" in run("show", stream).out
    run("delete", stream)
    assert run("show", stream, "--json", status=1).json["error"]["code"] == "not_found"


@pytest.mark.parametrize("as_json", [False, True])
def test_watch(start, client, plant, stream, as_json):
    channels = ["a", "b", "\x1b[2J[red]c", "d"]
    client.create(stream, 4, channels=channels, monitor={})
    process = start("watch", stream, *["--json"] * as_json)
    assert "Watching" in process.stderr.readline()
    client.push(stream, plant.rows)
    client.delete(stream)
    output = process.communicate()[0]
    assert process.returncode == 0
    assert "\x1b" not in output
    if as_json:
        messages = [json.loads(line) for line in output.splitlines()]
        assert sum(message.get("count", 0) for message in messages) == 1600
    else:
        assert re.search(r"ALARM began at sample 1,50\d.*\\x1b\[2J\[red\]c", output)
        assert "1,600 samples" in output


def test_a_file_s_own_times_are_sent_and_shown(run, client, stream, tmp_path):
    seconds = 1_773_498_600 + 60 * np.arange(50)
    rows = np.random.default_rng(0).normal(size=(50, 2))
    lines = [f"{t}Z,{a},{b}" for t, (a, b) in zip(seconds.astype("M8[s]"), rows, strict=True)]
    (path := tmp_path / "march.csv").write_text("\n".join(["time,a,b", *lines]))
    run("push", path, "--stream", stream)
    assert_array_equal(client.history(stream).time, seconds)
    assert re.search(r"sensor's time +2026-03-1[45]", run("show", stream).out)


@pytest.fixture
def history(plant):
    """A long table in which `flow_b` is silent for a while, and its readings as objects."""
    readings = [
        {"time": 1_773_498_600 + 10 * i + 2 * j, name: value}
        for i, row in enumerate(plant.rows[:300].tolist())
        for j, (name, value) in enumerate(zip(plant.channels, row, strict=True))
        if not (name == "flow_b" and 100 <= i < 150)
    ]
    lines = ["{1},{2},{3}".format(*np.ravel(np.array([*r.items()], object))) for r in readings]
    return plant.save(["time,tag,value", *lines]), readings


def test_a_stream_of_readings_aligns_a_long_table_as_it_does_live(
    run, client, stream, plant, history
):
    path, readings = history
    for name in (stream, f"{stream}-live"):
        client.create(name, 4, channels=plant.channels, period=10, max_age=305)
    client.push(f"{stream}-live", readings)
    result = run("push", path, "--stream", stream, "--json").json
    assert (result["n_samples"], result["late"]) == (299, 0)
    pushed, live = (client.describe(name) for name in (stream, f"{stream}-live"))
    assert pushed.n_imputed == live.n_imputed == 20
    assert_array_equal(*(client.components(found.id).components for found in (pushed, live)))


def test_rows_that_make_no_samples_are_not_passed_over(run, client, stream, plant, history):
    path, readings = history
    client.create(stream, 4, channels=plant.channels, period=10)
    undated = plant.save([line.partition(",")[2] for line in plant.lines], "undated.csv")
    assert "need the file's times" in run("push", undated, "--stream", stream, status=1).err
    assert "(it has 10" in run("push", path, "--stream", stream, "--period", 60, status=1).err
    client.push(stream, {"time": readings[-1]["time"] + 60, "flow_a": 1})
    result = run("push", path, "--stream", stream)
    assert "300 rows came late" in result.err
    assert "now has 0 samples" in result.out
