"""Whether a table's rows are readings of single tags, and which columns then say what."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from minortrack_app.readers.channels.clock import Clock, own_clocks
from minortrack_app.readers.channels.names import find_columns, unique_names, words_of
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import DATE_PART, EMPTY, TIME, Reasons
from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.table import Array, Block, each

VALUE = re.compile(
    r"(var|tag|int|float|double|num)? ?value|val|reading|payload|(mess)?wert|valeur|valor"
)
_SOURCE = "tag|var|variable|point|item|signal|metric|parameter|field|measurement|sensor|channel"
_SOURCE += "|device|topic|key|entity|station|node|host"
_TAG = re.compile(f"(.* )?({_SOURCE})( ?(name|path|id|index|no|number))?|name|id")
_NUMBERED = re.compile(rf"(?!signal|field)({_SOURCE})|(tag|var).*|.*(id|index|no|number)")
"""Names that make numbers tags. "Signal" or "Dew point" would be a quantity."""
_QUALITY = re.compile(r".*\b(quality|good|valid|validity|dataintegrity|status|qualität)\b.*|q")
_REMARK = re.compile(r".*\b(units?|uom|description|comment|flags?|marker|table)\b.*")


class Readings(NamedTuple):
    """A long table's columns by their roles. Without `tags`, each value is a tag of its own."""

    values: Sequence[int]
    tags: Sequence[int] = ()
    quality: Sequence[int] = ()
    unused: Sequence[int] = ()
    clocks: Mapping[int, Clock] = {}
    """Those of the values that have a column of times each."""


def find_readings(
    profile: Profile, reasons: Reasons, clock: Clock | None, options: ReadOptions
) -> Readings | None:
    """None if the rows are samples already."""
    if clocks := own_clocks(profile, reasons, options):
        return Readings([*clocks], clocks=clocks)
    names, sample = unique_names(profile.table.names), profile.sample
    words, times = [*map(words_of, names)], clock.seconds(sample) if clock else None
    quality = [j for j, word in enumerate(words) if _QUALITY.fullmatch(word)]
    free = [j for j, word in enumerate(words) if j not in quality and not _REMARK.fullmatch(word)]
    free = [j for j in free if reasons.get(j) not in (TIME, DATE_PART, EMPTY)]
    numeric = [j for j in free if profile.numbers[j]]
    values = find_columns(options.value_column, names, "--value-column")
    values = values or [j for j in numeric if VALUE.fullmatch(words[j])]
    values = values or [j for j in numeric if words[j].endswith("value") and j not in reasons]
    others = {j: words[j] for j in free if j not in values}
    tags = find_columns(options.tag_column, names, "--tag-column")
    tags = tags or _find_tags(sample, others, reasons, times, has_value=bool(values))
    if clock and not (tags or profile.is_whole or profile.table.live):
        tags = _sources_in_sequence(profile, clock, {j: others[j] for j in others if j in reasons})
    channels = [j for j in range(len(names)) if j not in reasons and j not in tags]

    if tags:
        measured = [j for j in channels if j in free]
        values = values or measured
        if {*options.columns} & {names[j] for j in values} and not options.tag_column:
            return None
        return Readings(values, tags, quality, [j for j in measured if j not in values])
    if options.period or (times is not None and _take_turns(sample.values[:, channels], times)):
        return Readings(channels)
    share_times = times is not None and 2 * len(np.unique(times)) < len(times)
    if values and quality and share_times and not options.columns:
        raise ReadError(
            "values with a quality, several for each time, look like a row for each tag, but no "
            "column names the tag; give --tag-column, or --period 0 if there is only one"
        )
    return None


