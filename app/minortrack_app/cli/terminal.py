"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

Advance = Callable[[float | None], None]


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):  # an ASCII terminal shows "≈" as "?", and does not crash
        stream.reconfigure(errors="replace")
    width = None if stream.isatty() else 10_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def printable(text: object) -> str:
    """Names come from files and from other users, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    console(stderr).print(printable(text), style=style, soft_wrap=True)


def warn(text: str, label: str = "Note") -> None:
    say(f"{label}: {text}", "bold red" if label == "Error" else "yellow", stderr=True)


def heading(text: str) -> None:
    say()
    say(text, "bold")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 2) -> None:
    """Aligned columns. A name that starts with ">" is that of a column of numbers."""
    from rich.table import Table

    table = Table(box=None, padding=(0, 0, 0, 2), pad_edge=bool(indent), show_header=any(header))
    table.header_style = "dim"
    for name in header:
        justify: Any = "right" if name.startswith(">") else "left"
        table.add_column(name.lstrip(">"), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    with console().capture() as capture:
        console().print(table)
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n", flush=True)


def print_json(value: Any) -> None:
    from minortrack_client.wire import dumps

    sys.stdout.buffer.write(dumps(value) + b"\n")
    sys.stdout.buffer.flush()


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    """A bar, on a terminal. Call what it yields with the share that is done, if that is known."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=console(True), transient=True) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda share: bar.update(task, completed=share, total=None if share is None else 1)
