"""Random pipe networks, and ways to check laws that use nothing of the product."""

import re

import numpy as np
import scipy.linalg
import scipy.signal


def pipe_network(n_junctions, rng):
    """A row for each junction: 1 for a pipe into it, and -1 for one out. Node 0 is the outside."""
    while True:
        pipes = [(node, rng.integers(node)) for node in range(1, n_junctions + 1)]
        while len(pipes) < 2.2 * n_junctions:
            emptiest = np.argmin(np.bincount(np.ravel(pipes)) + 2 * rng.random(n_junctions + 1))
            pipes.append((emptiest, rng.choice(np.delete(np.arange(n_junctions + 1), emptiest))))
        ends = np.eye(n_junctions + 1)[rng.permutation(pipes)]
        balances = (ends[:, 0] - ends[:, 1]).T[1:]
        if (np.abs(scipy.linalg.null_space(balances)).max(axis=1) > 1e-9).all():  # all pipes flow
            return balances


def true_flows(balances, rng, n=2000, sizes=1, inertia=0, demand=0):
    """Flows round the network's loops, which differ in size by up to a factor of `sizes`."""
    loops = scipy.linalg.null_space(balances)
    k = loops.shape[1]
    chords = scipy.linalg.qr(loops.T * rng.uniform(0.1, 1, len(loops)), pivoting=True)[2][:k]
    loops = loops @ np.linalg.inv(loops[chords]) * sizes ** rng.random(k)
    swings = scipy.signal.lfilter(
        [np.sqrt(1 - inertia**2)], [1, -inertia], rng.normal(size=(n, k)), axis=0
    )
    swings += demand * np.sin(np.arange(n) / 30)[:, None] * rng.uniform(0.5, 1.5, k)
    return (swings + rng.uniform(5, 15, k)) @ loops.T


def metered_network(n_junctions, seed, noise=0.02, unequal=1, **options):
    """The balances, and readings whose noise is a share of each flow's deviation."""
    rng = np.random.default_rng(seed)
    balances = pipe_network(n_junctions, rng)
    flows = true_flows(balances, rng, **options)
    noises = noise * flows.std(axis=0) * unequal ** rng.uniform(-0.5, 0.5, flows.shape[1])
    return balances, rng.normal(flows, noises)


def is_recovered(laws, balances):
    """Whether the laws are exactly the true balances, in no more terms than the junctions have."""
    found = np.array([law.coefficients for law in laws])
    return bool(
        len(laws) == len(balances) == np.linalg.matrix_rank(found)
        and np.abs(found @ scipy.linalg.null_space(balances)).max() < 1e-9
        and np.count_nonzero(found) <= np.count_nonzero(balances)
    )


def misfit_of(equation, names, X):
    """Evaluate printed text on the rows: its sides' RMS difference, and the ± that it states."""
    text, _, bound = equation.replace("−", "-").replace("·", "*").partition(" ± ")
    columns = dict(zip(names, X.T, strict=True))
    left, right = (eval(side, {}, columns) for side in re.split(" [=≈] ", text))
    return np.sqrt(np.mean(np.abs(left - right) ** 2)), float(bound or 0)
