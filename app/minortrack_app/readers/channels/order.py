"""Rows oldest first, from a file that has the newest first or that wraps around."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from minortrack_app.readers.channels.clock import NO_DATE, Clock, hold
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.table import Block, Spool


def runs_backwards(profile: Profile, clock: Clock) -> bool:
    """Whether the newest row is first. A column such as "time to failure" does not tell."""
    steps = np.diff(clock.seconds(profile.sample))
    is_time = clock.is_calendar or is_time_name(profile.table.names[clock.columns[0]])
    return bool(is_time and (steps < 0).sum() > 20 * (steps > 0).sum() + 1)


def find_seam(profile: Profile, clock: Clock, is_newest_first: bool) -> int:
    """The place at which a ring buffer wraps around, or 0. The file must be whole.

    Its time steps back once, and its last row leads on to its first by a usual step. A clock
    that was set back also steps back once, but its two ends do not meet.
    """
    sign, seams, longest, before = -1 if is_newest_first else 1, [], 0.0, np.nan
    first, last = (hold(clock.seconds(block)) for block in (profile.sample, profile.last))
    closing = sign * (first[0] - last[-1])
    for block in clock.date(profile.blocks()) if closing >= 0 and clock.flaw != NO_DATE else ():
        is_known = ~np.isnan(block.times)
        steps = sign * np.diff(times := np.append(before, block.times[is_known]))
        seams += block.places[is_known][steps < 0][:2].tolist()
        longest, before = np.fmax.reduce(steps, initial=longest), times[-1]
    return int(seams[0]) if len(seams) == 1 and closing < 2 * longest else 0


def oldest_first(profile: Profile, clock: Clock, seam: int, backwards: bool) -> Iterator[Block]:
    """The dated blocks, from the seam on and around to it."""
    blocks = clock.date(profile.blocks())
    if seam:
        again = (replace(block, skipped=[]) for block in clock.date(profile.blocks()))
        older = (block.take(block.places >= seam) for block in blocks)
        blocks = chain(older, (block.take(block.places < seam) for block in again))
    return reversed(Spool(b.take(slice(None, None, -1)) for b in blocks)) if backwards else blocks
