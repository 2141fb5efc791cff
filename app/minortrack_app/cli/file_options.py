"""Options for commands that read samples."""

import math
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

import typer

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.model_options import Config
from minortrack_app.cli.terminal import progress

if TYPE_CHECKING:
    from minortrack_app.readers import ReadOptions, Recording

File = Annotated[
    Path,
    typer.Argument(
        help="A text table, JSON Lines, Excel, Parquet, NumPy, MATLAB, HDF5, TDMS, WAV, FLAC "
        "or SigMF; - is standard input.",
        readable=False,  # reported with the other faults of a file
    ),
]

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_LISTS = ("columns", "exclude", "missing", "dataset", "tag_column", "value_column")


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
    dataset: Annotated[
        list[str] | None, _option("The sheet, or the arrays, to read.", metavar="LIST")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, _option("Of dates such as 06/05/24.")
    ] = None
    timezone: Annotated[
        str | None, _option("Of times that give none, such as Europe/Berlin.", show_default="UTC")
    ] = None
    period: Annotated[
        float | None,
        _option("Make a sample of the latest readings every so many seconds; 0 never does.", min=0),
    ] = None
    max_age: Annotated[
        float | None, _option("Seconds after which a reading counts as missing.", min=0)
    ] = None
    tag_column: Annotated[
        list[str] | None, _option("Says whose reading a row is.", metavar="LIST")
    ] = None
    value_column: Annotated[
        list[str] | None, _option("Holds the reading of a row's tag.", metavar="LIST")
    ] = None
    iq: Annotated[bool, _option("Pairs of columns are I and Q of complex channels.", "--iq")] = (
        False
    )
    raw: Annotated[
        Literal["cu8", "ci8", "ci16", "cf32"] | None, _option("The file is bare I and Q values.")
    ] = None
    raw_channels: Annotated[
        int | None, _option("The channels that a raw file interleaves.", min=1, max=2**20)
    ] = None

    def options(self, stream: Config | None = None) -> "ReadOptions":
        """`stream` is the configuration of the one that the rows are for, if it exists."""
        from minortrack_app.readers import ReadOptions

        delimiter = _DELIMITERS.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise CommandError("--delimiter takes one ASCII character, 'tab' or 'space'")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise CommandError(f"--encoding: {error}") from error
        try:
            ZoneInfo(self.timezone) if self.timezone else None
        except (LookupError, ValueError, OSError) as error:
            raise CommandError("--timezone takes a name such as Europe/Berlin") from error
        if not math.isfinite((self.period or 0) + (self.max_age or 0)):
            raise CommandError("--period and --max-age take a number of seconds")
        lists = {key: tuple(getattr(self, key) or ()) for key in _LISTS}
        given: dict[str, Any] = asdict(self) | lists | {"delimiter": delimiter}
        if stream and not self.columns:
            given["stream_channels"] = tuple(stream["channels"] or ())
        if stream and stream["period"]:
            given |= {"stream_period": stream["period"], "max_age": stream["max_age"]}
            given["period"] = None if self.period else self.period  # 0 still takes rows as they are
        return ReadOptions(**given)

    def conflicts(self, config: Config) -> Iterator[str]:
        """The given options that a stream of readings does not agree with."""
        for key, flag in (("period", "--period"), ("max_age", "--max-age")):
            if config["period"] and (given := getattr(self, key)) and given != config[key]:
                yield f"{flag} {given:g} (it has {config[key] or 'none'})"

    def open(self, path: Path, to_end: bool = True, stream: Config | None = None) -> "Recording":
        from minortrack_app.readers import Recording

        if path.is_dir():
            raise CommandError(f"{path} is a folder; name one file", Exit.BAD_FILE)
        options = self.options(stream)
        with progress(f"Reading {path.name}") as advance:
            recording = Recording(path, options)
            if to_end:
                recording.read_to_end(advance)
        return recording

    @contextmanager
    def open_whole(self, path: Path, to_end: bool = True) -> Iterator["Recording"]:
        """Open a file. A pipe is first saved, so that it is read as a file is."""
        with tempfile.TemporaryDirectory() as folder:
            if not path.is_file() and not path.is_dir():
                saved = Path(folder, "input")
                source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
                with source, saved.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                path = saved
            yield self.open(path, to_end)
