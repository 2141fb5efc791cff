"""A stream's configuration."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from minortrack.applications import DirectionFinder

Params = dict[str, Any]
ChannelName = Annotated[str, Field(min_length=1, max_length=256)]
Count = Annotated[int, Field(ge=1, le=2**20)]
Period = Annotated[float, Field(ge=1e-4, le=1e9)]
MaxAge = Annotated[float, Field(ge=0, le=1e10)]
Positions = Annotated[
    list[list[float]],
    Field(description="Each sensor's 2 or 3 coordinates, in wavelengths."),
]
Calibration = Annotated[
    list[Annotated[list[float], Field(min_length=2, max_length=2)]],
    Field(description="Each channel's complex gain, as [re, im]."),
]
EXAMPLE_LINE: Any = [[0, 0], [0.5, 0], [1, 0]]

DISCOVERY_SAMPLES = 500
"""How long a stream with `discover` takes new channels. A default monitor warms up as long."""
MAX_DISCOVERY_SAMPLES = 2500
"""How long if samples repeat, as they do after a tag's first reading that has an old time."""


def complex_gains(calibration: Calibration | None) -> list[complex] | None:
    return None if calibration is None else [complex(*pair) for pair in calibration]


class ArraySearch(BaseModel):
    """A sensor array, and what to look for with it: the parameters of `music`."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"positions": EXAMPLE_LINE}]},
    )

    positions: Positions
    n_sources: int | None = Field(default=None, description="Counted if null.")
    elevation_deg: float | None = Field(default=None, description="Search azimuth alone, at this.")
    calibration: Calibration | None = None
    forward_backward: bool = False
    subarray: int | None = Field(default=None, description="Smooth over runs of this many sensors.")

    def finder(self) -> DirectionFinder:
        given = {name: getattr(self, name) for name in ArraySearch.model_fields}
        given["calibration"] = complex_gains(self.calibration)
        return DirectionFinder(**given)


class ArrayConfig(ArraySearch):
    """The array whose sensors are a stream's channels."""

    every: Annotated[int, Field(ge=1, le=2**53)] | None = Field(
        default=None, description="Samples from one look to the next; by default, half the memory."
    )


class StreamConfig(BaseModel):
    """What a stream's samples are, and the models that learn from them."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        json_schema_extra={
            "examples": [
                {
                    "dim": 3,
                    "channels": ["flow_in", "flow_out", "level"],
                    "tracker": {"center": True, "scale": True},
                    "monitor": {},
                }
            ]
        },
    )

    dim: Count = Field(description="Values in a sample.")
    dtype: Literal["real", "complex"] = "real"
    channels: list[ChannelName] | None = Field(
        default=None, description="Names; x0, x1, … by default."
    )
    window: Count = Field(
        default=1, description="Consecutive samples that are joined into one vector."
    )
    hop: Count = Field(default=1, description="Samples from one vector to the next.")
    missing: Literal["error", "impute"] = Field(
        default="error", description="What NaN and null do."
    )
    period: Period | None = Field(
        default=None, description="Take readings, and make one sample in this many seconds."
    )
    max_age: MaxAge | None = Field(
        default=None, description="Seconds after which a reading counts as missing."
    )
    discover: bool = Field(
        default=False,
        description=f"Readings may add channels during the first {DISCOVERY_SAMPLES} samples.",
    )
    subspace: Literal["minor", "signal"] = Field(
        default="minor", description="Whether the tracker is a MinorTracker or a SignalTracker."
    )
    tracker: Params = Field(default={}, description="The tracker's parameters.")
    dictionary: Params | None = Field(
        default={}, description="Parameters of KPCADictionary; null is off."
    )
    monitor: Params | None = Field(default=None, description="Parameters of Monitor; null is off.")
    array: ArrayConfig | None = Field(default=None, description="Follow its sources' bearings.")

    @model_validator(mode="before")
    @classmethod
    def _impute_between_readings(cls, fields: Any) -> Any:
        has_period = isinstance(fields, dict) and fields.get("period") is not None
        return {"missing": "impute", **fields} if has_period else fields

    @model_validator(mode="before")
    @classmethod
    def _no_dictionary_for_wide_signals(cls, fields: Any) -> Any:
        is_signal = isinstance(fields, dict) and fields.get("subspace") == "signal"
        return {"dictionary": None, **fields} if is_signal else fields

    @model_validator(mode="after")
    def _check_readings(self) -> Self:
        if self.period is None and (self.max_age is not None or self.discover):
            raise ValueError("max_age and discover are for a stream with a period")
        if self.period is not None and self.missing != "impute":
            raise ValueError('a channel may lack a reading, so a period needs "missing": "impute"')
        return self

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        if self.channels is not None:
            if len(self.channels) != self.dim:
                raise ValueError(f"channels has {len(self.channels)} names; dim is {self.dim}")
            if len(set(self.channels)) != self.dim:
                raise ValueError("channels has the same name twice")
        return self

    @model_validator(mode="after")
    def _check_array(self) -> Self:
        if self.array is not None:
            if not self.is_complex or self.is_windowed or self.discover:
                raise ValueError('an array needs "dtype": "complex", and no window or discover')
            if (n := len(self.array.positions)) != self.dim:
                raise ValueError(f"array has {n} positions; dim is {self.dim}")
        return self

    @property
    def is_complex(self) -> bool:
        return self.dtype == "complex"

    @property
    def is_windowed(self) -> bool:
        return (self.window, self.hop) != (1, 1)

    @property
    def has_matrices(self) -> bool:
        """Whether any of its models grows with the square of the width."""
        return self.subspace == "minor" or self.dictionary is not None or self.monitor is not None

    @property
    def width(self) -> int:
        """Values in the vectors that the models see."""
        return self.dim * self.window

    @property
    def channel_names(self) -> list[str]:
        return self.channels or [f"x{i}" for i in range(self.dim)]

    @property
    def feature_names(self) -> list[str]:
        """A name for each value of a vector: with a window, `flow[t-1]` and `flow[t]`."""
        if self.window == 1:
            return self.channel_names
        times = [f"t-{lag}" for lag in range(self.window - 1, 0, -1)] + ["t"]
        return [f"{name}[{time}]" for time in times for name in self.channel_names]

    def last_sample_of(self, vector: Any) -> Any:
        """The number of the sample that completed a vector, or an array of them."""
        return vector * self.hop + self.window - 1

    def vectors_in(self, n_samples: int) -> int:
        """How many vectors a stream's first `n_samples` make."""
        return max(0, (n_samples - self.window) // self.hop + 1)
