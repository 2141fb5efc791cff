"""Sending a recording, and knowing at every moment how much of it is stored."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from minortrack_app.cli.command import CommandError, Exit, explain, sigterm_interrupts
from minortrack_app.cli.file_summary import describe_columns
from minortrack_app.cli.terminal import Advance, counted, say
from minortrack_app.readers import ReadError, Recording
from minortrack_app.readers.table import Array
from minortrack_client import Client, DeliveryError, Document, Receipt, ServiceError

SLICE_VALUES = 1 << 16


def slice_size(stream: Document, rate: float | None) -> int:
    """The most samples to send at once: one frame's worth, or a fiftieth of a second's."""
    fitting = min(SLICE_VALUES // stream.config.dim, stream.max_frame_samples)
    return max(1, int(min(fitting, rate / 50) if rate else fitting))


def slices(
    recording: Recording, stream: Document, rate: float | None, start: int, after: int = -1
) -> Iterator[tuple[dict[str, Any], Array]]:
    """Slices of a recording, each when it is due.

    The first `start` rows are left out, and so are those up to the place `after`. A slice is the
    arguments of a `Producer.send`, and its samples' places in the file.
    """
    if recording.live:
        for label, words in [*describe_columns(recording), *recording.notes.items()]:
            say(f"{label}: {words}", "dim", stderr=True)
    refuses_gaps = recording.live and stream.config.missing != "impute"  # A file was checked whole.
    step, due = slice_size(stream, rate), time.monotonic()
    for batch in recording.batches():
        due = max(due, time.monotonic() - 1)  # After a pause, at most a second is made up for.
        first = max(start, int(np.count_nonzero(batch.places <= after)))
        gaps = np.isnan(batch.rows[first:]).any(axis=1) if refuses_gaps else np.zeros(0, bool)
        stop = first + int(gaps.argmax()) if gaps.any() else len(batch.rows)
        times = batch.times
        for i in range(first, stop, step):
            part = slice(i, min(i + step, stop))
            if rate:
                time.sleep(max(0, due - time.monotonic()))
                due += (part.stop - i) / rate
            dated = {} if times is None else {"times": times[part]}
            yield {"X": batch.rows[part], **dated}, batch.places[part]
        if stop < len(batch.rows):
            raise ReadError(
                f"{recording.place} {batch.places[stop]} has a missing value, "
                'and the stream was created without "missing": "impute"'
            )
        start = max(0, start - len(batch.rows))


class Transfer:
    """A recording's way into a stream, from row `start` on, at `rate` samples a second or at once.

    Attributes
    ----------
    recording : Recording
        What is being sent.
    stored, n_samples : int
        How many samples this transfer has stored, and how many the stream has.
    late : int
        How many rows a stream of readings took too late for their periods.
    """

    def __init__(
        self, recording: Recording, stream: Document, start: int, rate: float | None
    ) -> None:
        self.recording, self._stream, self._start, self._rate = recording, stream, start, rate
        self.stored, self.late, self.n_samples = 0, 0, int(stream.n_samples)
        self._places: deque[tuple[int, Array]] = deque()
        """The file's lines for the latest slices, each with the number of samples before it."""
        self._sent = 0

    def run(self, client: Client, retry_for: float | None, advance: Advance) -> CommandError | None:
        """Send it all. A failure is returned, and says what was stored."""
        producer = client.producer(
            self._stream.id, results=False, retry_for=retry_for, buffer_bytes=1 << 22
        )
        receipts: deque[Receipt] = deque()
        cause: BaseException | None = None
        try:
            with sigterm_interrupts(), producer:
                for samples, places in slices(
                    self.recording, self._stream, self._rate, self._start
                ):
                    self._note(places, producer.acknowledged)
                    receipts.append(producer.send(**samples))
                    while receipts and receipts[0].done():
                        self._count(receipts[0].result())
                        receipts.popleft()
                    total = self.recording.n_rows
                    advance(total and (self._start + producer.acknowledged) / total)
                producer.flush()
        except (Exception, KeyboardInterrupt) as error:
            cause = error
        in_doubt, self.stored = 0, producer.acknowledged
        try:
            for receipt in receipts:
                self._count(receipt.result())
        except ServiceError as error:
            in_doubt = error.in_doubt if isinstance(error, DeliveryError) else 0
            if not self._stream.config.period:
                self.n_samples = max(self.n_samples, self._stream.n_samples + self.stored)
        is_live_stop = isinstance(cause, KeyboardInterrupt) and self.recording.live
        if is_live_stop and self.stored == self.recording.tally.rows - self._start:
            return None  # This is the usual way to end a live source.
        return None if cause is None else self._explain(cause, in_doubt)

    def _count(self, result: Document) -> None:
        self.n_samples = result.n_samples or self.n_samples
        self.late += result.get("late", 0)

    def _note(self, places: Array, stored: int) -> None:
        self._places.append((self._sent, places))
        self._sent += len(places)
        while len(self._places) > 1 and self._places[1][0] < stored:
            self._places.popleft()

    def _explain(self, cause: BaseException, in_doubt: int) -> CommandError:
        if (failure := explain(cause)) is None:
            raise cause
        outcome = f"{self._stream.id} has stored {counted(self.stored, 'sample')} of these"
        for before, places in self._places:
            if before < self.stored <= before + len(places):
                outcome += f", up to {self.recording.place} {places[self.stored - before - 1]}"
        if in_doubt and failure.status != Exit.REFUSED:
            offset = self._start - self._stream.n_samples
            outcome += (
                f", and perhaps up to {in_doubt:,} more, which were not answered. To resume, "
                f"--start at the count that `minortrack show` gives{f' {offset:+}' * bool(offset)}"
            )
        else:
            outcome += f", and no others. To resume, use --start {self._start + self.stored}"
        return CommandError(f"{failure}. {outcome}", failure.status, failure.code)
