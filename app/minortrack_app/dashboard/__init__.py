"""The pages at `/` and `/docs`. They hold no data, so they need no token."""

import mimetypes
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_TEXT_ONLY = "; require-trusted-types-for 'script'"  # the browser refuses to parse a string as HTML

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain


class _Files(StaticFiles):
    def __init__(self, package: str) -> None:
        super().__init__(packages=[(package, "static")])

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Content-Security-Policy"] = _POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-cache"  # an upgrade must not mix old and new
        return response


def install(app: FastAPI) -> None:
    files = _Files(__name__)

    async def dashboard(request: Request) -> Response:
        response = await files.get_response("index.html", request.scope)
        response.headers["Content-Security-Policy"] += _TEXT_ONLY
        # A page that opened this one could otherwise steer a button under the user's click.
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        return response

    async def reference(request: Request) -> Response:
        return await files.get_response("docs.html", request.scope)

    app.add_route("/", dashboard)
    app.add_route("/docs", reference)
    app.mount("/static/swagger", _Files("fastapi_offline"))
    app.mount("/static", files)
