"""A throwaway server, in a process that never outlives the one that started it."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.terminal import progress, say
from minortrack_app.settings import Settings, StartupError


@contextlib.contextmanager
def temporary_server(port: int) -> Iterator[str]:
    """Yields its address: on `port`, or on a free one if that is taken."""
    with (
        tempfile.TemporaryDirectory(prefix="minortrack-demo-") as folder,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, str(port)],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C must stop the sensors before the server
        ) as process,
    ):
        assert process.stderr
        try:
            url = _wait_until_ready(process.stderr)
            threading.Thread(target=_relay_problems, args=[process.stderr], daemon=True).start()
            yield url
        finally:
            process.kill()


def _wait_until_ready(log: Iterable[str]) -> str:
    line = ""
    with progress("Starting the service"):
        for line in log:
            if ready := re.search(r"Ready at (\S+)", line):
                return ready[1]
            if "Compiling" in line:
                say("Compiling kernels for this machine: about a minute, once.", stderr=True)
    raise CommandError(f"the service did not start: {line.strip()}", Exit.REFUSED)


def _relay_problems(log: Iterable[str]) -> None:
    for line in log:
        if " INFO " not in line:
            say(line.rstrip(), stderr=True)


def _serve(folder: Path, port: int) -> None:
    from minortrack_app.server import run

    threading.Thread(target=_vanish_with_parent, args=[folder], daemon=True).start()
    try:
        run(Settings(data_dir=folder, port=port))
    except (StartupError, OSError):
        run(Settings(data_dir=folder, port=0))


def _vanish_with_parent(folder: Path) -> None:
    """Standard input closes even if the parent is killed."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
