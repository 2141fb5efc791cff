"""`minortrack push`: a file's samples into a stream, each exactly once."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minortrack_app.cli.command import CommandError, Exit, explain
from minortrack_app.cli.file_options import File, Reading
from minortrack_app.cli.file_summary import (
    may_be_a_row_per_sensor,
    only_channel,
    print_summary,
    summarize,
)
from minortrack_app.cli.findings import describe_model
from minortrack_app.cli.model_options import ModelOptions
from minortrack_app.cli.server_options import AsJson, Server
from minortrack_app.cli.terminal import counted, print_json, progress, say, warn

if TYPE_CHECKING:
    from minortrack_app.readers import Recording
    from minortrack_client import Client, Document


def push(
    file: File,
    reading: Reading,
    model: ModelOptions,
    server: Server,
    stream: Annotated[
        str | None,
        typer.Option("--stream", "-s", help="The stream's id.", show_default="the file's name"),
    ] = None,
    follow: Annotated[
        bool,
        typer.Option("--follow", "-f", help="Keep sending what is added; resume if run again."),
    ] = False,
    rate: Annotated[
        float | None, typer.Option(help="Replay at this many samples a second.", min=1e-3)
    ] = None,
    start: Annotated[
        int | None, typer.Option(help="Leave out this many rows, to resume.", min=0)
    ] = None,
    retry_for: Annotated[
        float | None,
        typer.Option(
            help="Seconds to wait for a lost server.", show_default="60; no end if live", min=0
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send a file's samples to a stream, which is created if need be."""
    from minortrack_app.cli.follow import Follow
    from minortrack_app.cli.transfer import Transfer
    from minortrack_app.follow.log import Log

    stream, by_position = stream or _id_for(file), bool(reading.columns)
    if follow and reading.transpose:
        raise CommandError("--transpose needs the whole file, so it cannot go with --follow")
    with server.connect() as client:
        existing = _find(client, stream)
        config = existing.config if existing else None
        period = config and config.period
        for options in (model, reading):
            if existing and (conflicts := ", ".join(options.conflicts(existing.config))):
                raise _misfit(existing, f"was created with other settings than {conflicts}")

        def create(recording: "Recording") -> "Document":
            if may_be_a_row_per_sensor(recording) and not (by_position or model.window):
                raise only_channel(recording)
            recording.check()
            return client.create(stream, **model.config(recording))

        transfer: Follow | Transfer
        with _nothing_sent():
            if follow and str(file) != "-" and (file.is_file() or not file.exists()):
                log, is_live = Log(file, reading.options(config)), True
                target = existing or create(log.preview())
                fit = partial(_fit, stream=target, by_position=by_position, rate=rate)
                transfer = Follow(log, fit, target, start, rate)
            else:
                recording = reading.open(file, stream=config)
                if existing:
                    _fit(recording, existing, by_position, rate)
                    recording.check()
                target, is_live = existing or create(recording), recording.live
                if (
                    not recording.named
                    and 1 < (recording.n_rows or 0) < len(recording.channels) / 4
                ):
                    warn(
                        "there are far more columns than rows; "
                        "if each row is a channel, use --transpose"
                    )
                transfer = Transfer(recording, target, start or 0, rate)
        with progress(f"Sending to {stream}") as advance:
            patience = 60 if retry_for is None and not is_live else retry_for
            failure = transfer.run(client, patience, advance)
    read = transfer.recording
    result = {
        "stream": stream,
        "created": not existing,
        "sent": transfer.stored,
        "late": transfer.late,
        "n_samples": transfer.n_samples,
        "channels": read.channels if read else target.config.channels,
        "config": target.config,
        "input": read and summarize(read),
    }
    if read and not as_json:
        print_summary(file, read, *describe_model(target.config))
    if transfer.late:
        warn(
            f"{counted(transfer.late, 'row')} came late: the stream had finished their periods, "
            "so they made no samples. For older data, --stream starts another"
        )
    if failure:
        failure.details = result
        raise failure
    if as_json:
        print_json(result)
        return
    total = f"which now has {transfer.n_samples:,}" if existing else "a new stream"
    sent = counted(transfer.stored, "row" if period else "sample")
    say(f"Sent {sent} to {stream}, {total}{' samples' * bool(period)}", "bold")
    say(f"  See it on the dashboard at {client.url}/#{stream} or with `minortrack show {stream}`")


@contextlib.contextmanager
def _nothing_sent() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (failure := explain(error)) and failure.status == Exit.BAD_FILE:
            raise CommandError(f"{failure}. Nothing was sent.", failure.status) from error
        raise


def _id_for(file: Path) -> str:
    if str(file) == "-":
        raise CommandError("standard input has no name: give the stream's id with --stream")
    stem = Path(re.sub(r"\.(gz|bz2|xz)$", "", file.name)).stem
    if not (name := re.sub(r"[^\w.:-]+", "-", stem, flags=re.ASCII).strip("-.")[:128]):
        raise CommandError("the file's name makes no stream id: give one with --stream")
    return name


def _find(client: "Client", stream: str) -> "Document | None":
    from minortrack_client import ServiceError

    try:
        return client.describe(stream)
    except ServiceError as error:
        if error.code != "not_found":
            raise
        return None


def _fit(recording: "Recording", stream: "Document", by_position: bool, rate: float | None) -> None:
    """Line the file's columns up with an existing stream's channels, or say why not."""
    config = stream.config
    names = config.channels or [f"x{i}" for i in range(config.dim)]
    chosen = not by_position or set(recording.channels) == set(names)
    matched = recording.named and chosen and recording.match(names)
    is_named = not all(re.fullmatch(r"x\d+|column \d+", name) for name in names)
    problem, times = None, recording.notes.get("time", "there are none")
    arrival_serves = (recording.live or rate) and "--date-order" not in times
    if recording.named and is_named and not matched and not by_position:
        problem = (
            f"has the channels {', '.join(names)}, and the file {', '.join(recording.channels)}; "
            "to pair them in order whatever their names, list the file's with --columns"
        )
    elif len(recording.channels) != config.dim:
        problem = (
            f"has {counted(config.dim, 'channel')}, and the file {len(recording.channels)}; "
            "see --columns, --exclude and --transpose"
        )
    elif recording.is_complex and config.dtype != "complex":
        problem = "is real, and the file is complex"
    elif config.period and not (recording.is_dated or arrival_serves):
        problem = f"takes readings, which need the file's times ({times})"
    elif recording.has_gaps and config.missing != "impute":
        problem = 'was created without "missing": "impute", and the file has missing values'
    if problem:
        raise _misfit(stream, problem)


def _misfit(stream: "Document", problem: str) -> CommandError:
    outcome = "Nothing was sent from this file; --stream starts another"
    return CommandError(f"the stream {stream.id} {problem}. {outcome}", Exit.REFUSED, "conflict")
