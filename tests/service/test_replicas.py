"""Streams over each kind of journal: rival servers, eviction, and damage. No sockets here."""

import asyncio

import numpy as np
import pytest

from minortrack_app.journal import Stored
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.settings import Settings
from minortrack_app.streams.ingest.sender import Sender
from minortrack_app.streams.registry import Registry
from minortrack_app.streams.storage import container
from minortrack_app.streams.storage.entry import Entry
from minortrack_client.wire import ServiceError
from tests.service.helpers import models_in, models_of, plant

pytestmark = pytest.mark.anyio

CONFIG = StreamConfig(dim=4, monitor={"warmup": 100})
X = plant(600)


class Node:
    """What one server holds."""

    def __init__(self, journal, **settings):
        self.registry = Registry(journal, Settings(**settings))
        self.stream = self.registry["a"]

    async def push(self, rows, stream_id="a", **options):
        sender = Sender(dim=4, **options)
        sender.inbox.put(rows.tobytes())
        (reply,) = await self.registry[stream_id].push(sender)
        return reply

    async def models(self):
        return models_in(await self.stream.export())


def expected(rows, config=CONFIG):
    pipeline = Pipeline(config)
    pipeline.update(rows)
    return models_of(pipeline)


async def refusal(awaitable):
    with pytest.raises(ServiceError) as caught:
        await awaitable
    return caught.value


@pytest.fixture
async def node(journal):
    first = Node(journal)
    await first.stream.create(CONFIG)
    return first


@pytest.mark.parametrize("checkpoint_mb", [16, 0])
async def test_new_settings_reach_a_stale_server_and_outlast_eviction(journal, node, checkpoint_mb):
    other = Node(journal, checkpoint_mb=checkpoint_mb)
    await node.push(X[:200])
    claimed = node.registry.memory.claimed
    await other.stream.configure({"monitor": None, "tracker": {"memory": 100}})
    for rows in np.split(X[200:400], 4):
        await other.push(rows)
    assert "score" not in await node.push(X[400:])
    assert node.registry.memory.claimed == other.registry.memory.claimed < claimed
    await other.stream.unload()
    assert other.registry.memory.claimed == 0
    assert await other.models() == await node.models()
    assert other.stream.replica.config.tracker["memory"] == 100


@pytest.mark.parametrize("checkpoint_mb", [16, 0])
async def test_rival_servers_agree_on_one_history(journal, node, checkpoint_mb):
    rivals = [Node(journal, checkpoint_mb=checkpoint_mb) for _ in range(2)]
    placed = {}

    async def feed(rival, frames):
        for rows in frames:
            placed[(await rival.push(rows))["n_samples"]] = rows

    frames = np.split(X, 60)
    await asyncio.gather(feed(rivals[0], frames[:30]), feed(rivals[1], frames[30:]))
    assert sorted(placed) == list(range(10, 601, 10))
    history = np.concatenate([placed[end] for end in sorted(placed)])
    for reader in (*rivals, node):
        assert await reader.models() == expected(history)


async def test_a_producer_can_move_between_servers(journal, node):
    other = Node(journal)
    await other.stream.current()
    await node.push(X[:10], producer="p", first=0)
    assert (await other.push(X[:10], producer="p", first=0))["duplicate"]
    await node.push(X[10:20], producer="p", first=1)
    assert (await other.push(X[20:30], producer="p", first=2))["n_samples"] == 30


async def test_a_server_notices_that_another_made_the_stream_anew(journal, node):
    other = Node(journal)
    incarnation = (await node.push(X, producer="p"))["incarnation"]
    await other.stream.delete()
    await other.stream.create(StreamConfig(dim=4))
    resumed = node.push(X, producer="p", first=1, incarnation=incarnation)
    assert (await refusal(resumed)).code == "wrong_incarnation"
    assert (await node.push(X))["n_samples"] == len(X)


async def test_streams_past_the_memory_limit_take_turns(journal):
    node = Node(journal, max_memory_mb=1)
    for rows in np.split(X, 3):
        for stream_id in "abcde":
            await node.push(rows, stream_id)
    assert len(node.registry.loaded()) == 2
    assert [s["n_samples"] for s in await node.registry.statuses()] == [600] * 5
    assert await node.models() == expected(X, StreamConfig(dim=4))


async def test_idle_streams_leave_memory_and_come_back(journal, node):
    node = Node(journal, idle_seconds=0)
    await node.push(X[:300])
    tending = asyncio.create_task(node.registry.tend())
    async with asyncio.timeout(30):
        while node.registry.memory.claimed:
            await asyncio.sleep(0.05)
    tending.cancel()
    await node.push(X[300:])
    assert await node.models() == expected(X)


