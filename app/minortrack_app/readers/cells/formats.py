"""Which reader a file needs, by its content. Each library is imported only when it is used."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.cells import arrays
from minortrack_app.readers.cells.delimited import DelimitedTable
from minortrack_app.readers.cells.jsonl import JsonLinesTable, is_json
from minortrack_app.readers.cells.numbers import MISSING, find_notations, is_number
from minortrack_app.readers.cells.records import ParquetTable
from minortrack_app.readers.layout.delimiter import find_delimiter, is_comment, split
from minortrack_app.readers.options import (
    NoDataError,
    ReadError,
    ReadOptions,
    quoted,
    reporting_damage,
)
from minortrack_app.readers.source import STDIN, Pieces, TextSource, read_bytes
from minortrack_app.readers.table import Block, Table, block_rows, strings

_CONTROL = re.compile(r"\0+|[\x01-\x08\x0e-\x19\x1c-\x1f\x7f]")
_LINE_PROTOCOL = re.compile(r"(?m)^\w[^ =]*(,\S+=\S+)? [^ =]+=\S+ \d{10,19}$|^\w+,\w+=\S+ \w+=\S+$")
_NOT_TURNED = "--transpose works only on text tables, workbooks and arrays"


def open_table(path: Path, options: ReadOptions, feed: Iterable[bytes] | None = None) -> Table:
    if feed is not None:
        return _open_text(TextSource(lambda: ((raw, None) for raw in feed), options, True), options)
    if path == STDIN or not path.is_file():
        return _open_text(TextSource(partial(read_bytes, path, None), options, True), options)
    with path.open("rb") as file:
        start = file.read(600)
    for magic, open_format in _BINARY.items():
        if re.match(magic, start, re.DOTALL) and re.search(rb"[\x00-\x08\x0e-\x1f]", start):
            if options.transpose and open_format in (ParquetTable, AudioTable):
                raise ReadError(_NOT_TURNED)
            with reporting_damage():
                return open_format(path, options)
    source = TextSource(partial(read_bytes, path, path.stat().st_size), options, False)
    return _open_text(source, options)


def _open_text(source: TextSource, options: ReadOptions) -> Table:
    start = source.head.data[:65536].decode(errors="ignore")
    if (
        len(_CONTROL.findall(start)) > 2 + len(start) / 50
        or start.count("\ufffd") > 9 + len(start) / 3
    ):
        raise ReadError(
            "this is a binary file, not text, nor a NumPy, Parquet, Excel, MATLAB, HDF5, TDMS or "
            "audio file that is named on the command line; export it as CSV"
        )
    if _LINE_PROTOCOL.search(start):
        raise ReadError(
            "this is InfluxDB's line protocol; export CSV, as `influx query --raw` does"
        )
    if is_json(start):
        if options.transpose:
            raise ReadError(_NOT_TURNED)
        return JsonLinesTable(source, options)
    return (_open_transposed if options.transpose else DelimitedTable)(source, options)


def _open_transposed(source: TextSource, options: ReadOptions) -> Table:
    """A text with one channel on each line, perhaps led by its name."""
    delimiter = options.delimiter or find_delimiter(source.head.lines[:50], options.decimal)
    lines = {}
    for chunk in source.chunks():
        for number, line in enumerate(chunk.lines, chunk.first_line):
            if is_comment(line) or len(cells := split(line, delimiter)) < 2:
                continue
            is_named = not is_number(cells[0]) and cells[0] not in (*MISSING, *options.missing)
            name = cells.pop(0) if options.header or (is_named and options.header is None) else ""
            [notation] = find_notations([cells[:: 1 + len(cells) // 200]], [name], options.decimal)
            values, is_word = notation.parse(strings(cells), options.missing)
            if np.isnan(values).all():
                continue
            if is_word.any():
                word = quoted(cells[is_word.argmax()])
                raise ReadError(f"line {number}: {word} is not a number; see --missing")
            lines[number] = name, values
    if not lines:
        raise NoDataError("no line holds a number")
    usual = Counter(len(values) for _, values in lines.values()).most_common(1)[0][0]
    for number, (_, values) in lines.items():
        if usual != len(values) > 2:  # shorter ones are settings
            raise ReadError(f"line {number} has {len(values)} values, not {usual}")
    kept = {str(number): values for number, (_, values) in lines.items() if len(values) == usual}
    table = arrays.ArrayTable("text with one channel on each line", kept, options)
    table.names, table.place = [lines[int(number)][0] for number in kept], "sample"
    return table


def _open_archive(path: Path, options: ReadOptions) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.startswith(("xl/", "content.xml")) for member in members):
        return _open_workbook(path, options)
    if not all(member.endswith(".npy") for member in members):
        raise ReadError(f"this archive holds {', '.join(map(quoted, members[:5]))}; unzip it first")
    return arrays.open_numpy(path, options)


def _open_workbook(path: Path, options: ReadOptions) -> Table:
    """The sheet that was asked for, or the largest. It is read as text, by the same rules."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if len(options.dataset) > 1 or not {*options.dataset} <= {*names}:
            raise ReadError(f"--dataset takes one of the sheets {', '.join(map(quoted, names))}")
        sheets = (
            book.get_sheet_by_name(n, load_merged_cells=False) for n in options.dataset or names
        )
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)

    def read() -> Pieces:
        rows = iter(sheet.iter_rows() if sheet.height else ())
        while some := list(islice(rows, block_rows(sheet.width))):
            csv.writer(text := io.StringIO(), delimiter="\t").writerows(
                map(_spelled, row) for row in some
            )
            yield text.getvalue().encode(), None

    as_text = replace(options, delimiter="\t", encoding="utf-8")
    table = _open_text(TextSource(read, as_text, False), as_text)
    table.format, table.place = f"workbook, sheet {quoted(sheet.name)}", "row"
    if not options.dataset and (others := [name for name in names if name != sheet.name]):
        table.notes = {"not read": f"{', '.join(map(quoted, others))} (see --dataset)"}
    return table


