"""The library's applications, asked of a live stream's model."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field
from starlette.requests import ClientDisconnect

from minortrack import applications
from minortrack.applications.arrays.geometry import as_positions
from minortrack.samples import Array
from minortrack.tracker import MinorTracker, SignalTracker
from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import FRAME_BODY, FormatQuery, FrameBody, TheStream
from minortrack_app.api.responses import JsonResponse, answer
from minortrack_app.api.samples import answer_frame
from minortrack_app.api.schemas import Body
from minortrack_app.pipeline import cost
from minortrack_app.pipeline.config import (
    EXAMPLE_LINE,
    ArraySearch,
    Calibration,
    Positions,
    complex_gains,
)
from minortrack_app.pipeline.cost import Cost
from minortrack_app.pipeline.laws import check_channels, law_book
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.pipeline.reports import (
    Laws,
    normal_moments,
    ready_dictionary,
    ready_tracker,
    with_covariance,
)
from minortrack_app.pipeline.results import (
    Counted,
    Matrix,
    Number,
    Numbers,
    ValueRows,
    Values,
    example,
)
from minortrack_app.streams import limits
from minortrack_app.streams.storage.replica import Replica
from minortrack_client.wire import ServiceError

router = APIRouter(prefix="/{stream_id}", tags=["Applications"])

Report = dict[str, Any]

_BRIEF_SECONDS = 0.5
_CANNOT_FIT = {
    True: 'an intercept needs a stream made with "tracker": {"center": true}; '
    'for a line through the origin, ask with "fit_intercept": false',
    False: "this stream's tracker has center on, so its fit always has an intercept",
}


class Question(Body):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class AimedQuestion(Question):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"positions": EXAMPLE_LINE, "azimuth_deg": 60}]}
    )

    positions: Positions
    azimuth_deg: float
    elevation_deg: float = 0.0


class BeamformerQuestion(AimedQuestion):
    calibration: Calibration | None = None
    loading: float | Literal["auto"] = "auto"


class RegressionQuestion(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"target": 0}]})

    target: str | int = Field(-1, description="A channel's name or index.")
    noise_scales: list[float] | None = None
    fit_intercept: bool = Field(True, description="Must equal the tracker's `center`.")


class FoundDirections(Counted):
    azimuth_deg: Annotated[Values, example([63.2])]
    elevation_deg: Values | None
    strength: Values
    power: Annotated[Values, example([1.02])]
    mirror_azimuth_deg: Annotated[Values | None, example([296.8])]
    mirror_elevation_deg: Values | None
    ambiguity: str | None
    spectrum: Values | ValueRows
    grid_azimuth_deg: Values
    grid_elevation_deg: Values | None


class Beamformer(Counted):
    weights: Annotated[Numbers, example([[0.33, 0.0], [0.0, 0.33], [-0.33, 0.0]])]


class Gains(Counted):
    calibration: Annotated[Numbers, example([[1.0, 0.0], [0.9, 0.3], [1.1, -0.2]])]


class FoundTones(Counted):
    frequencies: Annotated[Values, example([50.0, 57.3])]
    power: Annotated[Values, example([0.5, 0.02])]


class Regression(Counted):
    target: Annotated[str, example("flow_out")]
    channels: Annotated[list[str], example(["flow_in", "level"])]
    coef: Annotated[Numbers, example([1.01, 0.0])]
    intercept: Annotated[Number, example(0.02)]
    standard_errors: Annotated[Values, example([0.001, 0.003])]
    noise_variance: Annotated[float, example(0.0004)]


class Denoised(Counted):
    signal: Annotated[Matrix, example([[0.98], [0.71]])]


@router.get("/laws", response_model=Laws)
@read_only
async def find_laws(request: Request, stream: TheStream) -> Response:
    """The laws that the channels obey in normal running, and which sensors they check."""

    def prepare(pipeline: Pipeline) -> Callable[[], Mapping[str, Any]]:
        return partial(law_book, normal_moments(pipeline), pipeline.config.channel_names)

    replica = await stream.current()
    check_channels(replica.config.dim)
    work = cost.law_search(replica.config)
    limits.check_query(work, "use a stream of fewer channels", replica.resources.settings)
    return await _work_apart(request, replica, prepare, work)


@router.post("/directions", response_model=FoundDirections)
@read_only
async def find_directions(request: Request, stream: TheStream, question: ArraySearch) -> Response:
    """Where the sources are, by MUSIC. For a complex stream with a channel for each sensor."""

    def find(tracker: MinorTracker | SignalTracker) -> Report:
        return finder.directions(tracker)._asdict()

    replica = await stream.current()
    with _refusals():
        n_sensors = len(as_positions(question.positions, replica.config.width))
        finder = question.finder()
    rank = cost.search_rank(replica.config, question)
    cost_of = partial(cost.direction_search, n_sensors, finder.geometry.n_directions, rank)
    return await _search(request, replica, find, cost_of, question.n_sources)


@router.post("/beamformer", response_model=Beamformer)
@read_only
async def design_beamformer(stream: TheStream, question: BeamformerQuestion) -> Response:
    """MVDR weights w that listen in one direction: the output is Σ conj(w)·x."""

    def design(replica: Replica) -> Report:
        tracker = with_covariance(ready_tracker(replica.state.pipeline))
        given: Report = dict(question) | {"calibration": complex_gains(question.calibration)}
        return {"weights": applications.mvdr_weights(tracker, **given)}

    return await _answer(stream, design)


@router.post("/calibration", response_model=Gains)
@read_only
async def calibrate_array(stream: TheStream, question: AimedQuestion) -> Response:
    """Each channel's gain and phase, while the strongest source is at a known direction."""

    def measure(replica: Replica) -> Report:
        tracker = with_covariance(ready_tracker(replica.state.pipeline))
        return {"calibration": applications.calibrate_array(tracker, **dict(question))}

    return await _answer(stream, measure)


