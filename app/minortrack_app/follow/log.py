"""A log as a series of files: which one to read next, from which line, and until when."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minortrack_app.follow.ledger import FileRecord, Ledger
from minortrack_app.follow.lines import (
    Digests,
    LineReader,
    as_digests,
    continues,
    digest,
    repeated_lines,
)
from minortrack_app.follow.rotation import find_rotated
from minortrack_app.readers import NoDataError, ReadError, ReadOptions, Recording

_POLL_SECONDS = 0.05

_QUIET_SECONDS = 1
"""A rotated file is finished once it has not grown for this long, and the new one has a row."""

_REPEATS_AFTER_ROTATION = 3
"""A new file may begin as the last one did, with a row of zeros, say, and still be all new."""


@dataclass
class LogFile:
    """One file of a log.

    Attributes
    ----------
    reader : LineReader
        The open file.
    record : FileRecord
        What the ledger is to keep of it.
    repeated : ndarray
        The digests of the lines at its top that were sent before.
    successor : Path
        The file that the log goes on in, once this one is finished.
    unsent : bytearray
        The digests of the later lines that have been read, until `take_digests` takes them.
    last_place : int
        The place, in the file's recording, of the last line that was sent.
    """

    reader: LineReader
    record: FileRecord
    repeated: Digests
    successor: Path
    unsent: bytearray = field(init=False, default_factory=bytearray)
    last_place: int = field(init=False)

    def __post_init__(self) -> None:
        self.last_place = self.record.prefix.count(b"\n") + len(self.repeated)

    def take_digests(self, place: int) -> bytes:
        """The digests of the lines from `last_place` to this place, which becomes the last."""
        place = max(place, self.last_place)  # The readings of a long table may be out of order.
        size = (place - self.last_place) * self.repeated.itemsize
        taken, self.last_place = bytes(self.unsent[:size]), place
        del self.unsent[:size]
        return taken


class _Probe(NamedTuple):
    first_row: int
    """Its line's number, or 0 if there is no row."""
    is_named: bool


