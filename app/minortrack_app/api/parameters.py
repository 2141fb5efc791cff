"""What routes take from a request."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from starlette.requests import HTTPConnection, Request

from minortrack_app.pipeline.config import MaxAge, Period
from minortrack_app.streams.ingest.sender import Frame, Sender
from minortrack_app.streams.registry import Registry
from minortrack_app.streams.stream import Stream
from minortrack_client import wire

NAME_PATTERN = r"^[A-Za-z0-9_:-][A-Za-z0-9_.:-]{0,127}$"
BINARY = "application/octet-stream"

StreamId = Annotated[str, Path(pattern=NAME_PATTERN, examples=["pump"])]
Heartbeat = Annotated[float | None, Field(ge=0.1, le=3600)]

_STREAM_ID: TypeAdapter[str] = TypeAdapter(StreamId)


class FrameFormat(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt `producer` must not go unnoticed.

    dtype: Literal[tuple(wire.DTYPES | wire.IQ_PARTS)] | None = Field(  # type: ignore[valid-type]
        None, description="The numbers in a binary frame; float64 by default."
    )
    dim: int | None = Field(None, ge=1, le=2**20, description="Values in a sample.")
    timed: bool = Field(False, description="Each binary row is led by float64 Unix seconds.")

    def sender(self) -> Sender:
        return Sender(self.dtype, self.dim, self.timed)


class PushOptions(FrameFormat):
    reply: Literal["full", "count"] = Field("full", description="count leaves out the arrays.")
    producer: str | None = Field(None, pattern=NAME_PATTERN, description="For exactly-once.")
    first: int = Field(0, ge=0, le=2**53, description="The number of the first frame.")
    incarnation: str | None = Field(None, description="Refuse a stream that has another.")
    period: Period | None = Field(None, description="Create a stream of readings, or check it.")
    max_age: MaxAge | None = Field(None, description="For a stream that `period` creates.")
    dedupe: bool = Field(False, description="Skip a row with the time and values of a recent one.")

    def sender(self) -> Sender:
        return Sender(
            self.dtype,
            self.dim,
            self.timed,
            wants_arrays=self.reply == "full",
            producer=self.producer,
            first=self.first,
            incarnation=self.incarnation,
            period=self.period,
            max_age=self.max_age,
            dedupes=self.dedupe,
        )


class SocketOptions(PushOptions):
    heartbeat: Heartbeat = None


async def _registry(connection: HTTPConnection) -> Registry:
    registry: Registry = connection.app.state.registry
    return registry


async def _stream(connection: HTTPConnection, stream_id: StreamId) -> Stream:
    return (await _registry(connection))[stream_id]


async def _snapshot(request: Request) -> AsyncIterator[bytes]:
    async with request.scope["upload"].snapshot((await _registry(request)).memory) as body:
        yield body


async def _frame(request: Request) -> Frame:
    body: bytes = await request.scope["upload"].frame()
    is_binary = request.headers["content-type"] == BINARY
    return body if is_binary else body.decode("utf-8-sig", errors="replace")


async def push_arguments(request: Request) -> tuple[Stream, Frame, PushOptions]:
    """`TheStream`, `FrameBody` and `PushQuery`. A ValidationError leaves the body unread."""
    stream_id = _STREAM_ID.validate_python(request.path_params["stream_id"])
    options = PushOptions.model_validate(dict(request.query_params))
    return await _stream(request, stream_id), await _frame(request), options


Streams = Annotated[Registry, Depends(_registry)]
TheStream = Annotated[Stream, Depends(_stream)]
FrameBody = Annotated[Frame, Depends(_frame)]
SnapshotBody = Annotated[bytes, Depends(_snapshot)]
FormatQuery = Annotated[FrameFormat, Query()]
PushQuery = Annotated[PushOptions, Query()]
SocketQuery = Annotated[SocketOptions, Query()]

BINARY_CONTENT = {BINARY: {"schema": {"type": "string", "format": "binary"}}}


def json_content(schema: dict[str, Any], example: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema, "example": example}}


def body_of(content: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI for a body that the route reads by itself."""
    return {"requestBody": {"required": True, "content": content}}


def nested_numbers(depth: int) -> dict[str, Any]:
    """The schema of lists of numbers, nested at most this deep."""
    number = {"type": ["number", "null"]}
    items = number if depth == 1 else {"anyOf": [number, nested_numbers(depth - 1)]}
    return {"type": "array", "items": items}


_OBJECTS = [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]
FRAME_BODY = body_of(
    json_content({"anyOf": [nested_numbers(3), *_OBJECTS]}, [[1.0, 0.9, 4.2], [1.1, 1.0, 4.3]])
    | BINARY_CONTENT
)
