"""What a server says when it cannot use its journal."""

import logging
import sys

import pytest

from minortrack_app.api.access import Access
from minortrack_app.journal import Stored, open_journal
from minortrack_app.journal.jetstream import link
from minortrack_app.journal.jetstream.address import Address
from minortrack_app.settings import Settings, StartupError
from minortrack_client.wire import ServiceError
from tests.cluster.programs import Nats, Program, free_ports
from tests.service.test_journal import append_all, record_of

pytestmark = pytest.mark.anyio


async def refusal(**settings):
    with pytest.raises(StartupError) as caught:
        await open_journal(Settings(**settings))
    return str(caught.value)


@pytest.mark.parametrize(
    ("url", "login"),
    [
        ("nats://a:1,b", {}),
        ("nats://secret@a:1,b/", {"token": "secret"}),
        ("nats://me:s/e,c@r:et@a:1,b", {"user": "me", "password": "s/e,c@r:et"}),
        ("nats://me:s%25@a:1, nats://me:s%25@b", {"user": "me", "password": "s%"}),
    ],
)
def test_urls(url, login):
    assert Address.parse(url) == Address(["nats://a:1", "nats://b"], "minortrack", login)


@pytest.mark.parametrize(
    "url", ["me:secret@a", "http://me:secret@a", "nats://me:secret", "nats://me:secret@a/b.c"]
)
async def test_a_bad_url_is_not_repeated(url):
    message = await refusal(journal=url)
    assert "must be like nats://" in message
    assert "secret" not in message + repr(Settings(journal=url))


async def test_a_wrong_password_or_port_is_named(one_node, monkeypatch, caplog):
    monkeypatch.setattr(link, "_PATIENCE_SECONDS", 1)
    caplog.set_level(logging.DEBUG)
    ports = {"Authorization Violation": one_node.nodes["nats1"].port, "Errno": free_ports(1)[0]}
    for cause, port in ports.items():
        message = await refusal(journal=f"nats://minortrack:secret@127.0.0.1:{port}")
        assert f"nats://127.0.0.1:{port}" in message
        assert cause in message
        assert "secret" not in message + caplog.text


async def test_settings_that_do_not_fit_the_journal(one_node):
    url = one_node.settings("settings")["journal"]
    assert "journal_replicas must be 1" in await refusal(journal=url)
    await (await open_journal(Settings(journal=url, journal_replicas=1))).close()
    assert "but the journal has 1" in await refusal(journal=url)
    assert "max_file_store" in await refusal(journal=url, max_disk_mb=100)
    with pytest.raises(StartupError, match="MINORTRACK_TOKEN"):
        Access(Settings(journal=url, read_token="reader"))


async def test_another_programs_stream_is_left_alone(one_node):
    assert one_node.ask("STREAM.CREATE.orders", {"name": "orders"})
    assert "is not a minortrack journal" in await refusal(**one_node.settings("orders"))


@pytest.mark.parametrize("limit", ["max_bytes", "max_msgs", "max_msgs_per_subject", "max_age"])
async def test_a_stream_that_would_discard_messages_is_refused(one_node, limit):
    settings = one_node.settings(limit)
    await (await open_journal(Settings(**settings))).close()
    config = one_node.info(limit)["config"] | {limit: 10**12 if limit == "max_age" else 10**6}
    assert one_node.ask(f"STREAM.UPDATE.{limit}", config)
    assert f"has {limit} 1000000" in await refusal(**settings)


async def test_a_server_without_jetstream_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_PATIENCE_SECONDS", 1)
    (port,) = free_ports(1)
    with Program("nats-server", [], tmp_path, f'listen: "127.0.0.1:{port}"', port):
        assert "without JetStream" in await refusal(journal=f"nats://127.0.0.1:{port}")


async def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nats", None)
    assert "pip install nats-py" in await refusal(journal="nats://127.0.0.1")


async def test_a_full_store_is_named(tmp_path):
    with Nats(tmp_path, 1, {"jetstream {": "jetstream { max_file_store: 1MB"}) as nats:
        journal = await open_journal(Settings(**nats.settings()))
        record = await journal.create(record_of("a"), b"")
        first = Stored(await journal.append(record, 0, b"x"), b"x")
        with pytest.raises(ServiceError) as caught:
            await append_all(journal, record, [bytes(50_000)] * 30, first.sequence)
        assert (caught.value.code, caught.value.retryable) == ("storage_full", True)
        assert (await journal.read(record, 0))[0] == first
        await journal.close()
