"""Which reader a file needs, by its content. Each library is imported only when it is used."""

import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from minortrack_app.readers.cells import arrays, delimited, jsonl, parquet, sheets, signals
from minortrack_app.readers.options import ReadError, ReadOptions, listed, reporting_damage
from minortrack_app.readers.source import STDIN, FileBytes, TextSource
from minortrack_app.readers.table import Table

Opener = Callable[[Path, ReadOptions], Table]

_LINE_PROTOCOL = re.compile(r"(?m)^\w[\w.-]*(,\w+=\S+)? \w+=\S+(?(1)( \d+)?| \d{10,19})\r?$")
_NOT_TURNED = "--transpose works only on text tables, workbooks and arrays"


def find_reader(
    path: Path, options: ReadOptions, feed: Iterable[bytes] | None = None
) -> Callable[[], Table]:
    """A function that opens the table. It gives the same rows each time, even if the file grows."""
    is_live = feed is not None or path == STDIN or not path.is_file()
    if is_live and options.raw:
        raise ReadError("--raw reads a finished file; a live radio can use the websocket's ?dtype=")
    if is_live:
        return partial(_open_text, FileBytes(path) if feed is None else feed, options, True)
    if not (binary := signals.open_raw if options.raw else _binary_format(path)):
        return partial(_open_text, FileBytes(path, path.stat().st_size), options, False)
    if options.transpose and binary in (parquet.open_parquet, signals.open_audio):
        raise ReadError(_NOT_TURNED)
    return partial(reporting_damage()(binary), path, options)


def _binary_format(path: Path) -> Opener | None:
    if signals.SIGMF_NAME.search(path.name):
        return signals.open_sigmf
    with path.open("rb") as file:
        start = file.read(600)
    found = (opener for magic, opener in _BINARY.items() if re.match(magic, start, re.DOTALL))
    return next(found, None) if re.search(rb"[\x00-\x08\x0e-\x1f]", start) else None


def _open_text(pieces: Iterable[bytes], options: ReadOptions, live: bool) -> Table:
    source = TextSource(pieces, options, live)
    start = source.head.data[:65536].decode(errors="ignore")
    if _is_binary(start[:8192]):
        raise ReadError(
            "this is a binary file, not text, nor a NumPy, Parquet, Excel, MATLAB, HDF5, TDMS or "
            "audio file that is named on the command line; export it as CSV, or give --raw if "
            "it is a radio's bare I and Q"
        )
    if "=" in start and _LINE_PROTOCOL.search(start):
        raise ReadError("this is InfluxDB's line protocol; export CSV, with `influx query --raw`")
    if options.transpose and not jsonl.is_json(start):
        return sheets.open_transposed(source, options)
    if options.transpose:
        raise ReadError(_NOT_TURNED)
    table = (jsonl.open_json if jsonl.is_json(start) else delimited.open_text)(source, options)
    if isinstance(pieces, FileBytes):
        table.length = source.head.n_lines / pieces.share_read
    return table


def _is_binary(text: str) -> bool:
    """Whether much of it is no character, or nearly none is ASCII. A run of zeros counts as one."""
    kinds = map(unicodedata.category, re.sub(r"[\s\x1b]|\0(?=\0)", "", text))
    unseen = sum(kind in ("Cc", "Cn", "Co") for kind in kinds)
    is_garbled = text.count("\ufffd") > 9 + len(text) / 3
    is_foreign = len(text) > 100 + 10 * sum(map(str.isascii, text))
    return unseen > 2 + len(text) / 50 or is_garbled or is_foreign


def _open_archive(path: Path, options: ReadOptions) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.startswith(("xl/", "content.xml")) for member in members):
        return sheets.open_workbook(path, options)
    if not all(member.endswith(".npy") for member in members):
        raise ReadError(f"this archive holds {listed(members)}; unzip it first")
    return arrays.open_numpy(path, options)


_BINARY: dict[bytes, Opener] = {
    rb"\x93NUMPY": arrays.open_numpy,
    rb"PK\x03\x04": _open_archive,
    rb"\xd0\xcf\x11\xe0": sheets.open_workbook,
    rb"PAR1": parquet.open_parquet,
    rb"RIFF|RIFX|RF64|riff|fLaC|ID3": signals.open_audio,
    rb"MATLAB .{505}\x89HDF": partial(arrays.open_hdf5, is_matlab=True),
    rb"MATLAB ": arrays.open_matlab,
    rb"[\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-\x40]\0{3}[A-Za-z]": arrays.open_matlab,  # version 4
    rb"(.{512})?\x89HDF": arrays.open_hdf5,
    rb"TDSm": arrays.open_tdms,
}
