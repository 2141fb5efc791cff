"""Sending a recording, and knowing at every moment how much of it is stored."""

import signal
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from minortrack_app.cli.command import CommandError, Exit, explain
from minortrack_app.cli.terminal import Advance, counted
from minortrack_app.readers import ReadError, Recording
from minortrack_app.readers.table import Array
from minortrack_client import DeliveryError, Document, Producer, Receipt

SLICE_VALUES = 1 << 16


class Transfer:
    def __init__(
        self, recording: Recording, stream: Document, start: int, rate: float | None
    ) -> None:
        self._recording, self._stream, self._start, self._rate = recording, stream, start, rate
        self.stored, self.n_samples = 0, int(stream.n_samples)
        self._places: deque[tuple[int, Array]] = deque()
        """The file's lines for the latest slices, each with the number of samples before it."""
        self._sent = 0

    def run(self, producer: Producer, advance: Advance) -> CommandError | None:
        """Send it all. A failure is returned, and says what was stored."""
        receipt: Receipt | None = None
        cause: BaseException | None = None
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with producer:
                for rows, places in self._paced():
                    self._note(places, producer.acknowledged)
                    receipt = producer.send(rows)
                    total = self._recording.n_rows
                    advance(total and (self._start + producer.acknowledged) / total)
                producer.flush()
        except (Exception, KeyboardInterrupt) as error:
            cause = error
        signal.signal(signal.SIGTERM, usual)
        in_doubt, n_samples = 0, None
        try:
            n_samples = receipt.result().n_samples if receipt else None
        except DeliveryError as error:
            in_doubt = error.in_doubt
        self.stored = producer.acknowledged
        self.n_samples = n_samples or self.n_samples + self.stored
        is_live_stop = isinstance(cause, KeyboardInterrupt) and self._recording.live
        if is_live_stop and self.stored == self._recording.tally.rows - self._start:
            return None  # the usual way to end
        return None if cause is None else self._explain(cause, in_doubt)

    def _paced(self) -> Iterator[tuple[Array, Array]]:
        """Slices of samples with their places, each when its last sample is due."""
        step = (
            max(1, int(self._rate / 50))
            if self._rate
            else max(1, SLICE_VALUES // len(self._recording.channels))
        )
        skip, due = self._start, time.monotonic()
        for batch in self._recording.batches():
            due = max(due, time.monotonic() - 1)  # after a pause, do not rush to catch up
            for i in range(skip, len(batch.rows), step):
                rows, places = batch.rows[i : i + step], batch.places[i : i + step]
                if self._rate:
                    time.sleep(max(0, due - time.monotonic()))
                    due += len(rows) / self._rate
                gaps = np.isnan(rows).any(axis=1) if self._refuses_gaps() else np.zeros(0, bool)
                stop = int(gaps.argmax()) if gaps.any() else len(rows)
                if stop:
                    yield rows[:stop], places[:stop]
                if stop < len(rows):
                    raise ReadError(
                        f"{self._recording.place} {places[stop]} has a missing value, "
                        'and the stream was created without "missing": "impute"'
                    )
            skip = max(0, skip - len(batch.rows))

    def _refuses_gaps(self) -> bool:
        """A whole file was checked beforehand."""
        return self._recording.live and self._stream.config.missing != "impute"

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
                outcome += f", up to {self._recording.place} {places[self.stored - before - 1]}"
        if in_doubt and failure.status != Exit.REFUSED:
            offset = self._start - self._stream.n_samples
            outcome += (
                f", and perhaps up to {in_doubt:,} more, which were not answered. To resume, "
                f"--start at the count that `minortrack show` gives{f' {offset:+}' * bool(offset)}"
            )
        else:
            outcome += f", and no others. To resume, use --start {self._start + self.stored}"
        return CommandError(f"{failure}. {outcome}", failure.status, failure.code)
