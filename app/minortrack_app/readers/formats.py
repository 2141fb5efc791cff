"""Which reader a file needs, by its content. Each is imported only when it is used."""

from collections.abc import Iterable
from pathlib import Path

from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.source import STDIN, TextSource
from minortrack_app.readers.table import Table

_BINARY = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"PAR1": "parquet",
    **dict.fromkeys([b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC"], "audio"),
}


def open_table(path: Path, options: ReadOptions, feed: Iterable[bytes] | None = None) -> Table:
    kind = None
    if feed is None and path != STDIN and path.is_file():
        with path.open("rb") as file:
            start = file.read(64)
        if any(byte < 9 or 13 < byte < 32 for byte in start):  # a header may begin with "PAR1"
            kind = next((name for magic, name in _BINARY.items() if start.startswith(magic)), None)
    if kind is None:
        return _open_text(path, options, feed)
    if options.follow:
        raise ReadError("--follow works only on text: CSV, TSV, whitespace tables and JSON Lines")
    if kind in ("npy", "npz"):
        from minortrack_app.readers.arrays import ArrayTable

        return ArrayTable(path, options, archive=kind == "npz")
    if options.transpose:
        raise ReadError("--transpose works only on text tables and NumPy arrays")
    if kind == "audio":
        from minortrack_app.readers.audio import AudioTable

        return AudioTable(path)
    from minortrack_app.readers.parquet import ParquetTable

    return ParquetTable(path, options)


def _open_text(path: Path, options: ReadOptions, feed: Iterable[bytes] | None) -> Table:
    from minortrack_app.readers.delimited import DelimitedTable
    from minortrack_app.readers.jsonl import JsonLinesTable, is_json
    from minortrack_app.readers.transposed import TransposedTable

    if options.transpose and options.follow:
        raise ReadError("--transpose needs the whole file, so it cannot go with --follow")
    source = TextSource(path, options, feed)
    start = source.head.data[:4096]
    if sum(byte < 9 for byte in start) > len(start) / 20:
        raise ReadError(
            "this is not text, nor a .npy, Parquet or WAV file named on the command line; "
            "export it as CSV, or name its --encoding"
        )
    if not is_json(source.head):
        return (TransposedTable if options.transpose else DelimitedTable)(source, options)
    if options.transpose:
        raise ReadError("--transpose works only on text tables and NumPy arrays")
    return JsonLinesTable(source, options)
