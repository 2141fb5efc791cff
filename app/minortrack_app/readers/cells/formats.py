"""Which reader a file needs, by its content. Each library is imported only when it is used."""

import re
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from minortrack_app.readers.cells import arrays, iq
from minortrack_app.readers.cells.audio import AudioTable
from minortrack_app.readers.cells.delimited import DelimitedTable
from minortrack_app.readers.cells.jsonl import JsonLinesTable, is_json
from minortrack_app.readers.cells.parquet import ParquetTable
from minortrack_app.readers.cells.sheets import open_transposed, open_workbook
from minortrack_app.readers.options import ReadError, ReadOptions, quoted, reporting_damage
from minortrack_app.readers.source import STDIN, TextSource, read_bytes
from minortrack_app.readers.table import Table

_CONTROL = re.compile(r"\0+|[\x01-\x08\x0e-\x19\x1c-\x1f\x7f]")
_LINE_PROTOCOL = re.compile(r"(?m)^\w[\w.-]*(,\w+=\S+)? \w+=\S+(?(1)( \d+)?| \d{10,19})$")
_NOT_TURNED = "--transpose works only on text tables, workbooks and arrays"


def open_table(path: Path, options: ReadOptions, feed: Iterable[bytes] | None = None) -> Table:
    if options.raw and (feed is not None or not path.is_file()):
        raise ReadError("--raw reads a finished file; a live radio can use the websocket's ?dtype=")
    if feed is not None:
        return _open_text(TextSource(lambda: ((raw, None) for raw in feed), options, True), options)
    if path == STDIN or not path.is_file():
        return _open_text(TextSource(partial(read_bytes, path, None), options, True), options)
    if options.raw or iq.SIGMF_NAME.search(path.name):
        with reporting_damage():
            return (iq.open_raw if options.raw else iq.open_sigmf)(path, options)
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
            "audio file that is named on the command line; export it as CSV, or give --raw if "
            "it is a radio's bare I and Q"
        )
    if _LINE_PROTOCOL.search(start):
        raise ReadError(
            "this is InfluxDB's line protocol; export CSV, as `influx query --raw` does"
        )
    if is_json(start):
        if options.transpose:
            raise ReadError(_NOT_TURNED)
        return JsonLinesTable(source, options)
    return (open_transposed if options.transpose else DelimitedTable)(source, options)


def _open_archive(path: Path, options: ReadOptions) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.startswith(("xl/", "content.xml")) for member in members):
        return open_workbook(path, options)
    if not all(member.endswith(".npy") for member in members):
        raise ReadError(f"this archive holds {', '.join(map(quoted, members[:5]))}; unzip it first")
    return arrays.open_numpy(path, options)


_BINARY: dict[bytes, Callable[[Path, ReadOptions], Table]] = {
    rb"\x93NUMPY": arrays.open_numpy,
    rb"PK\x03\x04": _open_archive,
    rb"\xd0\xcf\x11\xe0": open_workbook,
    rb"PAR1": ParquetTable,
    rb"RIFF|RIFX|RF64|riff|fLaC|ID3": AudioTable,
    rb"MATLAB .{505}\x89HDF": partial(arrays.open_hdf5, is_matlab=True),
    rb"MATLAB ": arrays.open_matlab,
    rb"(.{512})?\x89HDF": arrays.open_hdf5,
    rb"TDSm": arrays.open_tdms,
}
