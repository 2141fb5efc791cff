"""The positions of an array's sensors, from a small table."""

import re
from pathlib import Path

import numpy as np

from minortrack_app.readers.cells.formats import find_reader
from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.table import Array

_AXIS = re.compile(r"(?i)(?:pos\w*?[ _]?)?([xyz])(?:[ _]*[(\[]?(m|cm|mm)[)\]]?)?")
_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3}


def read_positions(path: Path) -> Array:
    """A row for each sensor, in metres: the columns x, y and z, or else two or three numbers."""
    try:
        table = find_reader(path, ReadOptions())()
        values = np.concatenate([block.values.real for block in table.blocks])
    except ReadError as error:
        raise ReadError(f"{path.name}: {error}") from error
    axes = {
        found[1].lower(): column * _METRES[(found[2] or "m").lower()]
        for name, column in zip(table.names, values.T, strict=True)
        if (found := _AXIS.fullmatch(name))
    }
    positions: Array = values[:, ~np.isnan(values).all(axis=0)]
    if {"x", "y"} <= axes.keys():
        positions = np.transpose([axes[axis] for axis in "xyz" if axis in axes])
    if positions.shape[1] not in (2, 3) or not np.isfinite(positions).all():
        raise ReadError(
            f"{path.name}: expected the columns x, y and maybe z, with a number in each row"
        )
    return positions
