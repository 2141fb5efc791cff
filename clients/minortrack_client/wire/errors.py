"""The one error shape, and every code with its HTTP status."""

from collections.abc import Mapping
from typing import Any, Self

CLOSE_REFUSED = 1008
"""A websocket's close code after an error that reconnecting would only repeat."""

CLOSE_RETRY = 1013
"""A websocket's close code after a retryable error: reconnect, and resend from that frame."""

STATUS = {
    # an invalid frame
    "invalid_json": 422,
    "not_a_number": 422,
    "wrong_shape": 422,
    "wrong_width": 422,
    "wrong_dtype": 422,
    "partial_row": 422,
    "empty_frame": 422,
    "missing_value": 422,
    "not_finite": 422,
    "out_of_range": 422,
    "unknown_channel": 422,
    "invalid_time": 422,
    "dim_required": 422,
    "too_large": 413,
    # a producer that cannot go on
    "gap": 409,
    "displaced": 409,
    "wrong_incarnation": 409,
    "producer_expired": 410,
    # a request
    "invalid_request": 422,
    "invalid_config": 422,
    "invalid_snapshot": 422,
    "limit_exceeded": 422,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "timeout": 408,
    "conflict": 409,
    "not_ready": 409,
    "not_enabled": 409,
    "no_unique_solution": 409,
    "too_many_streams": 409,
    # the server
    "internal": 500,
    "quarantined": 503,
    "storage_full": 503,
    "unavailable": 503,
    "overloaded": 503,
}

_RETRYABLE = {"timeout", "storage_full", "unavailable", "overloaded"}


class ServiceError(Exception):
    """A refusal by the server, or a failure to reach it.

    Attributes
    ----------
    code : str
        The kind of error, for programs.
    message : str
        The cause, for people.
    retryable : bool
        Whether the same request may succeed later.

    Examples
    --------
    >>> ServiceError("gap", "frame 3 is next").to_json()
    {'code': 'gap', 'message': 'frame 3 is next', 'retryable': False}
    """

    def __init__(self, code: str, message: str, retryable: bool | None = None) -> None:
        super().__init__(code, message, retryable)
        self.code = code
        self.message = message
        self.retryable = code in _RETRYABLE if retryable is None else retryable

    @classmethod
    def from_json(cls, error: Mapping[str, Any]) -> Self:
        """From the value under "error" in a reply or a response."""
        return cls(error["code"], error["message"], error["retryable"])

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "retryable": self.retryable}

    @property
    def status(self) -> int:
        return STATUS.get(self.code, 422)

    def __str__(self) -> str:
        return self.message
