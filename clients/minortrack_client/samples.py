"""What a stream takes and gives, checked here so that a refusal leaves no hole in the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from minortrack_client.documents import PER_SAMPLE, Document
from minortrack_client.wire import DTYPES, IQ_PARTS, Objects, ServiceError, decode_binary
from minortrack_client.wire.arrays import Array

MAX_MAGNITUDE = 1e100
FRAME_BYTES = 1 << 19

MISSING_TYPES = ("NoneType", "NAType")  # The second is that of pandas.NA.


def labels_of(X: Any, dim: int) -> list[str]:
    """The names of a data frame's columns or of a series' values, if there are `dim` of them."""
    labels = X.axes[-1] if hasattr(X, "axes") else getattr(X, "columns", ())
    return [*map(str, labels)] if len(labels) == dim else []


def is_misplaced(labels: Sequence[str], channels: Sequence[str]) -> bool:
    """Whether pairing them in order would put a value in another's channel."""
    return any(a != b and a in channels for a, b in zip(labels, channels, strict=False))


def as_numbers(X: ArrayLike, channels: Sequence[str]) -> Array:
    """Samples as an array, with NaN for a missing value and labelled values in channel order."""
    if isinstance(X, list | tuple) and X and hasattr(X[0], "axes"):
        X = [as_numbers(series, channels) for series in X]
    names = labels_of(X, len(channels))
    if type(X) is not np.ndarray and np.ma.is_masked(X):  # asarray would drop the mask.
        X = np.ma.filled(np.ma.multiply(X, 1.0), np.nan)
    try:
        values = np.asarray(X)
        if values.dtype == object:  # pandas gives these for its nullable types.
            plain = [np.nan if type(v).__name__ in MISSING_TYPES else v for v in values.flat]
            values = np.reshape(plain, values.shape)
    except ValueError as error:
        raise ServiceError("wrong_width", "the rows differ in length") from error
    if values.dtype.kind not in "iufc":
        raise ServiceError("not_a_number", f"samples must be numbers, not {values.dtype}")
    if values.ndim > 2:
        raise ServiceError("wrong_shape", f"expected rows of samples; got shape {values.shape}")
    if not is_misplaced(names, channels):
        return values
    if sorted(names) != sorted(channels):
        message = f"the labels are {', '.join(names)}; the stream has {', '.join(channels)}"
        raise ServiceError("wrong_shape", f"{message}. Rename them, or send a plain array")
    return values[..., [*map(names.index, channels)]]


def from_iq(X: Any, dtype: str | None) -> Any:
    """Complex rows for a radio's (samples, channels, 2) array of I and Q. Others pass unchanged."""
    if dtype not in IQ_PARTS or not isinstance(X, np.ndarray) or X.shape[2:] != (2,):
        return X
    if not np.can_cast(X.dtype, IQ_PARTS[dtype], "equiv"):
        message = f"I and Q of {dtype} are {IQ_PARTS[dtype]}, not {X.dtype}"
        raise ServiceError("wrong_dtype", message)
    if not X.size:
        return np.empty(X.shape[:2], complex)
    return decode_binary(np.asarray(X, IQ_PARTS[dtype]).tobytes(), X.shape[1], dtype)


def row_type(dtype: str) -> np.dtype[Any]:
    """The numpy type of the rows that are sent as `dtype`."""
    return DTYPES["complex64" if dtype in IQ_PARTS else dtype]


