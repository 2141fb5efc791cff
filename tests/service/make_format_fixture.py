"""Write the data folder that stands for the present stored format.

    python -m tests.service.make_format_fixture

Run it once for each new format version. A released version's file must never change.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from minortrack_app.streams.storage.container import FORMAT_VERSION
from tests.server import Server
from tests.service.helpers import Remote, plant

FOLDER = Path(__file__).parent / "formats"

REAL = plant(300)
REAL[[160, 290], 2] += 3
REAL[170, 0] = np.nan
COMPLEX = plant(300)[:, :1] + 1j * plant(300)[:, 3:]


def main():
    monitored = {"missing": "impute", "tracker": {"center": True}, "monitor": {"warmup": 100}}
    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/data") as server:
        real = Remote(server, "real", dim=4, **monitored)
        windowed = Remote(server, "windowed", dim=1, dtype="complex", window=3)
        real.push(REAL[:200], producer="sensor")
        windowed.push(COMPLEX, dtype="complex128")
        server.stop()  # leaves checkpoints
        server.start()
        real.push(REAL[200:], producer="sensor", first=1)
        for stream in (real, windowed):
            data = server.data_dir / stream.name
            data.with_suffix(".json").write_bytes(stream.call("GET", "/components").content)
            data.with_suffix(".minortrack").write_bytes(stream.call("GET", "/snapshot").content)
        server.kill()  # leaves an entry to replay
        shutil.make_archive(FOLDER / f"v{FORMAT_VERSION}", "zip", server.data_dir)


if __name__ == "__main__":
    main()
