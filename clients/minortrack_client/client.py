"""Every call of the service, for asyncio. `blocking.Client` runs these same methods."""

import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from minortrack_client.chunks import Samples, as_json, as_objects
from minortrack_client.connection import DEFAULT_URL, Connection, Verify, checked_name, stream_path
from minortrack_client.documents import Document, as_number, parse_document
from minortrack_client.producer import AsyncProducer
from minortrack_client.samples import as_numbers
from minortrack_client.subscription import AsyncSubscription
from minortrack_client.wire import ServiceError, from_pairs

PAGE = 1000


class ProducerOptions(TypedDict, total=False):
    """The options of `AsyncClient.producer`."""

    name: str | None
    results: bool
    dtype: str | None
    batch_size: int | None
    buffer_bytes: int
    retry_for: float | None
    period: float | None
    max_age: float | None
    dedupe: bool


class AsyncClient:
    """A minortrack server, for asyncio.

    Queries take the stream's id first, return a `Document` with the keys of the REST call of the
    same name, and raise `ServiceError`.

    Parameters
    ----------
    url : str
        The server's address; ``https://`` for TLS.
    token : str, optional
        The server's token, or its read-only one.
    verify : bool, path or ssl.SSLContext
        Whether to check the server's certificate, or a certificate to trust.
    timeout : float
        Seconds of silence after which a connection counts as lost. A busy server is not silent.

    Attributes
    ----------
    url : str
        The server's address, in full.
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
        """Close the client's connections, as the end of its `with` block does."""
        await self.connection.close()

    def producer(self, stream: str, **options: Unpack[ProducerOptions]) -> AsyncProducer:
        """Make a lasting connection for samples, which reconnects and resends by itself.

        Parameters
        ----------
        stream : str
            The stream's id. An unknown stream is created with the server's defaults.
        name : str, optional
            A fixed name goes on from the server's mark for it. One client may use it at a time.
        results : bool, default True
            False leaves the arrays out of replies, which is faster.
        dtype : {"float32", "int16", "complex64", "cu8", "ci8", "ci16", "cf32"}, optional
            A narrower type for a slow link. The last four are a radio's: they take its array of
            shape (samples, channels, 2), or complex rows that they can hold.
        batch_size : int, optional
            The most samples in a frame; 512 kB's worth by default.
        buffer_bytes : int, default 16 MB
            `send` waits while this much is unanswered.
        retry_for : float or None, default 60
            Seconds to go on trying after a connection is lost. None never gives up.
        period, max_age : float, optional
            Dicts create an unknown stream as one of readings, with these seconds.
        dedupe : bool, default False
            Skip a sample with the time and values of a recent one, as a broker may redeliver.

        Returns
        -------
        AsyncProducer
            To be entered with `async with`. `Client` gives a `Producer`, for `with`.
        """
        return AsyncProducer(self.connection, stream, **options)

    async def push(
        self,
        stream: str,
        X: Samples,
        times: ArrayLike | None = None,
        **options: Unpack[ProducerOptions],
    ) -> Document:
        """Check all of X, and store its rows exactly once.

        Parameters
        ----------
        stream : str
            The stream's id. An unknown stream is created with the server's defaults.
        X : array_like of shape (n_samples, dim), dict, or list of dicts
            A data frame is matched to the stream's channels by its labels, and a dict by its keys.
        times : array_like, optional
            Each sample's own time, as for `AsyncProducer.send`. A DatetimeIndex is used by itself.
        **options
            Those of `producer`.

        Returns
        -------
        Document
            `count`, the stream's `n_samples`, and arrays with a value for each sample: `residual`,
            `sample`, `lost`, and those of the stream's dictionary and monitor.
        """
        async with self.producer(stream, **options) as producer:
            return await producer.push(X, times)

    def subscribe(
        self, stream: str, *, results: bool = True, retry_for: float | None = 60
    ) -> AsyncSubscription:
        """Follow a stream's results and events from now on.

        Parameters
        ----------
        stream : str
            The id of a stream that exists.
        results : bool
            False leaves out the per-sample results.
        retry_for : float or None
            Seconds to go on trying after a connection is lost. None never gives up.

        Returns
        -------
        AsyncSubscription
            To be entered, and iterated over. `Client` gives a `Subscription`.
        """
        return AsyncSubscription(self.connection, stream, results, retry_for)

    async def create(self, /, stream: str, dim: int, **config: Any) -> Document:
        """Create a stream, or confirm that it exists with this configuration.

        Parameters
        ----------
        stream : str
            The stream's id.
        dim : int
            The number of values in a sample.
        **config
            Other keys of a stream's configuration, such as `channels`, `tracker` and `monitor`.

        Returns
        -------
        Document
            The stream's description, with every default worked out in its `config`.
        """
        return await self.request("PUT", stream_path(stream), {"dim": dim, **config})

    async def configure(self, /, stream: str, **changes: Any) -> Document:
        """Change a stream's settings, and keep what it has learned.

        Parameters
        ----------
        stream : str
            The stream's id.
        **changes
            Keys of its configuration, such as ``monitor={"false_alarm_rate": 0.001}``.
            ``monitor={}`` turns a monitor on, and ``monitor=None`` off; so too for `dictionary`.

        Returns
        -------
        Document
            The stream's description.
        """
        return await self.request("PATCH", stream_path(stream), changes)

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

    async def laws(self, stream: str) -> Document:
        """The `laws` that the channels obey, and the `unchecked` and `indistinguishable` ones."""
        found = await self._get(stream, "/laws")
        for law in found.laws:
            law["terms"] = {name: as_number(value) for name, value in law.terms.items()}
            law["constant"] = as_number(law.constant)
        return found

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

    async def history(
        self,
        stream: str,
        last: int | None = None,
        points: int = 500,
        *,
        start: int | None = None,
        end: int | None = None,
    ) -> Document:
        """Results of the `last` samples, or of numbers `start` up to `end`, thinned to peaks."""
        return await self._get(stream, "/history", last=last, points=points, start=start, end=end)

    async def bearings(
        self,
        stream: str,
        last: int | None = None,
        points: int = 500,
        *,
        start: int | None = None,
        end: int | None = None,
    ) -> Document:
        """The `latest` directions of an array's sources, and their `tracks` over those samples."""
        return await self._get(stream, "/bearings", last=last, points=points, start=start, end=end)

    async def dictionary(self, stream: str) -> Document:
        """The dictionary's atoms and their usage."""
        return await self.request("GET", stream_path(stream, "/dictionary"), axes={"atoms": 2})

    async def score(self, stream: str, X: Samples) -> Document:
        """The results that samples would get, without learning them."""
        body = await self._in_stream_type(stream, X)
        return await self.request("POST", stream_path(stream, "/score"), body)

    async def reconcile(self, stream: str, X: Samples) -> Document:
        """A run of samples as `rows`, with gaps filled and a faulty sensor's values replaced."""
        body = await self._in_stream_type(stream, X)
        found = await self.request("POST", stream_path(stream, "/reconcile"), body)
        rows = np.array(found.rows, float)  # A gap that nothing can fill comes as null.
        found["rows"] = from_pairs(rows) if rows.ndim == 3 else rows
        return found

    async def encode(self, stream: str, X: Samples) -> Document:
        """The sparse codes of samples, and their reconstruction."""
        body, axes = await self._in_stream_type(stream, X), {"values": 2, "reconstruction": 2}
        return await self.request("POST", stream_path(stream, "/encode"), body, axes=axes)

    async def alarms(
        self,
        stream: str,
        signal: str | None = None,
        limit: int | None = None,
        *,
        order: Literal["newest", "strongest"] = "newest",
        pending: bool = False,
    ) -> list[Document]:
        """Alarm events. With `pending`, only open or persisted ones that nobody acknowledged."""
        path, query = stream_path(stream, "/alarms"), {"order": order, "pending": pending}
        return await self._pages(path, "events", "before", limit, signal=signal, **query)

    async def alarm(self, stream: str, event: int) -> Document:
        """One event, by its id."""
        return await self._get(stream, f"/alarms/{event:d}")

    async def alarm_changes(self, stream: str, after: int = 0) -> list[Document]:
        """Each event as it began, ended or was acknowledged since a cursor, oldest first.

        Each has its kind of `change`, and the `cursor` to go on from once it is dealt with.
        """
        return await self._pages(stream_path(stream, "/alarms"), "events", "after", after=after)

    async def acknowledge(self, stream: str, event: int | None = None) -> Document:
        """Mark one event as seen and return it, or all of them and return the stream."""
        which = "" if event is None else f"/{event:d}"
        return await self.request("POST", stream_path(stream, f"/alarms{which}/acknowledge"))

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

    async def calibration(
        self, stream: str, positions: ArrayLike, azimuth_deg: float, elevation_deg: float = 0
    ) -> Document:
        """Each channel's gain and phase, from the strongest source, which is at this direction."""
        aim = {"azimuth_deg": azimuth_deg, "elevation_deg": elevation_deg}
        body = {"positions": np.asarray(positions, float), **aim}
        return await self.request(
            "POST", stream_path(stream, "/calibration"), body, axes={"calibration": 1}
        )

    async def tones(
        self, stream: str, n_tones: int | None = None, sample_rate: float = 1
    ) -> Document:
        """The frequencies and powers of the tones in a stream with a window."""
        return await self._get(stream, "/tones", n_tones=n_tones, sample_rate=sample_rate)

    async def regression(self, /, stream: str, **options: Any) -> Document:
        """One channel as a function of the others, by total least squares."""
        path, axes = stream_path(stream, "/regression"), {"coef": 1, "intercept": 0}
        return await self.request("POST", path, options, axes=axes)

    async def denoise(self, stream: str, X: Samples) -> Document:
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
                return parse_document(await response.aread())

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
        """Make any REST call.

        Parameters
        ----------
        method, path : str
            Such as "GET" and "/v1/streams".
        body : optional
            Sent as JSON. It may hold numpy arrays.
        query : mapping, optional
            The query's parameters. Those that are None are left out.
        axes : mapping, optional
            The rank of each array in the answer that may be complex.

        Returns
        -------
        Document
        """
        return await self.connection.request(method, path, body, query, axes)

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

    async def _in_stream_type(self, stream: str, X: Any) -> Any:
        """Cast X to the stream's type, since in JSON two real values look like a complex one."""
        if objects := as_objects(X):
            return as_json(objects)
        description = await self.describe(stream)
        values = as_numbers(X, description.config.channels or [])
        if np.isinf(values).any():  # JSON would turn it into a missing value.
            raise ServiceError("not_finite", "values must be finite")
        if description.config.dtype == "complex":
            return values.astype(np.complex128)
        if values.dtype.kind == "c":
            raise ServiceError("wrong_dtype", "complex values for a real stream")
        return values.astype(np.float64)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := file.read(1 << 20):
        yield chunk
