"""A real Mosquitto on a free loopback port, for tests and benchmarks."""

import contextlib
import getpass
import socket
import subprocess
from pathlib import Path

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.client.link import wait_until
from tests.cluster.programs import free_ports

USERNAME, PASSWORD = "plant", "correct-horse"


class Mosquitto:
    """It needs a login. `settings` are lines of its configuration, and `tls` adds a TLS port."""

    def __init__(self, folder, *settings, tls=None):
        self.port, self.tls_port = free_ports(2)
        self.url = f"mqtt://127.0.0.1:{self.port}"
        passwords, self._config = Path(folder, "passwords"), Path(folder, "mosquitto.conf")
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, USERNAME, PASSWORD], check=True)
        lines = [*settings, f"user {getpass.getuser()}", f"password_file {passwords}"]
        lines += [f"persistence_location {folder}/", f"listener {self.port} 127.0.0.1"]
        if tls:
            lines += [
                f"listener {self.tls_port} 127.0.0.1",
                f"certfile {tls[0]}",
                f"keyfile {tls[1]}",
            ]
        self._config.write_text("\n".join([*lines, ""]))

    def start(self):
        self.process = subprocess.Popen(
            ["mosquitto", "-c", self._config], stderr=subprocess.DEVNULL
        )
        wait_until(self._is_listening)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def kill_and_start(self):
        """Mosquitto saves a message just after it answers, so one more round trip comes first."""
        with self.client():
            self.kill()
        self.start()

    @contextlib.contextmanager
    def client(self, name=""):
        """A paho client on a thread of its own. One with a name has a persistent session."""
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name)
        client.username_pw_set(USERNAME, PASSWORD)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_until(client.is_connected)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def begin_session(self, name, topic):
        """Have the broker keep a topic's messages for a client that connects later."""
        with self.client(name) as client:
            answers = []
            client.on_subscribe = lambda *answer: answers.append(answer)
            client.subscribe(topic, 1)
            wait_until(lambda: answers)

    def publish(self, messages, retain=False):
        """Publish (topic, payload) pairs with QoS 1, and wait until the broker has them."""
        with self.client() as client:
            for sent in [client.publish(*message, qos=1, retain=retain) for message in messages]:
                sent.wait_for_publish(60)

    def _is_listening(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()
