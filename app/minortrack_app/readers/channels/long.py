"""A table with a row for each tag and time, as a table with a column for each tag."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, combinations, islice

import numpy as np

from minortrack_app.pipeline.aligner import MAX_GAP, Aligner
from minortrack_app.readers.cells.numbers import MISSING, Notation, is_status
from minortrack_app.readers.channels.clock import Clock
from minortrack_app.readers.channels.names import same_name, unique_names, words_of
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.tags import VALUE, Readings
from minortrack_app.readers.options import ReadError, ReadOptions, listed, quoted
from minortrack_app.readers.table import Array, Block, Table, block_rows, distinct, each, strings

MOST_TAGS = 10_000

Key = tuple[str, ...]
"""A row's tags, and the name of the column of its value."""
_READING = np.dtype({"names": ["time", "value", "channel", "word", "place"], "formats": [*"ddiiq"]})
"""`word` numbers what stands in place of a value, from 1."""


class LongTable(Table):
    """A file's readings are held in memory, to be sorted by time. A live source's are not."""

    def __init__(self, rows: Profile, clock: Clock | None, roles: Readings, options: ReadOptions):
        if clock is None:
            raise ReadError(
                "readings with a row for each tag need a column of times, and none can be read "
                "here; without one, the sensors need a column each"
            )
        table, self._roles, self._options = rows.table, roles, options
        super().__init__(table.format, [], self._blocks(), table.place, table.live)
        self._columns = unique_names(table.names)
        self._least_good = {j: _least_good(rows, j) for j in roles.quality}
        self._channels, self._words = dict[Key, int](), dict[str, int]()
        self._skipped, self._late = list[tuple[str, int]](), dict[str, int]()
        self._known = options.stream_channels if self.live or options.stream_period else ()
        self._loosely_known = [*map(same_name, self._known)]
        batches = filter(len, map(self._readings, clock.date(rows.blocks())))
        head = islice(batches, 1 if self.live else None)
        # A stream takes a log's readings as they came, so a line tells how far they were sent.
        in_order = partial(_sorted, "place" if self.live and options.stream_period else "time")
        self._first = in_order(np.concatenate([np.zeros(0, _READING), *head]))
        self._rest = map(in_order, batches)
        if min(self._channels.values(), default=0) >= len(self._known):  # it has other names
            self._first["channel"] -= len(self._known)
            self._known, self._loosely_known = (), []
        self.names = [*self._known] or _names(self._join_misspelled_tags())
        self.period: float = options.stream_period or options.period or _usual_interval(self._first)
        self.notes = {**table.notes, "readings": self._describe(" s" * clock.is_calendar)}
        if unused := listed([self._columns[j] for j in roles.unused]):
            self.notes["not used"] = f"{unused} (see --value-column)"

    def _describe(self, unit: str) -> str:
        count = "" if self.live else f"{len(self._first):,}, "
        if self._options.stream_period:
            gaps = [k for word, k in self._words.items() if word in MISSING or is_status(word)]
            n_gaps = np.isin(self._first["word"], gaps).sum()
            held = f"; {n_gaps:,} have no value, and their tags keep the last" * bool(n_gaps)
            return f"{count}for the stream to align{held}"
        origin = "" if self._options.period else " (inferred; --period sets it)"
        return f"{count}made into a sample of each tag's latest every {self.period:g}{unit}{origin}"

    def _readings(self, block: Block) -> Array:
        tags, values = self._roles.tags, self._roles.values
        labels, index = distinct(block.joined(tags, "\0") if tags else strings([""] * len(block)))
        is_tag = np.array(["$RT_" not in label for label in labels], bool)[index]  # WinCC's own
        is_blank = np.array([bool(tags) and not label.strip("\0") for label in labels], bool)[index]
        times = {j: clock.seconds(block) for j, clock in self._roles.clocks.items()}
        undated = [np.isnan(own) & ~np.isnan(block.values[:, j]) for j, own in times.items()]
        lacks_time = np.any(undated or [is_tag & np.isnan(block.times)], axis=0)
        is_kept = is_tag & ~self._bad_rows(block, lacks_time, is_blank)
        parts, bad = [np.zeros(0, _READING)], dict(self._bad_quality(block))
        # Beside other values, an empty cell is no reading. Alone, it is a missing one.
        is_alone = bool(tags) and len(values) == 1
        for j in values:
            readings = np.zeros(len(block), _READING)
            readings["time"], readings["place"] = times.get(j, block.times), block.places
            readings["value"] = numbers = block.values[:, j].real
            gaps = np.flatnonzero(np.isnan(numbers)).tolist() if is_alone or j in block.text else []
            for i, cell in ({i: block.cell(i, j) for i in gaps} | bad).items():
                if cell or is_alone:
                    readings["word"][i] = self._words.setdefault(cell, len(self._words) + 1)
                    readings["value"][i] = 0
            rows = is_kept & ~np.isnan(readings["value"]) & ~np.isnan(readings["time"])
            channels = np.zeros(len(labels), int)
            for k in np.unique(index[rows]):
                key = (*labels[k].split("\0")[: len(tags)], self._columns[j])
                channels[k] = self._channel_of(key)
            readings["channel"] = channels[index]
            parts.append(readings.compress(rows))
        if len(self._channels) > MOST_TAGS:
            raise ReadError(f"there are over {MOST_TAGS:,} tags; --tag-column names their column")
        self._skipped += block.skipped
        self._late |= block.late
        return np.concatenate(parts)

    def _channel_of(self, key: Key) -> int:
        """The stream's channel that some parts of a key name, or else one of its own."""
        if key not in self._channels:
            known = self._loosely_known
            sizes = range(len(key), 0, -1) if known else ()
            joined = (".".join(parts) for size in sizes for parts in combinations(key, size))
            names = (name for name in joined if same_name(name) in known)
            if (name := next(names, None)) is None:
                k = len(known) + len(self._channels)
            else:
                k = self._known.index(name) if name in self._known else known.index(same_name(name))
                if k in self._channels.values():
                    raise ReadError(f"several of the file's tags fit the channel {quoted(name)}")
            self._channels[key] = k
        return self._channels[key]

    def _bad_rows(self, block: Block, lacks_time: Array, lacks_tag: Array) -> Array:
        is_bad = np.isin(block.places, [*block.faults]) | lacks_time | lacks_tag
        for row in np.flatnonzero(is_bad):
            place = int(block.places[row])
            lack = "time that can be read" if lacks_time[row] else "tag"
            if not self._options.skip_bad_rows:
                fault = block.faults.get(place, f"has no {lack}")
                raise ReadError(f"{self.place} {place} {fault}; mend it, or use --skip-bad-rows")
            self._skipped.append(("bad row", place))
        return np.asarray(is_bad)

    def _bad_quality(self, block: Block) -> Iterator[tuple[int, str]]:
        for j, least in self._least_good.items():
            is_bad = block.values[:, j].real < least
            if j in block.text:
                is_bad |= each(block.joined([j]), lambda cell: bool(is_status(cell))) > 0
            for row in np.flatnonzero(is_bad).tolist():
                yield row, f"bad quality: {block.cell(row, j)}"

    def _join_misspelled_tags(self) -> list[Key]:
        """A rare spelling, such as "FLOW" among "flow", is the same tag. A common one is not."""
        keys, counts = [*self._channels], np.bincount(self._first["channel"])
        loose = [tuple(same_name(part).rstrip(".") for part in key) for key in keys]
        commonest = {loose[k]: k for k in np.argsort(counts)}
        usual = np.array([commonest[key] for key in loose], int)
        mains = np.where(10 * counts < counts[usual], usual, np.arange(len(keys))).tolist()
        order = {main: k for k, main in enumerate(dict.fromkeys(mains))}
        channels = [order[main] for main in mains]
        self._first["channel"] = np.array(channels, int)[self._first["channel"]]
        self._channels = dict(zip(keys, channels, strict=True))
        return [keys[main] for main in order]

    def _blocks(self) -> Iterator[Block]:
        # Each tag's word, and the place in the file, are held by the aligner as the values are.
        n = len(self.names)
        aligner = Aligner(2 * n + 1, self.period, self._options.max_age)
        for readings in chain([self._first], self._rest):
            for key, k in self._channels.items():
                if k >= n and len(places := readings["place"][readings["channel"] == k]):
                    self._late.setdefault(".".join(key[:-1] or key), int(places[0]))
            readings = readings.compress(readings["channel"] < n)
            steps = np.diff(readings["time"], prepend=readings["time"][:1])
            work = np.cumsum(np.clip(steps / self.period, 0, MAX_GAP)) // block_rows(2 * n)
            for part in filter(len, np.split(readings, np.flatnonzero(np.diff(work)) + 1)):
                row = aligner.runs(part["time"])
                rows, times = np.full((row[-1] + 1, 2 * n + 1), np.nan), np.zeros(row[-1] + 1)
                times[row], rows[row, -1] = part["time"], part["place"]
                rows[row, part["channel"]] = part["value"]
                rows[row, n + part["channel"]] = part["word"]
                if not self._options.stream_period:
                    rows, times = aligner.update(rows, times)
                yield self._block(rows, times)
        yield self._block(*aligner.flush())

    def _block(self, rows: Array, times: Array) -> Block:
        n, words = len(self.names), ["", *self._words]
        codes, places = np.split(np.nan_to_num(rows[:, n:]).astype(int), [n], axis=1)
        values = np.where(codes, np.nan, rows[:, :n])
        block = Block(values, places[:, 0], skipped=self._skipped, late=self._late, times=times)
        self._skipped = []
        for j in np.flatnonzero(codes.any(axis=0)).tolist():
            block.text[j] = strings([words[code] for code in codes[:, j]])
            block.words[j] = Notation().parse(block.text[j], self._options.missing)[1]
        return block


