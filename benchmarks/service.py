"""The service's throughput and latency: python -m benchmarks.service

To compare it with release 0.1.0, name a checkout of that in MINORTRACK_EARLIER_RELEASE.
"""

import asyncio
import contextlib
import json
import os
import tempfile
from functools import partial

from benchmarks import service_peer
from benchmarks.harness import best_seconds, print_table, rate
from benchmarks.service_traffic import (
    binary_frames,
    calls_a_second,
    percentiles_ms,
    post,
    round_trips,
    samples,
    saturate,
    syncs_a_second,
)
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from tests.server import COMMAND, Server

SECONDS = 1.5
ROUNDS = 3
MONITORED = {"dim": 16, "monitor": {}}


def best_rates(*contenders):
    """They take turns, so that a busy moment hits all alike."""
    rounds = [[measure() for measure in contenders] for _ in range(ROUNDS)]
    return [max(rates) for rates in zip(*rounds, strict=True)]


def pipelined(server, stream, frames, *options):
    """Frames a second."""
    return asyncio.run(saturate(server, stream, frames, SECONDS, *options))


def against_the_peer(server, peer):
    for size, in_flight, target in ((256, 128, "20x"), (16, 1024, ""), (1, 1024, "2x")):
        frames = binary_frames(size)
        ours, theirs = best_rates(
            partial(pipelined, server, "default", frames, "dim=16", in_flight),
            partial(pipelined, peer, "default", frames, "dim=16", min(in_flight, 4096 // size)),
        )
        yield size, rate(size * ours), rate(size * theirs), f"{ours / theirs:.1f}x", target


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
        "16, with a monitor": (server, MONITORED, ""),
        "16, complex": (server, {"dim": 16, "dtype": "complex"}, "&dtype=complex"),
        "3": (server, {"dim": 3}, ""),
        "160": (server, {"dim": 160}, ""),
    }
    for number, (name, (each, config, query)) in enumerate(cases.items()):
        each.http.put(f"/v1/streams/kind{number}", json=config).raise_for_status()
        dim = config["dim"]
        frames = binary_frames(256, dim, complex if "dtype" in config else float)
        served, alone = best_rates(
            partial(pipelined, each, f"kind{number}", frames, f"dim={dim}{query}", 2048 // dim),
            partial(library_rate, config),
        )
        target = "" if number else "70%"
        yield name, rate(256 * served), rate(alone), f"{256 * served / alone:.0%}", target


def against_the_earlier_release(server, unsynced, earlier):
    """That release did not wait for the disk, as with durability=process."""
    frames, singles = binary_frames(256), binary_frames(1)
    options = {"content": singles[0], "headers": {"Content-Type": "application/octet-stream"}}

    def monitored(each):
        each.http.put("/v1/streams/monitored", json=MONITORED).raise_for_status()
        return 256 * pipelined(each, "monitored", frames, "dim=16", 128)

    def with_httpx(each):
        send = partial(each.http.post, "/v1/streams/posts/samples", **options)
        return calls_a_second(lambda: send().raise_for_status(), SECONDS)

    def with_sockets(connections, each):
        return asyncio.run(post(each, "posts", singles, SECONDS, connections))

    servers = server, unsynced, earlier
    for each in servers:
        each.http.put("/v1/streams/posts", json={"dim": 16}).raise_for_status()
    for name, measure in (
        ("With a monitor, pipelined 256-sample frames", monitored),
        ("One-sample posts, one at a time, from httpx", with_httpx),
        ("...from a bare socket", partial(with_sockets, 1)),
        ("...from 16 bare sockets", partial(with_sockets, 16)),
    ):
        *ours, theirs = best_rates(*(partial(measure, each) for each in servers))
        yield name, *(f"{rate(each)} ({each / theirs:.1f}x)" for each in ours), rate(theirs), "2x"


def other_interfaces(server):
    for size in (1, 256):
        rows = samples(size * 16, 16).reshape(16, size, 16)
        texts = [json.dumps(frame.tolist()) for frame in rows]
        in_flight = 1024 if size == 1 else 64
        yield "websocket, JSON", size, rate(size * pipelined(server, "text", texts, "", in_flight))
        for name, bodies in (("binary", [frame.tobytes() for frame in rows]), ("JSON", texts)):
            answered = asyncio.run(post(server, "text", bodies, SECONDS))
            yield f"HTTP, {name}, one request at a time", size, rate(size * answered)


def earlier_release(folder):
    if not (checkout := os.environ.get("MINORTRACK_EARLIER_RELEASE")):
        print("\nSet MINORTRACK_EARLIER_RELEASE to a checkout of 0.1.0 to compare with that.")
        return contextlib.nullcontext()
    path = os.pathsep.join(f"{checkout}/{part}" for part in ("core", "app", "clients"))
    return Server(folder, command=["env", f"PYTHONPATH={path}", *COMMAND])


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"{folder}/a") as server,
        Server(f"{folder}/b", durability="process") as unsynced,
        Server(folder, command=service_peer.COMMAND) as peer,
        earlier_release(f"{folder}/c") as earlier,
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
            ["Stream", "Service", "Library", "Share", "Target"],
            kinds_of_stream(server, unsynced),
        )
        if earlier:
            print_table(
                "Beside release 0.1.0, 16 channels, in samples/s",
                ["Traffic", "Default", "With durability=process", "0.1.0", "Target"],
                against_the_earlier_release(server, unsynced, earlier),
            )
        print_table(
            "Other ways in, 16 channels",
            ["Interface", "Samples a frame", "Samples/s"],
            other_interfaces(server),
        )
    print(f"\nThe disk, with no server, now syncs {rate(syncs_a_second(SECONDS))} writes a second.")


if __name__ == "__main__":
    main()
