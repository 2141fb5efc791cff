"""The cost model against measured memory and CPU time."""

import time
import timeit
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

from minortrack import MinorTracker, applications
from minortrack_app.api.responses import JsonResponse
from minortrack_app.pipeline import cost, reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.warmup import compile_kernels
from minortrack_app.settings import Settings
from minortrack_app.streams import limits
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import snapshot
from minortrack_app.streams.storage.entry import Entry
from minortrack_client import wire

SETTINGS = Settings(max_alarm_events=50)
CONFIGS = {
    "one channel": {"dim": 1},
    "window": {"dim": 2, "window": 24, "hop": 3},
    "wide": {"dim": 192},
    "complex": {"dim": 64, "dtype": "complex"},
    "signal": {"dim": 2000, "subspace": "signal", "missing": "error"},
    "many atoms": {"dim": 16, "dictionary": {"n_atoms": 512, "sparsity": 8}},
    "many components": {"dim": 64, "tracker": {"n_components": 32}},
    "monitor": {"dim": 4, "monitor": {"warmup": 300}},
    "short memory": {"dim": 2, "monitor": {"warmup": 100, "memory": 40}},
    "wide monitor": {"dim": 96, "monitor": {"warmup": 600}},
    "lags": {"dim": 4, "monitor": {"warmup": 3000, "lags": 15}},
}


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    compile_kernels()


@pytest.fixture(params=CONFIGS.values(), ids=CONFIGS)
def config(request):
    return limits.accept(StreamConfig(**{"missing": "impute"} | request.param), SETTINGS)


def noise(config, n_samples, missing=0.0):
    rng = np.random.default_rng(n_samples)
    rows = rng.normal(size=(n_samples, config.dim))
    rows = rows + 1j * rng.normal(size=rows.shape) if config.is_complex else rows
    rows[rng.random(rows.shape) < missing * (config.missing == "impute")] = np.nan
    return rows


def feed(state, rows):
    return state.apply(Entry("samples", 1.0, rows)).output


def warmup_samples(config):
    return config.monitor["warmup"] + config.monitor["lags"] if config.monitor else 0


def trained(config):
    state = StreamState(config, SETTINGS)
    feed(state, noise(config, warmup_samples(config) + (3 * config.width + 600) * config.hop))
    return state


@contextmanager
def at_most(size):
    """Asserts that the block never has more than this many bytes allocated."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= size
    finally:
        tracemalloc.stop()


def cpu_seconds(work, tries=3):
    """The least of some tries. Collecting the suite's garbage is no part of the work."""
    return min(timeit.repeat(work, timer=time.thread_time, repeat=tries, number=1))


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


@pytest.mark.parametrize("missing", [0, 0.5])
def test_a_frames_time_is_known_to_within_a_small_factor(config, missing):
    state, budget = trained(config), limits.budget_for(config, SETTINGS)
    n_samples = int(0.1 / budget.seconds_for(noise(config, 100, missing)) * 100) + 1
    rows = noise(config, n_samples, missing)
    ratio = cpu_seconds(lambda: feed(state, rows)) / budget.seconds_for(rows)
    assert 1 / 20 < ratio < 3


@pytest.mark.parametrize(("dim", "warmup", "lags"), [(2, 50_000, 0), (4, 4000, 31), (200, 2000, 0)])
def test_the_end_of_a_warm_up_takes_no_longer_than_estimated(dim, warmup, lags):
    config = limits.accept(
        StreamConfig(dim=dim, monitor={"warmup": warmup, "lags": lags}), SETTINGS
    )
    state, rows = StreamState(config, SETTINGS), noise(config, warmup + lags + 10)
    feed(state, rows[: warmup - 10])
    seconds = cpu_seconds(lambda: feed(state, rows[warmup - 10 :]), tries=1)
    assert state.pipeline.monitor.is_ready_
    assert seconds < 3 * cost.warmup(config).seconds


@pytest.mark.parametrize(
    ("n_sensors", "width", "n_sources"), [(16, 8, 1), (64, 4, 20), (100, 2, 3)]
)
def test_a_direction_search_takes_no_more_than_estimated(n_sensors, width, n_sources):
    config = StreamConfig(dim=n_sensors, dtype="complex")
    tracker = MinorTracker().fit(noise(config, 4 * n_sensors))
    positions = np.random.default_rng(0).uniform(0, width, (n_sensors, 3))
    found = applications.music(tracker, positions, n_sources)
    work = cost.direction_search(n_sensors, found.spectrum.size, n_sensors, n_sources)

    def search():
        JsonResponse(applications.music(tracker, positions, n_sources)._asdict())

    with at_most(work.memory):
        search()
    assert cpu_seconds(search, tries=2) < 3 * work.seconds


@pytest.mark.parametrize(("dim", "n_causes"), [(8, 4), (64, 10)])
def test_a_law_search_takes_no_more_than_estimated(dim, n_causes):
    config, rng = StreamConfig(dim=dim), np.random.default_rng(0)
    rows = rng.normal(rng.normal(size=(1000, n_causes)) @ rng.normal(size=(n_causes, dim)), 0.05)
    tracker, work = MinorTracker().fit(rows), cost.law_search(config)
    assert cpu_seconds(lambda: applications.find_laws(tracker)) < 3 * work.seconds
    with at_most(work.memory):
        applications.find_laws(tracker)


@pytest.mark.parametrize("missing", [0, 0.5])
def test_reconciling_takes_no_more_than_estimated(missing):
    config = limits.accept(StreamConfig(dim=48, monitor={}), SETTINGS)
    pipeline, rows = trained(config).pipeline, noise(config, 500, missing) ** 5
    work = cost.reconciling(config, len(rows), np.isnan(rows).sum())
    assert cpu_seconds(lambda: reports.reconciled(pipeline, rows)) < 3 * work.seconds
    with at_most(work.memory):
        JsonResponse(reports.reconciled(pipeline, rows))


@pytest.mark.parametrize("row", ["1", "[1]", "null", "0.12345678901234567"])
def test_decoding_text_stays_within_its_memory(row):
    frame = "[" + ",".join([row] * (2**21 // (len(row) + 1))) + "]"
    with at_most(cost.decoding_bytes(frame)):
        wire.decode_text(frame, 1)
