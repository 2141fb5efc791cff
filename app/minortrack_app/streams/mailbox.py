"""Queues of messages that are bounded in bytes, each by itself and all together."""

import asyncio
from collections import deque
from dataclasses import dataclass
from itertools import islice

Message = str | bytes

_OVERHEAD_BYTES = 64
_ASSURED_BYTES = 16 * 1024


@dataclass
class Pool:
    """The bytes that a group of mailboxes may still take."""

    free: int


class Pools:
    """Each kind of mailbox has its own pool, so that unread replies cannot starve the others."""

    def __init__(self, size: int) -> None:
        self.frames, self.replies, self.news = Pool(size // 4), Pool(size // 2), Pool(size // 4)


class Mailbox:
    """A queue for one writer and one reader. Even when its pool is spent, it takes a little."""

    def __init__(self, pool: Pool | None = None, capacity: int = 0) -> None:
        self.is_closed = False
        self.capacity = capacity
        self.size = 0
        self._pool = pool or Pool(0)
        self._messages: deque[Message] = deque()
        self._arrived = asyncio.Event()
        self._left = asyncio.Event()

    def peek(self, count: int) -> list[Message]:
        return list(islice(self._messages, count))

    def is_empty(self) -> bool:
        return not self._messages

    def is_full(self) -> bool:
        return self.size >= (self.capacity if self._pool.free > 0 else _ASSURED_BYTES)

    def put(self, message: Message) -> None:
        """Never waits: the writer looks at `is_full`. A closed mailbox drops the message."""
        if not self.is_closed:
            self._messages.append(message)
            self._resize(len(message) + _OVERHEAD_BYTES)
            self._arrived.set()

    def take(self) -> Message:
        message = self._messages.popleft()
        self._resize(-len(message) - _OVERHEAD_BYTES)
        self._left.set()
        return message

    async def wait_for_room(self) -> None:
        while self.is_full():
            self._left.clear()
            await self._left.wait()

    async def wait_for_message(self) -> bool:
        """False once it is closed and empty."""
        while not self._messages and not self.is_closed:
            self._arrived.clear()
            await self._arrived.wait()
        return bool(self._messages)

    def close(self) -> None:
        """Take no more. What is waiting can still be read."""
        self.is_closed = True
        self._arrived.set()

    def discard(self) -> None:
        self.close()
        self._messages.clear()
        self._resize(-self.size)
        self._left.set()

    def _resize(self, change: int) -> None:
        self.size += change
        self._pool.free -= change
