"""Two journals on one real NATS server, with one held up at the worst moment."""

import asyncio
import os
import secrets

import pytest

from minortrack_app.journal import ConflictError, GoneError, Stored, TrimmedError
from minortrack_app.journal.jetstream import JetStreamJournal
from minortrack_app.journal.jetstream.link import Link
from minortrack_client.wire import ServiceError
from tests.service.test_journal import append_all, listed, read_all, record_of

pytestmark = pytest.mark.anyio

LARGE = os.urandom(1_500_000)


@pytest.fixture
def name():
    return secrets.token_hex(4)


@pytest.fixture(params=[True, False], ids=["purging", "deleting"])
async def journals(request, one_node, name):
    pair = [await JetStreamJournal.open(one_node.settings(name)["journal"], 1) for _ in range(2)]
    for journal in pair:
        journal._store._may_purge = request.param
    yield pair
    for journal in pair:
        await journal.close()


@pytest.fixture
def ours(journals):
    return journals[0]


@pytest.fixture
def theirs(journals):
    return journals[1]


@pytest.fixture
async def record(ours):
    return await ours.create(record_of("a"), b"")


def intercept(journal, text, handler):
    """`handler(send)` takes over the next request whose subject or payload holds this text."""
    link = journal._store._link

    async def attempt(subject, payload):
        if text.encode() not in subject.encode() + payload:
            return await Link._attempt(link, subject, payload)
        del link._attempt
        return await handler(lambda: Link._attempt(link, subject, payload))

    link._attempt = attempt


def before(journal, text, interruption):
    async def handler(send):
        await interruption()
        return await send()

    intercept(journal, text, handler)


async def move_on(journal, record):
    """Add entries and checkpoints, until all that was there is trimmed."""
    for _ in range(3):
        last = await journal.append(record, await journal.head(record), b"later")
        await journal.save_checkpoint(record, Stored(last, b"later"), b"")
    await asyncio.gather(*journal._sweeps.values())


def stored_messages(nats, name):
    subjects = nats.info(name, subjects_filter=">")["state"]["subjects"]
    return {subject.partition(".")[2]: count for subject, count in subjects.items()}


@pytest.mark.parametrize("entry", [b"small", LARGE], ids=["small", "large"])
@pytest.mark.parametrize("earlier", [[], [b"first"]], ids=["first", "second"])
async def test_an_append_whose_reply_is_lost_is_stored_once(ours, theirs, record, earlier, entry):
    stored = await append_all(ours, record, earlier)

    async def lose_reply(send):
        await send()

    intercept(ours, ".entry.", lose_reply)
    stored += await append_all(ours, record, [entry, b"next"], await ours.head(record))
    assert await read_all(theirs, record) == stored


async def test_a_rival_that_comes_just_first_does_not_fork_the_stream(ours, theirs, record):
    (first,) = await append_all(ours, record, [b"first"])
    before(ours, ".entry.", lambda: theirs.append(record, first.sequence, b"winner"))
    with pytest.raises(ConflictError):
        await ours.append(record, first.sequence, b"loser")
    (winner,) = await read_all(ours, record, first.sequence)
    assert await ours.head(record) >= winner.sequence
    await ours.append(record, winner.sequence, b"next")
    assert [data for _, data in await read_all(theirs, record)] == [b"first", b"winner", b"next"]


async def test_an_append_that_arrives_long_after_its_repeat_changes_nothing(ours, record):
    held = []

    async def hold(send):
        held.append(send)

    stored = await append_all(ours, record, [b"0"])
    intercept(ours, ".entry.", hold)
    stored += await append_all(ours, record, [b"1", b"2"], stored[-1].sequence)
    assert "seq" in await held[0]()
    assert await read_all(ours, record) == stored


async def test_an_append_that_was_trimmed_unseen_is_not_called_a_conflict(ours, theirs, record):
    """After a conflict the same samples are appended again, so they would be repeated."""
    (first,) = await append_all(ours, record, [b"first"])

    async def lose_reply(send):
        await send()
        await move_on(theirs, record)

    intercept(ours, ".entry.", lose_reply)
    with pytest.raises(ServiceError, match="cannot tell"):
        await ours.append(record, first.sequence, b"stored")


