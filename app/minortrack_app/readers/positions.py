"""The positions of an array's sensors, from a small table."""

import re
from pathlib import Path

import numpy as np

from minortrack_app.readers.formats import open_table
from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.recording import Recording
from minortrack_app.readers.table import Array

_AXIS = re.compile(r"(?i)(?:pos\w*?[ _]?)?([xyz])(?:[ _]*[(\[]?(m|cm|mm)[)\]]?)?")
_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3}


def read_positions(path: Path) -> Array:
    """A row for each sensor, in metres: the columns x, y and z, or else two or three numbers."""
    try:
        return _read(path)
    except ReadError as error:
        raise ReadError(f"{path.name}: {error}") from error


def _read(path: Path) -> Array:
    table = open_table(path, ReadOptions())
    axes = {
        found[1].lower(): (j, _METRES[(found[2] or "m").lower()])
        for j, name in enumerate(table.names)
        if (found := _AXIS.fullmatch(name))
    }
    if {"x", "y"} <= axes.keys():
        chosen = dict(axes[axis] for axis in "xyz" if axis in axes)
    else:  # not left to the choice of channels: an even row of sensors looks like a clock
        first = next(table.blocks()).values
        chosen = dict.fromkeys(np.flatnonzero(~np.isnan(first).all(axis=0)).tolist(), 1)
    if len(chosen) not in (2, 3):
        raise ReadError(f"expected the columns x, y and maybe z; found {len(chosen)} of numbers")
    options = ReadOptions(columns=tuple(f"#{j + 1}" for j in chosen), missing=("none",))
    positions = np.concatenate([batch.rows for batch in Recording(path, options).batches()])
    if np.isnan(positions).any():
        raise ReadError("a coordinate is missing")
    return np.asarray(positions * [*chosen.values()])
