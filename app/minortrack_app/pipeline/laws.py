"""A stream's laws in its own terms, and those of them that an event broke."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import numpy as np

from minortrack.applications import MAX_LAW_CHANNELS, Law, NotReadyError, law_coverage
from minortrack.applications.laws import laws_of
from minortrack.covariance import CentredMoments
from minortrack.monitor import Event
from minortrack_app.pipeline.results import Number, Result, as_json_number, example
from minortrack_client.wire import ServiceError

_BROKEN = 4  # deviations
_MOST_BROKEN = 5


class StatedLaw(Result):
    terms: Annotated[dict[str, Number], example({"flow_in": 1.0, "flow_out": -1.0})]
    constant: Annotated[Number, example(0.0)]
    deviation: Annotated[float, example(0.37)]
    equation: Annotated[str, example("flow_in = flow_out ± 0.4")]


class LawBook(Result):
    laws: list[StatedLaw]
    unchecked: Annotated[list[str], example(["level"])]
    indistinguishable: Annotated[list[list[str]], example([["flow_in", "flow_out"]])]


class BrokenLaw(Result):
    equation: Annotated[str, example("flow_in = flow_out ± 0.4")]
    residual: Annotated[float | list[float] | None, example(3.1)]
    deviation: Annotated[float, example(0.37)]


class BaselineLaws:
    """The laws of a monitor's baseline, found when an event first needs them."""

    def __init__(self) -> None:
        self._baseline: CentredMoments | None = None
        self._names: list[str] = []

    def broken_by(self, event: Event, names: list[str]) -> list[BrokenLaw]:
        """Those that the event's peak sample breaks, the most broken first."""
        if event.baseline is None or event.signal == "sensor" or len(names) > MAX_LAW_CHANNELS:
            return []
        if event.baseline is not self._baseline or names != self._names:
            self._find(event.baseline, names)
        sample = event.sample[-len(names) :]
        residuals = self._coefficients @ np.nan_to_num(sample) - self._constants
        # An earlier change that the monitor has learned may have broken some for good.
        news = self._coefficients @ np.nan_to_num(sample - event.mean[-len(names) :])
        is_broken = np.minimum(np.abs(residuals), np.abs(news)) > _BROKEN * self._deviations
        is_broken &= ~self._coefficients[:, np.isnan(sample)].any(axis=1)
        broken = np.flatnonzero(is_broken)
        order = np.argsort(self._deviations[broken] / np.abs(residuals[broken]), kind="stable")
        return [
            {
                "equation": self._equations[i],
                "residual": as_json_number(residuals[i].item()),
                "deviation": float(self._deviations[i]),
            }
            for i in broken[order[:_MOST_BROKEN]].tolist()
        ]

    def _find(self, baseline: CentredMoments, names: list[str]) -> None:
        laws = []
        with suppress(NotReadyError):
            laws = laws_of(baseline.last(len(names)), tuple(names))
        self._baseline, self._names = baseline, names
        self._coefficients = np.reshape([law.coefficients for law in laws], (-1, len(names)))
        self._constants = np.array([law.constant for law in laws])
        self._deviations = np.array([law.deviation for law in laws])
        self._equations = [law.equation for law in laws]


def check_channels(dim: int) -> None:
    if dim > MAX_LAW_CHANNELS:
        message = f"laws are found among at most {MAX_LAW_CHANNELS} channels; there are {dim}"
        raise ServiceError("limit_exceeded", message)


def law_book(moments: CentredMoments, names: Sequence[str]) -> LawBook:
    try:
        laws = laws_of(moments, tuple(names))
    except NotReadyError as error:
        raise ServiceError("not_ready", str(error)) from None
    unchecked, indistinguishable = law_coverage(laws, names)
    return {
        "laws": [_stated(law) for law in laws],
        "unchecked": unchecked,
        "indistinguishable": indistinguishable,
    }


def _stated(law: Law) -> StatedLaw:
    return {
        "terms": law.terms,
        "constant": law.constant,
        "deviation": law.deviation,
        "equation": law.equation,
    }
