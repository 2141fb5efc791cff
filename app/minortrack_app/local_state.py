"""Where a long-running command keeps its place between runs: a small SQLite file of its own."""

import hashlib
import os
import sqlite3
from pathlib import Path


def digest_of(*key: object) -> str:
    """A short name for some values, which does not reveal them."""
    return hashlib.blake2b(repr(key).encode(), digest_size=12).hexdigest()


def open_state(name: str, schema: str) -> sqlite3.Connection:
    """Open a database under ``$XDG_STATE_HOME/minortrack``, and keep other processes out of it.

    Parameters
    ----------
    name : str
        The file's name, without its suffix.
    schema : str
        Statements that create the tables, if they do not exist.

    Returns
    -------
    sqlite3.Connection
        Each of its commits is on disk when it returns.

    Raises
    ------
    OSError
        If the folder cannot be written, or another process has the file.
    """
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    path = Path(home, "minortrack", f"{name}.sqlite")
    settings = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=2)
        database.executescript(f"{settings} BEGIN EXCLUSIVE; {schema}; COMMIT")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise OSError(f"the same command is already running, and holds {path}") from None
        advice = "XDG_STATE_HOME may name another folder"
        raise OSError(f"cannot keep this command's place in {path}: {error}; {advice}") from None
    return database
