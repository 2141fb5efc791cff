"""Recognising a sample that comes a second time, as when a broker redelivers a message."""

import hashlib
from collections.abc import Mapping

import numpy as np

from minortrack.samples import Array

KEPT_FINGERPRINTS = 10_000

Fingerprint = complex
"""A row's time, and as its imaginary part a digest of its values."""


def fingerprint(row: Array, time: float) -> Fingerprint:
    """Absent values play no part, so it stays the same when a stream gains channels."""
    present = (row == row).nonzero()[0]
    digest = hashlib.blake2b(present.tobytes() + row[present].tobytes(), digest_size=6).digest()
    return complex(time, int.from_bytes(digest))


class Repeats:
    """The fingerprints of the latest rows that were sent with `?dedupe=true`."""

    def __init__(self) -> None:
        self._kept: Array = np.empty(0, complex)

    def since(self, time: float) -> set[Fingerprint]:
        """Those dated at or after a time. For rows that come in order, there are hardly any."""
        return set(self._kept[self._kept.real >= time].tolist())

    def add(self, fingerprints: Array) -> None:
        self._kept = np.concatenate([self._kept, fingerprints[-KEPT_FINGERPRINTS:]])
        self._kept = self._kept[-KEPT_FINGERPRINTS:]

    def get_state(self) -> dict[str, Array]:
        return {"fingerprints": self._kept} if len(self._kept) else {}

    def set_state(self, state: Mapping[str, Array]) -> None:
        if state:
            self.add(state["fingerprints"])
