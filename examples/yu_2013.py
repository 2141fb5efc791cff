"""Repeat the two experiments of Yu, Feng, Fan & Shen (2013), KPCA against K-SVD.

    python -m examples.yu_2013 [FOLDER]

Writes figures and tables to FOLDER (default: build/figures), and prints the tables. For each
seed, both methods get the same samples and first atoms. As in the paper, no atom is replaced,
and codes have their full length from the start.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.dictionary_signals import likeness, planted_signals, random_atoms, recovered
from benchmarks.harness import public_data
from minortrack import KPCADictionary

METHODS = {"kpca": "KPCA", "ksvd": "K-SVD"}
SPARSITY, PASSES = 3, 100


def random_problem(rng):
    """Section 3.1: 1,500 sums of 3 atoms from a random 20 x 50 dictionary."""
    truth = random_atoms(rng, 50, 20)
    return planted_signals(rng, truth, 1500, SPARSITY, snr_db=np.inf), 50, truth


def radar_problem(rng):
    """Section 3.2: 4,000 pieces of 16 complex samples, and 32 atoms. No true atoms exist."""
    stored = np.load(public_data("radar_iq") / "doppler_example_1.npy")
    counts = stored.view(float).astype(np.uint16).view(np.int16)  # saved as unsigned
    pieces = counts.astype(float).view(complex).reshape(-1, 16)
    return rng.choice(pieces, 4000, replace=False), 32, None


def learn(X, atoms, method):
    """The dictionary, the relative error after each pass, and the CPU time of all passes."""
    dictionary = KPCADictionary(len(atoms), SPARSITY, method, max_iter=1)
    errors, started = [], time.process_time()
    for _ in range(PASSES):
        atoms = dictionary.fit(X, initial_atoms=atoms).components_
        errors.append(dictionary.error_history_[0])
    return dictionary, np.array(errors) / np.linalg.norm(X) ** 2, time.process_time() - started


def trial(problem, seed, shown):
    """For each method, the measures of one seed, and sample number `shown` as it is rebuilt."""
    rng = np.random.default_rng(seed)
    X, n_atoms, truth = problem(rng)
    first_atoms = rng.choice(X, n_atoms, replace=False)
    for method in METHODS:
        dictionary, errors, seconds = learn(X, first_atoms, method)
        measures = {"Error, % of the energy": 100 * errors[-1]}
        if truth is not None:
            atoms = dictionary.components_
            measures["Atoms recovered, %"] = 100 * recovered(truth, atoms)
            measures["Likeness, of 50"] = likeness(truth, atoms).sum()
        measures["Time, s"] = seconds
        yield measures, errors, (X[shown], dictionary.reconstruct(X[shown])[0])


def paired_ratio(kpca, ksvd):
    """The geometric mean of the paired ratios, and its 95% interval."""
    logs = np.log(np.divide(kpca, ksvd))
    return np.exp([logs.mean(), *stats.ttest_1samp(logs, 0).confidence_interval()])


def table(title, trials):
    lines = [f"{title}, {len(trials)} paired seeds", ""]
    lines += ["| Mean | KPCA | K-SVD | Ratio (95% interval) | Finding |", "|---|---|---|---|---|"]
    for name in trials[0][0][0]:
        kpca, ksvd = ([pair[m][0][name] for pair in trials] for m in range(2))
        ratio, low, high = paired_ratio(kpca, ksvd)
        finding = "KPCA higher" if low > 1 else "KPCA lower" if high < 1 else "no difference shown"
        lines.append(
            f"| {name} | {np.mean(kpca):.4g} | {np.mean(ksvd):.4g} "
            f"| {ratio:.3f} ({low:.3f} to {high:.3f}) | {finding} |"
        )
    return "\n".join(lines) + "\n"


def draw(title, trials, shown):
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    figure.suptitle(title)
    curves, sample = figure.subplots(1, 2)
    passes = np.arange(1, PASSES + 1)
    sample.plot(trials[0][0][2][0].real, color="0.75", linewidth=4, label="sample")
    for m, (label, style) in enumerate(zip(METHODS.values(), ("-", "--"), strict=True)):
        low, middle, high = 100 * np.quantile([t[m][1] for t in trials], [0.25, 0.5, 0.75], axis=0)
        curves.plot(passes, middle, style, color=f"C{m}", label=label)
        curves.fill_between(passes, low, high, color=f"C{m}", alpha=0.2, linewidth=0)
        sample.plot(trials[0][m][2][1].real, style, color=f"C{m}", label=label)
    curves.set(xlabel="pass", ylabel="error, % of the energy", title="Median and quartiles")
    sample.set(xlabel="position", ylabel="real part", title=f"Sample {shown + 1}, first seed")
    sample.locator_params(axis="x", integer=True)
    curves.set_ylim(bottom=0)
    figure.legend(*sample.get_legend_handles_labels(), loc="outside right center")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/figures"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, title, problem, n_seeds, shown in [
        ("random", "Section 3.1: random signals, 20 x 50", random_problem, 60, 999),
        ("radar", "Section 3.2: radar signals, 16 x 32", radar_problem, 20, 2999),
    ]:
        next(trial(problem, 0, shown))  # compiles, so that no timing includes that
        trials = [list(trial(problem, seed, shown)) for seed in range(1, n_seeds + 1)]
        text = table(title, trials)
        print(text, flush=True)
        (folder / f"yu-2013-{name}.md").write_text(text, encoding="utf-8")
        draw(title, trials, shown).savefig(folder / f"yu-2013-{name}.png", dpi=90)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
