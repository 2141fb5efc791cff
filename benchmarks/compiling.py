"""How long the first-ever start waits for the compiler, and how long later ones take."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

from benchmarks.harness import print_table
from tests.server import COMMAND, Server


def library(name):
    code = f"import numpy, minortrack; minortrack.{name}().update(numpy.random.rand(600, 4))"
    return lambda folder: subprocess.run([sys.executable, "-c", code], check=True)


def service(folder, all_kernels=False):
    server = Server(f"{folder}/data")
    try:
        server.start(all_kernels)
    finally:
        server.__exit__()


def analysis(folder):
    np.savetxt(f"{folder}/rows.csv", np.random.default_rng(0).random((1000, 8)), delimiter=",")
    subprocess.run([*COMMAND, "analyze", f"{folder}/rows.csv"], check=True, capture_output=True)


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
    starts["`minortrack analyze`"] = analysis
    starts["`minortrack serve`, until ready"] = service
    starts["...and until every kernel is"] = partial(service, all_kernels=True)
    rows = ([name, *first_and_later(start)] for name, start in starts.items())
    print_table("Seconds to start", ["", "First ever", "Later"], rows)


if __name__ == "__main__":
    main()
