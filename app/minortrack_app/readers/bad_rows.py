"""Rows that no model can take, and what to tell the user about one."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from minortrack_app.readers.options import quoted
from minortrack_app.readers.table import Array, Block, extremes, is_valid

MAX_MAGNITUDE = 1e100
"""The models' limit, repeated here because importing them takes a second."""


def find_bad_rows(block: Block, rows: Array, columns: Sequence[int]) -> Array:
    """A mask. `rows` holds the block's values in `columns`."""
    bad = np.zeros(len(rows), bool)
    bad[list(block.faults)] = True
    for j in block.text.keys() & set(columns):
        bad |= is_valid(block.text[j])
    parts = rows.view(np.float64)
    if parts.size and np.fmax(*map(abs, extremes(parts.ravel()))) > MAX_MAGNITUDE:
        bad |= (abs(parts) > MAX_MAGNITUDE).any(axis=1)
    return bad


def explain(block: Block, index: int, channels: Mapping[int, str]) -> str:
    """The words that follow a bad row's line number."""
    if index in block.faults:
        return f" {block.faults[index]}; mend it, or use --skip-bad-rows"
    for j, name in channels.items():
        value = block.values[index, j]
        text = block.text[j][index].as_py() if j in block.text else None
        if text is not None or abs(value) > MAX_MAGNITUDE:
            cell = text or f"{value:g}"
            problem = "not a number" if text else f"beyond ±{MAX_MAGNITUDE:g}"
            has_marks = set(cell) <= set("0123456789+-., ") and bool(set(cell) & set(".,"))
            marks = "--decimal to say how numbers are written, " * has_marks
            return (
                f", column {quoted(name)}: {quoted(cell)} is {problem}; use {marks}"
                f"--missing {shlex.quote(cell[:60])} if it means no value, "
                "--exclude to leave the column out, or --skip-bad-rows"
            )
    raise AssertionError("a bad row has a cause")
