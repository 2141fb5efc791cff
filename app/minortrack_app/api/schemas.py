"""The protocol's own responses. What a stream computes has its types in `pipeline`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from minortrack_app.pipeline.results import Result, example


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Error(Body):
    code: str = example("wrong_width")
    message: str = example("row 3 has 15 values; this stream has 16")
    retryable: bool = example(False)


class Failure(Body):
    error: Error
    frame: int | None = None
    duplicate: bool = False
    incarnation: str | None = None


class Health(Body):
    status: Literal["ok"]
    version: str = example("0.2.0")


class Permissions(Body):
    may_write: bool


class FrameReply(Body):
    frame: int
    count: int = example(2)
    n_samples: int = example(1026)
    residual: list[float] = Field([], examples=[[0.0012, 0.0004]])
    sparse_error: list[float] = Field([], examples=[[0.31, 0.08]])
    score: list[float] = []
    baseline_score: list[float] = []
    alarm: list[bool] = []
    off_baseline: list[bool] = []
    first_vector: int | None = None
    imputed: int = 0
    readings: int | None = None
    late: int = 0
    repeated: int = 0
    duplicate: bool = False
    incarnation: str | None = None


class ProducerMark(Result):
    producer: Annotated[str, example("sensor-7")]
    incarnation: Annotated[str, example("3f9c0a41d27be586")]
    mark: Annotated[int | None, example(41)]
    next_frame: Annotated[int, example(42)]
