"""The times that the server estimates before it takes on work, beside the times that it takes."""

from functools import partial

import numpy as np

from benchmarks.harness import best_seconds, print_table
from minortrack import MinorTracker, applications
from minortrack_app.pipeline import cost, reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import Settings
from minortrack_app.streams import limits
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage.entry import Entry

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


def seconds(work):
    return best_seconds({"work": work}, rounds=3)["work"]


def frames():
    for fields in CONFIGS.values():
        config = limits.accept(StreamConfig(**{"missing": "impute"} | fields), SETTINGS)
        state, budget = trained(config), limits.budget_for(config, SETTINGS)
        for missing in (0, 0.5):
            n_samples = int(10 / budget.seconds_for(noise(config, 100, missing))) + 1
            rows = noise(config, n_samples, missing)
            yield seconds(partial(feed, state, rows)) / budget.seconds_for(rows)


def ends_of_warmups():
    for dim, warmup, lags in [(2, 50_000, 0), (4, 4000, 31), (200, 2000, 0)]:
        monitor = {"warmup": warmup, "lags": lags}
        config = limits.accept(StreamConfig(dim=dim, monitor=monitor), SETTINGS)
        rows, states = noise(config, warmup + lags + 10), []
        for _ in range(4):
            states.append(StreamState(config, SETTINGS))
            feed(states[-1], rows[: warmup - 10])
        ends = map(partial(feed, rows=rows[warmup - 10 :]), states)
        yield seconds(partial(next, ends)) / cost.warmup(config).seconds


def direction_searches():
    for n_sensors, width, n_sources in [(16, 8, 1), (64, 4, 20), (100, 2, 3)]:
        config = StreamConfig(dim=n_sensors, dtype="complex")
        tracker = MinorTracker().fit(noise(config, 4 * n_sensors))
        positions = np.random.default_rng(0).uniform(0, width, (n_sensors, 3))
        search = partial(applications.music, tracker, positions, n_sources)
        work = cost.direction_search(n_sensors, search().spectrum.size, n_sensors, n_sources)
        yield seconds(search) / work.seconds


def law_searches():
    rng = np.random.default_rng(0)
    for dim, n_causes in [(8, 4), (64, 10)]:
        signal = rng.normal(size=(1000, n_causes)) @ rng.normal(size=(n_causes, dim))
        search = partial(applications.find_laws, MinorTracker().fit(rng.normal(signal, 0.05)))
        yield seconds(search) / cost.law_search(StreamConfig(dim=dim)).seconds


def reconciling():
    config = limits.accept(StreamConfig(dim=48, monitor={}), SETTINGS)
    for missing in (0, 0.5):
        pipeline, rows = trained(config).pipeline, noise(config, 500, missing) ** 5
        work = cost.reconciling(config, len(rows), np.isnan(rows).sum())
        yield seconds(partial(reports.reconciled, pipeline, rows)) / work.seconds


def main():
    kinds = (frames, ends_of_warmups, direction_searches, law_searches, reconciling)
    ratios = {kind.__name__.replace("_", " "): [*kind()] for kind in kinds}
    rows = [(work, len(r), f"{min(r):.2f}", f"{max(r):.2f}") for work, r in ratios.items()]
    print_table("Time taken, over time estimated", ["Work", "Cases", "Least", "Most"], rows)
    if max(map(max, ratios.values())) >= 3 or min(ratios["frames"]) <= 1 / 20:
        raise SystemExit("An estimate is too far off: see pipeline/cost.py")


if __name__ == "__main__":
    main()
