"""The monitor's accuracy, beside classic PCA and process-improve's AdaptivePCA."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, public_data
from benchmarks.monitor_peers import (
    DEFAULTS,
    NO_PEER,
    AdaptivePCA,
    ClassicPCA,
    all_flags,
    gaussian_stream,
    pooled,
)
from minortrack.monitor import Monitor

TEP_ONSET = 160
TEP_COMPONENTS = 11  # as Russell, Chiang & Braatz (2000) keep
SKAB_WARMUP, SKAB_LAGS = 400, 4


def percent(flags):
    return f"{np.mean(flags):.1%}"


def read_tep(folder):
    """The training run, the fault-free test run, and the 21 runs with faults."""
    normal, *faulty = (np.loadtxt(folder / f"d{k:02}_te.dat") for k in range(22))
    return np.loadtxt(folder / "d00.dat").T, normal, faulty


def read_skab(path):
    """The 8 channels, and the labels if there are any."""
    with path.open() as lines:
        n_columns = len(next(lines).split(";"))
        table = np.loadtxt(lines, delimiter=";", usecols=range(1, n_columns))
    return table[:, :8], table[:, 8:9].any(axis=1)


def tennessee_eastman(train, normal, faulty):
    def flags(train, test, **options):
        return all_flags(train, test, n_components=TEP_COMPONENTS, **options)

    false, found = flags(train, normal), pooled(flags(train, run) for run in faulty)
    pca, tuned = ClassicPCA(train, TEP_COMPONENTS), "PCA SPE, its limit set on d00_te"
    pca.spe_limit = np.quantile(pca.contributions(normal).sum(axis=1), 0.991)
    false[tuned], *found[tuned] = (pca.flags(run)["PCA SPE"] for run in (normal, *faulty))
    rows = [
        [name, percent(false[name]), percent(runs[:, :TEP_ONSET]), percent(runs[:, TEP_ONSET:])]
        for name, runs in zip(found, map(np.array, found.values()), strict=True)
    ]
    header = ["Method", "False alarms", "Before the faults begin", "Detected"]
    print_table("Tennessee Eastman, trained on d00", header, rows)

    rows = []
    for first in (0, 230, 460):
        other = normal[first : first + len(train)]
        false = flags(other, train, variants=())
        found = pooled(flags(other, run, variants=()) for run in faulty)
        cells = [
            f"{percent(false[k])} / {percent(np.array(found[k])[:, TEP_ONSET:])}" for k in found
        ]
        rows.append([f"{first} to {first + len(train) - 1}", *cells])
    title = "The same, trained on rows of d00_te: false alarms on d00 / detected"
    print_table(title, ["Rows", *found], rows)

    rows = []
    for smoothing in (1, 8, 30, 100):
        false, *found = (
            Monitor(smoothing=smoothing).fit(train).update(run).off_baseline
            for run in (normal, *faulty)
        )
        found = np.array(found)
        rows.append([smoothing, *map(percent, (false, found[:, :TEP_ONSET], found[:, TEP_ONSET:]))])
    print_table("off_baseline, by smoothing", ["smoothing", *header[1:]], rows)


def skab(folder):
    def flags(X, **options):
        return all_flags(X[:SKAB_WARMUP], X[SKAB_WARMUP:], lags=SKAB_LAGS, **options)

    files = [read_skab(path) for path in sorted(folder.glob("[ov]*/*.csv"))]
    truth = np.concatenate([labels[SKAB_WARMUP:] for _, labels in files])
    fault_free, _ = read_skab(folder / "anomaly-free" / "anomaly-free.csv")
    false = flags(fault_free)
    rows = []
    for name, runs in pooled(flags(X) for X, _ in files).items():
        raised = np.concatenate(runs)
        f1 = 2 * (raised & truth).sum() / (raised.sum() + truth.sum())
        rates = raised[~truth], ~raised[truth], false[name]
        rows.append([name, f"{f1:.3f}", *map(percent, rates)])
    header = ["Method", "F1", "False alarms", "Missed", "Raised on the fault-free run"]
    print_table(f"SKAB, {len(files)} files, warmup={SKAB_WARMUP}, lags={SKAB_LAGS}", header, rows)

    starts = range(0, 8000, 1000)
    rates = [percent(flags(fault_free[k:], variants=())["alarm"]) for k in starts]
    title = "alarm on the fault-free run, by the row at which the warm-up starts"
    print_table(title, list(map(str, starts)), [rates])


def gaussian(title, warmup_for):
    rows = []
    for n in (4, 8, 16, 32, 64):
        warmup = warmup_for(n)
        streams = (gaussian_stream(n, warmup + 3000, seed) for seed in range(20))
        runs = pooled(
            all_flags(
                X[:warmup], X[warmup:], n_components=n // 2, variants=[] if seed else [DEFAULTS]
            )
            for seed, X in enumerate(streams)
        )
        rates = [np.mean(flags, axis=1) for flags in runs.values()]
        rows.append([n, *(f"{each.mean():.2%} ({each.max():.1%})" for each in rates)])
    title = f"Gaussian streams, {title}, 1% asked: mean (worst) of 20 seeds; 1 for AdaptivePCA"
    print_table(title, ["n", *runs], rows)


def sensor_faults(train, normal):
    sensors = np.arange(train.shape[1])
    monitor, pca = Monitor().fit(train), ClassicPCA(train, TEP_COMPONENTS)
    by_sample, by_event, by_pca = [], [], []
    for sensor in sensors:
        for sign in (1, -1):
            bias = sign * 5 * train.std(axis=0) * (sensors == sensor)
            by_sample.append(monitor.diagnose(normal + bias).suspect == sensor)
            by_pca.append(pca.contributions(normal + bias).argmax(axis=1) == sensor)
            biased = np.vstack([normal[:TEP_ONSET], normal[TEP_ONSET : 2 * TEP_ONSET] + bias])
            events = Monitor().fit(train).update(biased).events
            worst = max(events, key=lambda event: event.peak, default=None)
            by_event.append(worst is not None and worst.suspect == sensor)
    rows = [
        ["Monitor, each sample", percent(by_sample)],
        ["Monitor, the highest event", percent(by_event)],
        ["PCA, largest SPE contribution", percent(by_pca)],
    ]
    print_table("A 5σ bias on each Tennessee Eastman sensor", ["Method", "Blamed rightly"], rows)

    runs = pooled(
        all_flags(
            train,
            np.where(sensors == sensor, np.nan, normal),
            n_components=TEP_COMPONENTS,
            variants=[] if sensor % 13 else [DEFAULTS],
        )
        for sensor in sensors
    )
    rows = [[k, len(v), percent(v), percent(np.mean(v, axis=1).max())] for k, v in runs.items()]
    header = ["Method", "Sensors tried", "Mean false alarms", "Worst"]
    print_table("Tennessee Eastman with one sensor missing", header, rows)


def main():
    if AdaptivePCA is None:
        print(NO_PEER)
    train, normal, faulty = read_tep(public_data("tep"))
    with threadpool_limits(1):
        tennessee_eastman(train, normal, faulty)
        skab(public_data("skab"))
        gaussian("warmup=max(2000, 50 n)", lambda n: max(2000, 50 * n))
        gaussian("warmup=500", lambda n: 500)
        sensor_faults(train, normal)


if __name__ == "__main__":
    main()
