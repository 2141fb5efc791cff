"""`minortrack notify`, between a real server and a real HTTP receiver."""

import asyncio
import contextlib
import time

import numpy as np
import pytest

from minortrack_app.bridges.news import News
from minortrack_client import AsyncClient
from tests.bridges.conftest import READ_TOKEN
from tests.client.link import wait_until

CHANNELS = ["<!channel> @all\nin", "left", "right", "config"]
MARCH = 1_773_498_600  # 2026-03-14 14:30 UTC


def push(client, stream, n_healthy, n_faulty=0):
    """A junction, one sample a second from MARCH on, whose first channel ends up 5 too high."""
    first = client.describe(stream).n_samples
    rng = np.random.default_rng(first)
    left, right = rng.normal([10, 20], 1, (n_healthy + n_faulty, 2)).T
    rows = rng.normal(np.column_stack([left + right, left, right, left - 2 * right]), 0.02)
    rows[n_healthy:, 0] += 5
    client.push(stream, rows, times=MARCH + first + np.arange(len(rows)), results=False)


def create(client, stream):
    monitor = {"warmup": 500, "false_alarm_rate": 1e-6}
    client.create(stream, 4, channels=CHANNELS, tracker={"center": True}, monitor=monitor)
    push(client, stream, 1000)


def told(receiver, path):
    notices = [n for b in receiver.bodies if b["path"] == path for n in b.get("digest", [b])]
    return [(n["stream"], n["event"]["cursor"]) for n in notices if n["event"]]


def changes(client, *streams):
    return [(s, change.cursor) for s in streams for change in client.alarm_changes(s)]


def test_every_event_is_told_through_a_failing_target_and_a_kill(start, client, receiver, stream):
    for name in (stream, f"other-{stream}"):
        create(client, name)
        push(client, name, 0, 20)
    targets = [f"http://{receiver.address}/secret", f"json://{receiver.address}/chat"]
    links = ("--dashboard-url", "https://plant.example/")
    command = ("notify", *targets, "-s", f"{stream}*", "--token", READ_TOKEN, *links)
    receiver.failing = {"/secret"}
    process = start(*command)
    wait_until(lambda: receiver.refused and any("alarm on" in b["title"] for b in receiver.bodies))
    event = client.alarms(stream, "alarm")[0]
    text = next(body["message"] for body in receiver.bodies if "alarm on" in body["title"])
    assert f"{stream}, from 2026-03-14 14:46:4" in text
    name = "<\u200b!channel> @\u200ball in"
    assert f"\n{name} read {event.reading:.6g}, where {event.estimate:.6g} was expected" in text
    assert any(name in line for line in text.splitlines() if line.startswith("Broken law: "))
    assert text.endswith(f"\nhttps://plant.example/#{stream}/events/{event.id}")

    process.kill()
    assert "secret" not in process.communicate()[1]
    push(client, stream, 600)
    receiver.failing = set()
    process = start(*command)
    wait_until(lambda: told(receiver, "/secret") == changes(client, stream))
    ended = [b["event"] for b in receiver.bodies if b.get("event") and b["event"]["id"] == event.id]
    assert [(e["suspect"], e["outcome"]) for e in ended] == [
        (CHANNELS[0], o) for o in (None, "recovered")
    ]

    fleet = [f"{stream}-{i:02}" for i in range(40)]  # A flood, while it is not running.
    process.terminate()
    assert process.wait() == 0
    for name in fleet:
        create(client, name)
        push(client, name, 0, 20)
    receiver.bodies.clear()
    start(*command)
    wait_until(lambda: len({body["path"] for body in receiver.bodies}) == 2)
    assert [n for n in told(receiver, "/secret") if n[0] != stream] == changes(client, *fleet)
    assert len(receiver.bodies) == 2
    assert all(
        " more streams: " in body.get("text", body.get("message")) for body in receiver.bodies
    )


def test_only_streams_with_news_are_asked_about(server, client, stream):
    for i in range(20):
        client.create(f"{stream}-{i}", 3, monitor={})
    create(client, stream)
    push(client, stream, 0, 20)
    asked = []

    class Counting(AsyncClient):
        async def alarm_changes(self, stream, after=0):
            asked.append(stream)
            return await super().alarm_changes(stream, after)

    async def gather():
        async with Counting(server.url, token=READ_TOKEN) as reader:
            with contextlib.closing(News(reader)) as news:
                statuses = [s for s in await reader.streams() if s.id.startswith(stream)]
                news.mark_told(notices := await news.gather(statuses, 100))
                return [notice.event["cursor"] for notice in notices if notice.event]

    cursors = [cursor for _, cursor in changes(client, stream)]
    assert [asyncio.run(gather()) for _ in range(2)] == [cursors, []]
    assert asked == [stream]
    client.delete(stream)  # One that is made anew is told from its start.
    create(client, stream)
    push(client, stream, 0, 20)
    assert asyncio.run(gather()) == cursors


def test_a_stream_that_falls_silent_and_comes_back(start, client, receiver, stream):
    start("notify", f"http://{receiver.address}", "-s", stream)
    with client.producer(stream) as producer:
        for _ in range(30):
            producer.update([1, 2])
            time.sleep(0.05)
        wait_until(lambda: receiver.bodies)
        producer.update([1, 2])
        wait_until(lambda: len(receiver.bodies) == 2)
    assert [(b["stream"], b["silent"]) for b in receiver.bodies] == [
        (stream, True),
        (stream, False),
    ]
    assert f"{stream} is silent" in receiver.bodies[0]["text"]


@pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it.
def test_a_sample_message(run, receiver, monkeypatch):
    targets = f"http://{receiver.address}/secret json://{receiver.address}/chat"
    monkeypatch.setenv("MINORTRACK_NOTIFY_TARGETS", targets)
    run("notify", "--test")
    hook, chat = receiver.bodies
    assert (hook["stream"], hook["event"]["suspect"]) == ("test", "flow_in")
    assert "Broken law: flow_in = flow_a + flow_b" in chat["message"]
    receiver.failing = {"/secret"}
    message = run("notify", "--test", status=4).err
    assert "HTTP 503" in message
    assert "secret" not in message + run("notify", "nothing://secret", status=2).err
