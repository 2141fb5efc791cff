from types import SimpleNamespace

import numpy as np
import pytest

from minortrack_app.readers import ReadOptions, Recording, source
from minortrack_app.readers.channels import profile


@pytest.fixture
def small_head(monkeypatch):
    """Read a small file as a large one is: in chunks, and judged by the first."""
    monkeypatch.setattr(source, "CHUNK_BYTES", 900)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)


@pytest.fixture
def read(tmp_path):
    """Read a path, or text or bytes saved as a file. The result also has `rows` and `places`."""

    def read(content, name="data.csv", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        recording = Recording(path, ReadOptions(**options))
        recording.check()
        batches = list(recording.batches())
        return SimpleNamespace(
            rows=np.concatenate([batch.rows for batch in batches]),
            places=np.concatenate([batch.places for batch in batches]),
            stamps=[stamp for batch in batches for stamp in batch.stamps()],
            times=None if batches[0].times is None else np.hstack([b.times for b in batches]),
            batches=batches,
            has_gaps=recording.has_gaps,
            **vars(recording),
        )

    return read
