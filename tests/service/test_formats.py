"""Data stored in each format that was ever released still opens."""

import json
import shutil

import numpy as np
import pytest

from minortrack_app.journal import open_journal
from minortrack_app.pipeline import reports
from minortrack_app.settings import Settings
from minortrack_app.streams.registry import Registry
from minortrack_app.streams.storage.container import FORMAT_VERSION
from minortrack_client import wire
from tests.service.make_format_fixture import FOLDER

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
async def test_data_folders_and_snapshots_open(tmp_path, version, caplog):
    shutil.unpack_archive(FOLDER / f"v{version}.zip", tmp_path)
    settings = Settings(data_dir=tmp_path)
    journal = await open_journal(settings)
    registry = Registry(journal, settings)
    try:
        for name in ("real", "windowed"):
            expected = json.loads((tmp_path / f"{name}.json").read_bytes())
            imported = registry["imported"]
            await imported.restore((tmp_path / f"{name}.minortrack").read_bytes(), replace=True)
            for stream in (registry[name], imported):
                state = (await stream.current()).state
                found = json.loads(wire.dumps(reports.components(state.pipeline)))
                for key in ("n_samples", "components", "eigenvalues", "mean"):
                    np.testing.assert_allclose(found[key], expected[key], atol=1e-6)
                if name == "real":
                    assert state.producers.mark("sensor") == 1
                    assert 160 in [event["start"] for event in state.alarms.events]
    finally:
        await journal.close()
    assert "damaged" not in caplog.text
