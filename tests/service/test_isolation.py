"""No request or client, however large, slow or silent, harms the others."""

import json
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from minortrack_app.api.responses import JsonResponse
from minortrack_client import wire
from tests.cluster.programs import wait_for
from tests.server import COMMAND, Server
from tests.service.helpers import Remote, exchange, failure, plant, receive

BINARY = {"Content-Type": "application/octet-stream"}


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = {"client_timeout_seconds": 2, "max_buffer_mb": 4, "max_memory_mb": 256}
    with Server(tmp_path_factory.mktemp("impatient"), **settings) as server:
        yield server
        assert "Traceback" not in server.log


def raw(server, text=""):
    link = socket.socket()
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.settimeout(30)
    link.connect(("127.0.0.1", server.port))
    link.sendall(text.replace("\n", "\r\n").encode())
    return link


def raw_websocket(server, path):
    """A socket that reads only when told to, and a function that makes a frame for it."""
    link, protocol = raw(server), ClientProtocol(parse_uri(server.ws_url + path))
    protocol.send_request(protocol.connect())
    link.sendall(b"".join(protocol.data_to_send()))
    protocol.receive_data(link.recv(4096))

    def frame(data):
        protocol.send_binary(data)
        return b"".join(protocol.data_to_send())

    return link, frame


def connections(server):
    text = server.http.get("/metrics").text
    return int(re.search(r"^minortrack_connections (\d+)", text, re.MULTILINE)[1]) - 1


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def noise(n_samples, dim, is_complex=False):
    rows = np.random.default_rng(0).normal(size=(n_samples, dim * (1 + is_complex)))
    return rows.view(complex) if is_complex else rows


def test_silent_posts_take_no_room_and_time_out(impatient):
    head = "POST /v1/streams/a/samples HTTP/1.1\nHost: localhost\nTransfer-Encoding: chunked\n\n"
    stream = Remote(impatient, "beside-posts", dim=4)
    with ExitStack() as stack:
        silent = [stack.enter_context(raw(impatient, head + "1\n[\n")) for _ in range(8)]
        chunked = iter([plant(10_000).tobytes()] * 2)
        assert stream.call("POST", "/samples", content=chunked, headers=BINARY).is_success
        assert all(link.recv(4096).startswith(b"HTTP/1.1 408") for link in silent)


def test_a_slow_post_is_not_dropped(impatient):
    def trickle():
        for _ in range(6):
            time.sleep(0.5)
            yield plant(1).tobytes()

    stream = Remote(impatient, "trickle", dim=4)
    assert stream.call("POST", "/samples", content=trickle(), headers=BINARY).json()["count"] == 6


def test_every_wait_on_a_client_ends_but_an_idle_sensor_stays(impatient):
    large = Remote(impatient, "large", dim=400)
    with ExitStack() as stack:
        idle = stack.enter_context(Remote(impatient, "idle", dim=4).socket())
        half_a_frame, frame = raw_websocket(impatient, "/v1/streams/idle/ws")
        half_a_frame.sendall(frame(bytes(64_000))[:1000])
        stack.enter_context(
            raw(impatient, f"GET {large.path}/snapshot HTTP/1.1\nHost: localhost\n\n")
        )
        for link in (raw(impatient), raw(impatient, "GET /healthz HTTP/1.1\nHo"), half_a_frame):
            with link, suppress(ConnectionResetError):
                assert link.recv(4096) == b""
        wait_for(lambda: connections(impatient) == 1, "the unread snapshot to be dropped")
        assert exchange(idle, plant(1))["count"] == 1


def test_senders_that_never_read_harm_no_subscriber_and_are_dropped(impatient):
    def flood(number):
        link, frame = raw_websocket(impatient, f"/v1/streams/flood{number}/ws?dim=1")
        data = frame(noise(50_000, 1).tobytes())
        with link, pytest.raises(ConnectionError):  # noqa: PT012
            for _ in range(1000):
                link.sendall(data)

    watched, rows = Remote(impatient, "watched", dim=4, monitor={"warmup": 300}), plant(3000)
    rows[500::500, 2] += 50
    watched.push(rows[:400])
    with ThreadPoolExecutor() as pool, watched.socket("/subscribe") as subscriber:
        floods = [pool.submit(flood, number) for number in range(5)]
        heard = set()
        while not all(each.done() for each in floods):
            watched.push(rows, reply="count")
            while (message := receive(subscriber))["type"] == "event":
                heard.add(message["event"]["id"])
            assert message["type"] == "results"
        for each in floods:
            each.result()
        watched.call("POST", "/rebaseline")
        while (message := receive(subscriber))["type"] == "event":
            heard.add(message["event"]["id"])
    assert heard == set(range(watched.get()["n_events"])) != set()


