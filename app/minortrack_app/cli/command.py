"""What all commands share: groups of options, and errors turned into exit codes."""

import contextlib
import dataclasses
import functools
import inspect
import signal
from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import typer


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    BAD_FILE = 3
    UNREACHABLE = 4
    ALARM = 5
    INTERRUPTED = 130


class CommandError(Exception):
    """A failure with a message for the user."""

    def __init__(self, message: str, status: Exit = Exit.USAGE, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code or status.name.lower()
        self.details: dict[str, Any] = {}


_HINTS = {
    "unreachable": "start one with `minortrack serve`, or say where it is with --url",
    "unauthorized": "give it with --token or MINORTRACK_TOKEN",
    "untrusted": "name the certificate, or its authority's, with --ca-file",
    "not_found": "`minortrack streams` lists the streams",
}


def explain(error: BaseException) -> CommandError | None:
    """The user's view of an error, or None for one that is a fault of this program."""
    from minortrack_app.readers.options import ReadError
    from minortrack_client.wire import ServiceError

    if isinstance(error, CommandError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return CommandError("interrupted", Exit.INTERRUPTED)
    if isinstance(error, ReadError):
        return CommandError(str(error), Exit.BAD_FILE)
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return CommandError(message, Exit.BAD_FILE)
    if isinstance(error, ServiceError):
        message = "; ".join(filter(None, [str(error), _HINTS.get(error.code)]))
        return CommandError(
            message, Exit.UNREACHABLE if error.retryable else Exit.REFUSED, error.code
        )
    return None


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Prepare a function for typer. A dataclass parameter becomes an option for each field."""
    own = inspect.signature(function).parameters.values()
    groups = {p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for p in own
        for parameter in (fields[p.name].values() if p.name in groups else [p])
    ]

    @functools.wraps(function)
    def run(**options: Any) -> None:
        try:
            for name, group in groups.items():
                options[name] = group(**{key: options.pop(key) for key in fields[name]})  # type: ignore[operator]
            function(**options)
        except (Exception, KeyboardInterrupt) as error:
            if (failure := explain(error)) is None:
                raise
            _report(failure, options.get("as_json", False))
            raise typer.Exit(failure.status) from None

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


@contextlib.contextmanager
def sigterm_interrupts(handler: Callable[..., Any] = signal.default_int_handler) -> Iterator[None]:
    """Within the block, SIGTERM does what Ctrl-C does, or calls `handler`."""
    usual = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _report(failure: CommandError, as_json: bool) -> None:
    from minortrack_app.cli.terminal import print_json, warn

    warn(str(failure), label="Error")
    if as_json:
        print_json({"error": {"code": failure.code, "message": str(failure)}, **failure.details})


def check_target(option: str, path: Path | None, source: Path, *suffixes: str) -> None:
    """Refuse a file to be written, before any work is done."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise CommandError(f"{option} takes a name that ends in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise CommandError(f"{option}: there is no folder {path.parent}")
    if path.exists() and source.exists() and path.samefile(source):
        raise CommandError(f"{option} would overwrite the file that is to be read")
