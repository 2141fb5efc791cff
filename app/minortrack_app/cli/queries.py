"""`streams`, `show` and `watch`."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from minortrack_app.cli import findings
from minortrack_app.cli.file_summary import listed
from minortrack_app.cli.server_options import AsJson, Server, Stream
from minortrack_app.cli.terminal import counted, heading, print_json, print_table, say

if TYPE_CHECKING:
    from minortrack_client import Client, Document, Subscription


def streams(server: Server, as_json: AsJson = False) -> None:
    """List the streams."""
    with server.connect() as client:
        found = client.streams()
    if as_json:
        print_json({"streams": found})
    elif not found:
        say("There are no streams yet. `minortrack push FILE` makes one.")
    else:
        rows = [
            (
                s.id,
                s.dim,
                f"{s.n_samples:,}",
                f"{s.rate:,.1f}",
                findings.clock(s.updated),
                findings.condition(s),
                s.n_pending or "",
            )
            for s in found
        ]
        print_table(
            ["stream", ">channels", ">samples", ">a second", "updated", "condition", ">pending"],
            rows,
            0,
        )


def show(stream: Stream, server: Server, as_json: AsJson = False) -> None:
    """Show a stream's settings, laws and latest alarms."""
    with server.connect() as client:
        description = client.describe(stream)
        laws = _if_available(lambda: client.laws(stream)) if description.config.dim > 1 else None
        components = _if_available(lambda: client.components(stream))
        cosines = _if_available(lambda: client.direction_cosines(stream))
        residuals = _if_available(lambda: client.residuals(stream, limit=1000))
        events = _if_available(lambda: _pending_and_latest(client, stream))
    summary = residuals and residuals.summary
    if as_json:
        models = {**(laws or {}), **(components or {}), **(cosines or {})}
        print_json({**description, **models, "summary": summary, "alarms": events or []})
        return
    samples = counted(description.n_samples, "sample")
    say(f"{stream}: {findings.condition(description)}, {samples}", "bold")
    print_table(["", ""], [*_describe(description, summary)])
    if laws:
        findings.print_laws(laws, "of late")
    if components and cosines:
        findings.print_relations(components, cosines, description.config)
    if description.config.monitor is not None:
        heading("Pending and latest events" if events else "No events")
    if events:
        findings.print_events(
            [
                {**e, "from": e.start, "to": e.end, "when": findings.clock(e.start_time)}
                for e in events
            ]
        )
    if description.n_pending:
        pending = counted(description.n_pending, "event")
        say(f"  `minortrack acknowledge {stream} [EVENT]` clears what is pending: {pending}.")


def _pending_and_latest(client: "Client", stream: str) -> list["Document"]:
    pending = client.alarms(stream, limit=findings.SHOWN_EVENTS, pending=True)
    latest = client.alarms(stream, limit=findings.SHOWN_EVENTS)
    return list({event.id: event for event in [*pending, *latest]}.values())


def _if_available(query: Callable[[], Any]) -> Any:
    from minortrack_client import ServiceError

    try:
        return query()
    except ServiceError as error:
        if error.code not in ("not_ready", "not_enabled", "quarantined", "limit_exceeded"):
            raise
        return None


def _describe(stream: "Document", summary: "Document | None") -> Iterator[tuple[str, str]]:
    config = stream.config
    names = config.channels or ["x0", "…", f"x{config.dim - 1}"][: 3 if config.dim > 1 else 1]
    yield counted(config.dim, f"{config.dtype} channel"), listed(names)
    yield from findings.describe_model(config)
    yield "updated", findings.clock(stream.updated) + ", and silent since" * stream.silent
    if stream.time not in (None, stream.updated):
        yield "sensor's time", findings.clock(stream.time)
    if config.period:
        expiry = "" if config.max_age is None else f"; a reading counts for {config.max_age:g} s"
        yield "readings", f"a sample every {config.period:g} s{expiry}"
    if stream.n_imputed:
        yield "missing", f"{counted(stream.n_imputed, 'value')}, filled from the other channels"
    if remaining := (stream.warmup or {}).get("monitor_remaining"):
        yield "warm-up", f"{counted(remaining, 'sample')} to go before alarms begin"
    if stream.fault:
        yield "fault", stream.fault
    for name, figures in (summary or {}).items():
        if figures:
            spread = ", ".join(f"{key} {figures[key]:.3g}" for key in ("median", "p95", "max"))
            yield findings.in_words(name), f"lately {spread}"


