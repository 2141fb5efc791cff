"""Text in chunks of whole lines, from a file, a file that grows, or a pipe."""

import bz2
import codecs
import contextlib
import gzip
import io
import json
import lzma
import os
import queue
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.options import ReadError, ReadOptions

STDIN = Path("-")
CHUNK_BYTES = 1 << 21
LONGEST_LINE = 1 << 27
SETTLE_SECONDS = 0.5
"""How long a live source gets to show what its rows look like."""

_DECOMPRESS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


@dataclass
class Chunk:
    """Whole lines in UTF-8, each ended by a line feed."""

    data: bytes
    first_line: int
    progress: float | None = None

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]


class TextSource:
    """The lines of a file. `head` is its start, from which a reader learns the layout."""

    def __init__(self, path: Path, options: ReadOptions, feed: Iterable[bytes] | None) -> None:
        self._path, self._options, self._feed = path, options, feed
        self.live = feed is not None or options.follow or path == STDIN or not path.is_file()
        self.head = Chunk(b"", options.skip_lines + 1)
        self.ended = False
        self._size = 0 if self.live else path.stat().st_size  # each pass ends here, if it grows
        self._arrivals: queue.Queue[Chunk | Exception | None] = queue.Queue(maxsize=4)
        if self.live:
            threading.Thread(target=self._receive, daemon=True).start()
            self.extend_head()
        else:
            with contextlib.closing(self._read()) as chunks:
                while len(self.head.data) < CHUNK_BYTES // 2 and (chunk := next(chunks, None)):
                    self.head.data += chunk.data
            self.ended = True

    def extend_head(self) -> bool:
        """Wait for more of a live source. False if there will be no more room or no more text."""
        if self.ended or len(self.head.data) >= CHUNK_BYTES:
            return False
        chunk = self._next()
        deadline = time.monotonic() + SETTLE_SECONDS
        with contextlib.suppress(queue.Empty):
            while chunk:
                self.head.data += chunk.data
                if len(self.head.data) >= CHUNK_BYTES:
                    break
                chunk = self._next(max(0, deadline - time.monotonic()))
        return True

    def chunks(self) -> Iterator[Chunk]:
        """All of the text, the head included."""
        if not self.live:
            return self._read()
        return chain([self.head], iter(self._next, None))

    def _next(self, timeout: float | None = None) -> Chunk | None:
        arrival = None if self.ended else self._arrivals.get(timeout=timeout)
        if isinstance(arrival, Exception):
            raise arrival
        self.ended = arrival is None
        return arrival

    def _receive(self) -> None:
        try:
            for chunk in self._read():
                self._arrivals.put(chunk)
            self._arrivals.put(None)
        except Exception as error:
            self._arrivals.put(error)

    def _read(self) -> Generator[Chunk, None, None]:
        rest, line = b"", 1
        for data, progress in chain(self._decoded(), [(b"", 1.0)]):
            if data:
                data = rest + data
                cut = _end_of_records(data)
                data, rest = data[:cut], data[cut:]
            elif rest:
                data = rest + b"\n"
            if len(rest) > LONGEST_LINE:
                raise ReadError(f"line {line} is longer than {LONGEST_LINE >> 20} MB")
            while data and line <= self._options.skip_lines:
                data, line = data[data.index(b"\n") + 1 :], line + 1
            if data:
                yield Chunk(data, line, progress)
                line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _decoded(self) -> Iterator[tuple[bytes, float | None]]:
        decoder = None
        for raw, progress in self._follow() if self._options.follow else self._bytes():
            if decoder is None:
                encoding = self._options.encoding or json.detect_encoding(raw)
                characters = codecs.getincrementaldecoder(encoding)(errors="replace")
                decoder = io.IncrementalNewlineDecoder(characters, translate=True)
            if text := decoder.decode(raw):
                yield text.replace("\ufeff", "").encode(), progress

    def _bytes(self) -> Iterator[tuple[bytes, float | None]]:
        if self._feed is not None:
            yield from ((raw, None) for raw in self._feed)
            return
        # Unbuffered, so that a read returns what has arrived and holds no lock at exit.
        with io.FileIO(0, closefd=False) if self._path == STDIN else io.FileIO(self._path) as file:
            size = self._size
            stream = _DECOMPRESS.get(self._path.suffix.lower(), lambda plain: plain)(file)
            is_capped = size and stream is file
            try:
                while raw := stream.read(
                    min(CHUNK_BYTES, size - file.tell()) if is_capped else CHUNK_BYTES
                ):
                    yield raw, file.tell() / size if size else None
            except (EOFError, lzma.LZMAError, zlib.error) as error:
                raise ReadError(f"the compressed file is damaged: {error}") from error

    def _follow(self) -> Iterator[tuple[bytes, None]]:
        """Like `tail -F`: a file that is replaced or cut short is read again from its start."""
        if self._path == STDIN:
            yield from ((raw, None) for raw, _ in self._bytes())
            return
        while True:
            with io.FileIO(self._path) as file:
                raw, replaced = b"", False
                while not replaced:
                    time.sleep(0.05)
                    replaced = _replaced(file, self._path)
                    while more := file.read(CHUNK_BYTES):
                        raw = more
                        yield raw, None
                if raw and not raw.rstrip(b"\0").endswith((b"\n", b"\r")):
                    raise ReadError("the file was replaced in the middle of its last line")


def _replaced(file: io.FileIO, path: Path) -> bool:
    try:
        now = path.stat()
    except FileNotFoundError:  # between the old file's removal and the new one's creation
        return False
    return not os.path.samestat(now, os.fstat(file.fileno())) or now.st_size < file.tell()


def _end_of_records(data: bytes) -> int:
    """Where the last whole line ends, short of a quoted cell that is still open."""
    end = data.rfind(b"\n") + 1
    quote = data.rfind(b'"', max(0, end - 4096), end)
    start = data.rfind(b"\n", 0, quote) + 1
    opens_cell = quote == start or data[quote - 1 : quote] in (b",", b";", b"\t")
    if quote >= 0 and opens_cell and data.count(b'"', 0, end) % 2:
        return start
    return end
