"""An event's recording as a table for a spreadsheet."""

import csv
import io
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from minortrack_app.spreadsheet import as_text
from minortrack_app.streams.state.recordings import EventRecording

_EPOCH = datetime.fromtimestamp(0, UTC)


def to_csv(recording: EventRecording, suspects: list[str]) -> str:
    """Every channel's readings, then what was expected of each suspect. A gap is an empty cell."""
    names = recording["channels"]
    named = list(zip(names, recording["readings"].T, strict=True))
    for name, values in zip(names, recording["expected"].T, strict=True):
        named += [(f"{name} (expected)", values)] * (name in suspects)
    if np.iscomplexobj(recording["readings"]):
        parts = {"real": np.real, "imaginary": np.imag}
        named = [(f"{name} ({word})", part(z)) for name, z in named for word, part in parts.items()]
    times = (_EPOCH + timedelta(seconds=time) for time in recording["time"].tolist())
    columns: list[Any] = [
        recording["sample"].tolist(),
        [time.isoformat(timespec="microseconds") for time in times],
        *(np.where(np.isnan(values), "", values.astype(str)) for _, values in named),
    ]
    text = io.StringIO()
    header = ["sample", "time", *(as_text(name) for name, _ in named)]
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(header)
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue()
