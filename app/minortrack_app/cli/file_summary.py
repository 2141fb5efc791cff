"""A summary of what was read from a file, and of what was not."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.terminal import counted, print_table, say

if TYPE_CHECKING:
    from minortrack_app.readers import Recording


def may_be_a_row_per_sensor(recording: "Recording") -> bool:
    """Whether the table may hold readings of several tags, though nothing says which column."""
    channels = [name.strip("_").lower() for name in recording.channels]
    has_one_value = len(channels) == 1 or (len(channels) <= 3 and "value" in channels)
    return has_one_value and not recording.period and "text" in recording.left_out.values()


def only_channel(recording: "Recording") -> CommandError:
    found = "; ".join(f"{label}: {words}" for label, words in describe_columns(recording))
    return CommandError(
        f"a relation needs two signals, and there seems to be one ({found}). For one signal, use "
        "--window 32, say. If each row is one sensor's reading, --tag-column says whose; "
        "if not, --columns names the channels",
        Exit.BAD_FILE,
    )


def summarize(recording: "Recording") -> dict[str, Any]:
    """What was read and what was not."""
    tally = recording.tally
    return {
        "format": recording.format,
        "rows": tally.rows,
        "columns": recording.channels,
        "left_out": recording.left_out,
        "constant": recording.constant,
        "newest_first": recording.is_newest_first,
        "missing_values": tally.missing_values,
        "missing_codes": sorted(tally.missing_codes),
        "period": recording.period,
        "notes": dict(_notes(recording)),
        "skipped": [
            {"kind": kind, "count": count, "first": tally.first_skipped[kind]}
            for kind, count in tally.skipped.items()
        ],
    }


def print_summary(path: Path, recording: "Recording", *more: tuple[str, str]) -> None:
    source = "standard input" if str(path) == "-" else path.name
    say(f"Read {counted(recording.tally.rows, 'row')} from {source} ({recording.format})", "bold")
    print_table(["", ""], [*describe_columns(recording), *_describe_rows(recording), *more])


def describe_columns(recording: "Recording") -> Iterator[tuple[str, str]]:
    yield counted(len(recording.channels), "channel"), listed(recording.channels)
    by_reason: dict[str, list[str]] = {}
    for name, reason in recording.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        yield "left out", "; ".join(f"{listed(names)} ({why})" for why, names in by_reason.items())
    if recording.constant and not recording.live:
        advice = "each is a relation by itself (--exclude leaves it out)"
        yield "constant", f"{listed(recording.constant)}: {advice}"


def _describe_rows(recording: "Recording") -> Iterator[tuple[str, str]]:
    tally = recording.tally
    for kind, count in tally.skipped.items():
        first = f"{'from' if count > 1 else 'at'} {recording.place} {tally.first_skipped[kind]:,}"
        yield "skipped", f"{counted(count, kind)}, {first}"
    yield from _notes(recording)
    if tally.missing_values:
        yield "missing", f"{counted(tally.missing_values, 'value')}, filled from the other channels"
    if codes := " and ".join(f"{code:g}" for code in sorted(tally.missing_codes)):
        yield "", f"{codes} was taken as a code for a missing value (--missing none keeps it)"


def _notes(recording: "Recording") -> Iterator[tuple[str, str]]:
    yield from recording.notes.items()
    if undated := recording.tally.undated:
        yield "undated", f"{counted(undated, 'row')}, given the time of the row before"
    if steps := recording.tally.steps_back:
        yield "out of order", f"the time steps back at {counted(steps, 'row')}; they are not sorted"


def listed(names: list[str]) -> str:
    """Names, with runs of unnamed columns shortened to "columns 1-52"."""
    runs: list[list[str]] = []
    for name in names:
        number = re.fullmatch(r"column (\d+)", name)
        if runs and number and runs[-1][-1] == f"column {int(number[1]) - 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(
        run[0] if len(run) == 1 else f"columns {run[0][7:]}-{run[-1][7:]}" for run in runs
    )
