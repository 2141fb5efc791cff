"""Every call of the service, for asyncio. `blocking.Client` runs these same methods."""

import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from minortrack_client.connection import DEFAULT_URL, Connection, Verify, checked_name, stream_path
from minortrack_client.documents import Document, to_document
from minortrack_client.producer import AsyncProducer, push_all
from minortrack_client.samples import as_numbers
from minortrack_client.subscription import AsyncSubscription
from minortrack_client.wire import ServiceError, dumps, loads

PAGE = 1000


class ProducerOptions(TypedDict, total=False):
    """docs/clients.md explains each."""

    name: str | None
    results: bool
    dtype: str | None
    batch_size: int | None
    buffer_bytes: int
    retry_for: float | None


class AsyncClient:
    """A minortrack server. `verify` may name a CA file, or be an `ssl.SSLContext`.

    Calls return a `Document` with the keys that docs/rest.md lists, and raise `ServiceError`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        token: str | None = None,
        verify: Verify = True,
        timeout: float = 60,
    ) -> None:
        self.connection = Connection(url, token, verify, timeout)
        self.url = self.connection.url

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: Any) -> None:
        await self.close()

    async def close(self) -> None:
        await self.connection.close()

    def producer(self, stream: str, **options: Unpack[ProducerOptions]) -> AsyncProducer:
        """A lasting connection for samples, which reconnects and resends by itself."""
        return AsyncProducer(self, stream, **options)

    async def push(self, stream: str, X: ArrayLike, **options: Unpack[ProducerOptions]) -> Document:
        """Store the rows of X exactly once, and return their results."""
        async with self.producer(stream, **options) as producer:
            return await push_all(producer, X)

    def subscribe(
        self, stream: str, *, results: bool = True, retry_for: float | None = 60
    ) -> AsyncSubscription:
        """The stream's results and alarm events from now on."""
        return AsyncSubscription(self.connection, stream, results, retry_for)

    async def create(self, /, stream: str, dim: int, **config: Any) -> Document:
        """Create a stream, or confirm that it exists with this configuration."""
        return await self.request("PUT", stream_path(stream), {"dim": dim, **config})

    async def describe(self, stream: str) -> Document:
        """A stream's configuration and status."""
        return await self._get(stream, "")

    async def streams(self) -> list[Document]:
        """Every stream, by id."""
        return await self._pages("/v1/streams", "streams", "after")

    async def delete(self, stream: str) -> None:
        """Remove a stream and all its data."""
        await self.request("DELETE", stream_path(stream))

    async def reset(self, stream: str) -> Document:
        """Forget a stream's samples and models, and keep its configuration."""
        return await self.request("POST", stream_path(stream, "/reset"))

    async def rebaseline(self, stream: str) -> Document:
        """Accept the present as the monitor's new normal."""
        return await self.request("POST", stream_path(stream, "/rebaseline"))

    async def components(self, stream: str) -> Document:
        """The minor components, their eigenvalues, and the relations that they stand for."""
        axes = {"components": 2, "relations": 2, "state_matrix": 2, "constants": 1, "mean": 1}
        return await self.request("GET", stream_path(stream, "/components"), axes=axes)

    async def direction_cosines(self, stream: str, reference: ArrayLike | None = None) -> Document:
        """How near the components are to the exact eigenvectors, or to the rows of `reference`."""
        if reference is None:
            return await self._get(stream, "/direction-cosines")
        body = {"reference": await self._in_stream_type(stream, np.atleast_2d(reference))}
        return await self.request("POST", stream_path(stream, "/direction-cosines"), body)

    async def residuals(self, stream: str, limit: int = 100) -> Document:
        """The latest residuals and sparse errors, with summary statistics."""
        return await self._get(stream, "/residuals", limit=limit)

    async def history(self, stream: str, last: int | None = None, points: int = 500) -> Document:
        """The `last` samples' results, thinned to `points` values that keep the peaks."""
        return await self._get(stream, "/history", last=last, points=points)

    async def dictionary(self, stream: str) -> Document:
        """The dictionary's atoms and their usage."""
        return await self.request("GET", stream_path(stream, "/dictionary"), axes={"atoms": 2})

    async def score(self, stream: str, X: ArrayLike) -> Document:
        """The results that samples would get, without learning them."""
        body = await self._in_stream_type(stream, X)
        return await self.request("POST", stream_path(stream, "/score"), body)

    async def encode(self, stream: str, X: ArrayLike) -> Document:
        """The sparse codes of samples, and their reconstruction."""
        body, axes = await self._in_stream_type(stream, X), {"values": 2, "reconstruction": 2}
        return await self.request("POST", stream_path(stream, "/encode"), body, axes=axes)

    async def alarms(
        self, stream: str, signal: str | None = None, limit: int | None = None
    ) -> list[Document]:
        """Alarm events, newest first."""
        path = stream_path(stream, "/alarms")
        return await self._pages(path, "events", "before", limit, signal=signal)

    async def directions(self, /, stream: str, positions: ArrayLike, **options: Any) -> Document:
        """The directions of the sources that an array sees. Positions are in wavelengths."""
        body = {"positions": np.asarray(positions, float), **options}
        return await self.request("POST", stream_path(stream, "/directions"), body)

    async def beamformer(
        self, /, stream: str, positions: ArrayLike, azimuth_deg: float, **options: Any
    ) -> Document:
        """MVDR weights that listen in one direction."""
        body = {"positions": np.asarray(positions, float), "azimuth_deg": azimuth_deg, **options}
        return await self.request(
            "POST", stream_path(stream, "/beamformer"), body, axes={"weights": 1}
        )

    async def tones(
        self, stream: str, n_tones: int | None = None, sample_rate: float = 1
    ) -> Document:
        """The frequencies of the tones in a stream with a window."""
        return await self._get(stream, "/tones", n_tones=n_tones, sample_rate=sample_rate)

    async def regression(self, /, stream: str, **options: Any) -> Document:
        """One channel as a function of the others, by total least squares."""
        path, axes = stream_path(stream, "/regression"), {"coef": 1, "intercept": 0}
        return await self.request("POST", path, options, axes=axes)

    async def denoise(self, stream: str, X: ArrayLike) -> Document:
        """A run of samples, rebuilt from the dictionary's atoms."""
        body = await self._in_stream_type(stream, X)
        return await self.request("POST", stream_path(stream, "/denoise"), body, axes={"signal": 2})

    async def producer_mark(self, stream: str, name: str) -> Document:
        """The last frame that a stream has from a named producer."""
        return await self._get(stream, f"/producers/{checked_name(name)}")

    async def export_snapshot(self, stream: str, path: str | os.PathLike[str]) -> None:
        """Save a whole stream to a file, which appears only once it is complete."""
        partial = Path(f"{path}.{os.getpid()}.partial")
        async with self.connection.response("GET", stream_path(stream, "/snapshot"), {}) as source:
            try:
                with partial.open("wb") as file:
                    async for chunk in source.aiter_bytes():
                        file.write(chunk)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    async def import_snapshot(
        self, stream: str, path: str | os.PathLike[str], *, replace: bool = False
    ) -> Document:
        """Create a stream from an exported file."""
        with Path(path).open("rb") as file:
            headers = {"Content-Type": "application/octet-stream"}
            if size := os.fstat(file.fileno()).st_size:
                headers["Content-Length"] = str(size)
            target, query = stream_path(stream, "/snapshot"), {"replace": replace}
            body = {"content": _chunks(file), "headers": headers}
            async with self.connection.response("PUT", target, query, **body) as response:
                return _parse(await response.aread())

    async def health(self) -> Document:
        """The server's status and version."""
        return await self.request("GET", "/healthz")

    async def metrics(self) -> str:
        """The server's metrics, in Prometheus's text format."""
        async with self.connection.response("GET", "/metrics", {}) as response:
            return (await response.aread()).decode()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        axes: Mapping[str, int] | None = None,
    ) -> Document:
        """Any call with a JSON body. `axes` gives the rank of results that may be complex."""
        json = {"content": dumps(body), "headers": {"Content-Type": "application/json"}}
        sent = {} if body is None else json
        async with self.connection.response(method, path, query or {}, **sent) as response:
            return _parse(await response.aread(), axes)

    async def _get(self, stream: str, tail: str, **query: Any) -> Document:
        return await self.request("GET", stream_path(stream, tail), query=query)

    async def _pages(
        self, path: str, key: str, cursor: str, limit: int | None = None, **query: Any
    ) -> list[Document]:
        items: list[Document] = []
        while limit is None or len(items) < limit:
            size = PAGE if limit is None else min(PAGE, limit - len(items))
            page = await self.request("GET", path, query={**query, "limit": size})
            items += page[key]
            if page.next is None:
                break
            query[cursor] = page.next
        return items

    async def _in_stream_type(self, stream: str, X: ArrayLike) -> Any:
        """In JSON, rows of two real values look like complex numbers, and the reverse."""
        description = await self.describe(stream)
        values = as_numbers(X, description)
        if np.isinf(values).any():  # JSON would turn it into a missing value
            raise ServiceError("not_finite", "values must be finite")
        if description.config.dtype == "complex":
            return values.astype(np.complex128)
        if values.dtype.kind == "c":
            raise ServiceError("wrong_dtype", "complex values for a real stream")
        return values.astype(np.float64)


def _parse(body: bytes, axes: Mapping[str, int] | None = None) -> Document:
    try:
        document: Document = to_document(loads(body or b"{}"), axes)
    except ValueError:
        raise ServiceError("bad_response", "the answer is not from a minortrack server") from None
    return document


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := file.read(1 << 20):
        yield chunk
