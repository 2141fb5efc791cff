"""Finding the files that a log has been rotated into, by their content."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np

from minortrack_app.follow.lines import Digests, LineReader, as_digests, continues, digest
from minortrack_app.readers import ReadError
from minortrack_app.readers.source import DECOMPRESS


def find_rotated(log: Path, sent: Digests, inode: int, encoding: str | None) -> list[Path]:
    """The file that now holds the lines last sent from a log, and those rotated after it.

    Parameters
    ----------
    log : Path
        The log's own path. Its folder is searched for files that are named after it.
    sent : ndarray
        The digests of the lines.
    inode : int
        That of the file that they came from, which may have been given any name.
    encoding : str or None
        The files' encoding, if the user gave one.

    Returns
    -------
    list of Path
        Oldest first. Empty if the lines are not found.
    """
    related = re.compile(re.escape(log.stem) + r"[\W_]")
    siblings = [
        Path(entry)
        for entry in os.scandir(log.parent)
        if entry.name != log.name
        and (related.match(entry.name) or entry.inode() == inode)
        and entry.is_file(follow_symlinks=False)
    ]
    siblings.sort(key=_age)
    for path in reversed(siblings):
        with contextlib.suppress(PermissionError, ReadError), LineReader(path, encoding) as reader:
            top = as_digests(digest(reader.top()))[: len(sent)]
            if np.array_equal(top, sent[: len(top)]) and continues(
                sent, reader.scan(with_rest=True)
            ):
                later = siblings[siblings.index(path) :]
                return [other for other in later if _pattern(other) == _pattern(path)]
    return []


def _pattern(path: Path) -> str:
    """What the names of one log's rotated files have in common."""
    return re.sub(r"\d+", "#", path.stem if path.suffix.lower() in DECOMPRESS else path.name)


def _age(path: Path) -> tuple[int, int, str]:
    """A key that sorts the oldest first. Within one tick of the clock, log.2 is before log.1."""
    number = re.search(r"\.(\d{1,3})(\.\D\w*)?$", path.name)
    return path.stat().st_mtime_ns, -int(number[1]) if number else 0, path.name
