"""A NATS journal's cost beside SQLite, and the pause after a failure: python -m benchmarks.cluster

It uses the first nats-server on PATH.
"""

import asyncio
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, rate
from benchmarks.service_traffic import binary_frames, cpu_seconds, round_trips, saturate
from tests.cluster.programs import find
from tests.cluster.rig import Cluster, Sensors, streams_in_memory
from tests.server import Server

SECONDS = 1.5
ROUNDS = 3
KILLS = 3
FLEET = 64


async def fleet(server):
    """Many streams whose every frame is its own entry. Returns how many frames were answered."""
    trips = (round_trips(server, f"fleet{n}", binary_frames(1), 2 * SECONDS) for n in range(FLEET))
    return sum(len(waits) + 1 for waits in await asyncio.gather(*trips))


def costs(sqlite, shared, nodes):
    def pipelined(size, in_flight):
        traffic = (binary_frames(size), SECONDS, "dim=16", in_flight)
        return lambda server: size * asyncio.run(saturate(server, "one", *traffic))

    def waiting(server):
        return 1 / np.median(asyncio.run(round_trips(server, "one", binary_frames(1), SECONDS)))

    def queries(server):
        started = time.perf_counter()
        for _ in range(200):
            server.http.get("/v1/streams/one/components").raise_for_status()
        return 200 / (time.perf_counter() - started)

    for name, measure in {
        "Samples/s, pipelined 256-sample frames": pipelined(256, 128),
        "Samples/s, pipelined 1-sample frames": pipelined(1, 1024),
        "Frames/s, waiting for each reply": waiting,
        "Queries/s, one at a time": queries,
    }.items():
        rates = np.max([[measure(sqlite), measure(shared)] for _ in range(ROUNDS)], axis=0)
        yield name, *map(rate, rates), f"{rates[1] / rates[0]:.2f}"

    spent = []
    for server in (sqlite, shared):
        for n in range(FLEET):
            server.http.put(f"/v1/streams/fleet{n}", json={"dim": 16}).raise_for_status()
        before = np.array([cpu_seconds(each) for each in (server, *nodes)])
        count = asyncio.run(fleet(server))
        spent.append(1e6 * ([cpu_seconds(each) for each in (server, *nodes)] - before) / count)
    alone, server, nats = spent[0][0], spent[1][0], spent[1][1:].sum()
    name = f"Server CPU an entry, {FLEET} streams, µs"
    yield name, f"{alone:.0f}", f"{server:.0f}", f"{server / alone:.2f}"
    yield "CPU an entry in the three NATS nodes, µs", "", f"{nats:.0f}", ""


def pauses(cluster):
    streams = [f"sensor{n}" for n in range(8)]

    def a_server():
        return max(cluster.servers, key=lambda s: len(streams_in_memory(s) & set(streams)))

    for name, choose in {"A server": a_server, "The NATS leader": cluster.nats.leader}.items():
        longest = []
        for _ in range(KILLS):
            cluster.mend()
            with Sensors(cluster.client, streams) as sensors:
                sensors.run(1)
                choose().kill()
                sensors.run()
            longest.append(sensors.longest_silence)
        yield name, ", ".join(f"{seconds:.1f}" for seconds in sorted(longest))


def main():
    if not (find("nats-server") and find("nginx") and find_spec("nats")):
        print("The cluster benchmark needs nats-server, nginx and the nats extra.")
        return
    version = subprocess.check_output([find("nats-server"), "-v"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), token="") as cluster:
        with Server(f"{folder}/sqlite") as sqlite:
            print_table(
                f"Default 16-channel streams on one server; three replicas in {version}",
                ["Measure", "SQLite", "NATS", "Ratio"],
                costs(sqlite, cluster.servers[0], cluster.nats.nodes.values()),
            )
        print_table(
            "Eight sensors behind nginx, each pipelining up to 100 frames a second",
            ["Killed", "Longest wait for an acknowledgement in each run, s"],
            pauses(cluster),
        )


if __name__ == "__main__":
    main()
