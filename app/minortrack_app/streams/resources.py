"""What all streams of a server share."""

import asyncio
import os
import time
from dataclasses import dataclass, field

from minortrack_app.journal import Journal
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import Settings
from minortrack_app.streams.clock import ArrivalClock
from minortrack_app.streams.memory import Memory


@dataclass(frozen=True)
class Resources:
    settings: Settings
    journal: Journal
    memory: Memory
    clock: ArrivalClock = field(default_factory=lambda: ArrivalClock(time.time))
    cores: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(os.cpu_count() or 1))
    """Brief model calls take one each, since more at once would only lengthen them all."""
    searches: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """Long searches for directions or tones take one each, and leave threads for the streams."""
    creating: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held from counting the streams to adding one."""
    compiling: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held during a first start, until the kernels beyond `warmup.USUAL` are loaded."""

    async def wait_for_kernels(self, config: StreamConfig | None = None) -> None:
        """Wait for those of a stream's models, or without a configuration for all of them."""
        if config is None or config.is_complex or config.subspace == "signal":
            async with self.compiling:
                pass
