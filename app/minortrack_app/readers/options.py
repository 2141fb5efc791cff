"""What a user can say about a file, and the error that asks for it."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


class ReadError(ValueError):
    """A file that cannot be read, or not without a guess. The message names the way out."""


class NoDataError(ReadError):
    """No line holds a number. In a live source, one may yet come."""


@dataclass(frozen=True)
class ReadOptions:
    """The command line's reading options, and what the samples are for."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    transpose: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_lines: int = 0
    header: bool | None = None
    skip_bad_rows: bool = False
    dataset: tuple[str, ...] = ()
    date_order: str | None = None
    timezone: str | None = None
    period: float | None = None
    max_age: float | None = None
    tag_column: tuple[str, ...] = ()
    value_column: tuple[str, ...] = ()
    iq: bool = False
    raw: str | None = None
    raw_channels: int | None = None
    stream_period: float | None = None
    """That of a stream which takes readings, and so aligns a long table itself."""
    stream_channels: tuple[str, ...] = ()
    """The tags to expect, of which a log that has just begun may show only some."""


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Each library has exceptions of its own for a file that it cannot read."""
    try:
        yield
    except ReadError:
        raise
    except Exception as error:
        raise ReadError(
            f"the file is damaged, or of a kind that cannot be read: {error}"
        ) from error


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ReadError(f"this format needs {module}: pip install 'minortrack[{extra}]'") from error


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:30])) + ", …" * (len(names) > 30)


def quoted(text: str, limit: int = 60) -> str:
    """A piece of a file, short and printable enough for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
