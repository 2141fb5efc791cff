"""Compiling kernels before they are needed, in parallel, so that no frame waits for the compiler.

numba compiles on one thread and holds the GIL. So helper processes fill its disk cache. A server
only loads from there, and a command compiles a share itself. Run as a module, this is a helper.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import minortrack
from minortrack.numerics import jit
from minortrack.samples import Array

_PROCESSES = 2


def _example(dtype: str, has_faults: bool = False) -> Array:
    values = np.random.default_rng(0).normal(size=(200, 8))
    rows = values.view(complex) if dtype == "complex" else values[:, :4].copy()
    if has_faults:
        rows[[50, 150, 190], [2, 0, 1]] = np.nan, np.nan, 1e3
    return rows


def _tracker(dtype: str) -> None:
    minortrack.MinorTracker().fit(_example(dtype)).direction_cosines()


def _dictionary(dtype: str) -> None:
    minortrack.KPCADictionary().partial_fit(_example(dtype))


def _charts(dtype: str) -> None:
    minortrack.Monitor().start(4, _example(dtype).dtype)


def _monitor(dtype: str, query: str = "diagnose") -> None:
    rows = _example(dtype, has_faults=True)
    getattr(minortrack.Monitor(warmup=100, missing="impute").partial_fit(rows), query)(rows)


def _queries(dtype: str) -> None:
    minortrack.KPCADictionary().partial_fit(_example(dtype)).encode(_example(dtype))
    _monitor(dtype, "reconcile")


def _signal_tracker() -> None:
    for dtype in ("real", "complex"):
        minortrack.SignalTracker().fit(_example(dtype))


def _searches() -> None:
    from minortrack import applications

    for dtype in ("real", "complex"):
        covariance = minortrack.RunningCovariance().fit(_example(dtype))
        applications.find_tones(covariance, 1)
    applications.music(covariance, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) / 2, 1)


# Two processes that take every second job get equal work, and compile nothing twice.
_PARTS: dict[str, Callable[[str], None]] = {
    "charts": _charts,
    "tracker": _tracker,
    "dictionary": _dictionary,
    "monitor": _monitor,
    "queries": _queries,
}
_JOBS: dict[str, Callable[[], None]] = {
    **{f"{t} {part}": partial(use, t) for t in ("real", "complex") for part, use in _PARTS.items()},
    "signal tracker": _signal_tracker,
    "searches": _searches,
}


def jobs_for(dtype: str, *, dictionary: bool, monitor: bool, queries: bool = False) -> list[str]:
    """The jobs that a minor tracker needs, with the models and queries that go with it."""
    wanted = {"charts": monitor, "dictionary": dictionary, "monitor": monitor, "queries": queries}
    return [f"{dtype} {part}" for part in _PARTS if wanted.get(part, True)]


USUAL = jobs_for("real", dictionary=True, monitor=True)
"""The jobs that a stream of real samples needs to learn, unless it tracks the signal subspace."""
OTHERS = [job for job in _JOBS if job not in USUAL]


def load_kernels(jobs: Sequence[str]) -> list[str]:
    """Load the kernels that are cached. Returns the jobs whose kernels are not."""
    return [job for job in jobs if not jit.runs_without_compiling(_JOBS[job])]


def compile_kernels(
    jobs: Sequence[str] = tuple(_JOBS),
    report: Callable[[int, int], object] = lambda *_: None,
    *,
    joins_in: bool = False,
) -> None:
    """Load kernels, after compiling those that are not cached. That is slow, once on a machine.

    If there are any such, `report` is told how many jobs are done, and of how many. A process
    that `joins_in` spares a helper's start, but keeps the compiler's memory and holds the GIL.
    """
    if not (missing := load_kernels(jobs)):
        return
    report(0, len(missing))
    done: list[str] = []

    def finish(job: str) -> None:
        done.append(job)
        report(len(done), len(missing))

    def help_with(share: list[str]) -> None:
        command, pipe = [sys.executable, "-Pm", __name__, *share], subprocess.PIPE
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True) as helper:
            for line in helper.stdout or ():
                finish(line)

    if jit.has_disk_cache():
        n_shares = min(len(missing), _PROCESSES, os.cpu_count() or 1)
        shares = [missing[first::n_shares] for first in range(n_shares)]
        own = shares.pop(0) if joins_in else []
        with ThreadPoolExecutor(n_shares) as pool:
            pool.map(help_with, shares)
            for job in own:
                _JOBS[job]()
                finish(job)
    for job in missing:  # This also compiles whatever a helper has failed to.
        _JOBS[job]()


def _leave_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(100_000)  # Collections would take a tenth of the time.
    for name in sys.argv[1:]:
        _JOBS[name]()
        print(name, flush=True)
    os._exit(0)
