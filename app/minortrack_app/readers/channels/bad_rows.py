"""Cells that no model can take, and what to tell the user about one."""

import shlex
from collections.abc import Sequence

import numpy as np

from minortrack_app.readers.options import quoted
from minortrack_app.readers.table import Array, Block

MAX_MAGNITUDE = 1e100
"""The models' limit, repeated here because importing them takes a second."""


def bad_cells(block: Block, columns: Sequence[int]) -> Array:
    """A mask of (rows, columns)."""
    is_huge = abs(block.values) > MAX_MAGNITUDE
    return np.transpose([is_huge[:, j] | block.words.get(j, False) for j in columns])


def why_bad(block: Block, row: int, columns: Sequence[int], names: Sequence[str]) -> str:
    """The words that follow a bad row's line number."""
    if fault := block.faults.get(block.places[row]):
        return f" {fault}; mend it, or use --skip-bad-rows"
    bad = bad_cells(block, columns)
    j = columns[bad[row].argmax()]
    cell, value = block.cell(row, j), block.values[row, j]
    cures = ["--exclude to leave the column out"]
    if set(cell) <= set("0123456789+-., ") and set(cell) & set(".,"):
        cures.insert(0, "--decimal to say how numbers are written")
    elif not (np.isnan(value) and any(map(str.isdigit, cell))):  # or it may be a value
        others = (block.cell(i, columns[k]) for i, k in np.argwhere(bad)[:1000])
        words = dict.fromkeys([cell, *(c for c in others if not any(map(str.isdigit, c)))])
        missing = " ".join(f"--missing {shlex.quote(word[:60])}" for word in [*words][:8])
        cures.insert(0, f"{missing} if that means no value")
    cures += ["--skip-bad-rows"] * bool(bad.any(axis=1).sum() < 3 + len(bad) / 10)
    problem = "not a number" if np.isnan(value) else f"beyond ±{MAX_MAGNITUDE:g}"
    name = quoted(names[j])
    return f", column {name}: {quoted(cell)} is {problem}; mend it, or use {', or '.join(cures)}"
