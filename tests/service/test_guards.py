"""Access and limits."""

import asyncio
import json
import logging
import shutil
import ssl
import subprocess
from contextlib import ExitStack, suppress

import httpx
import numpy as np
import pytest
import websockets
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from minortrack_app.api.access import Access
from minortrack_app.api.bodies import Uploads
from minortrack_app.settings import Settings
from minortrack_client.wire import ServiceError
from tests.server import Server
from tests.service.helpers import Remote, close_code, exchange, failure, plant

WRITE, READ = "write-s3cret", "read-s3cret"
X = plant(600)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    limits = {"frame_mb": 1, "streams": 3, "connections": 5, "producers": 2, "alarm_events": 3}
    with Server(
        tmp_path_factory.mktemp("guarded"),
        token=WRITE,
        read_token=READ,
        allowed_origins="https://plant.example",
        log_level="debug",
        **{f"max_{name}": limit for name, limit in limits.items()},
    ) as server:
        Remote(server, "a", dim=4, monitor={"warmup": 100}).push(X)
        yield server
        assert "s3cret" not in server.log
        assert "Traceback" not in server.log


def call(server, method, path, token=None, **options):
    headers = options.pop("headers", {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    return httpx.request(method, server.url + path, headers=headers, trust_env=False, **options)


def handshake(server, path, **options):
    try:
        with connect(f"{server.ws_url}/v1/streams/{path}", proxy=None, **options):
            return 101
    except InvalidStatus as refused:
        assert json.loads(refused.response.body)["error"]["message"]  # noqa: PT017
        return refused.response.status_code


def test_web_pages_cannot_drive_a_default_server(server):
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        response = server.http.post("/v1/streams/page/samples", json=[1, 2], headers=headers)
        assert failure(response) == (403, "forbidden")
    assert handshake(server, "page/ws", origin="https://other.example") == 403
    assert handshake(server, "page/ws", origin=server.url) == 101
    assert server.http.get("/v1/streams/page", headers={"Host": "localhost:1"}).status_code == 404


def test_every_call_needs_a_token_and_a_change_needs_the_write_token(guarded):
    queries = ("score", "encode", "direction-cosines", "directions", "beamformer", "regression")
    for template, methods in guarded.http.get("/openapi.json").json()["paths"].items():
        path = template.format(stream_id="a", name="p", event=0)
        for method in methods:
            statuses = [call(guarded, method, path, t).status_code for t in (None, "wrong", READ)]
            is_query = method == "get" or path.endswith(
                (*queries, "calibration", "denoise", "reconcile")
            )
            if path.startswith(("/v1", "/metrics")):
                assert statuses[:2] == [401, 401], path
            assert (statuses[2] != 403) == is_query, path
    assert call(guarded, "GET", "/healthz").status_code == 200
    assert call(guarded, "GET", f"/v1/streams?token={WRITE}").status_code == 401


def test_websockets_take_a_token_in_a_header_or_the_query(guarded):
    paths = ["ws", f"ws?token={READ}", f"ws?token={WRITE}", "subscribe", f"subscribe?token={READ}"]
    assert [handshake(guarded, f"a/{path}") for path in paths] == [401, 403, 101, 401, 101]
    header = {"Authorization": f"Bearer {WRITE}"}
    assert handshake(guarded, "a/ws", additional_headers=header) == 101


def test_an_allowed_origin_may_call(guarded):
    headers = {"Origin": "https://plant.example", "Access-Control-Request-Method": "PUT"}
    for response in (
        call(guarded, "OPTIONS", "/v1/streams/a", headers=headers),
        call(guarded, "GET", "/v1/streams/a", READ, headers=headers),
    ):
        assert (
            response.raise_for_status().headers["access-control-allow-origin"] == headers["Origin"]
        )


def test_a_public_address_gets_a_token_that_is_kept(tmp_path, caplog):
    def scope(token):
        headers = [(b"host", b"plant.example"), (b"authorization", b"Bearer " + token.encode())]
        return {"type": "http", "method": "PUT", "path": "/v1/streams/a", "headers": headers}

    settings = Settings(host="0.0.0.0", data_dir=tmp_path)
    with caplog.at_level(logging.INFO), pytest.raises(ServiceError, match="needs a token"):
        Access(settings).check(scope(""))
    token = (tmp_path / "token").read_text().strip()
    Access(settings).check(scope(token))
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0
    assert str(tmp_path / "token") in caplog.text
    assert token not in caplog.text


def test_frames_and_bodies_past_the_limit_are_refused(guarded):
    stream, too_much = Remote(guarded, "a"), bytes(2**20 + 32)
    before = stream.models()
    for content in (too_much, iter([too_much[:1000], too_much[1000:]])):
        assert failure(stream.call("POST", "/samples", content=content)) == (413, "too_large")
    assert failure(stream.call("PUT", content=iter([too_much] * 3))) == (413, "too_large")
    with stream.socket(dtype="int16") as socket:
        reply = exchange(socket, bytes(8 * (stream.get()["max_frame_samples"] + 1)))
        assert reply["error"]["code"] == "too_large"
    assert stream.models() == before


def test_the_number_of_streams_is_limited(guarded):
    made = [Remote(guarded, name, dim=2) for name in "bc"]
    extra = Remote(guarded, "d")
    assert failure(extra.call("PUT", json={"dim": 2})) == (409, "too_many_streams")
    assert failure(extra.call("POST", "/samples", json=[1])) == (409, "too_many_streams")
    assert made[0].call("PUT", json={"dim": 2}).status_code == 200
    made[0].call("DELETE")
    assert extra.call("PUT", json={"dim": 2}).status_code == 201


def test_the_number_of_connections_is_limited(guarded):
    with ExitStack() as sockets:
        for _ in range(5):
            sockets.enter_context(Remote(guarded, "a").socket())
        assert handshake(guarded, f"a/ws?token={WRITE}") == 503
        assert failure(guarded.http.get("/v1/streams")) == (503, "overloaded")
        assert "minortrack_connections 6.0" in guarded.http.get("/metrics").text


def test_an_expired_producer_cannot_resume_but_a_connected_one_goes_on(guarded):
    stream = Remote(guarded, "a")
    stream.push(X[:1], producer="old")
    with stream.socket(producer="live") as socket:
        exchange(socket, X[:1])
        for name in "xy":
            stream.push(X[:1], producer=name)
        assert exchange(socket, X[:1])["count"] == 1
    for first in (0, 1):
        query = {"producer": "old", "first": first}
        response = stream.call("POST", "/samples", json=X[0].tolist(), params=query)
        assert failure(response) == (410, "producer_expired")


def test_only_a_few_events_are_kept_and_the_latest_is_among_them(guarded):
    stream, rows = Remote(guarded, "a"), plant(2000, seed=1)
    rows[100:1800:100, 2] += 5
    for part in np.split(rows, 4):
        n_samples = stream.push(part)["n_samples"]
    ended = [event for event in stream.get("/alarms")["events"] if event["end"]]
    assert len(ended) == 3
    assert max(event["start"] for event in ended) > n_samples - 500


@pytest.mark.anyio
async def test_large_bodies_wait_for_memory_and_small_ones_do_not():
    uploads, order = Uploads(Settings(max_buffer_mb=1)), []

    async def upload(name, size):
        async def receive():
            return {"type": "http.request", "body": bytes(size)}

        with uploads.open({"headers": []}, receive) as body:
            await body.frame()
            order.append(name)
            await asyncio.sleep(0.01)
            order.append(f"{name} done")

    await asyncio.gather(upload("first", 2**20), upload("second", 2**20), upload("small", 100))
    assert order.index("small") < order.index("first done") < order.index("second")


@pytest.mark.parametrize("size", [2**20 + 1, 30 * 2**20])
def test_a_frame_past_the_limit_gets_its_close_code(guarded, size):
    with Remote(guarded, "a").socket() as socket:
        with suppress(ConnectionClosed):
            socket.send(bytes(size))
        assert close_code(socket) == 1009


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.anyio
async def test_tls(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=certificate)
    with Server(tmp_path, ssl_certfile=certificate, ssl_keyfile=key) as server:
        assert server.url.startswith("https:")
        url = f"{server.ws_url}/v1/streams/a/ws"
        for n_samples in range(1, 31):
            async with websockets.connect(url, ssl=trust, proxy=None) as socket:
                await socket.send("[1, 2]")
                assert json.loads(await socket.recv())["n_samples"] == n_samples
