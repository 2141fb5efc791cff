"""Frames of bare vectors, text and binary, to and from rows of float64 or complex128."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike

from minortrack_client.wire.arrays import Array
from minortrack_client.wire.errors import ServiceError
from minortrack_client.wire.times import check_times

DTYPES: dict[str, np.dtype[Any]] = {
    "float64": np.dtype("<f8"),
    "float32": np.dtype("<f4"),
    "int16": np.dtype("<i2"),
    "complex64": np.dtype("<c8"),
    "complex128": np.dtype("<c16"),
    "real": np.dtype("<f8"),
    "complex": np.dtype("<c16"),
}
"""The values of `?dtype=` that numpy has too."""

IQ_PARTS: dict[str, np.dtype[Any]] = {
    "cu8": np.dtype("u1"),
    "ci8": np.dtype("i1"),
    "ci16": np.dtype("<i2"),
    "cf32": np.dtype("<f4"),
}
"""The others, which are radios' complex types, each with the type of its I and its Q."""

_CENTRE = 127.5  # of cu8
_WIRE_TYPES = DTYPES | {name: np.dtype((part, 2)) for name, part in IQ_PARTS.items()}

_NUMBERS = {int, float, NoneType}
_KINDS = {str: "a string", bool: "a boolean", dict: "an object"}
_MISSING_PAIR = [None, 0]
_NUMBERS_AND_LISTS = b"0123456789+-.eE[], \t\r\n"
_SLICE_BYTES = 262_144


def encode_binary(rows: ArrayLike, dtype: str = "float64", times: ArrayLike | None = None) -> bytes:
    """A binary frame; with `times`, one for `?timed=true`. (A text frame is `dumps(rows)`.)

    >>> encode_binary(np.array([[1, 2]], np.int16), "int16").hex()
    '01000200'
    >>> encode_binary([[0.5 - 127.5j]], "cu8").hex()
    '8000'
    """
    values = _narrowed(np.asarray(rows), dtype)
    if times is None:
        return values.tobytes()
    records = np.empty(len(values), _timed_row(values.shape[1], dtype))
    records["time"], records["values"] = times, values
    return records.tobytes()


def decode_binary(frame: bytes, dim: int, dtype: str = "float64") -> Array:
    """The rows of a binary frame. Their values are not checked."""
    wire_type = _WIRE_TYPES[dtype]
    n_rows, rest = divmod(len(frame), dim * wire_type.itemsize)
    if rest or not n_rows:
        raise _not_whole_rows(frame, f"{dim} {dtype} values", dim * wire_type.itemsize)
    return _widened(np.ndarray((n_rows, dim), wire_type, frame))


def decode_timed(frame: bytes, dim: int, dtype: str = "float64") -> tuple[Array, Array]:
    """The rows and the times of a binary frame in which each row is led by its time."""
    row_type = _timed_row(dim, dtype)
    if len(frame) % row_type.itemsize or not frame:
        raise _not_whole_rows(frame, f"a time and {dim} {dtype} values", row_type.itemsize)
    records = np.frombuffer(frame, row_type)
    return _widened(records["values"]), check_times(records["time"].copy())


def is_complex_type(dtype: str) -> bool:
    """Whether a value of `?dtype=` stands for complex numbers."""
    return dtype in IQ_PARTS or DTYPES[dtype].kind == "c"


