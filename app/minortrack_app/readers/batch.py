"""What reading a recording gives: batches of samples, and a running count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from minortrack_app.readers.table import Array, Block


@dataclass
class Batch:
    """Consecutive samples: `rows` is (samples, channels), with NaN for a missing value."""

    rows: Array
    places: Array
    """Each sample's line or row in the file."""
    _block: Block
    _clocks: Sequence[int]

    @property
    def times(self) -> Array | None:
        """Each sample's time in Unix seconds, if the file gives it. A time with no zone is UTC."""
        try:
            stamps = [datetime.fromisoformat(stamp) for stamp in self.stamps() if "-" in stamp]
        except ValueError:
            return None
        seconds = [stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp() for stamp in stamps]
        return np.array(seconds) if len(seconds) == len(self.rows) else None

    def stamps(self, samples: Any = slice(None)) -> list[str]:
        """What the file's time columns say at some of the samples. Empty if it has none."""
        indices = np.searchsorted(self._block.places, self.places[samples]).tolist()
        parts = [_cells(self._block, j, indices) for j in self._clocks]
        return [" ".join(cells) for cells in zip(*parts, strict=True)]


@dataclass
class Tally:
    """What has been read so far."""

    rows: int = 0
    missing_values: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, int] = field(default_factory=dict)


def _cells(block: Block, column: int, indices: list[int]) -> list[str]:
    numbers = block.values[indices, column].real.tolist()
    if column not in block.text:
        return ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]
    text = block.text[column]
    if len(indices) < 100:
        return [text[i].as_py() or "" for i in indices]
    cells = text.to_pylist()
    return [cells[i] or "" for i in indices]