@dataclass(frozen=True)
class StreamShape:
    """The part of a stream's configuration that a producer needs."""

    dim: int
    dtype: str
    """The type of the numbers in binary frames."""
    frame_samples: int
    config: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        stream: Mapping[str, Any] | None,
        new: Mapping[str, Any],
        dtype: str | None,
        limit: int | None,
    ) -> Self:
        """Read a stream's description, or the `new` configuration that its first frame makes."""
        config: Mapping[str, Any] = stream["config"] if stream else new
        dtype = dtype or str(config["dtype"])
        if not config["dim"]:
            raise ServiceError("empty_frame", "a sample needs at least one value")
        fitting = limit or FRAME_BYTES // (config["dim"] * row_type(dtype).itemsize) or 1
        frame_samples = min(fitting, stream["max_frame_samples"] if stream else fitting)
        return cls(config["dim"], dtype, frame_samples, config)

    def check_objects(self, objects: Objects, channels: Sequence[str]) -> None:
        """Refuse what the stream would, if its channels are these."""
        rows = objects.rows(channels, row_type(self.dtype).kind == "c")
        self._check_each(
            rows, lambda row, column: f"{channels[column]!r} in row {objects.first + row}"
        )

    def rows(self, values: Array) -> Array:
        """Checked rows. A flat vector is one sample, or many if samples have one value."""
        if values.ndim < 2:
            flat = self.dim == 1 or not values.size
            values = values.reshape(-1, self.dim) if flat else values.reshape(1, -1)
        if values.shape[1] != self.dim:
            message = f"the rows have {values.shape[1]} values; this stream has {self.dim}"
            raise ServiceError("wrong_width", message)
        if self.dtype in IQ_PARTS and values.size and values.dtype.kind != "c":
            taken = "complex rows, or an array of shape (samples, channels, 2)"
            raise ServiceError("wrong_dtype", f"{self.dtype} takes {taken}")
        wire = row_type(self.dtype)
        if values.dtype != wire:
            if not np.can_cast(values.dtype, wire, "safe" if wire.kind == "i" else "same_kind"):
                raise ServiceError("wrong_dtype", f"{values.dtype} cannot be sent as {self.dtype}")
            with np.errstate(over="ignore"):  # An overflow is refused below, as infinity.
                values = values.astype(wire)
        if wire.kind != "i" and values.size and not float(abs(values).max()) <= MAX_MAGNITUDE:
            self._check_each(values, "row {}, column {}".format)
        return values

    def _check_each(self, rows: Array, place_of: Callable[[int, int], str]) -> None:
        huge = np.fmax(abs(rows.real), abs(rows.imag), dtype=float) > MAX_MAGNITUDE
        refused = huge if self.config.get("missing") == "impute" else huge | np.isnan(rows)
        for row, column in np.argwhere(refused)[:1]:
            place, value = place_of(row, column), rows[row, column]
            if not huge[row, column]:
                hint = 'only a stream with "missing": "impute" takes that'
                raise ServiceError("missing_value", f"{place} is missing (NaN); {hint}")
            code = "not_finite" if np.isinf(value) else "out_of_range"
            raise ServiceError(code, f"{place} is {value:g}, beyond ±{MAX_MAGNITUDE:g}")

    def results(self, parts: Sequence["Part"], arrays: bool) -> Document:
        """Join the replies to some samples into one."""
        result = Document(count=sum(part.stop - part.start for part in parts))
        result["n_samples"] = parts[-1].samples_before + parts[-1].stop if parts else None
        for name in ("late", "repeated"):
            if total := sum(part.reply.get(name, 0) for part in parts):
                result[name] = total
        if not arrays:
            return result
        # The replies know best, since models can be turned on and off.
        names = [n for n in PER_SAMPLE if any(n in part.reply for part in parts)] or self._series()
        pieces = [self._values(part, names) for part in parts]
        for name, kind in {**{n: PER_SAMPLE[n] for n in names}, "sample": int}.items():
            result[name] = np.concatenate([np.empty(0, kind), *(p[name] for p in pieces)])
        sizes = [part.stop - part.start for part in parts]
        result["lost"] = np.array([part.is_lost for part in parts], bool).repeat(sizes)
        return result

    def _series(self) -> list[str]:
        monitored = self.config.get("monitor") is not None
        names = ["residual", *["sparse_error"] * (self.config["dictionary"] is not None)]
        return names + ["score", "baseline_score", "alarm", "off_baseline"] * monitored

    def _values(self, part: "Part", names: list[str]) -> dict[str, Array]:
        window, hop = self.config.get("window", 1), self.config.get("hop", 1)
        if part.is_lost:  # With a window, even the number of results is unknown.
            size = part.stop - part.start if (window, hop) == (1, 1) else 0
            return {name: _blank(name, size) for name in names} | {"sample": np.full(size, -1)}
        before = part.samples_before
        first = part.reply.get("first_vector", before)
        start, stop = (
            max(0, (before + edge - window) // hop + 1) for edge in (part.start, part.stop)
        )
        own = slice(start - first, stop - first)
        values = {
            n: part.reply[n][own] if n in part.reply else _blank(n, stop - start) for n in names
        }
        return values | {"sample": np.arange(start, stop) * hop + window - 1}


def _blank(name: str, size: int) -> Array:
    return np.full(size, np.nan if PER_SAMPLE[name] is float else False)


@dataclass(slots=True)
class Part:
    """Samples `start` to `stop` of a frame of `size`, with the frame's reply."""

    reply: dict[str, Any]
    size: int
    start: int
    stop: int

    @property
    def is_lost(self) -> bool:
        """Whether the samples were applied, but the reply with their results never came."""
        return bool(self.reply.get("duplicate"))

    @property
    def samples_before(self) -> int:
        """How many samples the stream had before this frame."""
        return int(self.reply["n_samples"]) - self.size