class Log:
    """The files that are, or have been, at one path."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self._encoding = path, options.encoding
        self._options = replace(options, encoding=options.encoding and "utf-8")
        self._finished: set[tuple[int, ...]] = set()
        self._previous: LineReader | None = None
        self._probed: tuple[tuple[int, ...], bool] = (), False

    def preview(self) -> Recording:
        """Wait for the log's first row, and return its top as a recording."""
        self.path.stat()
        while not self._has_rows():
            time.sleep(_POLL_SECONDS)
        return Recording(self.path, self._options, feed=[_text(self._top_of(self.path))])

    def files(self, ledger: Ledger) -> Iterator[tuple[LogFile, Recording]]:
        """Each file that may hold unsent rows, oldest first, and without end.

        A recording has all its file's rows from the top, so that the layout is judged alike on
        every run. Read it to its end, and keep the ledger up to date, before taking the next.
        """
        if not len(ledger.sent()):
            self.path.stat()
        while True:
            seen = _version(self.path)
            # A file that is not found has been rotated again since it was listed.
            with (
                contextlib.suppress(NoDataError, FileNotFoundError),
                contextlib.ExitStack() as stack,
            ):
                if file := self._next_file(ledger.sent(), ledger.file, stack):
                    period = self._options.period or file.record.period
                    options = replace(self._options, period=period)
                    yield file, Recording(file.reader.path, options, feed=self._feed(file))
                while not file and _version(self.path) == seen:
                    time.sleep(_POLL_SECONDS)
            time.sleep(_POLL_SECONDS)

    def _next_file(
        self, sent: Digests, record: FileRecord, stack: contextlib.ExitStack
    ) -> LogFile | None:
        """The file to go on in, or None if there is nothing to do until the log changes."""
        reader, found = None, sent[:0]
        if self.path.exists():
            reader = stack.enter_context(LineReader(self.path, self._encoding))
            found = reader.scan()
        has_grown = len(sent) > 0 and continues(sent, found)
        rotated = []
        if len(sent) and not (has_grown and reader and reader.inode == record.inode):
            rotated = find_rotated(self.path, sent, record.inode, self._encoding)
        if waiting := [path for path in rotated if _version(path) not in self._finished]:
            reader = stack.enter_context(LineReader(waiting[0], self._encoding))
            found = reader.scan(with_rest=True)
        if reader is None:
            return None
        successor = [*waiting[1:], self.path][0]
        is_last_sent = reader.path == rotated[0] if rotated else has_grown
        if is_last_sent:
            record = replace(record, inode=reader.inode)
            return LogFile(reader, record, found[: len(sent)], successor)

        titles = as_digests(digest(record.header.splitlines()))
        repeated = repeated_lines(sent, found, titles, _REPEATS_AFTER_ROTATION if rotated else 1)
        is_prefix = not rotated and np.array_equal(found, sent[: len(found)])
        if not waiting and (repeated == len(found) or is_prefix or not self._has_rows()):
            return None  # The writer may be part way through writing the same rows again.
        top = reader.top()
        prefix = self._prefix(top, record.header, None if repeated else self._previous)
        header = self._header_of((prefix + _text(top)).splitlines())
        record = replace(record, inode=reader.inode, header=header, prefix=prefix)
        return LogFile(reader, record, found[:repeated], successor)

    def _prefix(self, top: list[bytes], header: bytes, previous: LineReader | None) -> bytes:
        """What a new file lacks if its writer just went on: the header, and half a line."""
        half = previous.rest if previous and _is_cut(previous, top, header) else b""
        first_row, is_named = self._probe((half + _text(top)).splitlines())
        return (header if first_row and not is_named else b"") + half

    def _header_of(self, top: list[bytes]) -> bytes:
        first_row, is_named = self._probe(top)
        lines = top[: first_row - 1] if is_named else []
        while lines and self._probe(lines).first_row:  # A long table's sample has several lines.
            lines.pop()
        return _text(lines)

    def _feed(self, file: LogFile) -> Iterator[bytes]:
        """A file's text as it is written, until the file is overwritten or finished."""
        reader, prefix, expected = (
            file.reader,
            file.record.prefix,
            file.repeated.view(np.uint8).data,
        )
        for lines in self._lines(file):
            digests = digest(lines)
            if not digests.startswith(expected[: len(digests)]):
                break  # The file has been rewritten since it was scanned.
            file.unsent += digests[len(expected) :]
            yield prefix + _text(lines)
            prefix, expected = b"", expected[len(digests) :]
        self._previous = reader

    def _lines(self, file: LogFile) -> Iterator[list[bytes]]:
        reader, grew = file.reader, time.monotonic()
        reader.rewind()
        while not reader.is_overwritten:
            is_done = time.monotonic() - grew > _QUIET_SECONDS and self._is_superseded(reader)
            version = _version_of(reader.stat())
            if lines := reader.read():
                yield lines
                grew = time.monotonic()
            elif is_done and not reader.is_overwritten:
                self._finished.add(version)
                is_cut = _is_cut(reader, self._top_of(file.successor), file.record.header)
                if reader.rest and not is_cut:
                    yield [reader.rest]
                return
            else:
                time.sleep(_POLL_SECONDS)

    def _is_superseded(self, reader: LineReader) -> bool:
        """Whether the writer has moved on. Until it reopens, it writes to the rotated file."""
        return _version(self.path)[:1] != (reader.inode,) and self._has_rows()

    def _has_rows(self) -> bool:
        if (version := _version(self.path)) != self._probed[0]:
            self._probed = version, self._probe(self._top_of(self.path)).first_row > 0
        return self._probed[1]

    def _top_of(self, path: Path) -> list[bytes]:
        with contextlib.suppress(FileNotFoundError), LineReader(path, self._encoding) as reader:
            return reader.top()
        return []

    def _probe(self, lines: list[bytes]) -> _Probe:
        options = replace(self._options, columns=(), exclude=(), header=None, skip_bad_rows=True)
        try:
            recording = Recording(self.path, options, feed=[_text(lines)])
            first = next((batch.places[0] for batch in recording.batches()), 1)
            return _Probe(int(first), recording.named)
        except NoDataError:
            return _Probe(0, False)
        except ReadError:  # It is raised again, for the user, when the file is read.
            return _Probe(1, True)


def _is_cut(previous: LineReader, top: list[bytes], header: bytes) -> bool:
    """Whether a file's unfinished line and the next file's first make a line like the others."""

    def shape(line: bytes) -> list[int]:
        return [len(line.split()), *map(line.count, b',;\t|"{[')]

    if not previous.rest or not top or top[0] in filter(None, header.splitlines()):
        return False
    return shape(previous.rest + top[0]) == shape(previous.last)


def _text(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def _version(path: Path) -> tuple[int, ...]:
    """Something that changes whenever the file at a path does. Its first item is the inode."""
    try:
        return _version_of(path.stat())
    except FileNotFoundError:
        return ()


def _version_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns
