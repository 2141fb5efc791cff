"""Text in chunks of whole lines, from a file or as it arrives."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import queue
import re
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.table import Block

STDIN = Path("-")
CHUNK_BYTES = 1 << 21
LONGEST_LINE = 1 << 27
LONGEST_HEAD = 1 << 23
SETTLE_SECONDS = 0.5
"""How long a live source gets to show what its rows look like."""
THREADS = min(4, os.cpu_count() or 1)
DECOMPRESS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class TextBlock:
    """Whole lines in UTF-8, each ended by a line feed, with or without a carriage return."""

    data: bytes
    first_line: int
    n_lines: int

    @cached_property
    def lines(self) -> list[str]:
        return self.data.decode().replace("\r", "").split("\n")[:-1]


class FileBytes:
    """The first `size` bytes of a file, which may have grown since, or all that a pipe gives."""

    def __init__(self, path: Path, size: int = 0) -> None:
        self._path, self._size, self.share_read = path, size, 1.0

    def __iter__(self) -> Iterator[bytes]:
        # Unbuffered, so that a read returns what has arrived and holds no lock at exit.
        with io.FileIO(0, closefd=False) if self._path == STDIN else io.FileIO(self._path) as file:
            stream = DECOMPRESS.get(self._path.suffix.lower(), lambda plain: plain)(file)
            is_plain = self._size and stream is file
            try:
                while raw := stream.read(self._span(file) if is_plain else CHUNK_BYTES):
                    self.share_read = file.tell() / self._size if self._size else 1
                    yield raw
            except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
                raise ReadError(f"the compressed file is damaged: {error}") from error

    def _span(self, file: io.FileIO) -> int:
        """How much to read next. Ending at a line's end saves copying the chunk twice."""
        start = file.tell()
        span = 2 * CHUNK_BYTES if start else CHUNK_BYTES  # the head is split in Python
        file.seek(start + span)
        rest_of_line = file.read(4096).find(b"\n") + 1
        return min(span + rest_of_line, self._size - file.seek(start))


class TextSource:
    """The lines of a file. `head` is its start, from which a reader learns the layout."""

    def __init__(self, pieces: Iterable[bytes], options: ReadOptions, live: bool) -> None:
        self._chunks, self.live = _cut_into_lines(pieces, options), live
        self._arrivals: queue.Queue[TextBlock | Exception | None] = queue.Queue(maxsize=4)
        if live:
            threading.Thread(target=self._receive, daemon=True).start()
        self.head = TextBlock(b"", options.skip_lines + 1, 0)
        self.extend_head()

    def extend_head(self) -> bool:
        """Add more lines to the head. False if there is no more room or no more text."""
        before = self.head
        for more in self.rest(SETTLE_SECONDS) if len(before.data) < LONGEST_HEAD else ():
            data, n_lines = self.head.data + more.data, self.head.n_lines + more.n_lines
            self.head = TextBlock(data, before.first_line, n_lines)
            if len(data) - len(before.data) >= CHUNK_BYTES // 2:
                break
        return self.head is not before

    def parse(self, function: Callable[[TextBlock], Block]) -> Iterator[Block]:
        """All of the text, in order. Arrow releases the GIL, so a file is parsed on many cores."""
        with ThreadPoolExecutor(THREADS) as pool:
            parsing: deque[Future[Block]] = deque()
            for chunk in chain([self.head], self.rest()):
                parsing.append(pool.submit(function, chunk))
                if self.live or len(parsing) > THREADS + 1:
                    yield parsing.popleft().result()
            yield from (future.result() for future in parsing)

    def rest(self, patience: float | None = None) -> Iterator[TextBlock]:
        """What follows the head. A live source is left `patience` seconds after its first chunk."""
        return self._wait(patience) if self.live else self._chunks

    def _wait(self, patience: float | None) -> Iterator[TextBlock]:
        end = None
        with suppress(queue.Empty):
            while arrival := self._arrivals.get(timeout=end and max(0, end - time.monotonic())):
                if isinstance(arrival, Exception):
                    raise arrival
                end = end or (patience and time.monotonic() + patience)
                yield arrival
            self._arrivals.put(None)  # so that the next call sees the end too

    def _receive(self) -> None:
        try:
            for chunk in chain(self._chunks, [None]):
                self._arrivals.put(chunk)
        except Exception as error:
            self._arrivals.put(error)


def _cut_into_lines(pieces: Iterable[bytes], options: ReadOptions) -> Iterator[TextBlock]:
    rest, line, decoder = b"", 1, None
    for raw in chain(filter(None, pieces), [b""]):
        if decoder is None:
            encoding = codecs.lookup(options.encoding or json.detect_encoding(raw))
            decoder = encoding.incrementaldecoder("replace")
        # Decoding costs as much as parsing does, and changes nothing in ASCII.
        is_done = encoding.name.startswith("utf-8") and raw.isascii() and not decoder.getstate()[0]
        text = raw if is_done else decoder.decode(raw, not raw).replace("\ufeff", "").encode()
        data = _with_line_feeds(rest + text + b"\n" * bool(rest and not raw))
        cut = _end_of_records(data) if raw else len(data)
        data, rest = data[:cut], data[cut:]
        if len(rest) > LONGEST_LINE:
            raise ReadError(f"line {line} is longer than {LONGEST_LINE >> 20} MB")
        while data and line <= options.skip_lines:
            data, line = data[data.index(b"\n") + 1 :], line + 1
        if n_lines := int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))):
            yield TextBlock(data, line, n_lines)
            line += n_lines


def _with_line_feeds(data: bytes) -> bytes:
    """A line feed for each lone carriage return. A last one stays, since a line feed may follow."""
    codes = np.frombuffer(data, np.uint8)
    if b"\r" in data and (codes[np.flatnonzero(codes[:-1] == ord("\r")) + 1] != ord("\n")).any():
        return re.sub(rb"\r(?!\n|\Z)", b"\n", data)
    return data


def _end_of_records(data: bytes) -> int:
    """Where the last whole line ends, short of a quoted cell that is still open."""
    end = data.rfind(b"\n") + 1
    quote = data.rfind(b'"', max(0, end - 4096), end)
    start = data.rfind(b"\n", 0, quote) + 1
    opens_cell = quote == start or data[quote - 1 : quote] in (b",", b";", b"\t")
    return start if quote >= 0 and opens_cell and data.count(b'"', 0, end) % 2 else end
