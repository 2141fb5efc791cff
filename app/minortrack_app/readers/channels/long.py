"""Tables of readings, with a row for each tag and time, as tables with a column for each tag."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from minortrack_app.pipeline.aligner import MAX_GAP, Aligner
from minortrack_app.readers.cells.numbers import Notation, is_status
from minortrack_app.readers.channels.clock import Clock
from minortrack_app.readers.channels.names import find_columns, same_name, unique_names, words_of
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import DATE_PART, EMPTY, TIME
from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.table import Array, Block, Table, block_rows, distinct, strings

MOST_TAGS = 10_000

_SOURCE = "tag|var|variable|point|item|signal|metric|parameter|field|measurement|sensor|channel"
_SOURCE += "|device|topic|key|entity|station|node|host"
_TAG = re.compile(f"(.* )?({_SOURCE})( ?(name|path|id|index|no|number))?|name|id")
_VALUE = re.compile(
    r"(var|tag|int|float|double|num)? ?value|val|reading|payload|(mess)?wert|valeur|valor"
)
_QUALITY = re.compile(r".*\b(quality|good|valid|validity|dataintegrity|status|qualität)\b.*|q")
_REMARK = re.compile(r".*\b(units?|uom|description|comment|flags?|marker|table)\b.*")
_READING = np.dtype({"names": ["time", "value", "channel", "word", "place"], "formats": [*"ddiiq"]})
"""`word` numbers what stands in place of a value, from 1."""


def find_long_table(
    profile: Profile, reasons: Mapping[int, str], clock: Clock | None, options: ReadOptions
) -> "LongTable | None":
    """The table's readings as samples, unless its rows are samples already."""
    names, sample = unique_names(profile.table.names), profile.sample
    words = {j: words_of(name) for j, name in enumerate(names)}
    quality = [j for j in words if _QUALITY.fullmatch(words[j])]
    words = {
        j: word
        for j, word in words.items()
        if not (
            reasons.get(j) in (TIME, DATE_PART, EMPTY) or j in quality or _REMARK.fullmatch(word)
        )
    }
    values = find_columns(options.value_column, names, "--value-column")
    numeric = [j for j in words if profile.numbers[j]]
    values = values or [j for j in numeric if _VALUE.fullmatch(words[j])]
    # Only beside a column that is plainly the value may plain numbers be tags.
    labels = {j: words[j] for j in words if j not in values and (values or j in reasons)}
    values = values or [j for j in numeric if words[j].endswith("value") and j not in labels]
    times = clock.seconds(sample) if clock else None
    tags = find_columns(options.tag_column, names, "--tag-column")
    others = [j for j in numeric if not (j in values or j in reasons or _TAG.fullmatch(words[j]))]
    tags = tags or _find_tags(
        sample, labels, reasons, times, bool(values), bool(values) and not others
    )
    channels = [j for j in range(len(names)) if j not in reasons and j not in tags]
    if tags:
        values = values or [j for j in channels if j in words]
        if {*options.columns} & {names[j] for j in values} and not options.tag_column:
            return None
    elif options.period or (times is not None and _take_turns(sample.values[:, channels], times)):
        values, quality = channels, []
    elif (
        values
        and quality
        and times is not None
        and 2 * len(np.unique(times)) < len(times)
        and not options.columns
    ):
        raise ReadError(
            "values with a quality, several for each time, look like a row for each tag, but no "
            "column names the tag; give --tag-column, or --period 0 if there is only one"
        )
    else:
        return None
    if clock is None:
        raise ReadError(
            "readings with a row for each tag need a column of times, and none can be read here; "
            "without one, the sensors need a column each"
        )
    table = LongTable(profile, clock, tags, values, quality, options)
    if unused := ", ".join(quoted(names[j]) for j in channels if j in words and j not in values):
        table.notes = {**table.notes, "not used": f"{unused} (see --value-column)"}
    return table


def _find_tags(
    sample: Block,
    words: Mapping[int, str],
    reasons: Mapping[int, str],
    times: Array | None,
    has_value: bool,
    is_lone_value: bool,
) -> list[int]:
    """The columns that say whose reading a row is: by their names, or by sharing out each time."""
    key = np.unique(np.arange(len(sample.places)) if times is None else times, return_inverse=True)[
        1
    ]
    tags: list[int] = []
    unnamed: list[int] = []
    rows_per_time = len(key) / (key.max() + 1)
    for j in sorted(words, key=lambda j: not _TAG.fullmatch(words[j])):
        labels, index = distinct(sample.joined([j]))
        is_text, is_blank = "text" in reasons.get(j, ""), np.array([not x for x in labels])[index]
        if len(labels) > max(3, len(index) / 3) or is_blank.mean() > 0.1:
            continue
        finer = np.unique(key * len(labels) + index, return_inverse=True)[1]
        shares_times = finer.max() + 1 > 1.4 * (key.max() + 1)
        overlap = times is not None and _overlap(index, times)
        if _TAG.fullmatch(words[j]) or (is_text and has_value and "field" in words.values()):
            is_said = (is_lone_value and is_text) or (
                has_value and re.match("tag|var|field", words[j])
            )
            if is_said or shares_times or overlap:
                tags, key = [*tags, j], finer
        elif (shares_times and (is_text or len(labels) < 2 * rows_per_time)) or (
            is_lone_value and is_text and overlap and not tags + unnamed
        ):
            unnamed, key = [*unnamed, j], finer
    return sorted(tags + unnamed * bool(key.max() + 1 > 0.9 * len(key)))


