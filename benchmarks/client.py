"""What the Python clients cost beside a bare websocket loop, against one real server."""

import asyncio
import itertools
import tempfile

import numpy as np
from websockets.asyncio.client import connect

from benchmarks.harness import best_seconds, print_table, rate
from minortrack_client import AsyncClient, Client
from tests.server import Server

_names = (f"s{i}" for i in itertools.count())


def bare(server, X, size, wait):
    """No numbering, no checks, no resending, and replies that are never parsed."""

    async def run():
        dtype = "complex" if np.iscomplexobj(X) else "real"
        address = f"{server.ws_url}/v1/streams/{next(_names)}/ws?dim={X.shape[1]}&dtype={dtype}"
        async with connect(address, compression=None, max_size=None, proxy=None) as socket:

            async def read(count):
                for _ in range(count):
                    assert b'error":{' not in await socket.recv(decode=False)

            starts = range(0, len(X), size)
            reader = asyncio.create_task(read(0 if wait else len(starts)))
            for i in starts:
                await socket.send(X[i : i + size].tobytes())
                await read(wait)
            await reader

    asyncio.run(run())


def blocking(client, X, size, wait):
    with client.producer(next(_names)) as producer:
        call = producer.update if wait else producer.send
        for i in range(0, len(X), size):
            call(X[i : i + size])


def asynchronous(server, X, size, wait):
    async def run():
        async with AsyncClient(server.url) as client, client.producer(next(_names)) as producer:
            call = producer.update if wait else producer.send
            for i in range(0, len(X), size):
                await call(X[i : i + size])

    asyncio.run(run())


def compare(server, client, X, size, wait):
    seconds = best_seconds(
        {
            "bare": lambda: bare(server, X, size, wait),
            "blocking": lambda: blocking(client, X, size, wait),
            "asyncio": lambda: asynchronous(server, X, size, wait),
        },
        rounds=3,
    )
    rates = {name: len(X) / time for name, time in seconds.items()}
    reference = rates.pop("bare")
    return [rate(reference), *(f"{rate(r)} ({r / reference:.2f}x)" for r in rates.values())]


def main():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 16)) @ rng.normal(size=(16, 16))
    cases = [
        ("16 real, 256 a call", X, 256, False),
        ("16 complex, 256 a call", X[:80_000] + 1j * X[-80_000:], 256, False),
        ("160 real, 256 a call", rng.normal(size=(8_000, 160)), 256, False),
        ("16 real, 1 a call", X[:15_000], 1, False),
        ("16 real, 1 a call, each reply awaited", X[:1_000], 1, True),
    ]
    with (
        tempfile.TemporaryDirectory() as data,
        Server(data) as server,
        Client(server.url) as client,
    ):
        print_table(
            "Samples a second into a default stream, with full replies",
            ["Samples", "Bare websocket", "Client", "AsyncClient"],
            ([label, *compare(server, client, *case)] for label, *case in cases),
        )


if __name__ == "__main__":
    main()
