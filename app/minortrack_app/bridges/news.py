"""What has happened on a server since one receiver was last told, from stored cursors."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any, NamedTuple

from minortrack_app.local_state import digest_of, open_state
from minortrack_client import AsyncClient, Document, ServiceError
from minortrack_client.connection import Backoff

POLL_SECONDS = 1

_SCHEMA = "CREATE TABLE IF NOT EXISTS told (stream PRIMARY KEY, incarnation, cursor, trouble)"


class Position(NamedTuple):
    """How much of one stream's story has been told."""

    incarnation: str
    cursor: int = 0
    trouble: str | None = None


class Notice(NamedTuple):
    """One thing to tell.

    Attributes
    ----------
    status : Document
        The stream's entry in the server's list.
    event : dict or None
        An event as it began or ended. None if the news is a change in the stream's `trouble`.
    position : Position
        The stream's position once this has been told.
    """

    status: Document
    event: dict[str, Any] | None
    position: Position


async def listings(client: AsyncClient) -> AsyncIterator[list[Document]]:
    """The list of all streams, again and again. It shows which have news, so none is polled."""
    backoff = Backoff(None)
    while True:
        try:
            statuses = await client.streams()
        except ServiceError as error:
            await backoff.wait(error)
            continue
        backoff.succeed()
        yield statuses
        await asyncio.sleep(POLL_SECONDS)


class News:
    """The notices that one receiver has yet to get. `key` names the receiver between runs."""

    def __init__(self, client: AsyncClient, *key: object) -> None:
        self._client = client
        self._database = open_state(f"news-{digest_of(client.url, *key)}", _SCHEMA)
        rows = self._database.execute("SELECT * FROM told")
        self._positions = {stream: Position(*rest) for stream, *rest in rows}

    def __contains__(self, stream: str) -> bool:
        return stream in self._positions

    def close(self) -> None:
        """Let another process have the cursors."""
        self._database.close()

    async def gather(self, statuses: Iterable[Document], most: int) -> list[Notice]:
        """Up to `most` untold notices of these streams, each stream's oldest first."""
        notices: list[Notice] = []
        passed = {}
        for status in statuses:
            if len(notices) >= most:
                break
            position = self._positions.get(status.id)
            if position is None or position.incarnation != status.incarnation:
                position = Position(status.incarnation)
            found, position = await self._events(status, position)
            trouble = "quarantined" if status.fault else "silent" if status.silent else None
            if trouble != position.trouble:
                found.append(Notice(status, None, position._replace(trouble=trouble)))
            if not found and position != self._positions.get(status.id):
                passed[status.id] = position
            notices += found
        self._save(passed)
        return notices[:most]

    def mark_told(self, notices: Iterable[Notice]) -> None:
        """Store that some notices have been delivered."""
        self._save({notice.status.id: notice.position for notice in notices})

    async def _events(self, status: Document, position: Position) -> tuple[list[Notice], Position]:
        """The beginnings and ends of events after a position, and the position after those."""
        if status.cursor == position.cursor or status.fault:
            return [], position
        try:
            changes = await self._client.alarm_changes(status.id, position.cursor)
        except ServiceError as error:
            if error.code != "not_enabled":  # The next list shows whether to ask again.
                return [], position
            changes = []
        # Of the time before the first run, what an operator has already seen is no news.
        seen = {change.id for change in changes if change.acknowledged and status.id not in self}
        notices = [
            Notice(status, change, position._replace(cursor=change.cursor))
            for change in changes
            if change.change != "acknowledged" and change.id not in seen
        ]
        return notices, position._replace(cursor=changes[-1].cursor if changes else status.cursor)

    def _save(self, positions: dict[str, Position]) -> None:
        self._positions |= positions
        with self._database:
            rows = [(stream, *position) for stream, position in positions.items()]
            self._database.executemany("REPLACE INTO told VALUES (?, ?, ?, ?)", rows)
