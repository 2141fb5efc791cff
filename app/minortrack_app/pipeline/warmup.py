"""Compiling every kernel that a stream can reach, so that no frame waits for the compiler."""

import numpy as np

from minortrack import applications
from minortrack_app.pipeline import reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline


def compile_kernels() -> None:
    """Slow the first time on a machine; afterwards it loads them from numba's cache."""
    values = np.random.default_rng(0).normal(size=(200, 8))
    for rows in (values[:, :4].copy(), values.view(complex)):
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
        applications.tone_frequencies(pipeline.tracker, 1)
    applications.music(pipeline.tracker, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) / 2, 1)
