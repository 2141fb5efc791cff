"""The command line: how fast it starts, reads, pushes and analyses, and in how much memory."""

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
import pyarrow.parquet

from benchmarks.harness import best_seconds, print_table, rate
from minortrack_app.readers import Recording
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


def measure(*arguments):
    """Seconds and peak megabytes of one command."""
    command = [sys.executable, "-c", _MEASURE, *COMMAND, *map(str, arguments)]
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


def reading(folder, table):
    try:
        import pandas
    except ImportError:
        print("\npandas is not installed: the readers are not compared with it")
        return
    text = write_csv(table, folder / "a.csv").read_bytes()
    (folder / "b.csv").write_bytes(text.replace(b",", b";").replace(b".", b","))
    (folder / "c.txt").write_bytes(text.replace(b" ", b"T").replace(b",", b"  "))
    table[: ROWS // 6].to_pandas().to_json(folder / "d.jsonl", orient="records", lines=True)
    pyarrow.parquet.write_table(table, folder / "e.parquet")
    cases = {
        "CSV": ("a.csv", pandas.read_csv),
        "Semicolons, decimal commas": ("b.csv", lambda p: pandas.read_csv(p, sep=";", decimal=",")),
        "Whitespace": ("c.txt", lambda p: pandas.read_csv(p, sep=r"\s+")),
        "JSON Lines": ("d.jsonl", lambda p: pandas.read_json(p, lines=True)),
        "Parquet": ("e.parquet", pandas.read_parquet),
    }

    def count(path):
        return sum(len(batch.rows) for batch in Recording(path).batches())

    def compare(path, peer):
        seconds = best_seconds({"ours": lambda: count(path), "peer": lambda: peer(path)}, rounds=2)
        rows = count(path)
        ours, theirs = (rows / time for time in seconds.values())
        return f"{rows:,}", rate(ours), rate(theirs), f"{ours / theirs:.2f}x"

    print_table(
        "Rows a second, 16 channels and a time: surveyed, checked and read in bounded memory, "
        "beside pandas told the format and reading it whole",
        ["Format", "Rows", "minortrack", "pandas", "Ratio"],
        ([label, *compare(folder / name, peer)] for label, (name, peer) in cases.items()),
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
        reading(Path(name), table[: ROWS // 3])  # held in memory
        reading(Path(name), table)  # read twice, but for JSON Lines
        large_files(Path(name), table[: ROWS // 2])


if __name__ == "__main__":
    main()
