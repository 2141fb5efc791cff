"""How long the first-ever start waits for the compiler, and how long later ones take."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import print_table
from tests.server import Server


def library(name):
    code = f"import numpy, minortrack; minortrack.{name}().update(numpy.random.rand(600, 4))"
    return lambda folder: subprocess.run([sys.executable, "-c", code], check=True)


def service(folder):
    with Server(f"{folder}/data"):
        pass


def first_and_later(start):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        for _ in range(2):
            started = time.monotonic()
            start(folder)
            yield f"{time.monotonic() - started:.1f}"


def main():
    starts = {
        f"Import, and one `{name}.update`": library(name)
        for name in ("MinorTracker", "KPCADictionary")
    }
    starts["`minortrack serve`, until ready"] = service
    rows = ([name, *first_and_later(start)] for name, start in starts.items())
    print_table("Seconds to start", ["", "First ever", "Later"], rows)


if __name__ == "__main__":
    main()
