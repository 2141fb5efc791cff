"""What has been sent from a log to a stream, written down before each frame goes out.

The server's mark for the producer says which of those frames it has. Together they give the exact
place to resume from, whenever either side was killed.
"""

import io
import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.follow.lines import Digests, as_digests
from minortrack_app.local_state import digest_of, open_state

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS lines (frame INTEGER PRIMARY KEY, digests BLOB)
"""


@dataclass
class FileRecord:
    """What is kept of the file that was sent from last.

    Attributes
    ----------
    inode : int
        Finds the file again after it has been renamed.
    header : bytes
        The lines above its first row, if they name its columns.
    prefix : bytes
        Text that is read before the file's own: an earlier file's header, and the start of a line
        that a rotation cut in two.
    channels : list of str
        The names of the columns that go to the stream's channels, in their order.
    period : float or None
        That of a long table. If it were inferred anew, the samples would not be the same.
    """

    inode: int = 0
    header: bytes = b""
    prefix: bytes = b""
    channels: list[str] = field(default_factory=list)
    period: float | None = None


class Ledger:
    """The record of one path and one stream.

    Parameters
    ----------
    path : Path
        The log's path.
    incarnation : str
        The stream's. One that is made anew has another, and so gets a new ledger.
    start : int or None
        The `--start` option. If it is new, so is the ledger.

    Attributes
    ----------
    producer : str
        The name to send under. It follows from the path, so the server's mark shows a lost ledger.
    start : int
        The rows to leave out of the first file.
    file : FileRecord
        The file that was sent from last.
    last_frame : int
        The number of the last frame that an earlier run wrote down, or -1.
    """

    def __init__(self, path: Path, incarnation: str, start: int | None) -> None:
        place = str(path.absolute())
        self._database = open_state(f"follow-{digest_of(place, incarnation)}", _SCHEMA)
        facts = dict(self._database.execute("SELECT * FROM facts"))
        if start not in (None, facts.get("start")):
            facts = {"start": start, "producer": f"follow-{secrets.token_hex(12)}"}
            with self._database:
                self._database.execute("DELETE FROM facts")
                self._database.execute("DELETE FROM lines")
                self._store(**facts)
        self.producer: str = facts.get("producer", f"follow-{digest_of(place)}")
        self.start: int = facts.get("start", 0)
        self.file = FileRecord()
        if "file" in facts:
            inode, *others = json.loads(facts["file"])
            self.file = FileRecord(inode, facts["header"], facts["prefix"], *others)
        self.last_frame: int = facts.get("frame", -1)
        self._samples: bytes = facts.get("samples", b"")

    def close(self) -> None:
        """Let another process have the ledger."""
        self._database.close()

    def sent(self) -> Digests:
        """The digests of the lines of `file`, up to the last one sent."""
        entries = self._database.execute("SELECT digests FROM lines ORDER BY frame")
        return as_digests(b"".join(data for (data,) in entries))

    def last_samples(self) -> dict[str, Any]:
        """The arrays of the last frame that an earlier run wrote down."""
        return dict(np.load(io.BytesIO(self._samples)))

    def write(self, frame: int, digests: bytes, samples: dict[str, Any]) -> None:
        """Write down a frame that is about to be sent, and the lines that it covers."""
        arrays = io.BytesIO()
        np.savez(arrays, **samples)
        with self._database:
            self._database.execute("INSERT INTO lines VALUES (?, ?)", (frame, digests))
            self._store(frame=frame, samples=arrays.getvalue())

    def begin_file(self, file: FileRecord, repeated: bytes) -> None:
        """Turn to a file whose first lines were sent before. The next `write` commits this too."""
        self.file = file
        self._database.execute("DELETE FROM lines")
        self._database.execute("INSERT INTO lines VALUES (-1, ?)", (repeated,))
        identity = json.dumps([file.inode, file.channels, file.period])
        self._store(file=identity, header=file.header, prefix=file.prefix)

    def rewind(self, frame: int) -> None:
        """Forget this frame and the later ones, which the server has lost."""
        with self._database:
            self._database.execute("DELETE FROM lines WHERE frame >= ?", (frame,))
            self._store(frame=frame - 1, samples=b"")

    def _store(self, **facts: object) -> None:
        self._database.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())
