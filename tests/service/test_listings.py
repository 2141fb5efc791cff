"""The list and /metrics tell the truth about every stream, in memory or not."""

import asyncio
import shutil
import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from minortrack_app.journal import Stored, database, open_journal
from minortrack_app.journal.jetstream import journal as jetstream
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.storage.entry import Entry
from minortrack_client.wire import ServiceError
from tests.cluster.programs import wait_for
from tests.server import Server
from tests.service.helpers import Remote, failure, plant
from tests.service.test_journal import read_all, record_of
from tests.service.test_replicas import CONFIG, Node, X

FAULTY = np.concatenate([X, plant(40, seed=1) + np.array([0, 0, 30, 0])])


def per_stream(server):
    return {
        (sample.name.removeprefix("minortrack_stream_"), sample.labels["stream"]): sample.value
        for family in text_string_to_metric_families(server.http.get("/metrics").text)
        for sample in family.samples
        if "stream" in sample.labels
    }


def listed(server, **query):
    return server.http.get("/v1/streams", params=query).raise_for_status().json()


def ids(server, **query):
    return [status["id"] for status in listed(server, **query)["streams"]]


def test_after_a_kill_with_more_streams_than_fit(tmp_path):
    names = [f"Pump-{number:02}" for number in range(20)]
    with Server(tmp_path, max_alarm_events=10) as server:
        for name in names:
            stream = Remote(server, name, dim=4, monitor={"warmup": 200})
            stream.push(FAULTY if name.endswith("7") else X)
        Remote(server, "huge", dim=200)
        before = {status["id"]: status for status in listed(server)["streams"]}
        server.kill()
        server.settings |= {"max_memory_mb": 4, "idle_seconds": 0}
        server.start()
        wait_for(lambda: "minortrack_streams 0.0" in server.http.get("/metrics").text, "eviction")

        after, metrics = {s["id"]: s for s in listed(server)["streams"]}, per_stream(server)
        for name in names:
            for key in ("n_samples", "state", "alarm", "n_events", "updated"):
                assert after[name][key] == before[name][key]
            assert metrics["samples", name] == after[name]["n_samples"]
            assert metrics["alarm", name] == name.endswith("7")
            assert metrics["events_total", name] == after[name]["n_events"]
            assert metrics["last_sample_timestamp_seconds", name] == after[name]["updated"]

        # A stream that no longer fits is not loaded, and says so.
        assert failure(Remote(server, "huge").call("GET")) == (503, "quarantined")
        (huge,) = listed(server, condition="quarantined")["streams"]
        assert "max_memory_mb is 4" in huge["fault"]

        assert ids(server, condition="alarm") == ["Pump-07", "Pump-17"]
        assert ids(server, condition=["alarm", "quarantined"], after="Pump-07") == [
            "Pump-17",
            "huge",
        ]
        page = listed(server, search="pUMP-1", limit=3)
        assert (len(page["streams"]), page["next"]) == (3, "Pump-12")
        assert (page["counts"]["alarm"], sum(page["counts"].values())) == (2, 21)
        assert failure(server.http.get("/v1/streams?condition=odd")) == (422, "invalid_request")
        assert Remote(server, "huge").call("DELETE").status_code == 204


@pytest.mark.anyio
async def test_a_quarantined_stream_is_listed_so_once_it_has_left_memory(journal):
    node = Node(journal)
    replica, _ = await node.stream.create(CONFIG)
    await journal.append(replica.record, 0, b"torn")
    await node.stream.load()
    await node.stream.unload()
    other = Node(journal).registry
    await other.refresh()
    assert [status["condition"] for status in await other.statuses()] == ["quarantined"]


@pytest.mark.anyio
async def test_another_server_mends_the_listing_that_a_killed_one_left(journal, monkeypatch):
    monkeypatch.setattr(jetstream, "_ABANDONED_SECONDS", 0)
    await Node(journal).push(X)
    survivor = Node(journal).registry
    await survivor.restore()
    tending = asyncio.create_task(survivor.tend())
    onlooker = Node(journal).registry
    async with asyncio.timeout(30):
        while [status["n_samples"] for status in await onlooker.statuses()] != [len(X)]:
            await asyncio.sleep(0.05)
    tending.cancel()


@pytest.mark.anyio
async def test_arrival_times_and_rates_outlast_a_clock_that_steps_back(journal, monkeypatch):
    true_time, offset = time.time, 0
    monkeypatch.setattr(time, "time", lambda: true_time() + offset)
    node = Node(journal)
    await node.stream.create(StreamConfig(dim=4))
    await node.push(X)
    offset = -3600
    await node.push(X)
    await node.stream.unload()
    restarted = Node(journal)
    await restarted.push(X)
    replica = await restarted.stream.current()
    times = [Entry.unpack(data).time for _, data in await read_all(journal, replica.record)]
    assert times[0] < times[1] < times[2] < times[0] + 60
    assert 0 < replica.status()["rate"] <= 4 * len(X)


@pytest.mark.anyio
async def test_a_checkpoint_that_the_disk_cannot_hold_is_refused_at_once(tmp_path, monkeypatch):
    def disk_usage(_):
        used = sum(path.stat().st_size for path in tmp_path.iterdir())
        usage.append(used)
        return shutil._ntuple_diskusage(100 * MB, used, 100 * MB - used)

    usage = []
    monkeypatch.setattr(database.shutil, "disk_usage", disk_usage)
    journal = await open_journal(Settings(data_dir=tmp_path))
    try:
        record = await journal.create(record_of("a"), b"", bytes(64 * MB))
        with pytest.raises(ServiceError, match="disk is full"):
            await journal.save_checkpoint(record, Stored(1, bytes(64 * MB)), b"")
        assert await journal.append(record, 0, b"x") == 1
        assert await journal.delete("a")
        await journal.create(record_of("b"), b"", bytes(64 * MB))
        assert max(usage) < 80 * MB
    finally:
        await journal.close()


@pytest.mark.anyio
async def test_by_default_each_commit_is_synced(tmp_path):
    journal = await open_journal(Settings(data_dir=tmp_path))
    assert await journal._execute("PRAGMA synchronous", ()) == [(2,)]  # FULL
    await journal.close()
