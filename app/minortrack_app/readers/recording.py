"""A file's channels and samples, and a count of all that was left out."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.cells.formats import open_table
from minortrack_app.readers.channels.bad_rows import MAX_MAGNITUDE, bad_cells, why_bad
from minortrack_app.readers.channels.clock import Clock, find_clock, runs_backwards
from minortrack_app.readers.channels.long import find_long_table
from minortrack_app.readers.channels.names import find_columns, same_name, unique_names
from minortrack_app.readers.channels.pairs import look_like_pairs, pair_up
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import EMPTY, TIME, reasons_to_leave_out
from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.table import Array, Block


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
        """What the file says for a value, such as one that was taken as missing."""
        return self._block.cell(sample, self._columns[channel])

    def stamps(self, samples: Any = slice(None)) -> list[str]:
        """The time of some of the samples, as the file spells it if it does. Empty if unknown."""
        block, clock = self._block.take(np.arange(len(self.rows))[samples]), self._clock
        if clock and clock.columns:
            return [(cell or "").strip() for cell in block.joined(clock.columns).to_pylist()]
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

    The columns are judged by the first rows, and the rest is read as it is used. Until a
    large file has been read to its end, `n_rows` is an estimate.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions = ReadOptions(),  # noqa: B008 - it is frozen
        on_progress: Callable[[float | None], None] = lambda share: None,
        feed: Iterable[bytes] | None = None,
    ) -> None:
        self._options, self.tally = options, Tally()
        profile = Profile(open_table(path, options, feed), options)
        empty = np.flatnonzero(profile.numbers + profile.words == 0)
        if any(profile.table.names[j] for j in empty):
            profile.read_to_end(on_progress)  # it may be a sensor that starts late
        self._reasons = reasons_to_leave_out(profile)
        clock = find_clock(profile, self._reasons, options)
        long = options.period != 0 and find_long_table(profile, self._reasons, clock, options)
        self.period, self.is_newest_first = long.period if long else None, False
        if long and clock:
            clock = replace(clock, seconds=attrgetter("times"), columns=())
            profile = Profile(long, options)
            profile.read_to_end(on_progress)
            self._reasons = reasons_to_leave_out(profile, by_name=False)
        elif clock:
            self.is_newest_first = runs_backwards(clock, profile)
        self._clock = clock
        self._profile, table = profile, profile.table
        self.format, self.place, self.live = table.format, table.place, table.live
        self.sample_rate, self.carrier = table.sample_rate, table.carrier
        self.is_complex, self.named = profile.sample.values.dtype.kind == "c", any(table.names)
        self._is_paired = options.iq and not self.is_complex
        self.is_complex |= self._is_paired
        self._names = unique_names(table.names)
        self.notes = dict(table.notes)
        if clock or TIME in self._reasons.values():
            self.notes["time"] = clock.describe() if clock else "not used: it cannot be read"
        if self.is_newest_first:
            outcome = "and taken so" if self.live else "so read from the end"
            self.notes["order"] = f"newest first, {outcome}"
        if "\ufffd" in "".join(self._names):
            self.notes["names"] = "are garbled; name the file's encoding, as in --encoding cp1252"
        self._choose(find_columns(options.columns, self._names, "--columns"))
        is_audio = table.signals_only and table.sample_rate
        start = profile.sample.values[: None if is_audio else 0, self._columns]
        if not self.is_complex and look_like_pairs(self.channels, start):
            self.notes["pairs"] = "may be a radio's I and Q; --iq reads them as complex channels"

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
        share = 1 if self._profile.is_whole else self._profile.progress or 1
        return None if self.live else round(self._profile.rows / share)

    @property
    def has_gaps(self) -> bool:
        """Whether a value is missing, or may yet be in what has not been read."""
        profile = self._profile
        is_full = (profile.numbers[self._columns] == profile.rows).all()
        is_known = profile.is_whole or self.live
        return bool(profile.missing_codes(self._columns)) or not (is_full and is_known)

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

    def read_to_end(self, on_progress: Callable[[float | None], None] = lambda share: None) -> None:
        """Make what is known of a file hold for all of it. A large one is then parsed twice."""
        self._profile.read_to_end(on_progress)

    def check(self) -> None:
        """Raise the ReadError that reading a file to its end would."""
        self.read_to_end()
        if self._may_have_bad_rows() and not self.live and not self._options.skip_bad_rows:
            for _ in self.batches():
                pass

    def _may_have_bad_rows(self) -> bool:
        profile, columns = self._profile, self._columns
        is_huge = np.fmax(-profile.low[columns], profile.high[columns]) > MAX_MAGNITUDE
        return bool(profile.has_faults or profile.words[columns].any() or is_huge.any())

    def batches(self) -> Iterator[Batch]:
        """The samples, oldest first. The good rows before a bad one come before its error."""
        self.tally, blocks, last_time = Tally(), self._profile.blocks(), np.nan
        for block in _reversed(blocks) if self.is_newest_first and not self.live else blocks:
            bad = self._bad_rows(block)
            stop = int(bad.argmax()) if bad.any() and not self._options.skip_bad_rows else len(bad)
            self._count(block, block.places[:stop][bad[:stop]])
            good = block.take(np.flatnonzero(~bad[:stop])) if bad.any() else block
            if len(good.places):
                times = self._times(good, last_time)
                last_time = np.nan if times is None else times[-1]
                columns = self._columns[:: 1 + self._is_paired]
                yield Batch(self._rows(good), good.places, times, good, columns, self._clock)
            if stop < len(bad):
                place = f"{'up to ' * bool(self.period)}{self.place} {block.places[stop]}"
                raise ReadError(place + why_bad(block, stop, self._columns, self._names))

    def _bad_rows(self, block: Block) -> Array:
        if not self._may_have_bad_rows():
            return np.zeros(len(block.places), bool)
        is_faulty = np.isin(block.places, [*block.faults])
        return np.asarray(is_faulty | bad_cells(block, self._columns).any(axis=1))

    def _rows(self, block: Block) -> Array:
        columns, codes = self._columns, self._profile.missing_codes(self._columns)
        is_view = not codes and columns == [*range(columns[0], columns[-1] + 1)]
        rows = block.values[:, slice(columns[0], columns[-1] + 1) if is_view else columns]
        for code, coded in codes.items():
            rows[(rows == code) & np.isin(columns, coded)] = np.nan
        self.tally.missing_codes |= {float(f"{code:.7g}") for code in codes}
        self.tally.rows += len(rows)
        if codes or (self._profile.numbers[columns] < self._profile.rows).any():
            self.tally.missing_values += int(np.count_nonzero(np.isnan(rows)))
        return np.ascontiguousarray(rows).view(complex) if self._is_paired else rows

    def _times(self, block: Block, last: float) -> Array | None:
        if not self._clock or self._clock.flaw:
            return None
        times = self._clock.seconds(block)
        if (unknown := ~(abs(times) < 1e10)).any():  # such as the year 9999, which stands for none
            self.tally.undated += int(unknown.sum())
            before = np.append(times[unknown.argmin()] if np.isnan(last) else last, times)
            times = before[np.maximum.accumulate(~unknown * np.arange(1, len(before)))]
        self.tally.steps_back += int(np.count_nonzero(np.diff(times, prepend=last) < 0))
        return times if abs(times[0]) < 1e10 else None

    def _count(self, block: Block, bad_places: Array) -> None:
        for kind, place in block.skipped + [("bad row", place) for place in bad_places.tolist()]:
            self.tally.skipped[kind] += 1
            self.tally.first_skipped.setdefault(kind, place)
        has_numbers = 4 * self._profile.numbers > self._profile.words
        for j, reason in self._reasons.items():
            if (reason == EMPTY or "text" in reason) and has_numbers[j] and j not in self._columns:
                self.left_out[self._names[j]] = f"{reason} at first; --columns would keep it"
        for key, place in block.late.items():
            self.left_out.setdefault(key, f"first appears on {self.place} {place}")


def _reversed(blocks: Iterable[Block]) -> Iterator[Block]:
    """The last row first. The blocks wait in a temporary file, which has no name."""
    with tempfile.TemporaryFile() as spool:
        starts = []
        for block in blocks:
            starts.append(spool.tell())
            pickle.dump(block.take(np.arange(len(block.places))[::-1]), spool)
        for start in reversed(starts):
            spool.seek(start)
            yield pickle.load(spool)
