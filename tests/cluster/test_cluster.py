"""Three NATS nodes, two servers and nginx, as real processes under pipelined load."""

import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from minortrack_client import Client
from tests.cluster.programs import wait_for
from tests.cluster.rig import CONFIG, TOKEN, Cluster, Sensors, models_on, streams_in_memory
from tests.server import Server
from tests.service.helpers import Remote, close_code, failure, plant, receive


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    # Frequent checkpoints, so that trims are under way whenever something is killed.
    with Cluster(tmp_path_factory.mktemp("cluster"), checkpoint_mb=0.05, log_level="debug") as it:
        yield it
        for log in (it.nginx.log, *(server.log for server in it.servers)):
            for unwanted in ("Traceback", it.nats.password, TOKEN):
                assert unwanted not in log


@pytest.fixture
def cluster(running):
    running.mend()
    return running


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    """One server on SQLite, to compare with."""
    with Server(tmp_path_factory.mktemp("single")) as server:
        yield server


def assert_same_as_single(servers, single, samples):
    with Client(single.url) as client:
        for stream, rows in samples.items():
            client.create(stream, **CONFIG)
            client.push(stream, rows)
            for server in servers:
                assert Remote(server, stream).get()["n_samples"] == len(rows)
                assert models_on(server, stream) == models_on(single, stream)


def names(prefix, count=4):
    return [f"{prefix}.{number}" for number in range(count)]


def test_nginx_keeps_each_stream_on_one_server(cluster):
    streams = set(names("spread", 24))
    for stream in streams:
        cluster.client.push(stream, plant(10))
        cluster.client.components(stream)
    first, second = (streams_in_memory(server) & streams for server in cluster.servers)
    assert first
    assert second
    assert first ^ second == streams


def test_killed_servers_lose_and_repeat_nothing(cluster, single):
    """The second time, every sensor must move to a server that has only just come back."""
    with Sensors(cluster.client, names("server", 6)) as sensors:
        for server in cluster.servers:
            cluster.mend()
            sensors.run()
            server.kill()
            sensors.run()
            assert sensors.longest_silence < 10
    assert_same_as_single(cluster.servers[:1], single, sensors.samples())


def test_killed_leaders_lose_and_repeat_nothing(cluster, single):
    """The second election involves a node that has replayed its own log."""
    with Sensors(cluster.client, names("leader")) as sensors:
        for _ in range(2):
            cluster.nats.leader().kill()
            sensors.run()
            cluster.mend()
            sensors.run()
    assert_same_as_single(cluster.servers, single, sensors.samples())


def test_a_leader_that_hangs_and_wakes_changes_nothing(cluster, single):
    with Sensors(cluster.client, names("hung")) as sensors:
        leader = cluster.nats.leader().process
        sensors.run()
        leader.send_signal(signal.SIGSTOP)
        try:
            sensors.run()
        finally:
            leader.send_signal(signal.SIGCONT)
        sensors.run()
    assert_same_as_single(cluster.servers, single, sensors.samples())


def test_two_servers_pushed_one_stream_agree_on_one_history(cluster, single):
    cluster.client.create("shared", **CONFIG)
    in_step = Barrier(2, timeout=60)

    def feed(server, seed):
        frames = np.split(plant(3000, seed), 300)
        with Remote(server, "shared").socket(producer=f"p{seed}") as socket:
            ends = []
            for number, frame in enumerate(frames):
                if number % 10 == 0:
                    in_step.wait()
                socket.send(frame.tobytes())
                if number >= 2:
                    ends.append(receive(socket)["n_samples"])
            ends += [receive(socket)["n_samples"] for _ in range(2)]
        assert ends == sorted(ends)
        return dict(zip(ends, frames, strict=True))

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(feed, cluster.servers, (1, 2))
    assert min(first) < max(second)  # they did run at once
    assert min(second) < max(first)
    placed = first | second
    assert sorted(placed) == list(range(10, 6001, 10))
    history = np.concatenate([placed[end] for end in sorted(placed)])
    assert_same_as_single(cluster.servers, single, {"shared": history})


def test_either_server_lists_and_follows_what_the_other_does(cluster):
    here, there = (Remote(server, "listed") for server in cluster.servers)
    here.push(plant(10), dim=4)
    with there.socket("/subscribe") as socket:
        here.push(plant(20))
        assert any(receive(socket).get("n_samples") == 30 for _ in range(2))
    here.push(plant(30))

    def listed():
        page = there.server.http.get("/v1/streams", params={"after": "list", "limit": 1})
        return page.json()["streams"][0]["n_samples"]

    wait_for(lambda: listed() == 60, "the listing", seconds=30)
    there.call("DELETE").raise_for_status()
    assert failure(here.call("GET")) == (404, "not_found")


def test_without_a_quorum_nothing_is_acknowledged(cluster, single):
    """The leader is left alive: for a while, it does not know that it is alone."""
    here, there = (Remote(server, "quorum") for server in cluster.servers)
    with Sensors(cluster.client, ["quorum"]) as sensors, ThreadPoolExecutor() as pool:
        here.get()
        leader = cluster.nats.leader()
        for node in cluster.nats.nodes.values():
            if node is not leader:
                node.kill()
        sent_before = len(sensors.samples()["quorum"])
        sensors.send(0.5)
        calls = [
            pool.submit(here.call, "GET"),
            pool.submit(there.call, "POST", "/reset"),
            pool.submit(Remote(there.server, "unmade").call, "PUT", json={"dim": 2}),
        ]
        with Remote(here.server, "spread.0").socket(dim=4) as socket:
            socket.send(plant(1).tobytes())
            error = receive(socket)["error"]
            assert (error["code"], error["retryable"]) == ("unavailable", True)
            assert "NATS has no quorum" in error["message"]
            assert close_code(socket) == 1013
        assert [failure(call.result()) for call in calls] == [(503, "unavailable")] * 3
        assert sensors.acknowledged("quorum") <= sent_before < len(sensors.samples()["quorum"])
        cluster.mend()
        sensors.run()
    assert_same_as_single(cluster.servers, single, sensors.samples())


def test_everything_can_be_killed_at_once(cluster, single):
    with Sensors(cluster.client, names("all", 2)) as sensors:
        sensors.run(2)
        for each in (*cluster.nats.nodes.values(), *cluster.servers):
            each.kill()
        cluster.mend()
        sensors.run()
    assert_same_as_single(cluster.servers, single, sensors.samples())
