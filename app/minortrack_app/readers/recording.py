"""A file's channels and samples, and a count of all that was left out."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.cells.formats import find_reader
from minortrack_app.readers.channels.clock import Clock, find_clock, hold, runs_backwards
from minortrack_app.readers.channels.long import LongTable
from minortrack_app.readers.channels.names import find_columns, same_name, unique_names
from minortrack_app.readers.channels.pairs import look_like_pairs, pair_up
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import EMPTY, TIME, reasons_to_leave_out
from minortrack_app.readers.channels.tags import find_readings
from minortrack_app.readers.channels.values import bad_cells, why_bad
from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.table import Array, Block, Spool


@dataclass
class Batch:
    """Consecutive samples: `rows` is (samples, channels), with NaN for a missing value."""

    rows: Array
    places: Array
    """Each sample's line or row in the file."""
    times: Array | None
    """Each sample's time in Unix seconds, if the file dates it beyond doubt."""
    _block: Block
    _columns: Sequence[int]
    _clock: Clock | None

    def cell(self, sample: int, channel: int) -> str:
        """What the file says for a value that was taken as missing."""
        return self._block.cell(sample, self._columns[channel])

    def stamps(self, samples: Any = slice(None)) -> list[str]:
        """The time of some of the samples, as the file spells it if it does. Empty if unknown."""
        if (clock := self._clock) and clock.columns:
            cells = self._block.take(samples).joined(clock.columns).to_pylist()
            return [(cell or "").strip() for cell in cells]
        times = () if self.times is None else self.times[samples]
        return [str(datetime.fromtimestamp(t, (clock and clock.zone) or UTC)) for t in times]


@dataclass
class Tally:
    """What has been read so far."""

    rows: int = 0
    missing_values: int = 0
    missing_codes: set[float] = field(default_factory=set)
    undated: int = 0
    """Rows whose time could not be read. They take that of the row before."""
    steps_back: int = 0
    """Rows that are dated before the row above them."""
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, int] = field(default_factory=dict)


