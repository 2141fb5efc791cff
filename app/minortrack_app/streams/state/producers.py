"""The highest frame number that each producer has had applied."""

import hashlib
from collections import OrderedDict
from collections.abc import Mapping

from minortrack_client.wire import ServiceError

_EXPIRED_PER_MARK = 4


class Producers:
    """The marks of the most recent producers, and digests of the names dropped before them.

    Without the digests, a dropped producer that resends from frame 0 would look new.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.marks: OrderedDict[str, int] = OrderedDict()
        self.expired: OrderedDict[str, None] = OrderedDict()

    def mark(self, name: str) -> int:
        """-1 for a new producer."""
        if name in self.marks:
            return self.marks[name]
        if _digest(name) in self.expired:
            raise ServiceError(
                "producer_expired",
                f"the stream keeps the marks of its {self._capacity} most recent producers, "
                f"and has dropped that of {name}; go on under a new name",
            )
        return -1

    def advance(self, marks: Mapping[str, int]) -> None:
        for name, mark in marks.items():
            self.marks[name] = mark
            self.marks.move_to_end(name)
        while len(self.marks) > self._capacity:
            self.expired[_digest(self.marks.popitem(last=False)[0])] = None
        while len(self.expired) > _EXPIRED_PER_MARK * self._capacity:
            self.expired.popitem(last=False)


def _digest(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
