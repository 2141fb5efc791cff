"""Every failure leaves in one shape."""

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response

from minortrack_app.api.responses import JsonResponse
from minortrack_client.wire import ServiceError

_HTTP_CODES = {404: "not_found", 405: "method_not_allowed"}
_LONGEST_MESSAGE = 1000
_PATTERN_HINT = "must be 1 to 128 of the characters A-Z a-z 0-9 _ - . : and not begin with a dot"


def error_response(error: ServiceError, **extra: Any) -> Response:
    # Messages quote the request, which may be long, and may hold what UTF-8 cannot.
    message = error.message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    response = JsonResponse(
        {**extra, "error": error.to_json() | {"message": message}}, error.status
    )
    if error.retryable:
        response.headers["Retry-After"] = "1"
    if error.code == "unauthorized":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def install(app: FastAPI) -> None:
    for kind in (
        ServiceError,
        HTTPException,
        RequestValidationError,
        WebSocketRequestValidationError,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, _handle)


async def _handle(connection: HTTPConnection, error: Exception) -> Response:
    response = error_response(_translate(error))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _translate(error: Exception) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error.__cause__, ServiceError):  # FastAPI wraps errors in reading a body.
        return error.__cause__
    if isinstance(error, HTTPException):
        return ServiceError(_HTTP_CODES.get(error.status_code, "invalid_request"), error.detail)
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        return ServiceError("invalid_request", "; ".join(map(_describe, error.errors()[:5])))
    if isinstance(error, ClientDisconnect):
        return ServiceError("invalid_request", "the body was cut short")
    return ServiceError("internal", "the server failed; its log says why")


def _describe(problem: dict[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return f"the body is not valid JSON: {problem['ctx']['error']}"
    place = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    if problem["type"] == "string_pattern_mismatch":
        return f"{place} {_PATTERN_HINT}"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}"
