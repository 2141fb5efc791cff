"""Options for commands that read samples, and the account of what was read."""

import codecs
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.terminal import counted, print_table, progress, say

if TYPE_CHECKING:
    from minortrack_app.readers import Recording

File = Annotated[
    Path,
    typer.Argument(
        help="CSV, TSV, a whitespace table, JSON Lines, .npy, Parquet or WAV; - is standard input.",
        readable=False,  # reported with the other faults of a file
    ),
]

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def _option(description: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel="Reading the file", **more)


@dataclass(frozen=True)
class Reading:
    columns: Annotated[
        list[str] | None,
        _option("Use these: names, patterns or numbers, as in 'flow*,level,7-9'.", metavar="LIST"),
    ] = None
    exclude: Annotated[list[str] | None, _option("Leave these out.", metavar="LIST")] = None
    missing: Annotated[
        list[str] | None,
        _option("A number or word that means 'no value'. May be repeated.", metavar="VALUE"),
    ] = None
    transpose: Annotated[bool, _option("Each row is a channel.", "--transpose")] = False
    skip_bad_rows: Annotated[
        bool, _option("Count a row that cannot be read, and go on.", "--skip-bad-rows")
    ] = False
    delimiter: Annotated[str | None, _option("A character, 'tab' or 'space'.")] = None
    decimal: Annotated[Literal[".", ","] | None, _option("The decimal mark.")] = None
    header: Annotated[
        bool | None, _option("Whether the first line holds names.", "--header/--no-header")
    ] = None
    skip_lines: Annotated[int, _option("Ignore this many lines at the top.", min=0)] = 0
    encoding: Annotated[str | None, _option("Of text, such as cp1252.")] = None

    def open(self, path: Path, follow: bool = False) -> "Recording":
        from minortrack_app.readers import ReadOptions, Recording

        delimiter = _DELIMITERS.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise CommandError("--delimiter takes one ASCII character, 'tab' or 'space'")
        try:
            codecs.getincrementaldecoder(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise CommandError(f"--encoding: {error}") from error
        if path.is_dir():
            raise CommandError(f"{path} is a folder; name one file", Exit.BAD_FILE)
        lists = {key: tuple(getattr(self, key) or ()) for key in ("columns", "exclude", "missing")}
        given: dict[str, Any] = asdict(self) | lists | {"delimiter": delimiter}
        options = ReadOptions(**given, follow=follow)
        with progress(f"Reading {path.name}") as advance:
            return Recording(path, options, advance)

    @contextmanager
    def open_whole(self, path: Path) -> Iterator["Recording"]:
        """Open a file and check all of it. A pipe is first saved, so that it can be read twice."""
        with tempfile.TemporaryDirectory() as folder:
            if not path.is_file() and not path.is_dir():
                saved = Path(folder, "input")
                source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
                with source, saved.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                path = saved
            recording = self.open(path)
            recording.check()
            yield recording


def may_be_a_row_per_sensor(recording: "Recording") -> bool:
    """Whether the table looks like a historian's `time,tag,value,quality`."""
    channels = [name.strip("_").lower() for name in recording.channels]
    has_one_value = len(channels) == 1 or (len(channels) <= 3 and "value" in channels)
    return has_one_value and "text" in recording.left_out.values()


def only_channel(recording: "Recording") -> CommandError:
    found = "; ".join(f"{label}: {words}" for label, words in describe_columns(recording))
    return CommandError(
        f"a relation needs two signals, and there seems to be one ({found}). For one signal, use "
        "--window 32, say. Several sensors need a column each, not a row each; "
        "--columns names them",
        Exit.BAD_FILE,
    )


def account(recording: "Recording") -> dict[str, Any]:
    """What was read and what was not."""
    tally = recording.tally
    return {
        "format": recording.format,
        "rows": tally.rows,
        "columns": recording.channels,
        "left_out": recording.left_out,
        "constant": recording.constant,
        "newest_first": recording.is_newest_first,
        "missing_values": tally.missing_values,
        "missing_codes": recording.missing_codes,
        "skipped": [
            {"kind": kind, "count": count, "first": tally.first_skipped[kind]}
            for kind, count in tally.skipped.items()
        ],
    }


def print_account(path: Path, recording: "Recording", *more: tuple[str, str]) -> None:
    source = "standard input" if str(path) == "-" else path.name
    say(f"Read {counted(recording.tally.rows, 'row')} from {source} ({recording.format})", "bold")
    print_table(["", ""], [*describe_columns(recording), *_describe_rows(recording), *more])


def describe_columns(recording: "Recording") -> Iterator[tuple[str, str]]:
    yield counted(len(recording.channels), "channel"), _listed(recording.channels)
    by_reason: dict[str, list[str]] = {}
    for name, reason in recording.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        yield "left out", "; ".join(f"{_listed(names)} ({why})" for why, names in by_reason.items())
    if recording.constant and not recording.live:
        advice = "each is a relation by itself (--exclude leaves it out)"
        yield "constant", f"{_listed(recording.constant)}: {advice}"


def _describe_rows(recording: "Recording") -> Iterator[tuple[str, str]]:
    tally = recording.tally
    for kind, count in tally.skipped.items():
        first = f"{'from' if count > 1 else 'at'} {recording.place} {tally.first_skipped[kind]:,}"
        yield "skipped", f"{counted(count, kind)}, {first}"
    if recording.is_newest_first:
        yield "order", "newest first, and taken so; sort by time for alarms that make sense"
    if tally.missing_values:
        yield "missing", f"{counted(tally.missing_values, 'value')}, filled from the other channels"
    if codes := " and ".join(f"{code:g}" for code in recording.missing_codes):
        yield "", f"{codes} was taken as a code for a missing value (--missing none keeps it)"


def _listed(names: list[str]) -> str:
    """Names, with runs of unnamed columns shortened to "columns 1-52"."""
    runs: list[list[str]] = []
    for name in names:
        number = re.fullmatch(r"column (\d+)", name)
        if runs and number and runs[-1][-1] == f"column {int(number[1]) - 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(
        run[0] if len(run) == 1 else f"columns {run[0][7:]}-{run[-1][7:]}" for run in runs
    )