def _sorted(field: str, readings: Array) -> Array:
    return readings.take(np.argsort(readings[field], kind="stable"))


def _least_good(profile: Profile, j: int) -> float:
    """The least number that is a good quality: OPC's usual one is 192, and a flag's is 1."""
    usual = np.median(profile.sample.values[:, j].real)
    is_flag = usual == 1 and re.search("(?i)good|valid", profile.table.names[j])
    return 64 if 128 <= usual < 256 else 1 if is_flag else -np.inf


def _names(keys: Sequence[Key]) -> list[str]:
    """The parts of the keys that tell them apart, less a tag's number or its type of value."""
    columns = [parts for parts in zip(*keys, strict=True) if len(set(parts)) > 1]
    for parts in columns[::-1]:
        others = [other for other in columns if other is not parts]
        is_dull = all(part.isdigit() or VALUE.fullmatch(words_of(part)) for part in parts)
        if is_dull and len(set(zip(*others, strict=True))) == len(keys):
            columns = others
    return [".".join(parts) for parts in zip(*columns, strict=True)] or [key[0] for key in keys]


def _usual_interval(readings: Array) -> float:
    """The middle one of the tags' median intervals, as a round number if one is within 2%."""
    by_tag = readings["time"][np.argsort(readings["channel"].astype(np.int16), kind="stable")]
    tags = np.split(by_tag, np.bincount(readings["channel"]).cumsum())
    medians = sorted(float(np.median(np.diff(times))) for times in tags if len(times) > 1)
    if not medians or not (interval := medians[(len(medians) - 1) // 2]):
        raise ReadError(
            "these are readings with a row for each tag, but their times show no interval; give "
            "--period, or the --tag-column list that tells the tags apart, or a column each"
        )
    rounded = (round(interval / unit) * unit for unit in (3600, 60, *10.0 ** -np.arange(10)))
    period = next((r for r in rounded if abs(r - interval) < 0.02 * interval), interval)
    return float(f"{period:.9g}")
