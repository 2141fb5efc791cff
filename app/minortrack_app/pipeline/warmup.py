"""Compiling every kernel that a stream can reach, so that no frame waits for the compiler."""

import subprocess
import sys
import threading

import numpy as np

from minortrack import KPCADictionary, MinorTracker, applications
from minortrack.samples import Array
from minortrack_app.pipeline import reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline

CACHED_SECONDS = 2  # loading takes less than this, so anything slower is compiling


def compile_kernels() -> None:
    """Slow the first time on a machine; afterwards it loads them from numba's cache."""
    # numba compiles on one thread, so a second process fills the cache with the tracker's share.
    helper = threading.Timer(CACHED_SECONDS, subprocess.run, [[sys.executable, "-Pm", __name__]])
    helper.daemon = True
    helper.start()
    for rows in _examples():
        KPCADictionary().partial_fit(rows).encode(rows)
    helper.cancel()
    helper.join()

    for rows in _examples():
        dtype = "complex" if np.iscomplexobj(rows) else "real"
        config = {"dim": 4, "dtype": dtype, "missing": "impute", "monitor": {"warmup": 100}}
        pipeline = Pipeline(StreamConfig.model_validate(config))
        rows[[150, 190], [0, 1]] = np.nan, 1e3
        pipeline.update(rows)
        Pipeline(pipeline.config).set_state(pipeline.get_state())
        reports.components(pipeline)
        reports.direction_cosines(pipeline)
        reports.scores(pipeline, rows)
        reports.codes(pipeline, rows)
        reports.reconciled(pipeline, rows)
        applications.tone_frequencies(pipeline.tracker, 1)
    applications.music(pipeline.tracker, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) / 2, 1)


def _examples() -> tuple[Array, Array]:
    values = np.random.default_rng(0).normal(size=(200, 8))
    return values[:, :4].copy(), values.view(complex)


if __name__ == "__main__":
    for example in _examples():
        MinorTracker().fit(example).direction_cosines()
