"""How often `find_laws` recovers a pipe network whole, and how long it takes.

Run with `python -m benchmarks.laws [NETWORKS]`.
"""

import sys
from functools import partial

import numpy as np

from benchmarks.harness import best_seconds, print_table, public_data
from minortrack import MinorTracker, RunningCovariance
from minortrack.applications import find_laws
from tests.core.applications.networks import is_recovered, metered_network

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


def speed():
    rng = np.random.default_rng(0)
    for n_junctions in 6, 45, 116:
        X = metered_network(n_junctions, seed=0)[1]
        mixed = rng.normal(rng.normal(size=(2000, 10)) @ rng.normal(size=(10, X.shape[1])), 0.06)
        models = {"network": RunningCovariance().fit(X), "mixed": RunningCovariance().fit(mixed)}
        seconds = best_seconds({key: partial(find_laws, models[key]) for key in models}, rounds=1)
        yield X.shape[1], *(f"{each:.2f} s" for each in seconds.values())


def tennessee_eastman():
    tracker = MinorTracker().fit(np.loadtxt(public_data("tep") / "d00.dat").T)
    return [[law] for law in find_laws(tracker, [f"x{j}" for j in range(1, 53)])]


if __name__ == "__main__":
    n_networks = int(sys.argv[1]) if len(sys.argv) > 1 else 21
    title = "Pipe networks of 5 to 25 junctions: 2,000 rows at 2% noise, unless stated"
    print_table(title, ["Condition", "Recovered whole"], recovery(n_networks))
    print_table("Time", ["Channels", "A pipe network", "10 causes in every channel"], speed())
    print_table("Tennessee Eastman's training run", ["Law"], tennessee_eastman())
