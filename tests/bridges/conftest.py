import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from minortrack_client import Client
from tests.cli.conftest import _own_state_folder, plant, run, start
from tests.client.conftest import stream
from tests.server import Server

__all__ = ["_own_state_folder", "plant", "run", "start", "stream"]

TOKEN, READ_TOKEN = "w" * 32, "r" * 32


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), token=TOKEN, read_token=READ_TOKEN) as server:
        yield server


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("MINORTRACK_URL", server.url)
    monkeypatch.setenv("MINORTRACK_TOKEN", TOKEN)
    with Client(server.url, token=TOKEN) as client:
        yield client


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fails = self.path in self.server.failing
        (self.server.refused if fails else self.server.bodies).append({"path": self.path, **body})
        self.send_response(503 if fails else 200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    """An HTTP server that keeps the `bodies` posted to it, but refuses the paths in `failing`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as receiver:
        receiver.bodies, receiver.refused, receiver.failing = [], [], set()
        receiver.address = f"127.0.0.1:{receiver.server_port}"
        threading.Thread(target=receiver.serve_forever, args=[0.05], daemon=True).start()
        yield receiver
        receiver.shutdown()