def _overlap(sources: Array, times: Array) -> bool:
    """Whether the rows' sources take turns, or each starts over at an earlier date."""
    changes, steps = np.diff(sources) != 0, np.sign(np.diff(times))
    starts_over = (times[1:][changes] > 1e8) & (steps[changes] * np.nansum(steps) < 0)
    return bool(4 * changes.sum() > len(sources) or 2 * starts_over.sum() > changes.sum())


def _take_turns(values: Array, times: Array) -> bool:
    """Whether each row holds the readings of only one sensor, or of one of several sources."""
    filled = ~np.isnan(values)
    filled, times = filled[filled.any(axis=1)], times[filled.any(axis=1)]
    if not len(filled) or filled.all(axis=0).any():
        return False
    _, firsts, sources = np.unique(filled.argmax(axis=1), return_index=True, return_inverse=True)
    is_usual = (filled == filled[firsts][sources]).all(axis=1)
    are_apart = is_usual.mean() > 0.9 and filled[firsts].sum(axis=0).max() == 1
    return bool(are_apart and (_overlap(sources, times) or np.count_nonzero(np.diff(sources)) > 20))


class LongTable(Table):
    """A file's readings are held in memory, to be sorted by time. A live source's are not."""

    def __init__(
        self, profile: Profile, clock: Clock, tags: Sequence[int], values: Sequence[int],
        quality: Sequence[int], options: ReadOptions,
    ) -> None:  # fmt: skip
        table, self._clock, self._options = profile.table, clock, options
        self.format, self.place, self.live = table.format, table.place, table.live
        self._tags, self._values, self._columns = tags, values, unique_names(table.names)
        # A number below this is a bad quality: OPC's good one is 192, and a flag's is 1.
        usual = {j: np.median(profile.sample.values[:, j].real) for j in quality}
        is_flag = {j: usual[j] == 1 and re.search("(?i)good|valid", table.names[j]) for j in usual}
        self._quality = {
            j: 64 if 128 <= usual[j] < 256 else 1 if is_flag[j] else -np.inf for j in usual
        }
        self._channels: dict[tuple[str, ...], int] = {}
        self._words: dict[str, int] = {}
        self._skipped: list[tuple[str, int]] = []
        self._late: dict[str, int] = {}
        self._rest = filter(len, map(self._readings, profile.blocks() if values else ()))
        first = np.concatenate(
            [np.zeros(0, _READING), *islice(self._rest, 1 if self.live else None)]
        )
        self._first = first[np.argsort(first["time"], kind="stable")]
        keys = self._join_misspelled_tags()
        self.period = options.period or _usual_interval(self._first)
        self.names = _names(keys)
        origin = "" if options.period else " (inferred; --period sets it)"
        self.notes = dict(table.notes) | {
            "readings": f"{f'{len(first):,}, ' * (not self.live)}made into a sample of each tag's "
            f"latest every {self.period:g}{' s' * clock.is_calendar}{origin}"
        }

    def _join_misspelled_tags(self) -> list[tuple[str, ...]]:
        """A rare spelling, such as "FLOW" among "flow", is the same tag. A common one is not."""
        keys, counts = [*self._channels], np.bincount(self._first["channel"])
        loose = [tuple(same_name(part).rstrip(".") for part in key) for key in keys]
        usual = {loose[k]: k for k in np.argsort(counts)}
        mains = [
            usual[key] if 10 * counts[k] < counts[usual[key]] else k for k, key in enumerate(loose)
        ]
        order = {main: k for k, main in enumerate(dict.fromkeys(mains))}
        self._first["channel"] = np.array([order[main] for main in mains], int)[
            self._first["channel"]
        ]
        self._channels = {key: order[main] for key, main in zip(keys, mains, strict=True)}
        return [keys[main] for main in order]

    def _readings(self, block: Block) -> Array:
        times, labels, index = self._clock.seconds(block), [""], np.zeros(len(block.places), int)
        if self._tags:
            labels, index = distinct(block.joined(self._tags, "\0"))
        is_kept = np.array(["$RT_" not in label for label in labels], bool)[index]  # WinCC's own
        self._skipped += block.skipped
        self._late |= block.late
        for row in np.flatnonzero(
            np.isnan(times) & is_kept | np.isin(block.places, [*block.faults])
        ):
            if not self._options.skip_bad_rows:
                fault = block.faults.get(block.places[row], "has no time that can be read")
                raise ReadError(
                    f"{self.place} {block.places[row]} {fault}; mend it, or use --skip-bad-rows"
                )
            self._skipped.append(("bad row", int(block.places[row])))
            is_kept[row] = False
        parts, bad = [], dict(self._bad_quality(block))
        for j in self._values:
            readings, values = np.zeros(len(times), _READING), block.values[:, j].real
            readings["time"], readings["value"], readings["place"] = times, values, block.places
            # Beside other values, an empty cell is no reading. Alone, it is a missing one.
            is_alone = bool(self._tags) and len(self._values) == 1
            gaps = np.flatnonzero(np.isnan(values)) if is_alone or j in block.text else ()
            for i, cell in ({int(i): block.cell(i, j) for i in gaps} | bad).items():
                if cell or is_alone:
                    readings["word"][i] = self._words.setdefault(cell, len(self._words) + 1)
                    readings["value"][i] = 0
            rows, channels = is_kept & ~np.isnan(readings["value"]), np.zeros(len(labels), int)
            for k in np.unique(index[rows]):
                key = (*labels[k].split("\0")[: len(self._tags)], self._columns[j])
                channels[k] = self._channels.setdefault(key, len(self._channels))
            readings["channel"] = channels[index]
            parts.append(readings[rows])
        if len(self._channels) > MOST_TAGS:
            raise ReadError(f"there are over {MOST_TAGS:,} tags; --tag-column names their column")
        return np.concatenate(parts)

    def _bad_quality(self, block: Block) -> Iterator[tuple[int, str]]:
        for j, least in self._quality.items():
            is_bad = block.values[:, j].real < least
            if j in block.text:
                cells, index = distinct(block.joined([j]))
                is_bad |= np.array([bool(is_status(cell)) for cell in cells], bool)[index]
            yield from (
                (row, f"bad quality: {block.cell(row, j)}")
                for row in np.flatnonzero(is_bad).tolist()
            )

    def blocks(self) -> Iterator[Block]:
        # Each tag's word, and the place in the file, are held by the aligner as the values are.
        n = len(self.names)
        aligner = Aligner(2 * n + 1, self.period, self._options.max_age)
        for readings in chain([self._first], self._rest):
            for key, k in self._channels.items():
                if k >= n and len(places := readings["place"][readings["channel"] == k]):
                    self._late.setdefault(".".join(key[:-1] or key), int(places[0]))
            readings = readings[readings["channel"] < n]
            steps = np.diff(readings["time"], prepend=readings["time"][:1])
            work = np.cumsum(1 + np.clip(steps / self.period, 0, MAX_GAP)) // block_rows(2 * n)
            for part in np.split(readings, np.flatnonzero(np.diff(work)) + 1):
                times, index = np.unique(part["time"], return_inverse=True)
                rows = np.full((len(times), 2 * n + 1), np.nan)
                rows[index, part["channel"]], rows[index, -1] = part["value"], part["place"]
                rows[index, n + part["channel"]] = part["word"]
                yield self._block(*aligner.update(rows, times))
        yield self._block(*aligner.flush())

    def _block(self, rows: Array, times: Array) -> Block:
        n, words = len(self.names), ["", *self._words]
        block = Block(rows[:, :n], np.nan_to_num(rows[:, -1]).astype(int), late=self._late)
        block.times = times
        block.skipped, self._skipped = self._skipped, []
        codes = np.nan_to_num(rows[:, n:-1]).astype(int)
        for j in np.flatnonzero(codes.any(axis=0)).tolist():
            block.text[j] = strings([words[code] for code in codes[:, j]])
            block.words[j] = Notation().parse(block.text[j], self._options.missing)[1]
            block.values[codes[:, j] > 0, j] = np.nan
        return block


