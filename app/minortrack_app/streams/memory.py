"""The server's account of its memory, which keeps all streams together within `max_memory_mb`."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from minortrack_app.settings import MB, Settings
from minortrack_app.streams.limits import SMALL_BYTES, frame_bytes
from minortrack_client.wire import ServiceError


class Memory:
    """Memory is *claimed* for as long as a stream is loaded, and *borrowed* for one job.

    Claims always leave room for the largest job of any loaded stream. A job therefore never
    fails for lack of memory: at worst it waits for other jobs.

    Parameters
    ----------
    settings : Settings
    evict_one : async callable
        Unloads an idle stream, and returns whether there was one.
    """

    def __init__(self, settings: Settings, evict_one: Callable[[], Awaitable[bool]]) -> None:
        self.limit = settings.max_memory_mb * MB
        self.claimed = 0
        self._borrowed = 0
        self._for_frames = frame_bytes(settings)  # This comes on top of the limit.
        self._largest_jobs: Counter[int] = Counter()
        self._evict_one = evict_one
        self._returned = asyncio.Event()

    def has_room(self, size: int, largest_job: int = 0) -> bool:
        reserve = max(largest_job, self._borrowed - self._for_frames, *self._largest_jobs)
        return self.claimed + size + reserve <= self.limit

    async def claim(self, size: int, largest_job: int = 0) -> None:
        """Evict idle streams until there is room. Call `release` with the same arguments."""
        while not self.has_room(size, largest_job):
            if not await self._evict_one():
                limit = f"max_memory_mb of {self.limit // MB}"
                raise ServiceError("overloaded", f"busy streams fill the server's {limit}")
        self.add(size, largest_job)

    def add(self, size: int, largest_job: int = 0) -> None:
        """Count a claim that cannot be refused, since the memory is already in use."""
        self.claimed += size
        self._largest_jobs[largest_job] += 1

    def release(self, size: int, largest_job: int = 0) -> None:
        self.claimed -= size
        self._largest_jobs -= Counter([largest_job])
        self._returned.set()

    @asynccontextmanager
    async def borrow(self, size: float) -> AsyncIterator[None]:
        """Wait until a job fits, or is the only one. Borrowing again within it could deadlock."""
        room = self.limit + self._for_frames - size
        while size > SMALL_BYTES and self._borrowed and self.claimed + self._borrowed > room:
            self._returned.clear()
            await self._returned.wait()
        with self.holding(int(size)):
            yield

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Count a job's result, such as a snapshot, until it has been stored or sent."""
        self._borrowed += size
        try:
            yield
        finally:
            self._borrowed -= size
            self._returned.set()
