"""The MQTT bridge beside a paho subscriber that does nothing: python -m benchmarks.mqtt

Each takes the same backlog of QoS 1 messages from a real Mosquitto, with the same window of
unacknowledged ones. The bridge is timed until a real server has stored and learned them all.
"""

import asyncio
import gc
import json
import sys
import tempfile
import time

import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5, MQTTv311

from benchmarks.harness import print_table, rate
from minortrack_app.bridges.mqtt.bridge import Bridge
from minortrack_app.bridges.mqtt.broker import Broker
from minortrack_app.bridges.mqtt.topics import Topics
from minortrack_app.process import allow_open_files
from minortrack_client import AsyncClient
from tests.bridges.mosquitto import PASSWORD, USERNAME, Mosquitto
from tests.server import Server

N_MESSAGES = 30_000
TAGS = [f"tag{j}" for j in range(8)]


def workloads():
    rows = np.random.default_rng(0).normal(size=(N_MESSAGES, len(TAGS))).round(4).tolist()
    objects = [
        json.dumps(dict(zip(TAGS, row, strict=True)) | {"time": 1.7e9 + i})
        for i, row in enumerate(rows)
    ]
    yield "objects of 8 values", [("objects", text) for text in objects]
    yield "arrays of 8 values", [("arrays", json.dumps(row)) for row in rows]
    yield "bare numbers, 8 tags", [(f"tags/{TAGS[i % 8]}", row[0]) for i, row in enumerate(rows)]
    yield "objects, 100 streams", [(f"fleet{i % 100}", text) for i, text in enumerate(objects)]


def bare_seconds(broker, protocol):
    count = 0

    def on_message(client, userdata, message):
        nonlocal count
        if (count := count + 1) == N_MESSAGES:
            client.disconnect()

    session = {} if protocol == MQTTv5 else {"clean_session": False}
    client = Client(CallbackAPIVersion.VERSION2, f"bare{protocol:d}", protocol=protocol, **session)
    client.username_pw_set(USERNAME, PASSWORD)
    client.on_message = on_message
    started = time.perf_counter(), time.process_time()
    client.connect("127.0.0.1", broker.port, **({} if session else {"clean_start": False}))
    client.loop_forever()
    return time.perf_counter() - started[0], time.process_time() - started[1]


async def bridge_seconds(broker, server, fleet):
    async with AsyncClient(server.url) as client:
        for stream in fleet:  # A fleet is created once, so that is not timed.
            await client.push(stream, dict.fromkeys(TAGS, 0))
        source = Broker.at(broker.url, USERNAME, PASSWORD, None, None)
        bridge = Bridge(client, source, Topics(["plant/+/#"], "{1}"), "bridge")
        started = time.perf_counter(), time.process_time()
        running = asyncio.create_task(bridge.run())
        while bridge.counts.total() < N_MESSAGES and not running.done():
            await asyncio.sleep(0.01)
        seconds = time.perf_counter() - started[0], time.process_time() - started[1]
        running.cancel()
        await asyncio.wait([running])
        assert bridge.counts["stored"] == N_MESSAGES, bridge.counts
        return seconds


def compare(name, messages, server):
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder, "max_queued_messages 0", "max_inflight_messages 5000") as broker,
    ):
        for session in ("bare4", "bare5", "bridge"):
            broker.begin_session(session, "plant/#")
        broker.publish((f"plant/{topic}", payload) for topic, payload in messages)
        fleet = {topic for topic, _ in messages if topic.startswith("fleet")}
        bare = [bare_seconds(broker, protocol) for protocol in (MQTTv5, MQTTv311)]
        wall, cpu = asyncio.run(bridge_seconds(broker, server, fleet))
    return name, rate(N_MESSAGES / wall), *(f"{w / wall:.2f} ({c / cpu:.2f})" for w, c in bare)


def main(only):
    allow_open_files()
    gc.set_threshold(100_000)  # The command line does so.
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        print_table(
            "MQTT messages a second; in brackets, the ratio by each subscriber's own CPU time",
            ["Payloads", "Bridge", "÷ bare, MQTT 5", "÷ bare, MQTT 3.1.1"],
            (compare(name, messages, server) for name, messages in workloads() if only in name),
        )


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
