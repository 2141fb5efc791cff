"""A stream's laws in its own terms, and those of them that an event broke."""

from collections.abc import Sequence
from typing import Annotated

from minortrack.applications import MAX_LAW_CHANNELS, Law, NotReadyError, law_coverage
from minortrack.applications.laws import CentredMoments, laws_of
from minortrack.covariance import BaseCovariance
from minortrack_app.pipeline.results import Number, Result, example
from minortrack_client.wire import ServiceError


class StatedLaw(Result):
    terms: Annotated[dict[str, Number], example({"flow_in": 1.0, "flow_out": -1.0})]
    constant: Annotated[Number, example(0.0)]
    deviation: Annotated[float, example(0.37)]
    equation: Annotated[str, example("flow_in = flow_out ± 0.4")]


class LawBook(Result):
    laws: list[StatedLaw]
    unchecked: Annotated[list[str], example(["level"])]
    indistinguishable: Annotated[list[list[str]], example([["flow_in", "flow_out"]])]


def check_channels(dim: int) -> None:
    if dim > MAX_LAW_CHANNELS:
        message = f"laws are found among at most {MAX_LAW_CHANNELS} channels; there are {dim}"
        raise ServiceError("limit_exceeded", message)


def moments_of(model: BaseCovariance, dim: int) -> CentredMoments:
    """Those of the channels at one moment, which are the last columns of a window or of lags."""
    check_channels(dim)
    try:
        return CentredMoments.of(model, slice(-dim, None))
    except NotReadyError as error:
        raise ServiceError("not_ready", str(error)) from None


def law_book(moments: CentredMoments, names: Sequence[str]) -> LawBook:
    laws = laws_of(moments, tuple(names))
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
