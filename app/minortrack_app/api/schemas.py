"""The shapes of responses, for OpenAPI. docs/rest.md says what the fields mean."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.events import AlarmEvent

Number = Annotated[float | list[float], Field(description="[re, im] in a complex stream.")]
Matrix = list[list[Number]]
Values = list[float]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def example(*values: Any) -> Any:
    return Field(examples=list(values))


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
    version: str = example("0.1.0")


class Warmup(Body):
    tracker_ready: bool
    dictionary_ready: bool | None
    monitor_remaining: int | None = example(0)


class Counted(Body):
    n_samples: int = example(1026)


class Status(Counted):
    id: str = example("pump")
    dim: int = example(3)
    dtype: Literal["real", "complex"]
    state: Literal["warming_up", "ready", "quarantined"]
    n_vectors: int = example(1026)
    n_imputed: int
    rate: float = Field(description="Samples a second.", examples=[10.0])
    updated: float | None = example(1798868400.2)
    warmup: Warmup
    alarm: bool | None
    off_baseline: bool | None
    fault: str | None = example(None)


class Description(Status):
    incarnation: str = example("3f9c0a41d27be586")
    created: float = example(1798868297.6)
    config: StreamConfig
    max_frame_samples: int = example(1525201)


class StreamPage(Body):
    streams: list[Status]
    next: str | None = example(None)


class Reply(Counted):
    frame: int
    count: int = example(2)
    residual: Values = Field([], examples=[[0.0012, 0.0004]])
    sparse_error: Values = Field([], examples=[[0.31, 0.08]])
    score: Values = []
    baseline_score: Values = []
    alarm: list[bool] = []
    off_baseline: list[bool] = []
    first_vector: int | None = None
    imputed: int = 0
    duplicate: bool = False
    incarnation: str | None = None


class Producer(Body):
    producer: str = example("sensor-7")
    incarnation: str = example("3f9c0a41d27be586")
    mark: int | None = example(41)
    next_frame: int = example(42)


class Components(Counted):
    channels: list[str] = example(["flow_in", "flow_out", "level"])
    components: Matrix = example([[0.707, -0.707, 0.0]])
    relations: Matrix = example([[0.71, -0.704, 0.0]])
    constants: list[Number] = example([0.0])
    deviations: Values = example([0.02])
    equations: list[str] = example(["0.71·flow_in − 0.704·flow_out ≈ 0"])
    eigenvalues: Values = example([0.0004])
    state_matrix: Matrix = example([[0.707], [-0.707], [0.0]])
    mean: list[Number] = example([12.0, 12.1, 4.2])
    scale: Values = example([1.0, 1.01, 0.3])


class Cosines(Counted):
    cosines: Values = example([0.9999996])
    angles_deg: Values = example([0.05])
    subspace_angle_deg: float = example(0.05)
    tied: list[bool] = example([False])


class Dictionary(Counted):
    channels: list[str] = example(["x0", "x1"])
    atoms: Matrix = example([[0.6, 0.8], [1.0, 0.0]])
    usage: Values = example([0.7, 0.3])


class Scores(Counted):
    residual: Values = example([0.0012])
    sparse_error: Values | None = example([0.31])
    score: Values | None = example([0.2])
    baseline_score: Values | None = example([0.3])


class Codes(Counted):
    indices: list[list[int]] = example([[4]])
    values: Matrix = example([[1.7]])
    reconstruction: Matrix = example([[1.0, 0.9, 4.2]])
    sparse_error: Values = example([0.31])


class Statistics(Body):
    mean: float
    std: float
    min: float
    median: float
    p95: float
    max: float


class Summary(Body):
    residual: Statistics | None
    sparse_error: Statistics | None


class Residuals(Counted):
    sample: list[int] = example([1024, 1025])
    residual: Values = example([0.0012, 0.0004])
    sparse_error: Values | None = example([0.31, 0.08])
    summary: Summary


class CosineHistory(Body):
    sample: list[int] = example([511, 1023])
    time: Values = example([1798868349.0, 1798868400.0])
    values: list[Values] = example([[0.998, 0.9999]])


class History(Scores):
    sample: list[int] = example([1025])
    time: Values = example([1798868400.2])
    alarm: list[bool] | None
    off_baseline: list[bool] | None
    limit: float | None = example(1.0)
    cosines: CosineHistory


class AlarmPage(Body):
    events: list[AlarmEvent]
    next: int | None = example(None)
