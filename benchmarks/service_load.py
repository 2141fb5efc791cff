"""The service under many, fast and deaf clients: python -m benchmarks.service_load"""

import asyncio
import contextlib
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

from benchmarks.harness import print_table, rate
from benchmarks.service_traffic import (
    binary_frames,
    cpu_seconds,
    open_socket,
    percentiles_ms,
    resident_mb,
    round_trips,
    saturate,
)
from tests.server import Server

SECONDS = 4
SLOW_STREAMS = 1000


async def slow_streams(server):
    """Each stream has its own connection, and sends one sample a second."""
    idle, frames, waits = resident_mb(server), binary_frames(1), []

    async def sensor(number, socket):
        await asyncio.sleep(number / SLOW_STREAMS)
        for frame in frames[:SECONDS]:
            started = time.perf_counter()
            await socket.send(frame)
            await socket.recv()
            waits.append(time.perf_counter() - started)
            await asyncio.sleep(1 - waits[-1])

    async def send_to_all(frame):
        for socket in sockets:
            await socket.send(frame)
            await socket.recv()

    async with contextlib.AsyncExitStack() as stack:
        sockets = [
            await stack.enter_async_context(open_socket(server, f"slow{number}"))
            for number in range(SLOW_STREAMS)
        ]
        rows = [("1,000 connections: MB above idle", f"{resident_mb(server) - idle:.0f}")]
        await send_to_all(frames[0])
        rows.append(("...each with its own stream", f"{resident_mb(server) - idle:.0f}"))
        cpu = cpu_seconds(server)
        await asyncio.gather(*(sensor(number, socket) for number, socket in enumerate(sockets)))
        share = (cpu_seconds(server) - cpu) / SECONDS
        rows.append(
            ("...each at 1 sample/s: reply p50 / p99, ms", " / ".join(percentiles_ms(waits)))
        )
        rows.append(("...and the share of one core", f"{share:.0%}"))
        for frame in binary_frames(1000) + binary_frames(1000)[:1]:
            await send_to_all(frame)
        rows.append(("...with full histories: MB above idle", f"{resident_mb(server) - idle:.0f}"))
    return rows


def load(ws_url, n_streams, size, dim):
    """Runs in its own process, so that the measuring client is not held up."""

    async def push():
        server, frames = SimpleNamespace(ws_url=ws_url), binary_frames(size, dim)
        in_flight = max(2, min(1024, 2**19 // (size * dim * n_streams)))
        pushes = (
            saturate(server, f"busy{dim}-{number}", frames, SECONDS, f"dim={dim}", in_flight)
            for number in range(n_streams)
        )
        return size * sum(await asyncio.gather(*pushes))

    return asyncio.run(push())


def under_load(server):
    with ProcessPoolExecutor(1) as pool:
        for n_streams, size, dim in (
            (1, 256, 16),
            (1, 1, 16),
            (8, 256, 16),
            (8, 256, 64),
            (1, 256, 1024),
        ):
            busy = pool.submit(load, server.ws_url, n_streams, size, dim)
            time.sleep(1)
            waits, deadline = [], time.perf_counter() + SECONDS / 2
            while (started := time.perf_counter()) < deadline:
                server.http.get("/v1/streams/busy16-0/components").raise_for_status()
                waits.append(time.perf_counter() - started)
                time.sleep(0.002)
            quiet = asyncio.run(round_trips(server, "quiet", binary_frames(1), SECONDS / 8))
            yield (
                f"{n_streams} x {dim} channels, {size} a frame",
                rate(busy.result()),
                " / ".join(percentiles_ms(waits)),
                " / ".join(percentiles_ms(quiet)),
            )


async def deaf_client(server):
    """It sends without ever reading, until the server is told to stop."""

    async def flood(socket):
        frame = binary_frames(256)[0]
        for _ in range(100_000):
            await socket.send(frame)
            await asyncio.sleep(0)

    idle, rows = resident_mb(server), []
    async with open_socket(server, "deaf") as socket:
        flooding = asyncio.create_task(flood(socket))
        for seconds in (SECONDS, 2 * SECONDS):
            await asyncio.sleep(SECONDS)
            grown = resident_mb(server) - idle
            rows.append((f"A client that never reads: MB after {seconds} s", f"{grown:.0f}"))
        started = time.perf_counter()
        await asyncio.to_thread(server.stop)
        rows.append(("...seconds to stop", f"{time.perf_counter() - started:.1f}"))
        await asyncio.gather(flooding, return_exceptions=True)
    return rows


def timed(label, action):
    started = time.perf_counter()
    action()
    return label, f"{time.perf_counter() - started:.1f}"


def main():
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        rows = asyncio.run(deaf_client(server))
        rows.append(timed("Seconds until a warm server is ready", server.start))
        rows += asyncio.run(slow_streams(server))
        rows.append(timed("...seconds to stop", server.stop))
        rows.append(timed("...and to start again", server.start))
        print_table("Memory, starting and stopping", ["Measure", "Value"], rows)
        print_table(
            "While ingest is saturated. The query is for a 16-channel stream, a busy one if any",
            ["Busy streams", "Samples/s", "REST p50 / p99, ms", "A quiet stream's p50 / p99, ms"],
            under_load(server),
        )


if __name__ == "__main__":
    main()
