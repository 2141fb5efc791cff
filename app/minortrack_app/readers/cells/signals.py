"""Recordings of sound and of radio: WAV, FLAC, SigMF, and bare I and Q. Full scale is 1."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from minortrack_app.readers.options import ReadError, ReadOptions, import_extra, reporting_damage
from minortrack_app.readers.table import Array, Block, Table, block_rows
from minortrack_client import wire

SIGMF_NAME = re.compile(r"\.sigmf(-meta|-data|-collection|\.gz|\.xz|\.zip)?$")

Read = Callable[[int, int], Array]
"""Given the number of a sample and a count, at most so many samples from there on."""


def open_audio(path: Path, options: ReadOptions) -> Table:
    import soundfile

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            return False  # seeking fails in a FLAC file that does not state its length

    with path.open("rb") as raw:  # by its descriptor, or the library would go by its name
        file = Stream(os.dup(raw.fileno()))
    kind, rate = f"{file.format} at {file.samplerate} Hz", float(file.samplerate)
    return _table(kind, file.channels, lambda _, count: file.read(count), rate, file.frames)


def open_raw(path: Path, options: ReadOptions) -> Table:
    """Samples with no header. Each holds I and then Q for one channel after another."""
    kind, width = str(options.raw), options.raw_channels or 1
    part = wire.IQ_PARTS[kind]
    size, full_scale = 2 * part.itemsize * width, part.kind == "f" or 2 ** (8 * part.itemsize - 1)
    length, rest = divmod(path.stat().st_size, size)

    def read(start: int, count: int) -> Array:
        data = np.fromfile(path, np.uint8, min(count, length - start) * size, offset=start * size)
        return wire.decode_binary(data.tobytes(), width, kind) / full_scale

    table = _table(f"raw {kind}", width, read, None, length)
    table.notes = {"cut off": f"the last {rest} byte(s) are no whole sample"} if rest else {}
    return table


def open_sigmf(path: Path, options: ReadOptions) -> Table:
    """One recording, or those of a collection side by side."""
    sigmf = import_extra("sigmf", "sigmf")
    files = [opened := sigmf.fromfile(path, skip_checksum=True)]
    if isinstance(opened, sigmf.SigMFCollection):
        files = [opened.get_SigMFFile(stream_index=i) for i in range(len(opened))]
    if len({file.sample_count for file in files}) > 1:
        raise ReadError("the recordings of this collection differ in length")
    if not files or not (length := files[0].sample_count):
        raise ReadError("there is no data; is the .sigmf-data file beside its .sigmf-meta?")

    def read(start: int, count: int) -> Array:
        return np.column_stack([f.read_samples(start, min(count, length - start)) for f in files])

    said, width = files[0].get_global_field, sum(file.num_channels for file in files)
    table = _table(f"SigMF, {said('core:datatype')}", width, read, said("core:sample_rate"), length)
    carriers = {capture.get("core:frequency") for file in files for capture in file.get_captures()}
    if len(carriers := carriers - {None}) > 1:
        table.notes = {"retuned": f"between {len(carriers)} frequencies"}
    elif carriers:
        table.carrier = carriers.pop()
    return table


def _table(kind: str, width: int, read: Read, rate: float | None, length: int) -> Table:
    def blocks(done: int = 0) -> Iterator[Block]:
        with reporting_damage():
            while done < length and len(rows := read(done, block_rows(width))):
                values = np.asarray(rows, np.result_type(rows, float)).reshape(-1, width)
                yield Block(values, done + 1 + np.arange(len(rows)))
                done += len(rows)

    table = Table(kind, [""] * width, blocks(), "sample", signals_only=True, sample_rate=rate)
    table.length = length if length < 1 << 62 else 0  # which a FLAC file may leave open
    return table