@router.get("/tones", response_model=FoundTones)
@read_only
async def find_tones(
    request: Request,
    stream: TheStream,
    n_tones: Annotated[int | None, Query(description="Counted if absent.")] = None,
    sample_rate: float = 1.0,
) -> Response:
    """The frequencies in a stream that has a `window`."""

    replica = await stream.current()
    dim, window = replica.config.dim, replica.config.window

    def find(tracker: MinorTracker | SignalTracker) -> Report:
        return applications.find_tones(
            with_covariance(tracker), n_tones, sample_rate, n_channels=dim
        )._asdict()

    cost_of = partial(cost.tone_search, window)
    return await _search(request, replica, find, cost_of, n_tones and 2 * n_tones)


@router.post("/regression", response_model=Regression)
@read_only
async def fit_regression(stream: TheStream, question: RegressionQuestion) -> Response:
    """One channel in terms of the others, by total least squares."""

    def fit(replica: Replica) -> Report:
        names, target = list(replica.config.feature_names), question.target
        if isinstance(target, str):
            if target not in names:
                raise ValueError(f"the stream has no channel {target!r}")
            target = names.index(target)
        if question.fit_intercept != replica.config.tracker["center"]:
            raise ServiceError("not_enabled", _CANNOT_FIT[question.fit_intercept])
        tracker = with_covariance(ready_tracker(replica.state.pipeline))
        relation = applications.least_squares_relation(tracker, target, question.noise_scales)
        return {"target": names.pop(target), "channels": names, **relation._asdict()}

    return await _answer(stream, fit)


@router.post("/denoise", response_model=Denoised, openapi_extra=FRAME_BODY)
@read_only
async def denoise_samples(stream: TheStream, frame: FrameBody, options: FormatQuery) -> Response:
    """A run of samples as the dictionary codes it, averaged where windows overlap."""

    @_refusals()
    def denoise(pipeline: Pipeline, rows: Array) -> Denoised:
        hop = min(pipeline.config.hop, pipeline.config.window)
        dictionary, tracker = ready_dictionary(pipeline), pipeline.tracker
        signal = applications.denoise(dictionary, rows, hop=hop, tracker=tracker)
        return {"n_samples": pipeline.n_samples, "signal": signal}

    return await answer_frame(stream, frame, options, denoise, cost.denoising)


async def _answer(stream: TheStream, question: Callable[[Replica], Report]) -> Response:
    @_refusals()
    def ask(replica: Replica) -> Report:
        return {"n_samples": replica.state.pipeline.n_samples, **question(replica)}

    return await answer(stream, ask)


async def _search(
    request: Request,
    replica: Replica,
    find: Callable[[MinorTracker | SignalTracker], Report],
    cost_of: Callable[[int], Cost],
    n_sources: int | None,
) -> Response:
    """A search for sources or tones, which costs more the more of them there are."""

    def prepare(pipeline: Pipeline) -> Callable[[], Report]:
        return partial(find, deepcopy(ready_tracker(pipeline)))

    @_refusals()
    def count(replica: Replica) -> int:
        return applications.count_sources(ready_tracker(replica.state.pipeline))

    await replica.resources.wait_for_kernels()
    work = cost_of(n_sources or replica.config.width)
    if n_sources is None and work.seconds > _BRIEF_SECONDS:
        work = cost_of(await replica.query(count))
    limits.check_query(work, "ask for fewer sources or tones", replica.resources.settings)
    return await _work_apart(request, replica, prepare, work)


async def _work_apart(
    request: Request,
    replica: Replica,
    prepare: Callable[[Pipeline], Callable[[], Mapping[str, Any]]],
    work: Cost,
) -> Response:
    """Work that may take seconds gets a copy of its model from `prepare`, so the stream goes on."""

    def copy(replica: Replica) -> tuple[int, Callable[[], Mapping[str, Any]]]:
        return replica.state.pipeline.n_samples, prepare(replica.state.pipeline)

    resources = replica.resources
    async with resources.searches if work.seconds > _BRIEF_SECONDS else nullcontext():
        if await request.is_disconnected():
            raise ClientDisconnect
        n_samples, job = await replica.query(copy, is_light=True)
        async with resources.memory.borrow(work.memory + 2 * replica.budget.step.memory):
            with _refusals():
                return await asyncio.to_thread(
                    lambda: JsonResponse({"n_samples": n_samples, **job()})
                )


@contextmanager
def _refusals() -> Iterator[None]:
    """The library's refusals are ValueErrors whose messages are meant for users."""
    try:
        yield
    except applications.NotReadyError as error:
        raise ServiceError("not_ready", str(error)) from None
    except applications.NoUniqueSolutionError as error:
        raise ServiceError("no_unique_solution", str(error)) from None
    except ValueError as error:
        raise ServiceError("invalid_request", str(error)) from None
