"""The monitor on seven labelled plants and on bearings, beside four common detectors.

A plant's training rows are the warm-up. There is no point adjustment: an event that began in
normal running is false, and catches nothing.
"""

from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, public_data
from benchmarks.monitor_peers import RATE, ClassicPCA
from minortrack import Monitor
from minortrack.embedding import embed

RECOVERY = 20  # rows after a fault that do not count as normal
INEXACT = 2  # rows by which a label may be late
FIGURES = ["Normal rows flagged", "False events per 10,000", "Faults caught", "AP"]
BEARING_RATE, BEARING_WINDOW = 48_000, 32


def read_plants(folder):
    """For each plant, its series as (training rows, test rows, the test rows' labels)."""
    plants = defaultdict(list)
    for path in sorted(folder.glob("*.parquet")):
        frame = pq.read_table(path).to_pandas().drop(columns="time", errors="ignore")
        is_training, labels = frame.pop("is_training").to_numpy(), frame.pop("label").to_numpy()
        X = frame.to_numpy(float)
        plants[path.stem.split("-")[0]].append(
            (X[is_training], X[~is_training], labels[~is_training])
        )
    return plants


def monitor(train, test, **options):
    """Scores, flags, and each event's first row and end, counted from the first test row."""
    options = {"warmup": len(train), "missing": "impute"} | options
    out = Monitor(**options).fit(train).update(test)
    ends = len(train) + len(test)
    spans = [(e.start, e.end or ends) for e in out.events if e.signal == "alarm"]
    return out.score, out.alarm, np.maximum(np.reshape(spans, (-1, 2)) - len(train), 0)


def peer(fit):
    """A detector on standardised rows, with its limit from the training rows' own scores.

    Flags that are under RECOVERY rows apart make one event.
    """

    def run(train, test):
        is_varying = np.nanstd(train, axis=0) > 1e-9 * np.abs(np.nanmean(train, axis=0))
        train, test = train[:, is_varying], test[:, is_varying]
        mean, scale = np.nanmean(train, axis=0), np.nanstd(train, axis=0)
        own, scores = fit(*(np.nan_to_num((X - mean) / scale) for X in (train, test)))
        flags = scores > np.quantile(own, 1 - RATE)
        raised = np.flatnonzero(flags)
        runs = np.split(raised, np.flatnonzero(np.diff(raised) > RECOVERY) + 1)
        return scores, flags, [(run[0], run[-1] + 1) for run in runs if len(run)]

    return run


def pca(train, test):
    model = ClassicPCA(train)
    return [model.contributions(X).sum(axis=1) for X in (train, test)]


def mahalanobis(train, test):
    precision = np.linalg.pinv(np.cov(train.T), hermitian=True)
    return [(X @ precision * X).sum(axis=1) for X in (train, test)]


def neighbours(train, test):
    model = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(train)
    return [model.kneighbors(X)[0].mean(axis=1) for X in (None, test)]


def forest(train, test):
    model = IsolationForest(random_state=0).fit(train)
    return [-model.score_samples(X) for X in (train, test)]


PEERS = {
    "PCA SPE": pca,
    "Mahalanobis distance": mahalanobis,
    "5 nearest neighbours": neighbours,
    "Isolation forest": forest,
}


def figures(series, run):
    """One plant's FIGURES."""
    n_normal = n_flagged = n_false = n_faults = n_caught = 0
    precisions = []
    for train, test, labels in series:
        scores, flags, events = run(train, test)
        is_faulty = labels > 0
        is_recovering = np.convolve(is_faulty, np.ones(RECOVERY + 1))[: len(labels)] > 0
        is_normal, caught = (labels == 0) & ~is_recovering, set()
        for start, end in events:
            if is_normal[start : start + INEXACT + 1].all():
                n_false += 1
            else:
                caught.update(labels[start:end][(is_faulty & flags)[start:end]])
        n_normal, n_flagged = n_normal + is_normal.sum(), n_flagged + flags[is_normal].sum()
        n_faults, n_caught = n_faults + len(set(labels[is_faulty])), n_caught + len(caught)
        precisions.append(average_precision_score(is_faulty[labels >= 0], scores[labels >= 0]))
    return n_flagged / n_normal, 1e4 * n_false / n_normal, n_caught / n_faults, np.mean(precisions)


def cells(flagged, false, caught, precision):
    return f"{flagged:.1%}", f"{false:.1f}", f"{caught:.0%}", f"{precision:.3f}"


def by_plant(title, plants, run):
    rows = {name: figures(series, run) for name, series in plants.items()}
    table = [[name, *cells(*row)] for name, row in rows.items()]
    print_table(
        title, ["Plant", *FIGURES], [*table, ["Mean", *cells(*np.mean([*rows.values()], 0))]]
    )


def bearing_flags(recordings):
    """The share of the first 200 windows that are flagged, after half of the normal run."""
    normal = recordings["normal"].astype(float)
    first, later = np.array_split(normal, 2)
    signals = {name: recordings[name] for name in recordings if name != "normal"}
    seconds = np.arange(len(later)) / BEARING_RATE
    for hertz in (200, 1000, 5000):
        tone = np.sqrt(2) * normal.std() * np.sin(2 * np.pi * hertz * seconds)
        signals[f"tone at {hertz} Hz"] = later + tone

    def windows(signal):
        return embed(signal[:, np.newaxis].astype(float), BEARING_WINDOW, BEARING_WINDOW)

    shares = {
        name: monitor(windows(first), windows(x)[:200])[1].mean() for name, x in signals.items()
    }
    return shares | {"normal, all of it": monitor(windows(first), windows(later))[1].mean()}


def main():
    plants = read_plants(public_data("plants"))
    with threadpool_limits(1):
        by_plant("The monitor", plants, monitor)
        rows = []
        for name, run in {"Monitor": monitor, **{k: peer(fit) for k, fit in PEERS.items()}}.items():
            each = np.array([figures(series, run) for series in plants.values()])
            rows.append([name, f"{each[:, 0].max():.1%}", *cells(*each.mean(axis=0))])
        print_table("Means over the plants", ["Method", "Worst plant's flags", *FIGURES], rows)
        title = "The monitor with the default warm-up of 500 rows"
        by_plant(title, plants, lambda train, test: monitor(train, test, warmup=500))
        with np.load(public_data("bearings.npz")) as recordings:
            shares = bearing_flags(recordings)
        print_table("Bearings", list(shares), [[f"{share:.0%}" for share in shares.values()]])


if __name__ == "__main__":
    main()
