"""The monitor's speed beside process-improve's AdaptivePCA, on the same samples and one thread."""

import copy

import numpy as np

from benchmarks.harness import best_seconds, print_table, rate
from benchmarks.monitor_peers import (
    NO_PEER,
    SAME_MEMORY,
    AdaptivePCA,
    adaptive_pca,
    gaussian_stream,
)
from minortrack.embedding import embed
from minortrack.monitor import Monitor

N_BATCH, N_SINGLE, N_PEER = 16384, 2048, 128


def compare(n, lags=0, dtype=float, condition="normal"):
    """One row of the table. Each timed run continues from the same warmed-up model."""
    warmup = max(500, 10 * n * (lags + 1))
    X = gaussian_stream(n, warmup + N_BATCH, seed=n, dtype=dtype)
    train, stream = X[:warmup], X[warmup:]
    if condition == "in alarm":
        stream[:, 0] += 10 * train[:, 0].std()
    if condition == "one missing":
        stream[:, 0] = np.nan
    options = {"missing": "impute"} if condition == "one missing" else {}
    monitor = Monitor(warmup=warmup, lags=lags, **options).fit(train)

    def one_by_one(model, rows):
        for row in rows:
            model.update(row)

    contenders = {
        "warm-up": lambda: Monitor(warmup=warmup, lags=lags).fit(train),
        "batch": lambda: monitor.set_state(state).update(stream),
        "single": lambda: one_by_one(monitor.set_state(state), stream[:N_SINGLE]),
    }
    state = monitor.get_state()
    if AdaptivePCA and dtype is float:
        vectors = embed(X[: warmup + N_PEER], lags + 1)
        peer = adaptive_pca(vectors[:-N_PEER], n // 2, SAME_MEMORY)
        copies = [copy.deepcopy(peer) for _ in range(6)]
        contenders["peer"] = lambda: one_by_one(copies.pop(), vectors[-N_PEER:])
    seconds = best_seconds(contenders, rounds=5)

    ours = N_BATCH / seconds["batch"], N_SINGLE / seconds["single"]
    theirs = ["", "", ""]
    if "peer" in seconds:
        peer_rate = N_PEER / seconds["peer"]
        theirs = [rate(peer_rate), *(f"{each / peer_rate:.0f}x" for each in ours)]
    stream_name = f"{'complex' if dtype is complex else 'real'}, {condition}"
    return [n, lags, stream_name, *map(rate, ours), *theirs, f"{seconds['warm-up'] * 1e3:.0f} ms"]


def main():
    if AdaptivePCA is None:
        print(NO_PEER)
    cases = [
        *((n,) for n in (4, 16, 52, 256)),
        (8, 4),
        (16, 0, complex),
        (16, 0, float, "in alarm"),
        (16, 0, float, "one missing"),
    ]
    header = ["n", "lags", "Stream", "Batch", "One row a call", "AdaptivePCA"]
    header += ["Batch ratio", "One-row ratio", "Whole warm-up"]
    print_table("Monitor, samples a second", header, (compare(*case) for case in cases))


if __name__ == "__main__":
    main()