def _names(keys: Sequence[tuple[str, ...]]) -> list[str]:
    """The parts of the keys that tell them apart, less a tag's number or its type of value."""
    columns = [parts for parts in zip(*keys, strict=True) if len(set(parts)) > 1]
    for parts in columns[::-1]:
        others = [other for other in columns if other is not parts]
        is_dull = all(part.isdigit() or _VALUE.fullmatch(words_of(part)) for part in parts)
        if is_dull and len(set(zip(*others, strict=True))) == len(keys):
            columns = others
    return [".".join(parts) for parts in zip(*columns, strict=True)] or [keys[0][0]]


def _usual_interval(readings: Array) -> float:
    """The middle one of the tags' median intervals, as a round number if one is within 2%."""
    readings = readings[np.argsort(readings["channel"], kind="stable")]
    tags = np.split(readings["time"], np.flatnonzero(np.diff(readings["channel"])) + 1)
    medians = sorted(float(np.median(np.diff(times))) for times in tags if len(times) > 1)
    if not medians or not (interval := medians[(len(medians) - 1) // 2]):
        raise ReadError(
            "these are readings with a row for each tag, but their times show no interval; give "
            "--period, or the --tag-column list that tells the tags apart, or a column each"
        )
    rounded = (round(interval / unit) * unit for unit in (3600, 60, *10.0 ** -np.arange(10)))
    return float(
        f"{next((r for r in rounded if abs(r - interval) < 0.02 * interval), interval):.9g}"
    )
