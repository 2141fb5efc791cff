"""How often `find_laws` recovers a pipe network whole, how fast, and how well faults mend.

Run with `python -m benchmarks.laws [NETWORKS]`.
"""

import sys
import time

import numpy as np

from benchmarks.harness import print_table, public_data
from minortrack import MinorTracker, Monitor, RunningCovariance
from minortrack.applications import find_laws, law_coverage
from tests.core.applications.networks import is_recovered, metered_network, pipe_network, true_flows

CONDITIONS = {
    "2% noise": {},
    "5% noise": {"noise": 0.05},
    "10% noise": {"noise": 0.1},
    "Noise from 0.6% to 6%": {"unequal": 10},
    "Flows up to 10 times apart": {"sizes": 10},
    "Flows up to 30 times apart": {"sizes": 30},
    "100 rows": {"n": 100},
    "Slow flows (autocorrelation 0.99)": {"inertia": 0.99},
    "A common demand, 5 times each flow's own swing": {"demand": 5},
}


def recovery(n_networks):
    for name, options in CONDITIONS.items():
        n_whole = 0
        for seed in range(n_networks):
            balances, X = metered_network(5 + seed % 21, seed, **options)
            n_whole += is_recovered(find_laws(RunningCovariance().fit(X)), balances)
        yield name, f"{n_whole} of {n_networks}"


def correction():
    """Each meter that the laws can isolate is biased in turn, for the last 1,000 of 2,000 rows."""
    errors = {"The flow's deviation": [], "The meter's noise": []}
    n_harmed = dict.fromkeys(errors, 0)
    for n_junctions in 5, 10, 15:
        rng = np.random.default_rng(n_junctions)
        flows = true_flows(pipe_network(n_junctions, rng), rng, n=4000)
        spread = flows.std(axis=0)
        X = rng.normal(flows, 0.02 * spread)
        monitor = Monitor(warmup=2000).fit(X[:2000])
        groups = law_coverage(find_laws(monitor.baseline_)).indistinguishable
        alike = [int(name[1:]) for group in groups for name in group]
        for j in np.delete(np.arange(len(spread)), alike):
            for unit, deviation in zip(errors, spread[j] * np.array([1, 0.02]), strict=True):
                rows = X[2000:].copy()
                rows[1000:, j] += 3 * deviation
                mended = monitor.reconcile(rows)
                errors[unit].append(abs((mended - flows[2000:])[1000:, j].mean()) / deviation)
                n_harmed[unit] += np.delete(mended != rows, j, axis=1).any()
    for unit, left in errors.items():
        within = f"{np.sum(np.array(left) <= 0.1)} of {len(left)}"
        yield unit, f"{np.median(left):.3f}", f"{max(left):.3f}", within, n_harmed[unit]


def cpu_time(X):
    model = RunningCovariance().fit(X)
    started = time.process_time()
    find_laws(model)
    return f"{time.process_time() - started:.2f} s"


def speed():
    rng = np.random.default_rng(0)
    for n_junctions in 6, 45, 116:
        X = metered_network(n_junctions, seed=0)[1]
        mixed = rng.normal(rng.normal(size=(2000, 10)) @ rng.normal(size=(10, X.shape[1])), 0.06)
        yield X.shape[1], cpu_time(X), cpu_time(mixed)


def tennessee_eastman():
    tracker = MinorTracker().fit(np.loadtxt(public_data("tep") / "d00.dat").T)
    return [[law] for law in find_laws(tracker, [f"x{j}" for j in range(1, 53)])]


if __name__ == "__main__":
    n_networks = int(sys.argv[1]) if len(sys.argv) > 1 else 21
    title = "Pipe networks of 5 to 25 junctions: 2,000 rows at 2% noise, unless stated"
    print_table(title, ["Condition", "Recovered whole"], recovery(n_networks))
    header = ["A bias of 3 times", "Median left", "Most", "Within 0.1", "Another meter changed"]
    print_table("Reconciling, in units of that deviation", header, correction())
    print_table("CPU time", ["Channels", "A pipe network", "10 causes in every channel"], speed())
    print_table("Tennessee Eastman's training run", ["Law"], tennessee_eastman())
