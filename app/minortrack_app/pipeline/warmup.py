"""Compiling kernels before they are needed, in parallel, so that no frame waits for the compiler.

numba compiles on one thread and holds the GIL. So helper processes fill its disk cache, and this
process only loads from there. Run as a module, this is such a helper.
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

_HELPERS = 3  # One for each of a stream's models. On two cores, that also shares the work evenly.


def _example(dtype: str, has_faults: bool = False) -> Array:
    values = np.random.default_rng(0).normal(size=(200, 8))
    rows = values.view(complex) if dtype == "complex" else values[:, :4].copy()
    if has_faults:
        rows[[50, 150, 190], [2, 0, 1]] = np.nan, np.nan, 1e3
    return rows


def _tracker(dtype: str) -> None:
    minortrack.MinorTracker().fit(_example(dtype)).direction_cosines()


def _dictionary(dtype: str) -> None:
    minortrack.KPCADictionary().partial_fit(_example(dtype)).encode(_example(dtype))


def _monitor(dtype: str) -> None:
    rows, monitor = (
        _example(dtype, has_faults=True),
        minortrack.Monitor(warmup=100, missing="impute"),
    )
    monitor.update(rows)
    monitor.diagnose(rows)
    monitor.reconcile(rows)


def _signal_tracker() -> None:
    for dtype in ("real", "complex"):
        minortrack.SignalTracker().fit(_example(dtype))


def _searches() -> None:
    from minortrack import applications

    for dtype in ("real", "complex"):
        covariance = minortrack.RunningCovariance().fit(_example(dtype))
        applications.find_tones(covariance, 1)
    applications.music(covariance, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) / 2, 1)


_MODELS = {"tracker": _tracker, "dictionary": _dictionary, "monitor": _monitor}
_JOBS: dict[str, Callable[[], None]] = {
    **{f"{t} {m}": partial(use, t) for t in ("real", "complex") for m, use in _MODELS.items()},
    "signal tracker": _signal_tracker,
    "searches": _searches,
}

USUAL = [job for job in _JOBS if job.startswith("real")]
"""The jobs that a stream of real samples needs, unless it tracks the signal subspace."""
OTHERS = [job for job in _JOBS if job not in USUAL]


def load_kernels(jobs: Sequence[str]) -> list[str]:
    """Load the kernels that are cached. Returns the jobs whose kernels are not."""
    return [job for job in jobs if not jit.runs_without_compiling(_JOBS[job])]


def compile_kernels(
    jobs: Sequence[str] = tuple(_JOBS), report: Callable[[int, int], object] = lambda *_: None
) -> None:
    """Load kernels, after compiling those that are not cached. That is slow, once on a machine.

    If there are any such, `report` is told how many jobs are done, and of how many.
    """
    if not (missing := load_kernels(jobs)):
        return
    report(0, len(missing))
    done: list[str] = []

    def help_with(share: list[str]) -> None:
        command, pipe = [sys.executable, "-Pm", __name__, *share], subprocess.PIPE
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True) as helper:
            for line in helper.stdout or ():
                done.append(line)
                report(len(done), len(missing))

    if jit.has_disk_cache():
        n_helpers = min(len(missing), _HELPERS if (os.cpu_count() or 1) > 1 else 1)
        with ThreadPoolExecutor(n_helpers) as pool:
            for first in range(n_helpers):
                pool.submit(help_with, missing[first::n_helpers])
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