def decode_text(
    frame: str | bytes,
    dim: int | None = None,
    is_complex: bool = False,
    max_samples: int | None = None,
) -> Array:
    """The rows of a JSON frame, with NaN for null. Without `dim`, the first row sets the width.

    A frame with the commas of more than `max_samples` rows is refused before it is parsed.

    >>> decode_text("[1, 2]"), decode_text("[1, 2]", dim=1).shape
    (array([[1., 2.]]), (2, 1))
    """
    data = frame.encode() if isinstance(frame, str) else frame
    if dim and max_samples and len(data) > max_samples:
        check_count((data.count(b",") + 1) // (dim * (1 + is_complex)), max_samples)
    if dim and len(data) > _SLICE_BYTES:
        return _decode_in_slices(data, dim, is_complex)
    return _decode_list(data, dim, is_complex)


def first_width(frame: str, is_complex: bool = False) -> int:
    """The values in a text frame's first sample, if it is valid. The frame is not parsed.

    >>> first_width("[[1, 2, 3], [4, 5, 6]]"), first_width("[[1, 0], [0, 1]]", is_complex=True)
    (3, 2)
    """
    end = re.search(r"\]\s*+\]" if is_complex else r"\]", frame)
    return frame.count(",", 0, end.start() if end else 0) // (1 + is_complex) + 1


def check_count(n_samples: int, max_samples: int) -> None:
    """Refuse a frame of more samples than its stream takes at once."""
    if n_samples > max_samples:
        limit = f"this stream's max_frame_samples is {max_samples}"
        raise ServiceError("too_large", f"the frame has {n_samples} samples; {limit}")


def parse_json(data: bytes) -> Any:
    """Parse JSON, and also the NaN and Infinity that many encoders write."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(data, parse_int=float)
        except (ValueError, RecursionError) as error:
            raise ServiceError("invalid_json", f"not valid JSON: {error}") from None


def to_rows(value: Any, dim: int | None = None, is_complex: bool = False, first: int = 0) -> Array:
    """Rows from parsed JSON. Errors number them from `first`."""
    if type(value) is not list:
        raise ServiceError("wrong_shape", "expected a JSON list of numbers, or a list of such rows")
    if not value or value == [[]]:
        raise ServiceError("empty_frame", "the frame holds no samples")
    misfit = None
    if not _is_row(value[0], is_complex):
        width, items = dim or len(value), value
        if dim not in (None, 1, len(value)):
            width, misfit = len(value), (0, len(value))
    elif (row := first_not_in({list}, type, value)) is not None:
        raise ServiceError("wrong_shape", f"row {first + row} is not a list, though row 0 is")
    else:
        width = dim or len(value[0]) or 1
        if (row := first_not_in({width}, len, value)) is not None:
            misfit = first + row, len(value[row])
        items = list(chain.from_iterable(value[: None if row is None else row + 1]))
    numbers = to_numbers(
        items, is_complex, lambda i: f"row {first + i // width}, column {i % width}"
    )
    if misfit:
        expected = f"this stream has {dim}" if dim else f"expected {width}"
        raise ServiceError("wrong_width", f"row {misfit[0]} has {misfit[1]} values; {expected}")
    return numbers.reshape(-1, width)


def to_numbers(items: list[Any], is_complex: bool, place_of: Callable[[int], str]) -> Array:
    """Parsed JSON values as an array. `place_of` says, for an error, where an item came from."""
    if is_complex:
        pairs = [_MISSING_PAIR if item is None else item for item in items]
        wrong = first_not_in({list}, type, pairs)
        if wrong is None and (wrong := first_not_in({2}, len, pairs)) is None:
            parts = to_numbers(list(chain.from_iterable(pairs)), False, lambda i: place_of(i // 2))
            return parts.view(np.complex128)
    elif (wrong := first_not_in(_NUMBERS, type, items)) is None:
        return np.array(items, np.float64)
    place, kind = place_of(wrong), _KINDS.get(type(items[wrong]))
    if kind:
        raise ServiceError("not_a_number", f"{place} is {kind}, not a number")
    if is_complex:
        raise ServiceError("wrong_dtype", f"{place} must be [re, im]: this stream is complex")
    raise ServiceError("wrong_shape", f"{place} is a list, where a real number belongs")


def first_not_in(allowed: set[Any], key: Callable[[Any], Any], items: list[Any]) -> int | None:
    """The index of the first item whose key is not allowed. No loop runs in Python."""
    if allowed.issuperset(map(key, items)):
        return None
    return list(map(allowed.__contains__, map(key, items))).index(False)


def _decode_list(data: bytes, dim: int | None, is_complex: bool, first: int = 0) -> Array:
    """The usual frame, of real numbers and nothing that numpy would coerce, takes one call."""
    value = parse_json(data)
    if dim and not is_complex and not data.translate(None, _NUMBERS_AND_LISTS):
        try:
            rows = np.array(value, np.float64)
        except ValueError:
            pass
        else:
            if rows.ndim in (1, 2) and rows.shape[-1] == dim:
                return rows.reshape(-1, dim)
    return to_rows(value, dim, is_complex, first)


def _decode_in_slices(data: bytes, dim: int, is_complex: bool) -> Array:
    """Parsed whole, a large frame would take 100 bytes a row, and hold the GIL for seconds."""
    parts, n_rows = [], 0
    for text in _slices(data, dim, is_complex):
        try:
            parts.append(_decode_list(text, dim, is_complex, n_rows))
        except ServiceError as error:
            if n_rows and error.code in ("invalid_json", "empty_frame"):
                raise ServiceError("invalid_json", f"not valid JSON after row {n_rows}") from None
            raise
        n_rows += len(parts[-1])
    return np.concatenate(parts)


def _slices(data: bytes, dim: int, is_complex: bool) -> Iterator[bytes]:
    """A JSON list of samples, cut between samples into shorter lists."""
    start = 0
    head = data[:1024].translate(None, b" \t\r\n")[:3]
    nesting = len(head) - len(head.lstrip(b"[")) - 1  # That of a sample: 1 for [1, 2].
    if nesting == is_complex + 1 or (nesting == is_complex and dim == 1):
        between = re.compile(rb"\]\s*+" * nesting + rb"(,)" + rb"\s*+\[" * nesting)
        while cut := between.search(data, start + _SLICE_BYTES):
            yield b"[" * (start > 0) + data[start : cut.start(1)] + b"]"
            start = cut.end(1)
    yield b"[" * (start > 0) + data[start:]


def _is_row(item: Any, is_complex: bool) -> bool:
    if type(item) is not list:
        return False
    return not is_complex or len(item) != 2 or any(type(part) is list for part in item)


def _timed_row(dim: int, dtype: str) -> np.dtype[Any]:
    return np.dtype([("time", "<f8"), ("values", _WIRE_TYPES[dtype], (dim,))])


def _narrowed(rows: Array, dtype: str) -> Array:
    if dtype not in IQ_PARTS:
        return rows.astype(DTYPES[dtype], casting="same_kind", copy=False)
    part = IQ_PARTS[dtype]
    pairs = np.stack([rows.real, rows.imag], axis=-1) + _CENTRE * (part.kind == "u")
    with np.errstate(invalid="ignore"):  # What does not fit is refused below.
        narrow: Array = pairs.astype(part)
    if part.kind != "f" and (narrow != pairs).any():
        row, column, _ = np.argwhere(narrow != pairs)[0]
        place = f"row {row}, column {column} is {rows[row, column]:g}"
        raise ServiceError("wrong_dtype", f"{place}, which {dtype} cannot hold")
    return narrow


def _widened(rows: Array) -> Array:
    if rows.ndim == 3:  # I and Q
        parts = _widened(rows.reshape(len(rows), -1))
        if rows.dtype.kind == "u":
            parts -= _CENTRE
        return parts.view(np.complex128)
    if rows.dtype.char in "dD":
        return rows.copy()
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
        return rows.astype(np.complex128 if rows.dtype.kind == "c" else np.float64)


def _not_whole_rows(frame: bytes, content: str, row_bytes: int) -> ServiceError:
    if not frame:
        return ServiceError("empty_frame", "the frame holds no samples")
    row = f"a row of {content} is {row_bytes} bytes"
    return ServiceError("partial_row", f"{len(frame)} bytes end in a partial row: {row}")
