"""What every kind of journal must do."""

import asyncio
import os

import pytest

from minortrack_app.journal import ConflictError, GoneError, Stored, StreamRecord, TrimmedError

pytestmark = pytest.mark.anyio


def record_of(stream_id, incarnation=None):
    return StreamRecord(stream_id, incarnation or os.urandom(8).hex(), 1.5, b'{"dim":2}')


async def append_all(journal, record, entries, last=0):
    stored = []
    for entry in entries:
        last = await journal.append(record, last, entry)
        stored.append(Stored(last, entry))
    return stored


async def read_all(journal, record, after=0):
    stored = []
    while entries := await journal.read(record, stored[-1].sequence if stored else after):
        stored += entries
    return stored


async def listed(journal):
    await journal.refresh_listings()
    return {name: listing.summary for name, listing in journal.listings.items()}


@pytest.fixture
async def record(journal):
    return await journal.create(record_of("a"), b"new")


async def test_the_first_to_create_an_id_wins(journal):
    rivals = [record_of("a") for _ in range(5)]
    (winner,) = set(await asyncio.gather(*(journal.create(rival, b"") for rival in rivals)))
    assert winner in rivals
    assert await journal.find("a") == winner
    assert await journal.find("A") is None
    assert await journal.count() == 1


async def test_every_stream_is_listed_with_its_latest_summary(journal):
    ids = ["b", "a.b", "A", "a:1", "a", "a.", "-", "a..b", "_"]
    assert await listed(journal) == {}
    records = [await journal.create(record_of(name), name.encode()) for name in ids]
    assert await listed(journal) == {name: name.encode() for name in ids}
    await journal.save_summary(records[1], Stored(await journal.append(records[1], 0, b"x"), b"1"))
    assert (await listed(journal))["a.b"] == b"1"


async def test_each_stream_reads_back_its_own_entries(journal, record):
    other = await journal.create(record_of("b"), b"")
    entries = [b"%d" % i for i in range(1500)]
    ours, theirs = await asyncio.gather(
        append_all(journal, record, entries), append_all(journal, other, [b"x", b"y"])
    )
    sequences = [entry.sequence for entry in ours]
    assert sequences == sorted(set(sequences) - {0})
    assert await read_all(journal, record) == ours
    assert await read_all(journal, record, ours[9].sequence) == ours[10:]
    assert await read_all(journal, other) == theirs
    assert await journal.head(record) == ours[-1].sequence


async def test_only_one_of_several_rival_appends_is_stored(journal, record):
    appends = [journal.append(record, 0, b"%d" % i) for i in range(8)]
    outcomes = await asyncio.gather(*appends, return_exceptions=True)
    won = [Stored(s, b"%d" % i) for i, s in enumerate(outcomes) if not isinstance(s, ConflictError)]
    assert len(won) == 1
    assert await read_all(journal, record) == won


async def test_large_entries_and_checkpoints(journal, record):
    stored = await append_all(journal, record, [os.urandom(5_000_000), b"x", os.urandom(3_000_000)])
    checkpoint = Stored(stored[0].sequence, os.urandom(2**23))
    await journal.save_checkpoint(record, checkpoint, b"")
    assert await read_all(journal, record) == stored
    assert await journal.checkpoints(record) == [checkpoint]


async def test_checkpoints_trim_only_what_the_older_one_covers(journal, record):
    stored = await append_all(journal, record, [b"0", b"1", b"2", b"3"])
    saved = [Stored(entry.sequence, b"state " + entry.data) for entry in stored]
    await journal.save_checkpoint(record, saved[0], b"first")
    assert await read_all(journal, record) == stored
    await journal.save_checkpoint(record, saved[1], b"second")
    await journal.save_checkpoint(record, saved[3], b"third")
    await journal.save_checkpoint(record, saved[2], b"late")
    assert await journal.checkpoints(record) == [saved[3], saved[1]]
    assert await listed(journal) == {"a": b"third"}
    assert await read_all(journal, record, stored[1].sequence) == stored[2:]
    for stale in (0, stored[0].sequence):
        with pytest.raises(TrimmedError):
            await journal.read(record, stale)
        with pytest.raises(ConflictError):
            await journal.append(record, stale, b"x")
    assert await journal.append(record, stored[3].sequence, b"4") > stored[3].sequence


@pytest.mark.parametrize("how", ["delete", "replace"])
async def test_a_stream_made_anew_shares_nothing_with_the_old(journal, record, how):
    (entry,) = await append_all(journal, record, [b"old"])
    await journal.save_checkpoint(record, entry, b"")
    if how == "delete":
        assert [await journal.delete("a"), await journal.delete("a")] == [True, False]
        assert await listed(journal) == {}
    fresh = record_of("a")
    assert await journal.create(fresh, b"", b"imported", replace=how == "replace") == fresh
    for call in (
        lambda: journal.append(record, entry.sequence, b"x"),
        lambda: journal.append(record, 0, b"x"),
        lambda: journal.read(record, entry.sequence),
        lambda: journal.head(record),
        lambda: journal.checkpoints(record),
        lambda: journal.save_checkpoint(record, Stored(entry.sequence + 1, b"x"), b""),
    ):
        with pytest.raises(GoneError):
            await call()
    assert await journal.checkpoints(fresh) == [Stored(0, b"imported")]
    assert await journal.head(fresh) == 0
    assert await append_all(journal, fresh, [b"new"]) == await read_all(journal, fresh)
