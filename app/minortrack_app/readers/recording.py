"""A file's channels and samples, and an account of all that was left out."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np

from minortrack_app.readers.bad_rows import MAX_MAGNITUDE, explain, find_bad_rows
from minortrack_app.readers.batch import Batch, Tally
from minortrack_app.readers.channels import TIME, reasons_to_leave_out
from minortrack_app.readers.formats import open_table
from minortrack_app.readers.names import find_columns, same_name, unique_names
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.survey import Survey
from minortrack_app.readers.table import Array, Block

KEPT_BYTES = 1 << 25
"""A file that takes more than this as numbers is read twice, not held."""


class Recording:
    """The samples in a file, or in standard input if `path` is "-".

    A file is surveyed whole when it is opened, so `check` finds a bad row before any
    sample is used. A live source is judged by its first rows.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions = ReadOptions(),  # noqa: B008 - it is frozen
        on_progress: Callable[[float | None], None] = lambda share: None,
        feed: Iterable[bytes] | None = None,
    ) -> None:
        self._options = options
        self._table = table = open_table(path, options, feed)
        self.format, self.place, self.live = table.format, table.place, table.live
        self.sample_rate = table.sample_rate
        self.named = any(table.names)
        self._names = unique_names(table.names)
        self._survey = Survey(len(self._names), table.signals_only)
        self._declared = [number for text in options.missing for number in _as_number(text)]
        self._kept: Iterable[Block] | None = self._run_survey(on_progress)
        self.is_complex = self._survey.is_complex
        self.tally = Tally()
        self._reasons = reasons_to_leave_out(table.names, self._survey, table.signals_only)
        self._totals = None if self.live else self._survey.place_of_totals()
        self.n_rows = None if self.live else self._survey.rows - bool(self._totals)
        self._choose(find_columns(options.columns, self._names, "--columns"))

    def _run_survey(self, on_progress: Callable[[float | None], None]) -> Iterable[Block] | None:
        kept: list[Block] = []
        size, blocks = 0, self._blocks()
        self._has_faults = False
        for block in blocks:
            self._survey.add(block)
            self._has_faults |= bool(block.faults)
            size += block.values.nbytes + sum(text.nbytes for text in block.text.values())
            kept = [*kept, block] if size <= KEPT_BYTES or self.live else []
            on_progress(block.progress)
            if self.live and self._survey.rows:
                return chain(kept, blocks)
        if not self._survey.rows:
            raise NoDataError("there is no data")
        return kept or None

    def _blocks(self) -> Iterator[Block]:
        blocks = self._table.blocks()
        for block in blocks if self.live else _read_ahead(blocks):
            for number in self._declared:
                # A float32 file holds -999.9 only to its own precision.
                same = (block.values == number) | (block.values == _single(number))
                block.values[same] = np.nan
            yield block

    def _choose(self, listed: list[int]) -> None:
        excluded = find_columns(self._options.exclude, self._names, "--exclude")
        usable = listed or [j for j in range(len(self._names)) if j not in self._reasons]
        self._columns = [j for j in usable if j not in excluded]
        self.channels = [self._names[j] for j in self._columns]
        self.left_out = {
            name: "excluded" if j in excluded else self._reasons.get(j, "not asked for")
            for j, name in enumerate(self._names)
            if j not in self._columns
        }
        if not self._columns:
            why = ", ".join(f"{quoted(name)} ({why})" for name, why in [*self.left_out.items()][:8])
            raise ReadError(f"no column is a channel: {why}; name them with --columns")
        survey = self._survey
        self._clocks = [j for j, reason in self._reasons.items() if reason == TIME][:2]
        self.is_newest_first = any(map(survey.falls, self._clocks[:1]))
        self._codes = {} if self._options.missing else survey.codes.find(self._columns)
        self.missing_codes = list(self._codes)
        self.has_gaps = bool(self._codes) or (survey.numbers[self._columns] < survey.rows).any()
        self.constant = [
            self._names[j]
            for j in self._columns
            if survey.low[j] == survey.high[j] and survey.rows > 2 and not self.is_complex
        ]

    def match(self, channels: Sequence[str]) -> bool:
        """Use the columns with these names, in this order, if the file has them all."""
        exact = {name: j for j, name in enumerate(self._names)}
        loose = {same_name(name): j for name, j in exact.items()}
        found = [exact.get(name, loose.get(same_name(name), -1)) for name in channels]
        if -1 in found or len(set(found)) < len(found):
            return False
        self._choose(found)
        return True

    def check(self) -> None:
        """Raise the ReadError that reading to the end would, where that can be known."""
        survey, columns = self._survey, self._columns
        largest = np.fmax(abs(survey.low[columns]), abs(survey.high[columns]))
        suspect = self._has_faults or survey.words[columns].any() or (largest > MAX_MAGNITUDE).any()
        if suspect and not self.live and not self._options.skip_bad_rows:
            for _ in self.batches():
                pass

    def batches(self) -> Iterator[Batch]:
        """The samples, in order. The good rows before a bad one come before its error."""
        self.tally = Tally()
        for block in self._kept or self._blocks():
            rows = np.ascontiguousarray(block.values[:, self._columns])
            for code, columns in self._codes.items():
                rows[(rows == code) & np.isin(self._columns, columns)] = np.nan
            bad = find_bad_rows(block, rows, self._columns)
            stop = len(rows) if self._options.skip_bad_rows or not bad.any() else int(bad.argmax())
            skipped = [("bad row", int(place)) for place in block.places[:stop][bad[:stop]]]
            if self._totals in block.places[-1:].tolist() and stop == len(rows):
                bad[-1] = True
                skipped.append(("summary row", int(block.places[-1])))
            keep = np.flatnonzero(~bad[:stop]) if bad.any() else slice(None)
            batch = Batch(rows[keep], block.places[keep], block, self._clocks)
            self._record(block, batch.rows, block.skipped + skipped)
            if len(batch.rows):
                yield batch
            if stop < len(rows):
                cause = explain(block, stop, {j: self._names[j] for j in self._columns})
                raise ReadError(f"{self.place} {block.places[stop]}{cause}")

    def _record(self, block: Block, rows: Array, skipped: list[tuple[str, int]]) -> None:
        self.tally.rows += len(rows)
        self.tally.missing_values += int(np.count_nonzero(np.isnan(rows)))
        for kind, place in skipped:
            self.tally.skipped[kind] += 1
            self.tally.first_skipped.setdefault(kind, place)
        for j, reason in self._reasons.items() if self.live else ():
            is_unused = reason == "empty" and j not in self._columns
            if is_unused and not np.isnan(block.values[:, j]).all():
                self.left_out[self._names[j]] = "empty at first; --columns would keep it"
        for key, place in block.late.items():
            self.left_out.setdefault(key, f"first appears on {self.place} {place}")


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Parse the next block while this one is used. Both release the GIL for most of it."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block


def _as_number(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        return [float(text.replace(",", "."))]
    return []


def _single(number: float) -> float:
    with np.errstate(over="ignore"):
        rounded = float(np.float32(number))
    return rounded if np.isfinite(rounded) and not number.is_integer() else number
