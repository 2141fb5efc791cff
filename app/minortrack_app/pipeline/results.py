"""What typed results are made of.

A result is a plain dictionary at run time, so the routes send it as it is, and its type is also
its OpenAPI description. docs/rest.md says what the fields mean.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, GetPydanticSchema, with_config
from typing_extensions import TypedDict

from minortrack.samples import Array


def example(*values: Any) -> Any:
    return Field(examples=list(values))


def sent_as(json_type: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler(json_type))


_JsonNumber = Annotated[float | list[float], Field(description="[re, im] in a complex stream.")]

Number = Annotated[complex, sent_as(_JsonNumber)]
Numbers = Annotated[Array, sent_as(list[_JsonNumber])]
Matrix = Annotated[Array, sent_as(list[list[_JsonNumber]])]
Values = Annotated[Array, sent_as(list[float])]
ValueRows = Annotated[Array, sent_as(list[list[float]])]
Integers = Annotated[Array, sent_as(list[int])]
IntegerRows = Annotated[Array, sent_as(list[list[int]])]
Flags = Annotated[Array, sent_as(list[bool])]


@with_config(ConfigDict(extra="forbid"))
class Result(TypedDict):
    pass


class Counted(Result):
    n_samples: Annotated[int, example(1026)]


def as_json_number(value: complex) -> float | list[float] | None:
    if np.isnan(value):
        return None
    return [float(value.real), float(value.imag)] if isinstance(value, complex) else float(value)
