import json
from urllib.parse import urlencode

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from minortrack_app.streams.storage import container


class Remote:
    """One stream of a server, reached with plain HTTP and websocket tools."""

    def __init__(self, server, name, **config):
        self.server, self.name, self.path = server, name, f"/v1/streams/{name}"
        if config:
            assert self.call("PUT", json=config).status_code == 201

    def call(self, method, path="", **options):
        return self.server.http.request(method, self.path + path, **options)

    def get(self, path="", **params):
        return self.call("GET", path, params=params).raise_for_status().json()

    def post(self, path, body=None, **params):
        return self.call("POST", path, json=body, params=params).raise_for_status().json()

    def push(self, rows, **params):
        headers = {"Content-Type": "application/octet-stream"}
        response = self.call(
            "POST", "/samples", content=rows.tobytes(), headers=headers, params=params
        )
        return response.raise_for_status().json()

    def socket(self, path="/ws", **query):
        url = f"{self.server.ws_url}{self.path}{path}?{urlencode(query)}"
        headers = {k: v for k, v in self.server.http.headers.items() if k == "authorization"}
        return connect(url, additional_headers=headers, proxy=None, max_size=None, close_timeout=1)

    def models(self):
        """The whole state of the models, comparable bit for bit."""
        return models_in(self.call("GET", "/snapshot").raise_for_status().content)


def models_in(snapshot):
    arrays = container.unpack(snapshot)[1]
    return {name: array.tobytes() for name, array in arrays.items() if name.startswith("models/")}


def models_of(pipeline):
    return {f"models/{name}": array.tobytes() for name, array in pipeline.get_state().items()}


def receive(socket):
    return json.loads(socket.recv(30), parse_constant=pytest.fail)


def exchange(socket, frame):
    socket.send(frame.tobytes() if isinstance(frame, np.ndarray) else frame)
    return receive(socket)


def close_code(socket):
    """Also asserts that nothing more is sent first."""
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(30)
    return closed.value.rcvd.code


def failure(response):
    body = response.json()["error"]
    assert set(body) == {"code", "message", "retryable"}
    return response.status_code, body["code"]


def plant(n_samples, seed=0):
    """Four channels, of which the third is the sum of the first two, plus 5."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n_samples))
    return np.column_stack([10 + a, 20 + b, 35 + a + b, c]) + 0.01 * rng.normal(size=(n_samples, 4))


def cut(rows, n_cuts, seed=0):
    places = np.random.default_rng(seed).choice(np.arange(1, len(rows)), n_cuts, replace=False)
    return np.split(rows, np.sort(places))