def _find_tags(
    sample: Block, names: dict[int, str], reasons: Reasons, times: Array | None, has_value: bool
) -> list[int]:
    """Of some columns, those that say whose reading a row is.

    A tag has few labels, which are in use side by side. Unless its name says what it is, the time
    and the tags must also tell nearly all rows apart.
    """
    key, sure, likely = _ranks(sample.places if times is None else times), list[int](), list[int]()
    measured = {j for j in names if j not in reasons and not _TAG.fullmatch(names[j])}
    is_daily = times is not None and not (np.diff(np.unique(times)) < 20 * 3600).any()
    for j in sorted(names, key=lambda j: not _TAG.fullmatch(names[j])):
        labels = np.unique(cells := _labels(sample, j))
        if len(labels) > max(3 * has_value, len(cells) / 3) or np.isnan(cells).mean() > 0.1:
            continue
        index = _ranks(cells)
        finer, n_keys = _ranks(key * len(labels) + index), key.max() + 1
        is_text = "text" in reasons.get(j, "")
        # Beside InfluxDB's `_field`, every column of text is a tag.
        is_named = _TAG.fullmatch(names[j]) or (is_text and has_value and "field" in names.values())
        is_concurrent = times is not None and _overlap(index, times)
        # Batches, each timed from 0, also share their times, but one follows the other.
        shares_times = finer.max() + 1 > 1.4 * n_keys and (is_concurrent or has_value or is_named)
        labels_value = has_value and is_text and not measured
        is_plain = has_value and re.match("tag|var|field", names[j])
        if is_named and (j in reasons or (has_value and _NUMBERED.fullmatch(names[j]))):
            is_tag, found = is_plain or labels_value or shares_times or is_concurrent, sure
        elif is_text or "identifier" in reasons.get(j, ""):
            is_only = labels_value and is_concurrent and not sure + likely
            is_tag, found = shares_times or is_only, likely
        else:  # plain numbers may be readings, or count the hours of a day or the parts of a second
            may_count = (is_daily and j in reasons) or (labels[0] <= 1 and not has_value)
            is_lone = len(measured - {j}) == (not has_value) and not may_count
            is_full = len(labels) < 2 * len(key) / n_keys
            is_tag, found = shares_times and is_full and (is_named or is_lone), likely
        if is_tag:
            found.append(j)
            key = finer
    return sorted(sure + likely if key.max() + 1 > 0.9 * len(key) else sure)


def _sources_in_sequence(profile: Profile, clock: Clock, columns: dict[int, str]) -> list[int]:
    """The tags of a large file that is sorted by them, so that its first rows show one or two."""
    firsts = {j: _ranks(_labels(profile.sample, j)) for j in columns}
    edges = {j: list[Array]() for j in columns if np.count_nonzero(np.diff(firsts[j])) <= 1}
    if edges:
        profile.read_to_end()
    for block in filter(len, clock.date(profile.blocks())) if edges else ():
        for j, found in edges.items():
            sources = np.nan_to_num(_labels(block, j))
            is_edge = np.diff(sources, prepend=np.nan, append=np.nan) != 0
            found.append(np.array([sources, block.times])[:, is_edge[1:] | is_edge[:-1]])
    tags = []
    for j, found in edges.items():
        sources, times = np.hstack(found)
        start_together = (times[1:][np.diff(sources) != 0] == times[0]).any()
        if _start_over(sources, times) and (start_together or _TAG.fullmatch(columns[j])):
            tags.append(j)
    return tags


def _labels(block: Block, j: int) -> Array:
    """A number for each row that stands for what a column says, or NaN where it is blank."""
    if j in block.text:
        return each(block.text[j], lambda cell: hash(cell) if cell else np.nan)
    return np.asarray(block.values[:, j].real)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _overlap(sources: Array, times: Array) -> bool:
    """Whether the rows' sources take turns, or each starts over."""
    take_turns = 4 * int(np.count_nonzero(np.diff(sources))) > len(sources)
    return take_turns or _start_over(sources, times)


def _start_over(sources: Array, times: Array) -> bool:
    """Whether the date mostly jumps back where the source changes."""
    changes, steps = np.diff(sources) != 0, np.sign(np.diff(times))
    jumps_back = (times[1:][changes] > 1e8) & (steps[changes] * np.nansum(steps) < 0)
    return bool(2 * jumps_back.sum() > changes.sum())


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
