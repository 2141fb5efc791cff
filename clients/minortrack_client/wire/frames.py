"""Frames of samples, text and binary, to and from rows of float64 or complex128."""

import json
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike

from minortrack_client.wire.arrays import Array, from_pairs
from minortrack_client.wire.errors import ServiceError

DTYPES: dict[str, np.dtype[Any]] = {
    "float64": np.dtype("<f8"),
    "float32": np.dtype("<f4"),
    "int16": np.dtype("<i2"),
    "complex64": np.dtype("<c8"),
    "complex128": np.dtype("<c16"),
    "real": np.dtype("<f8"),
    "complex": np.dtype("<c16"),
}
"""The values of `?dtype=`."""

_ONLY_NUMBERS_AND_LISTS = b"0123456789+-.eE[], \t\r\n"
_KINDS = {str: "a string", bool: "a boolean", dict: "an object"}


def encode_binary(rows: ArrayLike, dtype: str = "float64") -> bytes:
    """A binary frame. (A text frame is `dumps(rows).decode()`.)

    >>> encode_binary(np.array([[1, 2]], np.int16), "int16").hex()
    '01000200'
    """
    return np.asarray(rows).astype(DTYPES[dtype], casting="same_kind", copy=False).tobytes()


def decode_binary(frame: bytes, dim: int, dtype: str = "float64") -> Array:
    """The rows of a binary frame. Their values are not checked."""
    wire_type = DTYPES[dtype]
    if not frame:
        raise ServiceError("empty_frame", "the frame holds no samples")
    if len(frame) % (dim * wire_type.itemsize):
        raise ServiceError(
            "partial_row",
            f"{len(frame)} bytes end in a partial row: "
            f"a row of {dim} {dtype} values is {dim * wire_type.itemsize} bytes",
        )
    rows = np.ndarray((len(frame) // (dim * wire_type.itemsize), dim), wire_type, frame)
    if wire_type.char in "dD":
        return rows.copy()
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        return rows.astype(np.complex128 if wire_type.kind == "c" else np.float64)


def decode_text(frame: str | bytes, dim: int | None = None, is_complex: bool = False) -> Array:
    """The rows of a JSON frame, with NaN for null. Without `dim`, the first row sets the width.

    >>> decode_text("[1, 2]"), decode_text("[1, 2]", dim=1).shape
    (array([[1., 2.]]), (2, 1))
    """
    data = frame.encode() if isinstance(frame, str) else frame
    value = parse_json(data)
    if not data.translate(None, _ONLY_NUMBERS_AND_LISTS):  # so numpy has nothing to coerce
        rows = _regular_rows(value, dim, is_complex)
        if rows is not None:
            return rows
    return to_rows(value, dim, is_complex)


def parse_json(data: bytes) -> Any:
    """Parse JSON, and also the NaN and Infinity that many encoders write."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(data, parse_int=float)
        except (ValueError, RecursionError) as error:
            raise ServiceError("invalid_json", f"not valid JSON: {error}") from None


def to_rows(value: Any, dim: int | None = None, is_complex: bool = False) -> Array:
    """Rows from parsed JSON, value by value, so that an error can say what is wrong and where."""
    if not isinstance(value, list):
        raise ServiceError("wrong_shape", "expected a JSON list of numbers, or a list of such rows")
    if not value or value == [[]]:
        raise ServiceError("empty_frame", "the frame holds no samples")
    if not _is_row(value[0], is_complex):
        value = [[number] for number in value] if dim == 1 else [value]
    numbers = []
    for i, row in enumerate(value):
        if not isinstance(row, list):
            raise ServiceError("wrong_shape", f"row {i} is not a list, though row 0 is")
        numbers.append([_number(item, is_complex, i, j) for j, item in enumerate(row)])
        width = dim or len(value[0]) or 1
        if len(row) != width:
            expected = "this stream has" if dim else "expected"
            raise ServiceError("wrong_width", f"row {i} has {len(row)} values; {expected} {width}")
    return np.array(numbers, np.complex128 if is_complex else np.float64)


def _regular_rows(value: Any, dim: int | None, is_complex: bool) -> Array | None:
    """`to_rows` in one numpy call, or None if the value is not a well-formed frame."""
    try:
        rows = np.array(value, np.float64)
    except ValueError:
        return None
    if rows.size == 0 or rows.ndim - is_complex not in (1, 2):
        return None
    if is_complex:
        if rows.shape[-1] != 2:
            return None
        rows = from_pairs(rows)
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1 if dim == 1 else len(rows))
    return rows if dim in (None, rows.shape[1]) else None


def _is_row(item: Any, is_complex: bool) -> bool:
    if not isinstance(item, list):
        return False
    return not is_complex or len(item) != 2 or any(isinstance(part, list) for part in item)


def _number(item: Any, is_complex: bool, row: int, column: int) -> Any:
    if item is None:
        return np.nan
    if type(item) in (int, float) and not is_complex:
        return item
    if type(item) is list and is_complex and len(item) == 2:
        return complex(*(_number(part, False, row, column) for part in item))
    place = f"row {row}, column {column}"
    if type(item) in _KINDS:
        raise ServiceError("not_a_number", f"{place} is {_KINDS[type(item)]}, not a number")
    if is_complex:
        raise ServiceError("wrong_dtype", f"{place} must be [re, im]: this stream is complex")
    raise ServiceError("wrong_shape", f"{place} is a list, where a real number belongs")
