"""`minortrack mqtt` and `minortrack notify`."""

import contextlib
import os
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from minortrack_app.cli.command import CommandError, Exit, sigterm_interrupts
from minortrack_app.cli.server_options import Server
from minortrack_app.cli.terminal import counted, say

if TYPE_CHECKING:
    from minortrack_client import AsyncClient


def _broker_option(description: str, **more: Any) -> Any:
    return typer.Option(help=description, rich_help_panel="Broker", **more)


def mqtt(
    broker: Annotated[str, typer.Argument(help="mqtt://HOST:1883, or mqtts://HOST:8883 for TLS.")],
    server: Server,
    topic: Annotated[list[str], typer.Option(help="A topic filter. May be repeated.")],
    stream: Annotated[
        str,
        typer.Option(
            "--stream", "-s", help="The stream's id; {1} is what the first wildcard matched."
        ),
    ],
    period: Annotated[
        float | None,
        typer.Option(
            help="A new stream takes readings, and makes a sample every so many seconds.",
            show_default="1 for bare numbers",
            min=0.001,
        ),
    ] = None,
    max_age: Annotated[
        float | None, typer.Option(help="Seconds after which a reading counts as missing.", min=0)
    ] = None,
    publish: Annotated[
        str | None, typer.Option(help="Publish events and conditions under this topic.")
    ] = None,
    client_id: Annotated[
        str | None,
        _broker_option("The session's name.", show_default="from --topic, --stream and --url"),
    ] = None,
    broker_ca_file: Annotated[
        Path | None, _broker_option("The TLS certificate to trust.", exists=True, dir_okay=False)
    ] = None,
    broker_certificate: Annotated[
        Path | None,
        _broker_option("A certificate and key to log in with.", exists=True, dir_okay=False),
    ] = None,
) -> None:
    """Send a broker's messages to streams.

    The login is in MINORTRACK_MQTT_USERNAME and MINORTRACK_MQTT_PASSWORD.
    """
    try:
        from minortrack_app.bridges.mqtt.bridge import Bridge
        from minortrack_app.bridges.mqtt.broker import Broker
        from minortrack_app.bridges.mqtt.topics import Topics
    except ImportError as error:
        raise CommandError("this needs the mqtt extra: pip install paho-mqtt") from error
    from minortrack_app.local_state import digest_of

    if publish is not None and (not publish.strip("/") or {"+", "#"} & set(publish)):
        raise CommandError("--publish takes a topic without wildcards")
    username, password = (os.getenv(f"MINORTRACK_MQTT_{key}") for key in ("USERNAME", "PASSWORD"))
    try:
        topics = Topics(topic, stream)
        source = Broker.at(broker, username, password, broker_ca_file, broker_certificate)
    except ValueError as error:
        raise CommandError(str(error)) from None

    async def work(client: "AsyncClient") -> None:
        name = client_id or f"minortrack{digest_of(sorted(topic), stream, client.url)[:13]}"
        bridge = Bridge(client, source, topics, name, period, max_age, publish)
        try:
            await bridge.run()
        finally:
            stored, refused, retained = bridge.counts.values()
            others = f"refused {refused:,}, and left out {retained:,} retained"
            say(f"Stored {counted(stored, 'message')}, {others}")

    _run(server, work)


def notify(
    targets: Annotated[
        list[str],
        typer.Argument(
            help="An http(s) webhook, or an Apprise address for mail or chat.",
            envvar="MINORTRACK_NOTIFY_TARGETS",
            metavar="TARGET...",
        ),
    ],
    server: Server,
    stream: Annotated[
        list[str] | None,
        typer.Option("--stream", "-s", help="Only these, as in 'pump-*'. May be repeated."),
    ] = None,
    dashboard_url: Annotated[
        str | None,
        typer.Option(
            help="The server's address for links.",
            envvar="MINORTRACK_DASHBOARD_URL",
            show_default="--url",
        ),
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Send a sample message, and end.")] = False,
) -> None:
    """Tell people or programs of events, and of streams that fall silent."""
    from minortrack_app.bridges.notify import notifier
    from minortrack_app.bridges.notify.messages import message_for, sample_notice
    from minortrack_app.bridges.notify.targets import TargetError, open_target

    try:
        receivers = [*map(open_target, dict.fromkeys(targets))]
    except ValueError as error:
        raise CommandError(str(error)) from None

    async def work(client: "AsyncClient") -> None:
        dashboard = (dashboard_url or client.url).rstrip("/")
        if not test:
            await notifier.notify(client, receivers, stream or ["*"], dashboard)
            return
        failures = []
        for receiver in receivers:
            try:
                await receiver.send(message_for([sample_notice()], dashboard))
                say(f"Sent a sample message to {receiver.label}")
            except TargetError as error:
                failures.append(str(error))
        if failures:
            raise CommandError("; ".join(failures), Exit.UNREACHABLE)

    _run(server, work)


def _run(server: Server, work: Callable[["AsyncClient"], Coroutine[Any, Any, None]]) -> None:
    """Run a bridge until Ctrl-C or SIGTERM cancels it."""
    import asyncio

    from minortrack_app.process import allow_open_files, set_up_logging
    from minortrack_client import AsyncClient

    async def main() -> None:
        async with server.connect_with(AsyncClient) as client:
            task = asyncio.create_task(work(client))
            with sigterm_interrupts(lambda *_: task.get_loop().call_soon_threadsafe(task.cancel)):
                await task

    set_up_logging("info")
    allow_open_files()
    try:
        with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(main())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
