import subprocess
import sys

# In a fresh process, because other tests compile kernels too.
SCRIPT = """
import sys
import numpy as np
from numba.extending import is_jitted
from minortrack import applications
from minortrack_app.pipeline import reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.pipeline.warmup import compile_kernels

def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("minortrack.")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}

compile_kernels()
before = compiled()
for dtype in ("real", "complex"):
    for config in (
        {"window": 2, "tracker": {"method": "past", "stride": 5, "center": True, "scale": True}},
        {"tracker": {"solver": "gradient", "memory": None}, "dictionary": {"tol": 1}},
        {"missing": "impute", "monitor": {"warmup": 100, "lags": 1}},
    ):
        pipeline = Pipeline(StreamConfig(dim=5, dtype=dtype, **config))
        rows = np.random.default_rng(0).normal(size=(900, 10))
        rows = rows.view(complex) if dtype == "complex" else rows[:, :5].copy()
        rows[[1, 500], 0] = 1e12
        if "missing" in config:
            rows[[50, 600], 1] = np.nan
        for part in np.split(rows, [1, 2, 700]):
            pipeline.update(part)
        pipeline.set_state(pipeline.get_state())
        reports.components(pipeline), reports.direction_cosines(pipeline)
        reports.scores(pipeline, rows), reports.codes(pipeline, rows)
        applications.tone_frequencies(pipeline.tracker, 1)
applications.music(pipeline.tracker, [[k / 2, 0] for k in range(5)], 2)
print(sorted(compiled() - before))
"""


def test_no_kernel_is_left_to_compile_once_the_server_is_ready():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (run.stdout.strip(), run.returncode) == ("[]", 0), run.stderr
