"""Three NATS nodes, two servers and nginx, and sensors that keep sending to them."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from minortrack_client import Client
from tests.cluster.programs import Nats, Nginx, wait_for
from tests.server import Server
from tests.service.helpers import models_in, plant

TOKEN = "a-token-for-tests"
CONFIG = {"dim": 4, "monitor": {"warmup": 100}}


class Cluster:
    """Keywords are the servers' settings."""

    def __init__(self, folder, **settings):
        self._folder, self._settings = folder, settings

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.nats = stack.enter_context(Nats(self._folder))
            settings = self.nats.settings() | {"token": TOKEN} | self._settings
            self.servers = [Server(self._folder / name, **settings) for name in "ab"]
            with ThreadPoolExecutor() as pool:  # both make the journal at once
                list(pool.map(stack.enter_context, self.servers))
            self.nginx = stack.enter_context(Nginx(self._folder / "nginx", self.servers))
            self.client = stack.enter_context(Client(self.nginx.url, token=TOKEN))
            self._stop = stack.pop_all().close
        return self

    def __exit__(self, *exception):
        self._stop()

    def mend(self):
        """Start whatever was killed, and wait until all is well."""
        for node in self.nats.nodes.values():
            if not node.is_running:
                node.start()
        self.nats.leader()
        for server in self.servers:
            if server.process.poll() is not None:
                server.start()
            wait_for(lambda http=server.http: http.get("/v1/streams").is_success, "a server")


def streams_in_memory(server):
    return set(re.findall(r'stream_loaded\{stream="(.*?)"} 1', server.http.get("/metrics").text))


def models_on(server, stream):
    return models_in(server.http.get(f"/v1/streams/{stream}/snapshot").raise_for_status().content)


class Sensors:
    """Each sends to its own stream, 100 frames a second, without waiting for replies."""

    def __init__(self, client, streams):
        self._client = client
        self._sent = {stream: [] for stream in streams}
        self._heard = {}
        self.longest_silence = 0.0
        """The most seconds that any has gone without an acknowledgement in one `run`."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._producers = {}
            for stream in self._sent:
                self._client.create(stream, **CONFIG)
                self._producers[stream] = stack.enter_context(self._client.producer(stream))
            self._stack = stack.pop_all()
        self.run()
        self.longest_silence = 0.0  # starting up does not count
        return self

    def __exit__(self, *exception):
        return self._stack.__exit__(*exception)

    def send(self, seconds):
        self._heard = {name: (self.acknowledged(name), time.monotonic()) for name in self._sent}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._step()

    def run(self, seconds=0.5):
        """Send for this long, then go on until all that was sent by then is acknowledged."""
        self.send(seconds)
        due = {stream: len(rows) for stream, rows in self.samples().items()}
        deadline = time.monotonic() + 60
        while any(self._heard[stream][0] < count for stream, count in due.items()):
            assert time.monotonic() < deadline, "the sensors did not resume"
            self._step()

    def acknowledged(self, stream):
        return self._producers[stream].acknowledged

    def samples(self):
        return {stream: np.concatenate(frames) for stream, frames in self._sent.items()}

    def _step(self):
        for number, (stream, producer) in enumerate(self._producers.items()):
            frames = self._sent[stream]
            frames.append(plant(8, seed=(number, len(frames))))
            producer.send(frames[-1])
            count, when = self._heard[stream]
            if producer.acknowledged > count:
                self._heard[stream] = (producer.acknowledged, time.monotonic())
                self.longest_silence = max(self.longest_silence, time.monotonic() - when)
        time.sleep(0.01)