def watch(
    stream: Stream,
    server: Server,
    events_only: Annotated[bool, typer.Option("--events", help="Only alarm events.")] = False,
    seconds: Annotated[float | None, typer.Option(help="Stop after this long.", min=0)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each message as JSON.")] = False,
) -> None:
    """Follow a stream: its results once a second, and alarms as they begin and end."""
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    with (
        server.connect() as client,
        client.subscribe(stream, results=not events_only, retry_for=None) as subscription,
        contextlib.suppress(KeyboardInterrupt),
    ):
        say(f"Watching {stream}; Ctrl-C stops.", "dim", stderr=True)
        digest = _Digest()
        for message in _messages(subscription, end):
            if not as_json:
                digest.take(message)
            elif message:
                print_json(message)
        digest.print()


def _messages(subscription: "Subscription", end: float) -> Iterator["Document | None"]:
    """Messages until `end`, with None after each quiet second."""
    while (left := end - time.monotonic()) > 0:
        try:
            if (message := subscription.receive(min(left, 1))) is None:
                return
        except TimeoutError:
            message = None
        yield message


class _Digest:
    """Prints the largest results of each second, and every other message at once."""

    def __init__(self) -> None:
        self._peaks: dict[str, float] = {}
        self._count = self._total = 0
        self._due = self._time = 0.0

    def take(self, message: "Document | None") -> None:
        if message and message.type == "results":
            self._count, self._total = self._count + message.count, message.n_samples
            self._time = message.time
            for name in ("residual", "sparse_error", "score", "baseline_score"):
                if len(message.get(name, ())):
                    self._peaks[name] = max(self._peaks.get(name, 0), message[name].max())
        elif message:
            self.print()
            say(f"{findings.clock(_time_of(message))}  {_in_words(message)}", "bold")
        if time.monotonic() >= self._due:
            self.print()

    def print(self) -> None:
        if self._count:
            peaks = [f"{findings.in_words(name)} ≤ {v:<8.3g}" for name, v in self._peaks.items()]
            samples = f"{self._total:,} samples (+{self._count:,})"
            say("  ".join([findings.clock(self._time), samples, *peaks]).rstrip())
            self._peaks, self._count, self._due = {}, 0, time.monotonic() + 1


def _time_of(message: "Document") -> float:
    """When it happened: for an event, by the sensor's clock."""
    if event := message.get("event"):
        return float(event.start_time if event.end is None else event.end_time)
    return float(message.get("time", time.time()))


def _in_words(message: "Document") -> str:
    if message.type == "event":
        event = message.event
        change = f"began at sample {event.start:,}"
        if event.end is not None:
            change = f"ended at sample {event.end:,}, {event.outcome} ({change})"
        signal, blame = findings.in_words(event.signal).upper(), findings.blame(event)
        return f"{signal} {change}, event {event.id}, peak {event.peak:.3g}: {blame}"
    return {
        "dropped": f"{message.get('messages')} messages came too fast to be shown",
        "reconnected": "reconnected; `minortrack show` has any alarms from the gap",
        "rebaseline": "the present was accepted as normal",
        "acknowledge": "events were acknowledged",
        "configure": "the stream's settings were changed",
        "reset": "the stream was reset",
        "deleted": "the stream was deleted",
    }.get(message.type, str(message.type))
