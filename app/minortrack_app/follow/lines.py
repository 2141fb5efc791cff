"""The complete lines of a file that is being written, and which of them were seen before."""

import codecs
import io
import json
import lzma
import os
import zlib
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from minortrack_app.readers import ReadError
from minortrack_app.readers.source import DECOMPRESS

Digests = NDArray[np.uint64]

_ANCHOR_LINES = 64
"""A file that still has this many of the last lines sent, in their place, has only grown."""

_READ_BYTES = 1 << 20
_CHECKED_BYTES = 4096
_LONGEST_LINE = 1 << 27


class LineReader:
    """An open file, which stays the same file whatever happens to its name.

    Attributes
    ----------
    inode : int
        What the file system knows the file by.
    last, rest : bytes
        The latest complete line, and the unfinished one after it.
    is_overwritten : bool
        Whether the bytes that were read last are no longer there.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        self._file = io.FileIO(path)
        self._decompress = DECOMPRESS.get(path.suffix.lower())
        self.inode = self.stat().st_ino
        self.rewind()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._file.close()

    def stat(self) -> os.stat_result:
        """The status of the open file."""
        return os.fstat(self._file.fileno())

    def rewind(self) -> None:
        """Go back to the first line."""
        self._file.seek(0)
        self._stream = self._decompress(self._file) if self._decompress else None
        self._offset, self._checked = 0, b""
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self.last = self.rest = b""
        self.is_overwritten = False

    def read(self) -> list[bytes]:
        """The next complete lines, in UTF-8 and without their ends. Empty if there are none yet."""
        while raw := self._read_bytes():
            *lines, self.rest = (self.rest + self._as_utf8(raw)).split(b"\n")
            if len(self.rest) > _LONGEST_LINE:
                raise ReadError(f"a line is longer than {_LONGEST_LINE >> 20} MB")
            if lines:
                self.last = lines[-1]
                return lines
        return []

    def scan(self, with_rest: bool = False) -> Digests:
        """The digests of all the complete lines and, if asked, of an unfinished last one."""
        self.rewind()
        whole = b"".join(map(digest, iter(self.read, [])))
        return as_digests(whole + digest([self.rest] if with_rest and self.rest else []))

    def top(self) -> list[bytes]:
        """The first lines, enough to tell the file's layout from."""
        self.rewind()
        return self.read()

    def _read_bytes(self) -> bytes:
        if self._stream:
            try:
                return bytes(self._stream.read(_READ_BYTES))
            except (EOFError, lzma.LZMAError, zlib.error) as error:
                raise ReadError(f"{self.path.name} is damaged: {error}") from error
        # One read takes the latest bytes again with the new ones, so a rewrite cannot come between.
        self._file.seek(self._offset - len(self._checked))
        data = self._file.read(len(self._checked) + _READ_BYTES)
        self.is_overwritten |= not data.startswith(self._checked)
        if self.is_overwritten:
            return b""
        raw, self._checked = data[len(self._checked) :], data[-_CHECKED_BYTES:]
        self._offset += len(raw)
        return raw

    def _as_utf8(self, raw: bytes) -> bytes:
        if self._decoder is None:
            # A writer that keeps its offset in a truncated file leaves a hole of zeros at the top.
            if raw.startswith(bytes(4)) and not (raw := raw.lstrip(b"\0")):
                return b""
            encoding = self._encoding or json.detect_encoding(raw)
            # Bytes that are not UTF-8 pass through, for the parser to explain.
            errors = "surrogateescape" if encoding == "utf-8" else "replace"
            characters = codecs.getincrementaldecoder(encoding)(errors)
            self._decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        return self._decoder.decode(raw).encode(errors="surrogateescape")


def digest(lines: Iterable[bytes]) -> bytes:
    """Eight bytes for each line."""
    return b"".join([blake2b(line, digest_size=8).digest() for line in lines])


def as_digests(data: bytes) -> Digests:
    """The result of `digest`, as a number for each line."""
    return np.frombuffer(data, np.uint64)


def continues(sent: Digests, found: Digests) -> bool:
    """Whether a file is the one that was sent, with or without more lines at its end."""
    anchor = slice(max(0, len(sent) - _ANCHOR_LINES), len(sent))
    return np.array_equal(sent[anchor], found[anchor])


def repeated_lines(sent: Digests, found: Digests, header: Digests, at_least: int) -> int:
    """How many lines at the top of a rewritten file repeat what was sent.

    A line that occurred only once among those sent, as any with a timestamp does, is evidence of a
    repeat. A line that was not sent is evidence against, and a common one or one of the
    `header` says nothing. The repeat ends where the evidence peaks, and counts if the peak is
    `at_least` high.

    >>> slid, edited, other = [4, 5, 6], [0, 1, 9, 3, 4, 8], [7, 8]
    >>> [repeated_lines(np.arange(6), np.array(new), [], 1) for new in (slid, edited, other)]
    [2, 5, 0]
    """
    values, counts = np.unique(np.concatenate([sent, header, header]), return_counts=True)
    evidence = np.cumsum(np.isin(found, values[counts == 1]) - 1 * ~np.isin(found, values))
    if evidence.max(initial=0) < at_least:
        return 0
    peak = int(evidence.argmax())
    # Common lines that followed the peak's line when it was sent are repeats too.
    before, now = sent[np.flatnonzero(sent == found[peak])[0] :], found[peak:]
    size = min(len(before), len(now))
    return peak + int(np.append(before[:size] != now[:size], True).argmax())
