"""The server's JSON, with its lists of numbers as numpy arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minortrack_client.wire import ServiceError, from_pairs, loads

PER_SAMPLE: dict[str, type] = {
    **dict.fromkeys(["residual", "sparse_error", "score", "baseline_score"], float),
    **dict.fromkeys(["alarm", "off_baseline"], bool),
}
"""The arrays of a reply, with their types."""


class Document(dict[str, Any]):
    """A JSON object whose keys are also attributes.

    Examples
    --------
    >>> Document(n_samples=3).n_samples
    3
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no {name!r} here; there are {', '.join(self)}") from None

    def __getattribute__(self, name: str) -> Any:
        # Sparse codes have "values", which must not be hidden by the dict method of that name.
        if name == "values" and name in self:
            return self[name]
        return super().__getattribute__(name)


def parse_document(body: bytes, axes: Mapping[str, int] | None = None) -> Document:
    """Parse the body of a response, as `to_document` converts it."""
    try:
        document: Document = to_document(loads(body or b"{}"), axes)
    except ValueError:
        raise ServiceError("bad_response", "the answer is not from a minortrack server") from None
    return document


def to_document(value: Any, axes: Mapping[str, int] | None = None) -> Any:
    """Convert parsed JSON. `axes` gives the rank of arrays that may be complex.

    >>> to_document({"mean": [[1, 2]], "tied": [True]}, {"mean": 1})
    {'mean': array([1.+2.j]), 'tied': array([ True])}
    """
    if isinstance(value, dict):
        document = Document({key: _convert(key, item) for key, item in value.items()})
        for key, rank in (axes or {}).items():
            if key in document and np.ndim(document[key]) == rank + 1:
                document[key] = from_pairs(document[key])[()]
        return document
    if not isinstance(value, list) or not value:
        return value
    first = value[0]
    while isinstance(first, list) and first:
        first = first[0]
    return np.array(value) if isinstance(first, int | float) else [*map(to_document, value)]


def as_number(value: Any) -> Any:
    """A number, or the complex one that a pair stands for."""
    return complex(*value) if np.ndim(value) else value


def _convert(key: str, value: Any) -> Any:
    if key in PER_SAMPLE and isinstance(value, list):
        return np.array(value, PER_SAMPLE[key])
    if key == "config" and isinstance(value, dict):  # It keeps its lists, to be sent back.
        return Document(value)
    return to_document(value)
