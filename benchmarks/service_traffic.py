"""Traffic for the service's benchmarks, and what it costs the server (Linux only)."""

import asyncio
import itertools
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from websockets.asyncio.client import connect


def samples(count, dim, dtype=float):
    rng = np.random.default_rng(dim)
    rows = rng.normal(size=(count, dim * (2 if dtype is complex else 1))).view(dtype)
    return rows @ rng.normal(size=(dim, dim))


def binary_frames(size, dim=16, dtype=float):
    count = max(4, 4096 // size)
    return [part.tobytes() for part in np.split(samples(size * count, dim, dtype), count)]


def open_socket(server, stream, query="dim=16"):
    url = f"{server.ws_url}/v1/streams/{stream}/ws?{query}"
    return connect(url, proxy=None, compression=None, max_size=None, ping_interval=None)


async def saturate(server, stream, frames, seconds, query="dim=16", in_flight=1024):
    """Pipeline frames for about `seconds`. Returns how many were answered each second."""
    async with open_socket(server, stream, query) as socket:
        endless, sent, answered = itertools.cycle(frames), 0, 0
        await socket.send(next(endless))
        await socket.recv()
        started = time.perf_counter()
        while (is_running := time.perf_counter() < started + seconds) or answered < sent:
            while is_running and sent < answered + in_flight:
                await socket.send(next(endless))
                sent += 1
            for _ in range(min(sent - answered, max(1, in_flight // 4))):
                reply = await socket.recv(decode=False)
                assert b'"error"' not in reply[:40], reply
                answered += 1
            await asyncio.sleep(0)
        return answered / (time.perf_counter() - started)


async def round_trips(server, stream, frames, seconds):
    """The seconds that each frame waited for its reply, one at a time."""
    async with open_socket(server, stream) as socket:
        waits, deadline = [], time.perf_counter() + seconds
        for frame in itertools.cycle(frames):
            if (started := time.perf_counter()) > deadline:
                return waits[1:]
            await socket.send(frame)
            await socket.recv()
            waits.append(time.perf_counter() - started)
    return None


async def post(server, stream, bodies, seconds, connections=1):
    """Each connection posts one body at a time. Returns how many were answered each second.

    It uses bare sockets, since httpx takes as long over a request as the server does.
    """

    def request(body):
        kind = "json" if isinstance(body, str) else "octet-stream"
        head = (
            f"POST /v1/streams/{stream}/samples HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Content-Type: application/{kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + (body.encode() if isinstance(body, str) else body)

    async def keep_posting():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        count = 0
        while time.perf_counter() < started + seconds:
            writer.write(next(endless))
            head = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 200"), reply
            count += 1
        writer.close()
        return count

    endless, started = itertools.cycle([*map(request, bodies)]), time.perf_counter()
    counts = await asyncio.gather(*(keep_posting() for _ in range(connections)))
    return sum(counts) / (time.perf_counter() - started)


def calls_a_second(action, seconds):
    started, count = time.perf_counter(), 0
    while time.perf_counter() < started + seconds:
        action()
        count += 1
    return count / (time.perf_counter() - started)


def syncs_a_second(seconds):
    """The disk's own limit on durable writes that wait for each other."""
    with tempfile.TemporaryFile() as file:

        def write():
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())

        return calls_a_second(write, seconds)


def percentiles_ms(seconds):
    return [f"{1000 * value:.2f}" for value in np.percentile(seconds, [50, 99])]


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(server):
    pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
