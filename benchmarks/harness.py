"""Timing, tables and data, shared by the benchmarks and the examples."""

import os
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

_BESIDE_THE_CHECKOUT = Path(__file__).parents[2] / "shared" / "data"
PUBLIC_DATA = Path(os.environ.get("MINORTRACK_PUBLIC_DATA", _BESIDE_THE_CHECKOUT))


def best_seconds(contenders, rounds=5):
    """Time each named function on one thread, in turns, so that a busy moment hits all alike.

    Each runs once beforehand, untimed, to compile and to warm the caches.
    """
    best = dict.fromkeys(contenders, float("inf"))
    with threadpool_limits(1):
        for run in contenders.values():
            run()
        for _ in range(rounds):
            for name, run in contenders.items():
                started = time.perf_counter()
                run()
                best[name] = min(best[name], time.perf_counter() - started)
    return best


def rate(per_second):
    """A rate to three figures: 4.51M, 227k, 380."""
    for suffix, unit in (("M", 1e6), ("k", 1e3)):
        if per_second >= 0.9995 * unit:
            return f"{per_second / unit:.3g}{suffix}"
    return f"{per_second:.3g}"


def print_table(title, header, rows):
    """Print a table as Markdown, ready for the docs."""
    print(f"\n{title}\n")
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def public_data(name):
    """The folder of one public data set, under MINORTRACK_PUBLIC_DATA."""
    folder = PUBLIC_DATA / name
    if not folder.exists():
        sys.exit(f"{folder} not found: set MINORTRACK_PUBLIC_DATA (see docs/data.md)")
    return folder
