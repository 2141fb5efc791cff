"""Real processes that are killed, stopped, or run out of disk."""

import contextlib
import os
import resource
import sqlite3
import threading
import time

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from minortrack_client import Client
from tests.server import Server
from tests.service.helpers import Remote, cut, failure, models_of, plant, receive

KILLS = int(os.environ.get("MINORTRACK_TEST_KILLS", "2"))
CONFIG = {"dim": 4, "tracker": {"center": True, "scale": True}, "monitor": {}}
X = plant(20_000)


def offline(frames, config=CONFIG):
    pipeline = Pipeline(StreamConfig(**config))
    for rows in frames:
        pipeline.update(rows)
    return models_of(pipeline)


@pytest.mark.timeout(600 + 30 * KILLS)
def test_every_sample_is_applied_once_however_often_the_server_is_killed(tmp_path):
    frames, sent, done = cut(X, 400), [], threading.Event()

    def send(client):
        with client.producer("a", batch_size=50, buffer_bytes=200_000, retry_for=300) as producer:
            while not done.is_set():
                sent.append(frames[len(sent) % len(frames)])
                producer.send(sent[-1])

    with Server(tmp_path, checkpoint_mb=0.5) as server, Client(server.url) as client:
        stream = Remote(server, "a", **CONFIG)
        sender = threading.Thread(target=send, args=[client])
        sender.start()
        try:
            for delay in np.random.default_rng(0).uniform(0, 0.3, KILLS):
                restored = stream.get()["n_samples"]
                while stream.get()["n_samples"] == restored and sender.is_alive():
                    time.sleep(0.01)
                time.sleep(delay)
                server.kill()
                server.start()
        finally:
            done.set()
            sender.join()
        assert stream.get()["n_samples"] == sum(map(len, sent))
        assert stream.models() == offline([np.concatenate(sent)])
        assert "Traceback" not in server.log


def test_a_clean_stop_checkpoints_even_with_a_client_that_never_reads(tmp_path):
    def flood(socket):
        with contextlib.suppress(ConnectionClosed):
            for _ in range(500):
                socket.send(X.tobytes())

    with Server(tmp_path, max_buffer_mb=1, checkpoint_mb=1) as server:
        kept, flooded = Remote(server, "kept", **CONFIG), Remote(server, "flooded", dim=4)
        kept.push(X[:5000])
        before = [kept.get(path) for path in ("/alarms", "/history", "/components")]
        with pytest.raises(RuntimeError, match="another server is using"), Server(tmp_path):
            pass
        with flooded.socket() as socket:
            flooder = threading.Thread(target=flood, args=[socket])
            flooder.start()
            counts = [-1, 0]
            while counts[-1] != counts[-2] or not counts[-1]:
                time.sleep(0.5)
                counts.append(flooded.get()["n_samples"])
            assert counts[-1] < 100 * len(X), "back-pressure should have stopped the client"
            assert server.stop() == 0
            flooder.join()
        with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as db:
            newest = "SELECT incarnation, max(sequence) FROM {} GROUP BY 1"
            entries, checkpoints = (
                db.execute(newest.format(table)).fetchall() for table in ("entries", "checkpoints")
            )
            assert entries == checkpoints
            assert db.execute("SELECT sum(length(data)) FROM entries").fetchone()[0] < 3e6
        server.start()
        assert [kept.get(path) for path in ("/alarms", "/history", "/components")] == before
        assert "Traceback" not in server.log


def push_until_refused(stream, frames, first):
    """Pipeline frames. Returns the refusal, which must be the connection's last word."""
    replies = []
    with stream.socket(producer="p", first=first, reply="count") as socket:
        with contextlib.suppress(ConnectionClosed):
            for rows in frames[first:]:
                socket.send(rows.tobytes())
        with contextlib.suppress(ConnectionClosed):
            while first + len(replies) < len(frames):
                replies.append(receive(socket))
    assert not any("error" in reply for reply in replies[:-1])
    if "error" in replies[-1]:
        assert (socket.close_code, replies[-1]["error"]["retryable"]) == (1013, True)
    return replies[-1]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_fills_and_clears_loses_nothing(tmp_path):
    frames = np.split(X, 20) * 12
    with Server(tmp_path, max_disk_mb=12, checkpoint_mb=100, durability="power") as server:
        stream, ballast = Remote(server, "a", **CONFIG), Remote(server, "ballast", dim=4)
        for _ in range(14):
            ballast.push(X, reply="count")

        # First the operating system refuses to let any file grow...
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        size = (tmp_path / "journal.sqlite3-wal").stat().st_size + 500_000
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
        refused = push_until_refused(stream, frames, 0)
        assert refused["error"]["code"] in ("storage_full", "unavailable")
        assert stream.get()["n_samples"] == 1000 * refused["frame"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)

        # ...and then the database reaches its own limit, where deleting must still work.
        refused = push_until_refused(stream, frames, refused["frame"])
        assert refused["error"]["code"] == "storage_full"
        assert stream.get("/producers/p")["next_frame"] == refused["frame"]
        response = ballast.call("POST", "/samples", json=X.tolist())
        assert failure(response) == (503, "storage_full")
        assert ballast.call("DELETE").status_code == 204

        assert "error" not in push_until_refused(stream, frames, refused["frame"])
        server.kill()
        server.start()
        assert stream.models() == offline(frames)
