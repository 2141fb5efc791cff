"""Real nats-server and nginx processes on loopback, with the configuration in deploy/."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


def find(program):
    return shutil.which(program) or shutil.which(program, path="/usr/sbin")


@functools.cache
def is_before_2_10():
    program = find("nats-server")
    return program and b" v2.9." in subprocess.check_output([program, "--version"])


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return result


def shipped(name, replacements):
    text = (DEPLOY / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


class Program:
    """It can be started again after `kill`."""

    def __init__(self, name, options, folder, config, port, environment=()):
        if not find(name):
            pytest.skip(f"needs {name}: apt-get install {name}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config").write_text(config)
        self._command = [find(name), *options, "-c", folder / "config"]
        self._environment = os.environ | dict(environment)
        self.folder, self.port, self.process = folder, port, None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment, process_group=0
            )
        wait_for(self._is_listening, self._command[0])

    def kill(self):
        """SIGKILL, for its workers too."""
        if self.is_running:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()

    def _is_listening(self):
        assert self.is_running, self.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Nginx(Program):
    def __init__(self, folder, servers):
        (port,) = free_ports(1)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        addresses = {
            "listen 8000": f"listen 127.0.0.1:{port}",
            "/tmp/nginx.pid": folder / "pid",
            "http {": "http {" + "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds),
            **{f"server{n}:8000": f"127.0.0.1:{s.port}" for n, s in enumerate(servers, 1)},
        }
        options = ["-e", "stderr", "-g", "daemon off;"]
        super().__init__("nginx", options, folder, shipped("nginx.conf", addresses), port)
        self.url = f"http://127.0.0.1:{port}"


class Nats:
    """`nodes` has them by name. A single node leaves out the configuration's cluster block."""

    def __init__(self, folder, size=3, changes=()):
        self.password = "1" + secrets.token_hex(12)  # unquoted, NATS would read it as a number
        ports = free_ports(2 * size)
        routes = [f"nats://route:{self.password}@127.0.0.1:{port}" for port in ports[size:]]
        self.nodes = {}
        for number in range(size):
            name = f"nats{number + 1}"
            addresses = {
                "0.0.0.0:4222": f"127.0.0.1:{ports[number]}",
                "0.0.0.0:6222": f"127.0.0.1:{ports[size + number]}",
                "/data": folder / name,
            }
            config = shipped("nats.conf", addresses | dict(changes))
            config = config if size > 1 else config.partition("\ncluster {")[0]
            if is_before_2_10():
                config = config.replace("sync_interval: always", "")
            values = {"NATS_NAME": name, "NATS_PASSWORD": self.password, "NATS_ROUTES": routes}
            quoted = {key: json.dumps(value) for key, value in values.items()}
            self.nodes[name] = Program(
                "nats-server", [], folder / name, config, ports[number], quoted
            )

    def settings(self, name="minortrack"):
        """A server's settings for the journal of this name."""
        hosts = ",".join(f"127.0.0.1:{node.port}" for node in self.nodes.values())
        url = f"nats://minortrack:{self.password}@{hosts}/{name}"
        return {"journal": url, "journal_replicas": len(self.nodes)}

    def ask(self, call, body=None):
        """JetStream's answer, or None, by way of no code that the journal uses."""
        port = next(node.port for node in self.nodes.values() if node.is_running)
        login = json.dumps({"user": "minortrack", "pass": self.password, "verbose": False})
        payload, inbox = json.dumps(body or {}), secrets.token_hex(8)
        with (
            contextlib.suppress(TimeoutError),
            socket.create_connection(("127.0.0.1", port), timeout=1) as link,
            link.makefile("rb") as lines,
        ):
            request = f"PUB $JS.API.{call} {inbox} {len(payload)}\r\n{payload}\r\n"
            link.sendall(f"CONNECT {login}\r\nSUB {inbox} 1\r\n{request}".encode())
            for line in lines:
                if line.startswith(b"MSG"):
                    answer = json.loads(lines.read(int(line.split()[-1])))
                    return None if "error" in answer else answer
        return None

    def info(self, name="minortrack", **query):
        return wait_for(lambda: self.ask(f"STREAM.INFO.{name}", query), "the stream's state")

    def leader(self, name="minortrack"):
        """The journal's leader, once every node is up to date."""

        def settled():
            cluster = self.info(name)["cluster"]
            is_whole = all(each["current"] and not each.get("lag") for each in cluster["replicas"])
            return is_whole and self.nodes.get(cluster.get("leader"))

        return wait_for(settled, "every replica")

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            for node in self.nodes.values():
                stack.enter_context(node)
            wait_for(lambda: self.ask("STREAM.NAMES"), "JetStream")
            self._stop = stack.pop_all().close
        return self

    def __exit__(self, *exception):
        self._stop()
