"""The command line: how fast it starts, pushes and analyses, and in how much memory."""

import compileall
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import print_table, rate
from tests.server import COMMAND, Server

ROWS = 300_000

# Run from a small parent, since a child's peak memory starts at its parent's.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

_names = (f"s{i}" for i in itertools.count())


def measure(*arguments, program=COMMAND):
    """Seconds and peak megabytes of one command."""
    command = [sys.executable, "-c", _MEASURE, *program, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command).split()
    return float(seconds), int(kilobytes) / 1024


def plant(rows):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(rows, 16)) @ rng.normal(size=(16, 16)) + 100).round(5)
    time = pa.array(np.arange(rows).astype("datetime64[s]")).cast(pa.string())
    return pa.table({"time": time, **{f"sensor_{j}": X[:, j] for j in range(16)}})


def write_csv(table, path):
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def start_up(small):
    for package in ("core", "app", "clients"):  # as an install does
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    measure("push", small, "--stream", "small")
    cases = {
        "--help": ["--help"],
        "push --help": ["push", "--help"],
        "streams": ["streams"],
        "show": ["show", "small"],
        "push, 1,000 rows": ["push", small, "--stream", "small"],
        "analyze, 1,000 rows": ["analyze", small],
    }
    best = ((label, min(measure(*case)[0] for _ in range(3))) for label, case in cases.items())
    print_table(
        "Seconds from start to exit", ["Command", "Seconds"], ((a, f"{b:.2f}") for a, b in best)
    )


def large_files(folder, table):
    def rows():
        for copies in (1, 10):
            path = write_csv(pa.concat_tables([table] * copies), folder / "large.csv")
            size = f"{copies * len(table):,} rows, {path.stat().st_size >> 20} MB"
            for command, *options in (["analyze"], ["push", "--stream", next(_names)]):
                seconds, peak = measure(command, path, *options)
                yield (
                    command,
                    size,
                    f"{seconds:.1f}",
                    rate(copies * len(table) / seconds),
                    f"{peak:.0f}",
                )

    print_table(
        "Whole commands with their defaults (tracker, dictionary and monitor), start-up included",
        ["Command", "CSV", "Seconds", "Rows a second", "Peak MB"],
        rows(),
    )


def main():
    table = plant(ROWS)
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "data")) as server:
        os.environ["MINORTRACK_URL"] = server.url
        start_up(write_csv(table[:1000], Path(name, "small.csv")))
        large_files(Path(name), table[: ROWS // 2])


if __name__ == "__main__":
    main()
