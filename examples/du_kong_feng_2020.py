"""Reproduce Du, Kong & Feng (2020): python examples/du_kong_feng_2020.py [FOLDER]

Writes the paper's figures 1 to 8 as two pictures, and prints the tables of docs/paper-du-2020.md.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from minortrack import MinorTracker

EIGENVALUES = np.array([0.2, 0.5, 1, 1.6, 2.5, 3.5, 5, 7])
ILL_CONDITIONED = np.array([1e-9, 1e-6, 1e-4, 1e-2, 0.5, 0.6, 0.8, 1])
R = 4
CHECKPOINTS = np.unique(np.append(np.geomspace(1, 20_000, 120).astype(int), 5000))
AT_5000 = np.searchsorted(CHECKPOINTS, 5000)
TRACKERS = {
    "PAST, gradient": {"method": "past", "solver": "gradient"},
    "WPAST, gradient": {"method": "wpast", "solver": "gradient"},
    "WPAST, direct": {"method": "wpast", "solver": "direct"},
}


def criterion(angle, length, weights):
    """Eq. 2 on C = R⁻¹, for the two minor components turned by `angle` and scaled by `length`."""
    C = np.diag(1 / EIGENVALUES)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    W = length * np.eye(len(C), 2) @ turn
    H = W.T @ C @ W
    return np.trace(C) - 2 * np.trace(H) + np.trace(H @ W.T @ W @ np.diag(weights))


def draw_criterion(path):
    J = np.vectorize(criterion, excluded={2})
    angles, lengths = np.linspace(0, 2 * np.pi, 181), np.linspace(0, 1.5, 31)
    figure = plt.figure(figsize=(10, 7), layout="constrained")
    surface = figure.add_subplot(221, projection="3d", title="1. Over angle and length")
    section = figure.add_subplot(222, title="2. At θ = 90°", xlabel="column length", ylabel="J")
    print("| Criterion at length 1.5 | Least over θ | Greatest |\n|---|---|---|")
    for k, (name, weights) in enumerate({"PAST": [1, 1], "WPAST": [1, 2]}.items()):
        a, s = np.meshgrid(angles[::3], lengths)
        surface.plot_surface(s * np.cos(a), s * np.sin(a), J(a, s, weights), alpha=0.5)
        section.plot(lengths, J(np.pi / 2, lengths, weights), label=name)
        values = J(angles, 1.5, weights)
        axes = figure.add_subplot(2, 2, 3 + k, title=f"{3 + k}. {name}, at length 1.5")
        axes.plot(np.degrees(angles), values, f"C{k}")
        axes.set(xlabel="rotation θ, degrees", ylabel="J", ylim=(0, 50))
        print(f"| {name} | {values.min():.3f} | {values.max():.3f} |")
    section.legend()
    figure.savefig(path, dpi=80)


def simulate(eigenvalues, seed):
    """Gaussian samples, and their true minor components as rows."""
    rng = np.random.default_rng([2020, seed])
    directions = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    return rng.normal(size=(CHECKPOINTS[-1], 8)) * eigenvalues**0.5 @ directions, directions[:R]


def track(X, seed, options):
    """The state matrix W at each checkpoint."""
    tracker = MinorTracker(R, memory=None, random_state=seed, **options)
    return np.array([tracker.partial_fit(B).state_matrix_ for B in np.split(X, CHECKPOINTS[:-1])])


def data_projection(X, seed, steps):
    """The baseline, DPM, at each step size: W ← orthonormal(W - step · x xᵀW / ‖x‖²)."""
    start = np.linalg.qr(np.random.default_rng(seed).normal(size=(8, R)))[0]
    W, history = np.stack([start] * len(steps)), []
    for block in np.split(X, CHECKPOINTS[:-1]):
        for x in block / np.linalg.norm(block, axis=1, keepdims=True):
            W = np.linalg.qr(W - steps[:, None, None] * x[:, None] * (x @ W)[:, None])[0]
        history.append(W)
    return np.swapaxes(history, 0, 1)


def cosines(W, truth):
    """Eq. 28, for each column of W."""
    return np.minimum(abs(np.einsum("...jk,kj->...k", W, truth)) / np.linalg.norm(W, axis=-2), 1)


def compare(eigenvalues, n_seeds=10):
    """Each contender's W and cosines, by seed and checkpoint. DPM gets its best step size."""
    streams = [simulate(eigenvalues, seed) for seed in range(n_seeds)]
    runs = {
        name: [track(X, seed, options) for seed, (X, _) in enumerate(streams)]
        for name, options in TRACKERS.items()
    }
    steps = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.9, 0.99])
    by_step = np.swapaxes([data_projection(X, k, steps) for k, (X, _) in enumerate(streams)], 0, 1)

    def score(run):
        return np.array([cosines(W, truth) for W, (_, truth) in zip(run, streams, strict=True)])

    best = np.argmax([score(run)[:, AT_5000].min(axis=1).mean() for run in by_step])
    runs[f"DPM, step {steps[best]}"] = by_step[best]
    return {name: (np.array(run), score(run)) for name, run in runs.items()}


def print_comparison(title, results):
    print(f"\n| {title} | Worst cosine | Median seed's worst | Column norms |\n|---|---|---|---|")
    for name, (W, scores) in results.items():
        worst = scores[:, AT_5000].min(axis=1)
        norms = ", ".join(f"{v:.3f}" for v in np.linalg.norm(W[:, AT_5000], axis=1).mean(axis=0))
        print(f"| {name} | {worst.min():.4f} | {np.median(worst):.4f} | {norms} |")


def draw_convergence(results, path):
    figure, grid = plt.subplots(2, 4, figsize=(13, 6), sharex=True, sharey="row")
    for (top, bottom), (name, (_, scores)) in zip(grid.T, results.items(), strict=True):
        top.semilogx(CHECKPOINTS, np.degrees(np.arccos(scores[0])))
        bottom.semilogx(CHECKPOINTS, scores[0])
        top.set_title(name)
        bottom.set_xlabel("samples")
    grid[0, 0].set_ylabel("angle to the true component, degrees")
    grid[1, 0].set_ylabel("direction cosine")
    grid[0, 2].legend([f"component {k + 1}" for k in range(R)])
    figure.tight_layout()
    figure.savefig(path, dpi=80)


def main(folder="build/figures"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    draw_criterion(Path(folder, "du-criterion.png"))
    results = compare(EIGENVALUES)
    draw_convergence(results, Path(folder, "du-convergence.png"))
    print_comparison("Eigenvalues 0.2 to 7", results)
    print_comparison("Eigenvalues 1e-9 to 1", compare(ILL_CONDITIONED))
    print(f"\nFigures are in {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
