"""The time to recover 90% of a planted dictionary, beside peers that are tuned to the task.

Each peer gets the best of its settings on a few problems, and is then timed on others of the
same kind. minortrack runs with its defaults.
"""

import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.dictionary_peers import minortrack_stream, peers
from benchmarks.dictionary_signals import planted_signals, random_atoms, recovered
from benchmarks.harness import print_table

# (n, atoms, sparsity), problems to tune on, problems to time, and the seconds allowed for each
CASES = [((20, 50, 3), 3, 9, 1.5), ((64, 256, 8), 1, 5, 1.5)]


def problem(size, seed):
    n, n_atoms, sparsity = size
    rng = np.random.default_rng(seed)
    truth = random_atoms(rng, n_atoms, n)
    return truth, planted_signals(rng, truth, 600 * n_atoms, sparsity), sparsity


def seconds_to_recover(learner, settings, task, limit):
    """Only the learner's own CPU time counts, not the checks on it."""
    truth, X, sparsity = task
    steps, spent = learner(X, len(truth), sparsity, **settings), 0.0
    while spent < limit:
        started = time.process_time()
        atoms = next(steps)
        spent += time.process_time() - started
        if recovered(truth, atoms) >= 0.9:
            return spent
    return np.inf


def tune(candidates, tasks, limit):
    """The learner and settings that are fastest in total, or None if none finishes in time."""
    best, budget = None, limit * len(tasks)
    for candidate in candidates:
        total = 0.0
        for task in tasks:
            total += seconds_to_recover(*candidate, task, min(limit, budget - total))
        if total < budget:
            best, budget = candidate, total
    return best


def rows(size, n_practice, n_timed, limit):
    problems = [problem(size, seed) for seed in range(1, n_practice + n_timed + 1)]
    practice, tasks = problems[:n_practice], problems[n_practice:]

    def median_seconds(candidate):
        return np.median([seconds_to_recover(*candidate, task, limit) for task in tasks])

    seconds_to_recover(minortrack_stream, {}, practice[0], limit)  # compiles
    ours = median_seconds((minortrack_stream, {}))
    yield ["minortrack", f"{1000 * ours:.1f}", "", "defaults"]
    for name, candidates in peers().items():
        best = candidates and tune(candidates, practice, limit)
        seconds = median_seconds(best) if best else np.inf
        if candidates is None:
            yield [name, "not installed", "", ""]
        elif seconds == np.inf:
            yield [name, f"over {1000 * limit:.0f}", f"over {limit / ours:.0f}x", ""]
        else:
            settings = ", ".join(f"{key}={value}" for key, value in best[1].items())
            yield [name, f"{1000 * seconds:.1f}", f"{seconds / ours:.1f}x", settings]


def main():
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for size, n_practice, n_timed, limit in CASES:
            print_table(
                f"Time to recover 90% of the atoms at 20 dB, (n, atoms, sparsity) = {size}, "
                f"median of {n_timed} problems",
                ["Learner", "Milliseconds", "Ratio", "Settings"],
                rows(size, n_practice, n_timed, limit),
            )


if __name__ == "__main__":
    main()
