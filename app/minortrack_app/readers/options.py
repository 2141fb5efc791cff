"""What a user can say about a file, and the error that asks for it."""

from dataclasses import dataclass


class ReadError(ValueError):
    """A file that cannot be read, or not without a guess. The message names the way out."""


class NoDataError(ReadError):
    """No line holds a number. In a live source, one may yet come."""


@dataclass(frozen=True)
class ReadOptions:
    """One field for each of the command line's reading options."""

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
    follow: bool = False


def quoted(text: str, limit: int = 60) -> str:
    """A piece of a file, short and printable enough for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
