import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.server import Server
from tests.service.helpers import Remote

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
        if pipeline.monitor:
            pipeline.monitor.reconcile(rows)
        applications.tone_frequencies(pipeline.tracker, 1)
    signal = Pipeline(StreamConfig(dim=5, dtype=dtype, subspace="signal"))
    signal.update(np.nan_to_num(rows))
applications.music(signal.tracker, [[k / 2, 0] for k in range(5)])
applications.music(pipeline.tracker, [[k / 2, 0] for k in range(5)], 2)
print(sorted(compiled() - before))
"""


# A server whose later kernels are not cached, and take until a file appears.
SLOW_SERVER = """
import pathlib, time
from minortrack_app.cli import main
from minortrack_app.pipeline import warmup

def slowly():
    while not pathlib.Path({gate!r}).exists():
        time.sleep(0.01)

warmup._JOBS["searches"] = slowly
warmup.load_kernels = lambda jobs: [job for job in jobs if job == "searches" or warmup._JOBS[job]()]
warmup.jit.has_disk_cache = iter([True, False]).__next__
main()
"""


def test_only_the_streams_that_need_later_kernels_wait_for_them(tmp_path):
    gate, rows = tmp_path / "gate", np.ones((2, 3))
    server = Server(tmp_path, command=[sys.executable, "-c", SLOW_SERVER.format(gate=str(gate))])
    with ThreadPoolExecutor() as pool:
        try:
            server.start(all_kernels=False)
            waiting = pool.submit(Remote, server, "complex", dim=3, dtype="complex")
            time.sleep(0.3)
            assert len(Remote(server, "real", dim=3).push(rows)["residual"]) == 2
            assert not waiting.done()
            gate.touch()
            assert len(waiting.result().push(1j * rows, dtype="complex128")["residual"]) == 2
        finally:
            server.__exit__()


def test_no_kernel_is_left_to_compile_once_the_server_is_ready():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (run.stdout.strip(), run.returncode) == ("[]", 0), run.stderr
