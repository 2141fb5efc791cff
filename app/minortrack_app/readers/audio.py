"""WAV and FLAC recordings, scaled so that full scale is 1."""

from collections.abc import Iterator
from pathlib import Path

import soundfile

from minortrack_app.readers.options import ReadError
from minortrack_app.readers.table import Block, Table, block_rows, numbered


class AudioTable(Table):
    signals_only = True
    place = "sample"

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            info = soundfile.info(path)
        except soundfile.LibsndfileError as error:
            raise ReadError(f"the audio file is damaged: {error.error_string}") from error
        self.names = [""] * info.channels
        self.sample_rate = float(info.samplerate)
        self.format = f"{info.format} at {info.samplerate} Hz"

    def blocks(self) -> Iterator[Block]:
        start = 0
        try:
            with soundfile.SoundFile(self._path) as file:
                while len(rows := file.read(block_rows(file.channels), always_2d=True)):
                    yield numbered(rows, start, file.frames)
                    start += len(rows)
        except soundfile.LibsndfileError as error:
            raise ReadError(f"the audio file is damaged: {error.error_string}") from error
