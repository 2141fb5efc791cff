"""What counts as a batch of samples, and how one becomes an array that kernels can take."""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from minortrack.numerics.jit import kernel

Array = NDArray[Any]
"""float64 or complex128, unless a docstring says otherwise."""

Missing = Literal["error", "impute"]

MAX_MAGNITUDE = 1e100
"""The largest accepted value (of each part, if complex). Sums of its squares stay finite."""


class SampleError(ValueError):
    """A batch that no model may see.

    Parameters
    ----------
    message : str
    code : str

    Attributes
    ----------
    code : str
        The cause, for programs: "missing_value", "not_finite", "out_of_range", "not_a_number",
        "wrong_width", "wrong_dtype" or "invalid_samples".
    """

    def __init__(self, message: str, code: str = "invalid_samples") -> None:
        super().__init__(message)
        self.code = code


def as_samples(
    X: ArrayLike, *, missing: Missing | None = None, streaming: bool = False, first_row: int = 0
) -> Array:
    """Return X as checked, writable, C-ordered rows of float64 or complex128.

    The result may share memory with X, so never write to it. With `streaming`, a flat
    vector is one sample and a batch may be empty. `missing` is None for a caller that has no
    such option, and error messages number the rows from `first_row`.

    >>> as_samples([1, 2], streaming=True)
    array([[1., 2.]])
    """
    rows = X if type(X) is np.ndarray and X.dtype.kind in "fc" else _as_numbers(X)
    if streaming and rows.ndim == 1:
        rows = rows[np.newaxis]
    if rows.ndim != 2 or rows.shape[1] == 0 or (len(rows) == 0 and not streaming):
        check_array(rows.real)  # raises, in the words that scikit-learn's users know
    rows = np.ascontiguousarray(rows, np.complex128 if rows.dtype.kind == "c" else np.float64)
    if not (rows.flags.writeable and rows.flags.aligned):
        rows = rows.copy()
    check_values(rows, missing, first_row)
    return rows


def check_values(rows: Array, missing: Missing | None = None, first_row: int = 0) -> None:
    """Refuse infinity, values past MAX_MAGNITUDE and, unless it is to be imputed, NaN."""
    parts = rows.reshape(-1).view(np.float64)
    position = _first_refused(parts, missing == "impute")
    if position < 0:
        return
    value = parts[position]
    row, column = divmod(position * parts.itemsize // rows.itemsize, rows.shape[1])
    place = f"row {first_row + row}, column {column}"
    if np.isnan(value):
        hint = '; set missing="impute" to fill such values from the other channels'
        raise SampleError(f"{place} is missing (NaN){hint if missing else ''}", "missing_value")
    if np.isinf(value):
        raise SampleError(f"{place} is infinity; values must be finite", "not_finite")
    message = f"{place} is {value:g}; the largest accepted magnitude is {MAX_MAGNITUDE:g}"
    raise SampleError(message, "out_of_range")


def _as_numbers(X: ArrayLike) -> Array:
    if np.ma.is_masked(X):  # asarray would expose whatever the mask hides
        X = np.ma.filled(np.ma.multiply(X, 1.0), np.nan)
    values = np.asarray(X)
    if values.dtype.kind in "iufc":
        return values
    if values.dtype.kind in "USMm":
        raise SampleError(f"samples must be numbers, not {values.dtype}", "not_a_number")
    if values.ndim and (pandas := sys.modules.get("pandas")):  # its NA is no number to numpy
        X = np.where(pandas.isna(values), np.nan, values)
    shape_is_checked_later = {"ensure_2d": False, "ensure_min_samples": 0}
    numbers: Array = check_array(
        X, dtype=np.float64, ensure_all_finite=False, **shape_is_checked_later
    )
    return numbers


@kernel
def _first_refused(values: Array, allow_nan: bool) -> int:
    suspects = 0
    for i in range(len(values)):  # no early exit, so that this loop vectorises
        suspects += not abs(values[i]) <= MAX_MAGNITUDE
    if suspects:
        for i in range(len(values)):
            if abs(values[i]) > MAX_MAGNITUDE or (np.isnan(values[i]) and not allow_nan):
                return i
    return -1
