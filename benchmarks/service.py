"""The service's throughput and latency: python -m benchmarks.service"""

import asyncio
import json
import tempfile
import time

from benchmarks import service_peer
from benchmarks.harness import best_seconds, print_table, rate
from benchmarks.service_traffic import binary_frames, percentiles_ms, round_trips, samples, saturate
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from tests.server import Server

SECONDS = 1.5
ROUNDS = 3


def against_the_peer(server, peer):
    for size, in_flight, target in ((256, 128, "20x"), (16, 1024, ""), (1, 1024, "2x")):
        frames, best = binary_frames(size), {server: 0, peer: 0}
        for _ in range(ROUNDS):
            for each in best:
                backlog = min(in_flight, 4096 // size) if each is peer else in_flight
                traffic = saturate(each, "default", frames, SECONDS, in_flight=backlog)
                best[each] = max(best[each], size * asyncio.run(traffic))
        yield (
            size,
            rate(best[server]),
            rate(best[peer]),
            f"{best[server] / best[peer]:.1f}x",
            target,
        )


def one_at_a_time(server, peer, unsynced):
    for size in (1, 256):
        for name, each in (
            ("minortrack", server),
            ("with durability=process", unsynced),
            ("peer", peer),
        ):
            waits = asyncio.run(round_trips(each, "default", binary_frames(size), SECONDS))
            yield size, name, *percentiles_ms(waits)


def library_rate(config):
    pipeline = Pipeline(StreamConfig(**config))
    rows = samples(300_000 // config["dim"], config["dim"], complex if "dtype" in config else float)
    return len(rows) / best_seconds({"": lambda: pipeline.update(rows)}, rounds=3)[""]


def kinds_of_stream(server, unsynced):
    cases = {
        "16 channels": (server, {"dim": 16}, ""),
        "16, reply=count": (server, {"dim": 16}, "&reply=count"),
        "16, durability=process": (unsynced, {"dim": 16}, ""),
        "16, with a monitor": (server, {"dim": 16, "monitor": {}}, ""),
        "16, complex": (server, {"dim": 16, "dtype": "complex"}, "&dtype=complex"),
        "3": (server, {"dim": 3}, ""),
        "160": (server, {"dim": 160}, ""),
    }
    for number, (name, (each, config, query)) in enumerate(cases.items()):
        each.http.put(f"/v1/streams/kind{number}", json=config).raise_for_status()
        dim = config["dim"]
        frames = binary_frames(256, dim, complex if "dtype" in config else float)
        traffic = saturate(each, f"kind{number}", frames, SECONDS, f"dim={dim}{query}", 2048 // dim)
        served, alone = 256 * asyncio.run(traffic), library_rate(config)
        yield name, rate(served), rate(alone), f"{served / alone:.0%}"


def other_interfaces(server):
    for size in (1, 256):
        rows = samples(size * 16, 16).reshape(16, size, 16)
        texts = [json.dumps(frame.tolist()) for frame in rows]
        traffic = saturate(server, "text", texts, SECONDS, in_flight=1024 if size == 1 else 64)
        yield "websocket, JSON", size, rate(size * asyncio.run(traffic))
        for name, bodies, kind in (
            ("HTTP, binary", [frame.tobytes() for frame in rows], "application/octet-stream"),
            ("HTTP, JSON", texts, "application/json"),
        ):
            started, count = time.perf_counter(), 0
            while time.perf_counter() < started + SECONDS:
                options = {"content": bodies[count % 16], "headers": {"Content-Type": kind}}
                server.http.post("/v1/streams/text/samples", **options).raise_for_status()
                count += size
            yield (
                f"{name}, one request at a time",
                size,
                rate(count / (time.perf_counter() - started)),
            )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"{folder}/a") as server,
        Server(f"{folder}/b", durability="process") as unsynced,
        Server(folder, command=service_peer.COMMAND) as peer,
    ):
        print_table(
            "A default 16-channel stream, pipelined binary frames, in samples/s",
            ["Samples a frame", "minortrack", "Plain FastAPI and eigh", "Ratio", "Target"],
            against_the_peer(server, peer),
        )
        print_table(
            "Waiting for each reply before sending the next frame",
            ["Samples a frame", "Server", "p50, ms", "p99, ms"],
            one_at_a_time(server, peer, unsynced),
        )
        print_table(
            "Pipelined 256-sample frames, beside the same models with no server, in samples/s",
            ["Stream", "Service", "Library", "Share"],
            kinds_of_stream(server, unsynced),
        )
        print_table(
            "Other ways in, 16 channels",
            ["Interface", "Samples a frame", "Samples/s"],
            other_interfaces(server),
        )


if __name__ == "__main__":
    main()