def _spelled(cell: Any) -> str:
    """A sheet's cell as text, in which a decimal point cannot be taken for a thousands mark."""
    if isinstance(cell, float):
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
    return " ".join(str(cell).split())


class AudioTable(Table):
    """Scaled so that full scale is 1."""

    signals_only = True
    place = "sample"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        import soundfile

        class Stream(soundfile.SoundFile):  # type: ignore[misc]
            def seekable(self) -> bool:
                return False  # seeking fails in a FLAC file that does not state its length

        self._path, self._stream = path, Stream
        # By its descriptor, or the library would go by the file's name.
        with io.FileIO(path) as raw, Stream(raw.fileno(), closefd=False) as file:
            self.names, self.sample_rate = [""] * file.channels, float(file.samplerate)
            self.format = f"{file.format} at {file.samplerate} Hz"

    def blocks(self) -> Iterator[Block]:
        done, size = 0, self._path.stat().st_size
        with (
            reporting_damage(),
            io.FileIO(self._path) as raw,
            self._stream(raw.fileno(), closefd=False) as file,
        ):
            while len(rows := file.read(block_rows(file.channels), always_2d=True)):
                yield Block(rows, done + 1 + np.arange(len(rows)), progress=raw.tell() / size)
                done += len(rows)


_BINARY: dict[bytes, Callable[[Path, ReadOptions], Table]] = {
    rb"\x93NUMPY": arrays.open_numpy,
    rb"PK\x03\x04": _open_archive,
    rb"\xd0\xcf\x11\xe0": _open_workbook,
    rb"PAR1": ParquetTable,
    rb"RIFF|RIFX|RF64|riff|fLaC|ID3": AudioTable,
    rb"MATLAB 7\.3": partial(arrays.open_hdf5, is_matlab=True),
    rb"MATLAB 5\.0": arrays.open_matlab,
    rb"(.{512})?\x89HDF": arrays.open_hdf5,
    rb"TDSm": arrays.open_tdms,
}
