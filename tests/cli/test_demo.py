import contextlib
import os
import pty
import re
import signal
import subprocess
import time

import httpx
import numpy as np
import pytest

from minortrack_app.cli import demo_story
from minortrack_app.demo import plant
from minortrack_app.demo.sensors import RATE, connected_sensors
from tests.server import COMMAND, Server


@pytest.fixture
def start(tmp_path):
    """Start the demo as a process, with `tmp_path` for its temporary files."""
    with contextlib.ExitStack() as stack:

        def start(*options, port=0, stdout=subprocess.PIPE, **variables):
            process = subprocess.Popen(
                [*COMMAND, "demo", f"--port={port}", *options],
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | {"TMPDIR": str(tmp_path), **variables},
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def address_in(text):
    return re.search(r"http://127\.0\.0\.1:\d+", text)[0]


def answers(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def assert_tells_the_story(text):
    assert re.findall(r"  (\w+ = .*) ± [\d.]+\n", text) == plant.LAWS
    alarm = re.search(r"ALARM at sample 3,50\d: flow_in read ([\d.]+) .* said ([\d.]+)", text)
    assert float(alarm[1]) - float(alarm[2]) == pytest.approx(10, abs=4)
    assert re.search(r"flow_in = flow_a \+ flow_b ± [\d.]+ is off by \+1\d", text)
    assert "the alarm is over" in text
    true, found = np.array(re.findall(r"true +([\d.]+)° +found +([\d.]+)°", text), float).T
    assert np.ptp(true) > 20
    np.testing.assert_allclose(found, true, atol=1)


def test_in_a_pipe_it_ends_by_itself_and_on_a_terminal_at_ctrl_c(start, tmp_path):
    screen, terminal = pty.openpty()
    watched = start(stdout=terminal)
    os.close(terminal)
    with open(screen, encoding="utf-8") as lines:  # noqa: PTH123
        url = address_in(next(lines))
        # Its port is taken, and the environment names a server that it must leave alone.
        piped = start(port=httpx.URL(url).port, MINORTRACK_URL=url)
        out, err = piped.communicate()
        assert piped.returncode == 0, err
        assert_tells_the_story(out)
        assert not answers(address_in(out))

        assert any("Still streaming" in line for line in lines)
        stream = httpx.get(f"{url}/v1/streams/{plant.STREAM}", trust_env=False).json()
        assert stream["n_samples"] > demo_story.SECONDS * RATE
        watched.send_signal(signal.SIGINT)
        assert watched.wait(30) == 0
    assert "Traceback" not in watched.stderr.read()
    assert not answers(url)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_its_server_and_files_go_when_it_is_killed(start, tmp_path, how):
    process = start("--duration=inf")
    url = address_in(process.stdout.readline())
    assert answers(url)
    assert list(tmp_path.iterdir())
    process.send_signal(how)
    deadline = time.monotonic() + 30
    while answers(url) or list(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_feeds_a_running_server_again_and_spares_other_streams(run, tmp_path):
    with Server(tmp_path, token="secret") as server:
        options = ["demo", "--url", server.url, "--duration", 0]
        assert "--token" in run(*options, status=1).err
        options += ["--token", "secret"]
        for _ in range(2):
            assert_tells_the_story(run(*options).out)
        server.http.delete("/v1/streams/demo-plant")
        server.http.post("/v1/streams/demo-plant/samples", json=[1, 2])
        assert "demo-plant" in run(*options, status=1).err
        assert server.http.get("/v1/streams/demo-plant").json()["n_samples"] == 1


def test_every_later_fault_is_named(client):
    with connected_sensors(client, pace=0) as sensors:
        sensors.run(120)
    events = client.alarms(plant.STREAM)
    assert [event.suspect for event in events] == ["valve", "flow_in"] * 2
    assert all(plant.fault_at(event.start / RATE).channel == event.suspect for event in events)
