"""Reading files beside pandas, and the memory that it takes."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet

from benchmarks.command_line import measure, plant, write_csv
from benchmarks.harness import print_table, rate
from minortrack_app.readers import Recording

ROWS = 1_500_000

_READ = """
import pathlib, sys
from minortrack_app.readers import Recording
for batch in Recording(pathlib.Path(sys.argv[1])).batches(): pass
"""


def count(path):
    return sum(len(batch.times) for batch in Recording(path).batches())


def compare(path, peer):
    """Both use several threads, so the processor's time is given beside the clock's."""
    seconds = np.zeros((3, 2, 2))
    for attempt in seconds:
        for spent, read in zip(attempt, (count, peer), strict=True):
            started = np.array([time.perf_counter(), time.process_time()])
            read(path)
            spent[:] = [time.perf_counter(), time.process_time()] - started
    ours, theirs = seconds.min(axis=0)
    rows = count(path)
    ratios = (f"{ratio:.2f}x" for ratio in theirs / ours)
    return f"{rows:,}", rate(rows / ours[0]), rate(rows / theirs[0]), *ratios


def speeds(folder, table, pandas):
    path = write_csv(table, folder / "data")
    yield "CSV", *compare(path, pandas.read_csv)
    text = path.read_bytes()
    path.write_bytes(text.replace(b"\n", b"\r\n"))
    yield "CSV, Windows line ends", *compare(path, pandas.read_csv)
    path.write_bytes(text.replace(b",", b";").replace(b".", b","))
    read_european = partial(pandas.read_csv, sep=";", decimal=",")
    yield "Semicolons, decimal commas", *compare(path, read_european)
    path.write_bytes(text.replace(b" ", b"T").replace(b",", b"  "))
    yield "Whitespace", *compare(path, partial(pandas.read_csv, sep=r"\s+"))
    frame = table[: ROWS // 15].to_pandas()
    rows = frame.to_numpy().tolist()
    shapes = {
        "JSON Lines": frame.to_dict("records"),
        "JSON Lines, nested": [{"time": t, "pump": {"speed": a}, "v": v} for t, a, *v in rows],
        "JSON Lines, arrays": rows,
    }
    for label, records in shapes.items():
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        yield label, *compare(path, partial(pandas.read_json, lines=True))
    pyarrow.parquet.write_table(table[: ROWS // 3], path)
    yield "Parquet", *compare(path, pandas.read_parquet)


def peaks(folder, table):
    for rows in (ROWS // 5, ROWS):
        path = write_csv(table[:rows], folder / "data")
        _, peak = measure(path, program=[sys.executable, "-c", _READ])
        yield f"{rows:,}", path.stat().st_size >> 20, f"{peak:.0f}"


def main():
    table = plant(ROWS)
    with tempfile.TemporaryDirectory() as name:
        print_table("Memory to read a CSV", ["Rows", "MB", "Peak MB"], peaks(Path(name), table))
        try:
            import pandas
        except ImportError:
            print("\npandas is not installed: the readers are not compared with it")
            return
        print_table(
            "Rows a second, 16 channels and a time, beside pandas, which is told the format, "
            "holds the whole file and leaves the times as text",
            ["Format", "Rows", "minortrack", "pandas", "Ratio", "Ratio by CPU time"],
            speeds(Path(name), table, pandas),
        )


if __name__ == "__main__":
    main()
