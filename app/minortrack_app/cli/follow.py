"""`push --follow`: a log's rows into a stream, each exactly once across restarts."""

import contextlib
from collections.abc import Callable
from functools import partial

from minortrack_app.cli.command import CommandError, Exit, explain, sigterm_interrupts
from minortrack_app.cli.terminal import Advance, counted, say
from minortrack_app.cli.transfer import slice_size, slices
from minortrack_app.follow.ledger import Ledger
from minortrack_app.follow.log import Log, LogFile
from minortrack_app.readers import ReadError, Recording
from minortrack_client import Client, DeliveryError, Document, Producer


class Follow:
    """A log's way into a stream, with the attributes of a `Transfer`.

    One frame is in flight at a time, and the ledger has it first. `fit` lines a recording's
    columns up with the stream's channels, or raises.
    """

    def __init__(
        self,
        log: Log,
        fit: Callable[[Recording], None],
        stream: Document,
        start: int | None,
        rate: float | None,
    ) -> None:
        self._log, self._fit, self._stream, self._rate = log, fit, stream, rate
        self._ledger = Ledger(log.path, stream.incarnation, start)
        self._path = log.path
        self.recording: Recording | None = None
        self.stored, self.late, self.n_samples = 0, 0, int(stream.n_samples)

    def run(self, client: Client, retry_for: float | None, advance: Advance) -> CommandError | None:
        """Send rows until interrupted. A failure is returned, and says what was stored."""
        connect = partial(
            client.producer,
            self._stream.id,
            name=self._ledger.producer,
            results=False,
            batch_size=slice_size(self._stream, self._rate),
            retry_for=retry_for,
        )
        producer, failure = connect(), None
        try:
            with contextlib.closing(self._ledger), sigterm_interrupts():
                self._settle_last_frame(connect())
                with producer:
                    for file, recording in self._log.files(self._ledger):
                        self._send_file(producer, file, recording)
        except KeyboardInterrupt:
            pass
        except Exception as error:
            failure = self._explain(error, producer.acknowledged)
        self.n_samples += producer.acknowledged - self.stored
        self.stored = producer.acknowledged
        return failure

    def _settle_last_frame(self, producer: Producer) -> None:
        """Bring the ledger and the server's mark into agreement."""
        ledger = self._ledger
        try:
            with producer:
                if producer.next_frame > ledger.last_frame + 1:
                    message = (
                        f"{self._stream.id} has rows from {self._path}, and the record of which "
                        "ones is not here; give --start, with the number of rows to leave out"
                    )
                    raise CommandError(message, Exit.REFUSED, "conflict")
                if producer.next_frame == ledger.last_frame and (samples := ledger.last_samples()):
                    producer.send(**samples)
                elif producer.next_frame <= ledger.last_frame:
                    ledger.rewind(producer.next_frame)
        except DeliveryError as error:
            if error.code != "displaced":  # That means that the earlier run's copy came first.
                raise

    def _send_file(self, producer: Producer, file: LogFile, recording: Recording) -> None:
        self._path, self.recording, record = file.reader.path, recording, file.record
        if not (recording.named and record.channels and recording.match(record.channels)):
            self._fit(recording)
        if recording.named:
            record.channels = recording.channels
        record.period = recording.period
        say(f"Following {self._path} from line {len(file.repeated) + 1:,}", "dim", stderr=True)
        start = 0 if self._ledger.file.inode else self._ledger.start
        for samples, places in slices(recording, self._stream, self._rate, start, file.last_place):
            if self._ledger.file is not record:
                self._ledger.begin_file(record, file.repeated.tobytes())
            self._ledger.write(producer.next_frame, file.take_digests(int(places.max())), samples)
            result = producer.send(**samples).result()
            self.n_samples, self.late = result.n_samples, self.late + result.get("late", 0)
            self.stored = producer.acknowledged

    def _explain(self, cause: Exception, stored: int) -> CommandError:
        if (failure := explain(cause)) is None:
            raise cause
        message = f"{self._path}: {failure}" if isinstance(cause, ReadError) else str(failure)
        if stored:
            message += (
                f". {counted(stored, 'sample')} went through; the next run goes on from there"
            )
        return CommandError(message, failure.status, failure.code)
