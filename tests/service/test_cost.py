"""The cost model against measured memory. `benchmarks/cost.py` measures its times."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

from benchmarks.cost import CONFIGS, SETTINGS, feed, noise, trained, warmup_samples
from minortrack import MinorTracker, applications
from minortrack_app.api.responses import JsonResponse
from minortrack_app.pipeline import cost, reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.warmup import compile_kernels
from minortrack_app.streams import limits
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import snapshot
from minortrack_client import wire


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    compile_kernels()


@pytest.fixture(params=CONFIGS.values(), ids=CONFIGS)
def config(request):
    return limits.accept(StreamConfig(**{"missing": "impute"} | request.param), SETTINGS)


@contextmanager
def at_most(size):
    """Asserts that the block never has more than this many bytes allocated."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= size
    finally:
        tracemalloc.stop()


def test_a_stream_stays_within_its_memory_from_warm_up_to_checkpoint(config):
    budget = limits.budget_for(config, SETTINGS)
    frames = [
        noise(config, 50, missing=0.02 * (n % 2)) for n in range(warmup_samples(config) // 50 + 30)
    ]
    with at_most(budget.memory + budget.warmup.memory + 50 * budget.sample.memory):
        state = StreamState(config, SETTINGS)
        for rows in frames:
            feed(state, rows)
        assert tracemalloc.get_traced_memory()[0] <= budget.memory
    job = max(budget.job_memory, limits.SMALL_BYTES)
    with at_most(job):
        saved = snapshot.dump(state)
    assert (budget.saved - budget.recordings) / 4 - 2**18 <= len(saved) <= budget.saved
    with at_most(budget.memory + job - 2 * len(saved)):
        snapshot.load(saved, SETTINGS)


def test_a_frame_and_its_reply_stay_within_their_memory(config):
    state, budget = trained(config), limits.budget_for(config, SETTINGS)
    n_samples = int(min(8e6 / budget.sample.memory, 0.2 / budget.sample.seconds))
    rows = noise(config, n_samples)
    with at_most(cost.learning(config, n_samples).memory + budget.step.memory + budget.memory):
        JsonResponse(feed(state, rows.copy()).values).body.decode().encode()
    if config.dictionary is None:
        return
    with at_most(cost.encoding(config, 500).memory + 2**16):
        JsonResponse(reports.codes(state.pipeline, rows[:500]))


@pytest.mark.parametrize(
    ("n_sensors", "width", "n_sources"), [(16, 8, 1), (64, 4, 20), (100, 2, 3)]
)
def test_a_direction_search_stays_within_its_memory(n_sensors, width, n_sources):
    config = StreamConfig(dim=n_sensors, dtype="complex")
    tracker = MinorTracker().fit(noise(config, 4 * n_sensors))
    positions = np.random.default_rng(0).uniform(0, width, (n_sensors, 3))
    found = applications.music(tracker, positions, n_sources)
    work = cost.direction_search(n_sensors, found.spectrum.size, n_sensors, n_sources)
    with at_most(work.memory):
        JsonResponse(applications.music(tracker, positions, n_sources)._asdict())


@pytest.mark.parametrize(("dim", "n_causes"), [(8, 4), (64, 10)])
def test_a_law_search_stays_within_its_memory(dim, n_causes):
    config, rng = StreamConfig(dim=dim), np.random.default_rng(0)
    rows = rng.normal(rng.normal(size=(1000, n_causes)) @ rng.normal(size=(n_causes, dim)), 0.05)
    tracker, work = MinorTracker().fit(rows), cost.law_search(config)
    with at_most(work.memory):
        applications.find_laws(tracker)


@pytest.mark.parametrize("missing", [0, 0.5])
def test_reconciling_stays_within_its_memory(missing):
    config = limits.accept(StreamConfig(dim=48, monitor={}), SETTINGS)
    pipeline, rows = trained(config).pipeline, noise(config, 500, missing) ** 5
    work = cost.reconciling(config, len(rows), np.isnan(rows).sum())
    with at_most(work.memory):
        JsonResponse(reports.reconciled(pipeline, rows))


@pytest.mark.parametrize("row", ["1", "[1]", "null", "0.12345678901234567"])
def test_decoding_text_stays_within_its_memory(row):
    frame = "[" + ",".join([row] * (2**21 // (len(row) + 1))) + "]"
    with at_most(cost.decoding_bytes(frame)):
        wire.decode_text(frame, 1)
