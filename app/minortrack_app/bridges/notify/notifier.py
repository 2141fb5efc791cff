"""Delivering a server's news to targets, at least once and at a pace that each can bear."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from minortrack_app.bridges.news import POLL_SECONDS, News, listings
from minortrack_app.bridges.notify.messages import message_for
from minortrack_app.bridges.notify.targets import Target, TargetError
from minortrack_client import AsyncClient, Document

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 30


async def notify(
    client: AsyncClient, targets: Sequence[Target], patterns: Sequence[str], dashboard: str
) -> None:
    """Tell targets of events and of silent streams, until cancelled.

    Parameters
    ----------
    client : AsyncClient
        It need only be allowed to read.
    targets : sequence of Target
        Each has its own cursors, so one that fails holds up no other.
    patterns : sequence of str
        Shell patterns for the ids of the streams to tell of.
    dashboard : str
        The server's address as the readers of the messages reach it.
    """
    with contextlib.ExitStack() as stack:
        couriers = []
        for target in targets:
            news = News(client, target.address, sorted(patterns))
            stack.callback(news.close)
            couriers.append(Courier(target, news, dashboard))
        log.info("Telling %s of %s", ", ".join(t.label for t in targets), client.url)
        async with asyncio.TaskGroup() as tasks:
            rounds: dict[Courier, asyncio.Task[None]] = {}
            async for listing in listings(client):
                chosen = [s for s in listing if any(fnmatchcase(s.id, p) for p in patterns)]
                for courier in couriers:
                    if courier not in rounds or rounds[courier].done():
                        rounds[courier] = tasks.create_task(courier.deliver(chosen))


class Courier:
    """One target's deliveries. What its pace has no room for waits, and joins a digest."""

    def __init__(self, target: Target, news: News, dashboard: str) -> None:
        self._target, self._news, self._dashboard = target, news, dashboard
        self._allowance, self._counted = float(target.pace.burst), time.monotonic()
        self._wait = 0.0

    async def deliver(self, statuses: Sequence[Document]) -> None:
        """Send what is new in these streams. After a failure, wait before returning."""
        pace, now = self._target.pace, time.monotonic()
        self._allowance = min(pace.burst, self._allowance + (now - self._counted) / pace.seconds)
        self._counted = now
        if self._allowance < 1:
            return
        notices = await self._news.gather(statuses, pace.digest_size)
        try:
            for group in [notices] if len(notices) > self._allowance else [[n] for n in notices]:
                message = message_for(group, self._dashboard)
                await self._target.send(message)
                self._news.mark_told(group)
                self._allowance, self._wait = self._allowance - 1, 0
                log.info("Told %s: %s", self._target.label, message.title)
        except TargetError as error:
            if not self._wait:
                log.warning("%s; trying again", error)
            self._wait = min(1.5 * self._wait + POLL_SECONDS / 2, _LONGEST_WAIT_SECONDS)
            await asyncio.sleep(self._wait)
