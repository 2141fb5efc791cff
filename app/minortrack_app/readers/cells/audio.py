"""WAV and FLAC recordings, scaled so that full scale is 1."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from minortrack_app.readers.options import ReadOptions, reporting_damage
from minortrack_app.readers.table import Block, Table, block_rows


class AudioTable(Table):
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
