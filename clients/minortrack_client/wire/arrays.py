"""Arrays as JSON: nested lists, with a complex number as [re, im]."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

loads = orjson.loads


def dumps(value: Any) -> bytes:
    """JSON for a value that may hold numpy arrays. NaN and infinity become null.

    >>> dumps({"x": np.array([1 + 2j])})
    b'{"x":[[1.0,2.0]]}'
    """
    return orjson.dumps(value, _as_plain, orjson.OPT_SERIALIZE_NUMPY)


def to_pairs(values: ArrayLike) -> Array:
    """Complex numbers as real ones, with a last axis of (re, im)."""
    return np.stack([np.real(values), np.imag(values)], axis=-1)


def from_pairs(pairs: ArrayLike) -> Array:
    """The inverse of `to_pairs`.

    >>> from_pairs([[1, 2], [3, 4]])
    array([1.+2.j, 3.+4.j])
    """
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0]


def _as_plain(value: Any) -> Any:
    """What orjson cannot write by itself: complex numbers and strided arrays."""
    if np.iscomplexobj(value):
        return to_pairs(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form")