async def test_a_frame_that_is_not_stored_leaves_no_trace(journal, node, monkeypatch):
    await node.push(X[:200], producer="p")
    writing, fail = asyncio.Event(), asyncio.Event()

    async def append(*arguments):
        writing.set()
        await fail.wait()
        raise ServiceError("storage_full", "")

    async def count():
        while True:
            try:
                return await node.stream.look(lambda replica: replica.state.pipeline.n_samples)
            except ServiceError as error:
                if not error.retryable:
                    raise

    with monkeypatch.context() as patch:
        patch.setattr(journal, "append", append)
        pushing = asyncio.create_task(node.push(plant(400, seed=1), producer="p", first=1))
        await writing.wait()
        counting = asyncio.create_task(count())
        await asyncio.sleep(0.05)  # The models may run ahead of the write.
        assert (await node.registry.statuses())[0]["n_samples"] == 200
        fail.set()
        assert (await refusal(pushing)).code == "storage_full"
    assert await counting == 200
    assert (await node.registry.statuses())[0]["n_samples"] == 200
    assert "duplicate" not in await node.push(X[200:], producer="p", first=1)
    assert await node.models() == await Node(journal).models() == expected(X)
    await node.registry.close()
    assert node.registry.memory.claimed == 0


async def test_frames_that_come_during_checkpoints_are_in_the_last_one(journal, node):
    node, rows = Node(journal, checkpoint_mb=0.02), plant(2800)
    for frame in np.split(rows, 7):  # Every second one makes a checkpoint due.
        await node.push(frame)
    replica = await node.stream.current()
    assert await Node(journal).models() == expected(rows)
    await node.registry.close()
    assert (await journal.checkpoints(replica.record))[0].sequence == replica.sequence


async def damage_checkpoint(journal, node):
    """Store a checkpoint of the present state, with one bit flipped."""
    replica = await node.stream.current()
    data = bytearray(await node.stream.export())
    data[len(data) // 2] ^= 1
    await journal.save_checkpoint(replica.record, Stored(replica.sequence, bytes(data)), b"{}")


@pytest.mark.parametrize("has_an_older_one", [False, True])
async def test_one_damaged_checkpoint_loses_nothing(journal, node, has_an_older_one, caplog):
    await node.push(X[:200])
    if has_an_older_one:
        await node.registry.close()
    await node.push(X[200:400])
    await damage_checkpoint(journal, node)
    await node.push(X[400:])
    assert await Node(journal).models() == expected(X)
    assert "Stream a has a damaged checkpoint" in caplog.text


async def test_two_damaged_checkpoints_quarantine_the_stream(journal, node):
    for rows in np.split(X, 2):
        await node.push(rows)
        await damage_checkpoint(journal, node)
    node = Node(journal)
    assert "checkpoints are damaged" in (await refusal(node.push(X))).message
    arrays = container.unpack(await node.stream.export())[1]
    assert sum(name.startswith("salvage/") for name in arrays) == 3
    await node.stream.reset()
    await node.push(X)
    assert await Node(journal).models() == expected(X)


@pytest.mark.parametrize(
    "bad", [b"torn", Entry("samples", 0.0, np.ones((2, 9))).pack()], ids=["damaged", "unusable"]
)
async def test_an_entry_that_cannot_be_replayed_quarantines_only_its_stream(journal, node, bad):
    await node.push(X[:300], producer="p")
    replica = await node.stream.current()
    sequence = await journal.append(replica.record, replica.sequence, bad)
    await journal.append(replica.record, sequence, Entry("samples", 0.0, X, {"p": 1}).pack())
    node = Node(journal)
    error = await refusal(node.push(X))
    assert (error.status, error.code, error.retryable) == (503, "quarantined", False)
    assert f"entry {sequence}" in error.message
    assert (await node.push(X, "b"))["n_samples"] == len(X)
    snapshot = await node.stream.export()
    assert models_in(snapshot) == expected(X[:300])
    assert container.unpack(snapshot)[1][f"salvage/entry/{sequence}"].tobytes() == bad
    assert (await node.registry["c"].restore(snapshot, False)).status()["n_samples"] == 300
    await node.stream.reset()
    await node.push(X, producer="p", first=2)
    assert await Node(journal).models() == expected(X)


async def test_replay_does_not_rewrite_a_stored_event(journal, node):
    faulty = X.copy()
    faulty[300:320, 2] += 1
    await node.push(faulty)
    replica = await node.stream.current()
    # As a machine that rounds differently might have stored them:
    events = [r | {"event": r["event"] | {"peak": 1.25}} for r in replica.state.alarms.unsaved]
    entry = Entry("samples", 0.0, events=events).pack()
    await journal.append(replica.record, replica.sequence, entry)
    page = await Node(journal).stream.look(lambda r: r.state.alarms.page(100))
    assert {event["peak"] for event in page["events"] if event["end"]} == {1.25}