async def test_a_trim_during_a_read_skips_nothing(ours, theirs, record):
    stored = await append_all(ours, record, [b"0", b"1", b"2"])
    before(ours, f'"seq":{stored[0].sequence + 1}', lambda: move_on(theirs, record))
    with pytest.raises(TrimmedError):
        await ours.read(record, 0)


async def test_a_trim_while_checkpoints_are_read_gives_the_new_ones(ours, theirs, record):
    last = await ours.append(record, 0, b"x")
    await ours.save_checkpoint(record, Stored(last, LARGE), b"")
    before(ours, '{"seq":%d}' % (last + 1), lambda: move_on(theirs, record))  # noqa: UP031
    assert [data for _, data in await ours.checkpoints(record)] == [b"later", b"later"]


@pytest.mark.parametrize("made_anew", [False, True])
async def test_an_append_racing_a_delete_is_not_acknowledged(ours, theirs, record, made_anew):
    (first,) = await append_all(ours, record, [b"first"])
    fresh = record_of("a")
    end = (lambda: theirs.create(fresh, b"", replace=True)) if made_anew else None
    before(ours, ".entry.", end or (lambda: theirs.delete("a")))
    with pytest.raises(GoneError):
        await ours.append(record, first.sequence, LARGE)
    await theirs.create(fresh, b"")
    assert await append_all(theirs, fresh, [b"new"]) == await read_all(ours, fresh)


async def test_a_checkpoint_racing_a_delete_revives_nothing(ours, theirs, record, one_node, name):
    last = await ours.append(record, 0, b"x")
    before(ours, '"trimmed"', lambda: theirs.delete("a"))
    with pytest.raises(GoneError):
        await ours.save_checkpoint(record, Stored(last, LARGE), b"")
    assert (await theirs.find("a"), await theirs.count()) == (None, 0)
    assert list(stored_messages(one_node, name)) == ["manifest.a"]


async def test_a_delete_or_a_replacement_outlasts_a_rival_checkpoint(ours, theirs, record):
    fresh = record_of("a")
    before(ours, '"follows"', lambda: move_on(theirs, record))
    assert await ours.create(fresh, b"", LARGE, replace=True) == fresh
    assert await theirs.checkpoints(fresh) == [Stored(0, LARGE)]
    before(ours, '"follows"', lambda: move_on(theirs, fresh))
    assert await ours.delete("a")
    assert await theirs.find("a") is None


async def test_a_late_delete_spares_the_stream_made_since(ours, theirs, record):
    fresh = record_of("a")

    async def make_anew():
        await theirs.delete("a")
        await append_all(theirs, await theirs.create(fresh, b""), [b"new"])

    before(ours, '"follows"', make_anew)
    await ours.delete("a")
    assert [data for _, data in await read_all(ours, fresh)] == [b"new"]


async def test_a_delete_cut_short_holds_and_is_finished_later(ours, theirs, record, one_node, name):
    stored = await append_all(ours, record, [b"0", LARGE])
    await theirs._manifests.propose("a", (await theirs._manifests.owner("a"))[0], None)
    with pytest.raises(GoneError):
        await ours.append(record, stored[-1].sequence, b"x")
    assert await listed(ours) == {}
    assert await ours.count() == 0
    assert list(stored_messages(one_node, name)) == ["manifest.a"]


async def test_storage_stays_bounded(ours, record, one_node, name):
    last = 0
    for _ in range(6):
        last = (await append_all(ours, record, [LARGE, b"x"], last))[-1].sequence
        await ours.save_summary(record, Stored(last, b""))
        await ours.save_checkpoint(record, Stored(last, b"state"), b"")
    await asyncio.gather(*ours._sweeps.values())
    wanted = {"manifest.a": 1, "summary.a": 1, "entry.a": 2, "part.a": 6 + 2}
    assert stored_messages(one_node, name) == wanted


async def test_what_nats_has_lost_is_never_passed_over(ours, record):
    stored = await append_all(ours, record, [b"0", b"1", b"2"])
    await ours._store.delete([stored[1].sequence])
    assert [data for _, data in await read_all(ours, record)] == [b"0", b"", b"2"]


async def test_a_configuration_may_exceed_a_message(ours, theirs):
    record = type(record_of("a"))("a", "1", 0.5, LARGE)
    await ours.create(record, b"")
    await move_on(ours, record)
    assert await theirs.find("a") == record
