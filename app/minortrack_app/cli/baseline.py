"""`analyze --baseline`: a file of normal operation as the monitor's warm-up."""

from pathlib import Path
from typing import Any

import numpy as np

from minortrack.monitor.parameters import MAX_WARMUP_VALUES
from minortrack_app.cli.analysis import Analysis
from minortrack_app.cli.command import CommandError
from minortrack_app.cli.file_options import Reading
from minortrack_app.cli.terminal import counted, warn
from minortrack_app.readers import ReadError, Recording
from minortrack_app.readers.table import Array


def analysis_against(
    path: Path, reading: Reading, recording: Recording, config: dict[str, Any]
) -> Analysis:
    """An analysis of `recording` whose monitor has warmed up on all of the file at `path`."""
    window, hop = config.get("window", 1), config.get("hop", 1)
    most = (MAX_WARMUP_VALUES // (config["dim"] * window) - 1) * hop + window
    try:
        with reading.open_whole(path) as normal:
            _match(normal, recording)
            rows = _first_rows(normal, most + 1)
    except ReadError as error:
        raise ReadError(f"--baseline {path}: {error}") from error
    if len(rows) > most:
        warn(f"a warm-up holds only the first {most:,} rows of {path}")
        rows = rows[:most]
    # The warm-up must not grow into the file that is to be watched.
    lengths = dict.fromkeys(["warmup", "max_warmup"], (len(rows) - window) // hop + 1)
    config = config | {"monitor": config["monitor"] | lengths}
    if np.isnan(rows).any():
        config["missing"] = "impute"
    try:
        analysis = Analysis(config)
    except CommandError as error:
        message = f"with the {counted(len(rows), 'row')} of {path} as the warm-up: {error}"
        raise CommandError(message, error.status, error.code) from error
    for event in analysis.learn_baseline(rows):
        where = f"{event['suspect']} changes at its sample {event['start']:,}"
        warn(f"{path} does not look normal throughout: {where}")
    return analysis


def _match(normal: Recording, recording: Recording) -> None:
    """Choose the same channels: by name, or in order if either file has no names."""
    if normal.is_complex and not recording.is_complex:
        raise ReadError("its values are complex, and those to analyse are real")
    if not (normal.named and recording.named):
        if len(normal.channels) != len(recording.channels):
            have, need = len(normal.channels), len(recording.channels)
            raise ReadError(f"it has {counted(have, 'channel')}, and the other file has {need}")
    elif not normal.match(recording.channels):
        lacking = [name for name in recording.channels if not normal.match([name])]
        raise ReadError(
            f"it has no column {', '.join(map(repr, lacking))}; --exclude leaves one out"
        )


def _first_rows(recording: Recording, count: int) -> Array:
    parts = []
    for batch in recording.batches():
        parts.append(batch.rows)
        if (count := count - len(batch.rows)) <= 0:
            break
    return np.concatenate(parts)