class Recording:
    """The samples in a file, in standard input if `path` is "-", or in a `feed` of text.

    The columns are judged by the first rows, and the rest is read as it is used. Until a large
    file has been read to its end, `n_rows` is an estimate.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions = ReadOptions(),  # noqa: B008 - it is frozen
        feed: Iterable[bytes] | None = None,
    ) -> None:
        self._options, self.tally = options, Tally()
        profile = Profile(find_reader(path, options, feed), options)
        self._reasons = reasons_to_leave_out(profile)
        clock = find_clock(profile, self._reasons, options)
        readings = options.period != 0 and find_readings(profile, self._reasons, clock, options)
        if readings:
            clock = clock and replace(clock, columns=())
            profile = Profile(partial(LongTable, profile, clock, readings, options), options)
            self._reasons = reasons_to_leave_out(profile, by_name=False)
        self._profile, self._clock, table = profile, clock, profile.table
        self.format, self.place, self.live = table.format, table.place, table.live
        self.sample_rate, self.carrier, self.period = table.sample_rate, table.carrier, table.period
        self._is_paired = options.iq and profile.sample.values.dtype.kind != "c"
        self.is_complex = options.iq or profile.sample.values.dtype.kind == "c"
        self._names, self.named = unique_names(table.names), any(table.names)
        self._choose(find_columns(options.columns, self._names, "--columns"))
        self.is_newest_first = bool(clock and not readings and runs_backwards(profile, clock))
        self.notes, self.read_to_end = table.notes | dict(self._notes()), profile.read_to_end

    def _notes(self) -> Iterator[tuple[str, str]]:
        if self._clock or TIME in self._reasons.values():
            yield "time", self._clock.describe() if self._clock else "not used: it cannot be read"
        if self.is_newest_first:
            outcome = "and taken so" if self.live else "so read from the end"
            yield "order", f"newest first, {outcome}"
        if "\ufffd" in "".join(self._names):
            yield "names", "are garbled; name the file's encoding, as in --encoding cp1252"
        is_audio = self._profile.table.signals_only and self.sample_rate
        start = self._profile.sample.values[: None if is_audio else 0, self._columns]
        if not self.is_complex and look_like_pairs(self.channels, start):
            yield "pairs", "may be a radio's I and Q; --iq reads them as complex channels"

    def _choose(self, listed: list[int]) -> None:
        excluded = find_columns(self._options.exclude, self._names, "--exclude")
        usable = listed or [j for j in range(len(self._names)) if j not in self._reasons]
        self._columns = [j for j in usable if j not in excluded]
        self.channels = [self._names[j] for j in self._columns]
        self.left_out = {
            self._names[j]: "excluded" if j in excluded else self._reasons.get(j, "not asked for")
            for j in sorted({*range(len(self._names))} - {*self._columns})
        }
        if not self._columns:
            why = ", ".join(f"{quoted(name)} ({why})" for name, why in [*self.left_out.items()][:8])
            raise ReadError(f"no column is a channel: {why}; name them with --columns")
        if self._is_paired:
            pairs = pair_up(self.channels)
            self.channels = [*pairs]
            self._columns = [self._columns[k] for pair in pairs.values() for k in pair]

    @property
    def n_rows(self) -> int | None:
        estimate = 0 if self._profile.is_whole else round(self._profile.table.length)
        return None if self.live else max(self._profile.rows, estimate)

    @property
    def is_dated(self) -> bool:
        return bool(self._clock and not self._clock.flaw)

    @property
    def has_gaps(self) -> bool:
        """Whether a value is missing, or may yet be in what has not been read of a file."""
        is_full = (self._profile.numbers[self._columns] == self._profile.rows).all()
        is_known = self._profile.is_whole or self.live
        return not (is_full and is_known) or bool(self._profile.codes.find(self._columns))

    @property
    def constant(self) -> list[str]:
        is_flat = (self._profile.low == self._profile.high) & (self._profile.rows > 2)
        return [self._names[j] for j in self._columns if is_flat[j] and not self.is_complex]

    def match(self, channels: Sequence[str]) -> bool:
        """Use the columns with these names, in this order, if the file has them all."""
        if self._is_paired:
            return [*channels] == self.channels
        exact = {name: j for j, name in enumerate(self._names)}
        loose = {same_name(name): j for name, j in exact.items()}
        found = [exact.get(name, loose.get(same_name(name), -1)) for name in channels]
        if -1 in found or len(set(found)) < len(found):
            return False
        self._choose(found)
        return True

    def check(self) -> None:
        """Raise the ReadError that taking all of a file's samples would."""
        self.read_to_end()
        is_strict = not (self.live or self._options.skip_bad_rows)
        if is_strict and self._profile.may_have_bad_rows(self._columns):
            deque(self.batches(), maxlen=0)

    def batches(self) -> Iterator[Batch]:
        """The samples, oldest first. The good rows before a bad one come before its error."""
        self.tally, last_time = Tally(), np.nan
        blocks = self._profile.blocks()
        if self._clock and not self.period:
            blocks = self._clock.date(blocks)
        if self.is_newest_first and not self.live:
            blocks = reversed(Spool(block.take(slice(None, None, -1)) for block in blocks))
        for block in blocks:
            bad: Any = np.zeros(len(block), bool)
            if self._profile.may_have_bad_rows(self._columns):
                bad = bad_cells(block, self._columns).any(axis=1)
            stop = int(bad.argmax()) if bad.any() and not self._options.skip_bad_rows else len(bad)
            self._count(block, block.places[:stop][bad[:stop]])
            if len(good := block.take(np.flatnonzero(~bad[:stop])) if bad.any() else block):
                times = self._times(good, last_time)
                last_time = np.nan if times is None else times[-1]
                columns = self._columns[:: 1 + self._is_paired]
                yield Batch(self._rows(good), good.places, times, good, columns, self._clock)
            if stop < len(bad):
                place = f"{'up to ' * bool(self.period)}{self.place} {block.places[stop]}"
                raise ReadError(place + why_bad(block, stop, self._columns, self._names))

    def _rows(self, block: Block) -> Array:
        columns, codes = self._columns, self._profile.codes.find(self._columns)
        is_view = not codes and columns == [*range(columns[0], columns[-1] + 1)]
        rows = block.values[:, slice(columns[0], columns[-1] + 1) if is_view else columns]
        for code, coded in codes.items():
            rows[(rows == code) & np.isin(columns, coded)] = np.nan
            self.tally.missing_codes.add(float(f"{code:.7g}"))
        self.tally.rows += len(rows)
        has_gaps = codes or (self._profile.numbers[columns] < self._profile.rows).any()
        if has_gaps and not self._options.stream_period:  # among readings, NaN is no reading
            self.tally.missing_values += int(np.count_nonzero(np.isnan(rows)))
        return np.ascontiguousarray(rows).view(complex) if self._is_paired else rows

    def _times(self, block: Block, last: float) -> Array | None:
        if (times := block.times) is None or not self.is_dated:
            return None
        if (unknown := ~(abs(times) < 1e10)).any():  # such as the year 9999, which stands for none
            self.tally.undated += int(unknown.sum())
            times = hold(np.where(unknown, np.nan, times), last)
        self.tally.steps_back += int(np.count_nonzero(np.diff(times, prepend=last) < 0))
        return times if abs(times[0]) < 1e10 else None

    def _count(self, block: Block, bad_places: Array) -> None:
        """Note the lines and the columns that a block leaves out."""
        firsts = self.tally.first_skipped
        for kind, place in block.skipped + [("bad row", place) for place in bad_places.tolist()]:
            self.tally.skipped[kind] += 1
            firsts[kind] = min(place, firsts.get(kind, place))
        has_numbers = 4 * self._profile.numbers > self._profile.words  # by now
        for j, reason in self._reasons.items():
            if (reason == EMPTY or "text" in reason) and has_numbers[j] and j not in self._columns:
                self.left_out[self._names[j]] = f"{reason} at first; --columns would keep it"
        for key, place in block.late.items():
            self.left_out.setdefault(key, f"first appears on {self.place} {place}")
