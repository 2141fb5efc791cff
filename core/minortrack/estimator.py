"""What all streaming estimators share: starting, checking input, and saving state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import chain
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from minortrack.samples import Array, Missing, SampleError, as_samples

FORMAT = 2
"""The version of what `get_state` returns. A state without the array "format" is version 1."""

NEVER = 2**62
"""A count of samples that no stream reaches."""


class StreamingEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A model whose whole state is a few named arrays of fixed size.

    Parameters are read when the model starts: at `start`, `fit` or the first update.
    """

    missing: Missing | None = None
    n_features_in_: int
    dtype_: np.dtype[Any]
    params_: dict[str, Any]
    feature_names_in_: Array

    @abstractmethod
    def resolve_params(self, n_features: int) -> dict[str, Any]:
        """Check the parameters, and work out every default.

        Parameters
        ----------
        n_features : int

        Returns
        -------
        dict
            JSON values, from which `type(self)(**resolved)` is the same model.

        Raises
        ------
        ValueError
            It names the bad parameter.
        """

    @abstractmethod
    def _allocate(self) -> None:
        """Make every private attribute of a model that has seen nothing, from `params_`."""

    @abstractmethod
    def _state_arrays(self) -> dict[str, Array]:
        """Writable views of the model's own state. Names and shapes are a stored format."""

    def _check_state(self, state: Mapping[str, Array]) -> None:
        """Raise ValueError for values that would send a kernel out of bounds."""

    def _upgrade_state(self, state: dict[str, Array]) -> dict[str, Array]:
        """Turn a state of format 1 into today's. It may change the dictionary, but no array.

        The state includes the parts' arrays. Each part upgrades its own afterwards.
        """
        return state

    def _rebuild_scratch(self) -> None:
        """Work out again whatever follows from the state, after that has been replaced."""

    def _parts(self) -> Mapping[str, "StreamingEstimator"]:
        """The estimators inside this one, by the prefix under which their state is stored."""
        return {}

    def start(self, n_features: int, dtype: DTypeLike = np.float64) -> Self:
        """Forget everything, and get ready for samples of a known kind.

        Parameters
        ----------
        n_features : int
            The number of values in a sample.
        dtype : dtype, default=float64
            Only whether it is real or complex matters.

        Returns
        -------
        self
        """
        self.params_ = self.resolve_params(check_count("n_features", n_features))
        self.n_features_in_ = int(n_features)
        self.dtype_ = np.dtype(np.complex128 if np.dtype(dtype).kind == "c" else np.float64)
        self.__dict__.pop("feature_names_in_", None)
        self._allocate()
        return self

    def get_state(self) -> dict[str, Array]:
        """Copy all that was learned.

        Returns
        -------
        dict of str to ndarray
            Plain arrays that `numpy.savez` can store. "format" holds their version, and
            "feature_names" the names of the columns, if they had any.
        """
        self._require_started()
        copies = {name: array.copy() for name, array in self._all_arrays().items()}
        if hasattr(self, "feature_names_in_"):
            copies["feature_names"] = self.feature_names_in_.astype(str)
        return copies | {"format": np.array(FORMAT, np.int64)}

    def set_state(self, state: Mapping[str, Array]) -> Self:
        """Continue, bit for bit, from a saved state. One of an earlier format is upgraded.

        Parameters
        ----------
        state : mapping of str to ndarray
            The `get_state` of a model that was started in the same way.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the state does not fit this model, which is then unchanged.
        """
        self._require_started()
        state, arrays = self._in_current_format(dict(state)), self._all_arrays()
        names = state.pop("feature_names", None)
        if names is not None and (names.shape, names.dtype.kind) != ((self.n_features_in_,), "U"):
            raise ValueError(f"the state's feature_names must be {self.n_features_in_} strings")
        if set(state) != set(arrays):
            odd = sorted(set(state) ^ set(arrays))
            raise ValueError(f"the state has missing or unknown arrays: {', '.join(odd)}")
        for name, array in arrays.items():
            given = state[name]
            if (given.shape, given.dtype) != (array.shape, array.dtype):
                raise ValueError(
                    f"state array {name} is {given.dtype} {given.shape}; "
                    f"this model needs {array.dtype} {array.shape}"
                )
            if not np.isfinite(given).all():
                raise ValueError(f"state array {name} holds NaN or infinity")
        models = self._models()
        for prefix, model in models:
            model._check_state(state_under(prefix, state))
        for name, array in arrays.items():
            array[...] = state[name]
        if names is not None:
            self.feature_names_in_ = names.astype(object)
        for _, model in reversed(models):
            model._rebuild_scratch()
        return self

    def _models(self, prefix: str = "") -> list[tuple[str, "StreamingEstimator"]]:
        """This model and all those inside it, outermost first, each with its whole prefix."""
        inner = [part._models(prefix + name) for name, part in self._parts().items()]
        return [(prefix, self), *chain.from_iterable(inner)]

    def _all_arrays(self) -> dict[str, Array]:
        return {
            prefix + name: array
            for prefix, model in self._models()
            for name, array in model._state_arrays().items()
        }

    def _in_current_format(self, state: dict[str, Array]) -> dict[str, Array]:
        version = np.asarray(state.pop("format", 1)).tolist()
        if version == FORMAT:
            return state
        if version != 1:
            raise ValueError(f"the state has format {version}; this release reads 1 to {FORMAT}")
        for prefix, model in self._models():
            try:
                upgraded = model._upgrade_state(state_under(prefix, state))
            except KeyError as error:
                raise ValueError(f"the state has no array {prefix}{error.args[0]}") from None
            state = {name: array for name, array in state.items() if not name.startswith(prefix)}
            state |= {prefix + name: array for name, array in upgraded.items()}
        return state

    def _rows_to_fit(self, X: ArrayLike, *, streaming: bool = False) -> Array:
        """Check X, then start afresh for samples like it."""
        rows = as_samples(X, missing=self.missing, streaming=streaming)
        self.start(rows.shape[1], rows.dtype)
        if (frame := _as_frame(X)) is not None:
            validate_data(self, frame, skip_check_array=True)
        return rows

    def _rows_to_learn(self, X: ArrayLike) -> Array:
        """Check the next batch of a stream. The first one starts the model."""
        if not self.__sklearn_is_fitted__():
            return self._rows_to_fit(X, streaming=True)
        return self._rows_to_score(X, streaming=True)

    def _rows_to_score(self, X: ArrayLike, *, streaming: bool = False, gaps: bool = False) -> Array:
        """Check that X fits the started model, and give it the model's number type."""
        self._require_started()
        if (frame := _as_frame(X)) is not None:
            validate_data(self, frame, reset=False, skip_check_array=True)
        elif hasattr(self, "feature_names_in_") and np.ndim(X) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)  # warns of the lost names
        missing: Missing | None = "impute" if gaps else self.params_.get("missing")
        rows = as_samples(X, missing=missing, streaming=streaming)
        if rows.shape[1] != self.n_features_in_:
            raise SampleError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input.",
                "wrong_width",
            )
        if rows.dtype == self.dtype_:
            return rows
        if rows.dtype.kind == "c":
            raise SampleError(
                "complex samples given to a model that was started on real ones; "
                "begin with a complex batch, or call start(n_features, complex)",
                "wrong_dtype",
            )
        return rows.astype(self.dtype_)

    def _require_started(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"this {type(self).__name__} has seen no samples; call update or fit first"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only what was learned: kernels need arrays that are aligned and writable."""
        saved = {
            name: value
            for name, value in super().__getstate__().items()
            if not name.startswith("_") or name.startswith(("_sklearn", "_metadata"))
        }
        return saved | {"_learned": self.get_state() if self.__sklearn_is_fitted__() else None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        if learned := self.__dict__.pop("_learned"):
            self._allocate()
            self.set_state(learned)

    def __sklearn_is_fitted__(self) -> bool:
        return "params_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags


def _as_frame(X: Any) -> Any:
    """X as a data frame, if it is one, or is one sample as a Series of named values."""
    if hasattr(X, "columns"):
        return X
    if hasattr(X, "iloc") and len(X) > 1 and all(isinstance(key, str) for key in X.index):
        return X.to_frame().T
    return None


def state_under(prefix: str, state: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays whose names begin with `prefix`, under their names without it."""
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}


def check_count(name: str, value: Any, low: int = 1, high: int = NEVER) -> int:
    """Return a parameter that must be a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == NEVER else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {bounds}; got {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    """Return a parameter that must lie strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        raise ValueError(f"{name} must be above {low:g} and below {high:g}; got {value!r}")
    return float(value)


def check_choice(name: str, value: Any, *choices: Any) -> Any:
    """Return a parameter that must be one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}; got {value!r}")
    return choices[choices.index(value)]
