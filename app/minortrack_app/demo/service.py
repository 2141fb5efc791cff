"""A throwaway server, in a process that never outlives the one that started it."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from minortrack_app.settings import Settings, StartupError


@contextlib.contextmanager
def temporary_server(port: int, report: Callable[[str], None]) -> Iterator[str]:
    """Run a server for the length of a `with` block.

    Parameters
    ----------
    port : int
        Where to serve. A free port is used if this one is taken.
    report : callable
        Gets each line of the server's log that the user should see.

    Yields
    ------
    str
        The server's address.
    """
    with (
        tempfile.TemporaryDirectory(prefix="minortrack-demo-") as folder,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, str(port)],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C must stop the sensors before the server.
        ) as process,
    ):
        assert process.stderr
        try:
            url = _wait_until_ready(process.stderr, report)
            problems = (line.rstrip() for line in process.stderr if " INFO " not in line)
            threading.Thread(target=_relay, args=[problems, report], daemon=True).start()
            yield url
        finally:
            process.kill()


def _wait_until_ready(log: Iterable[str], report: Callable[[str], None]) -> str:
    """The demo has a complex stream, so it also waits for the kernels that come later."""
    line, url, is_compiling = "", None, False
    for line in log:
        if ready := re.search(r"Ready at (\S+)", line):
            url = ready[1]
        if "kernels" in line:
            if not is_compiling:
                report("Compiling kernels for this machine: about a minute, once.")
            is_compiling = "All kernels" not in line
        if url and not is_compiling:
            return url
    raise StartupError(f"the service did not start: {line.strip()}")


def _relay(lines: Iterable[str], report: Callable[[str], None]) -> None:
    for line in lines:
        report(line)


def _serve(folder: Path, port: int) -> None:
    from minortrack_app.server import run

    threading.Thread(target=_vanish_with_parent, args=[folder], daemon=True).start()
    try:
        run(Settings(data_dir=folder, port=port))
    except (StartupError, OSError):
        run(Settings(data_dir=folder, port=0))


def _vanish_with_parent(folder: Path) -> None:
    """Wait for standard input to close, which it does even if the parent is killed."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