@pytest.mark.parametrize(("dim", "warmup", "lags"), [(2, 1_500_000, 127), (16, 200_000, 7)])
def test_a_warm_up_that_would_not_fit_is_refused(impatient, dim, warmup, lags):
    config = {"dim": dim, "monitor": {"warmup": warmup, "lags": lags}}
    response = Remote(impatient, "warm").call("PUT", json=config)
    assert failure(response) == (422, "limit_exceeded")


def test_work_past_the_limits_is_refused_and_changes_nothing(impatient):
    single = Remote(impatient, "single", dim=1)
    text = "[" + "1," * 7_500_000 + "null]"
    assert failure(single.call("POST", "/samples", content=text)) == (413, "too_large")

    gappy = Remote(impatient, "gappy", dim=512, missing="impute", dictionary=None)
    rows = noise(4000, 512)
    rows[:, ::2] = np.nan
    response = gappy.call("POST", "/samples", content=rows.tobytes(), headers=BINARY)
    assert failure(response) == (413, "too_large")
    assert [single.get()["n_samples"], gappy.get()["n_samples"]] == [0, 0]

    windowed = Remote(impatient, "windowed", dim=1, window=128)
    windowed.push(noise(1000, 1))
    response = windowed.call("POST", "/encode", content=noise(115_000, 1).tobytes(), headers=BINARY)
    assert failure(response) == (413, "too_large")
    assert len(windowed.post("/encode", noise(200, 1).tolist())["indices"]) == 73


def test_a_long_search_holds_up_neither_its_stream_nor_a_stop(tmp_path):
    with Server(tmp_path) as server:
        array = Remote(server, "array", dim=256, dtype="complex", dictionary=None)
        array.push(noise(600, 256, True), dtype="complex128")
        cube = {"positions": np.random.default_rng(0).uniform(0, 34, (256, 3)).tolist()}
        response = array.call("POST", "/directions", json=cube | {"n_sources": 255})
        assert failure(response) == (413, "too_large")
        with pytest.raises(httpx.ReadTimeout):
            array.call("POST", "/directions", json=cube | {"n_sources": 15}, timeout=1)
        assert array.push(noise(1, 256, True), dtype="complex128")["n_samples"] == 601
        assert connections(server) == 1, "the search should still be running"
        server.process.terminate()
        assert server.process.wait(10) == 0
        assert "busy" not in server.log
        assert "Traceback" not in server.log


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_largest_stream_that_is_accepted_fits_and_can_be_replaced(tmp_path):
    with Server(tmp_path, command=COMMAND, max_memory_mb=128) as server:
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # This resets the peak.
        stream, base = Remote(server, "largest"), peak_megabytes(server)
        dim = next(d for d in range(800, 0, -8) if stream.call("PUT", json={"dim": d}).is_success)
        stream.push(noise(3, dim))
        Remote(server, "other", dim=dim // 2).push(noise(3, dim // 2))
        saved, models = stream.call("GET", "/snapshot").content, stream.models()
        assert len(saved) > 2**23
        for target in (stream, Remote(server, "copy")):
            response = target.call("PUT", "/snapshot?replace=true", content=saved)
            assert (response.status_code, target.models() == models) == (201, True)
        assert 64 < peak_megabytes(server) - base < 128 + 16


@pytest.mark.parametrize("path", ["/v1/streams/?limit=1", "/docs/", "/v1/streams/a:b/"])
def test_redirects_and_the_reference_work_behind_a_proxy(server, path):
    outside = httpx.URL("https://plant.example/tools/minortrack" + path)
    target = outside.join(server.http.get(path).headers["location"])
    assert target == outside.copy_with(path=outside.path.rstrip("/"))
    assert server.http.get("/openapi.json").json()["servers"] == [{"url": "."}]


def test_large_arrays_are_encoded_in_pieces_to_the_same_text():
    content = {"n": 1, "flat": noise(40_000, 1)[:, 0], "rows": noise(9000, 3, True), "no": None}
    assert json.loads(JsonResponse(content).body) == wire.loads(wire.dumps(content))
