"""Have a release write the data that stands for its stored format.

    python -m tests.service.make_format_fixture CHECKOUT VERSION

CHECKOUT is that release's source. The archive holds a data folder and a NATS store, each left by
a kill, with snapshots and the release's own answers beside them.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.cluster.programs import Nats
from tests.server import Server
from tests.service.helpers import Remote

FOLDER = Path(__file__).parent / "formats"

_PLANT = {"dim": 5, "channels": [*"abcde"], "tracker": {"center": True, "scale": True}}
CONFIGS = {
    "recovered": _PLANT | {"missing": "impute", "monitor": {}},
    "faulty": _PLANT | {"monitor": {"warmup": 300, "false_alarm_rate": 0.001}},
    "warming": _PLANT | {"monitor": {}, "dictionary": None},
    "waves": {"dim": 5, "dtype": "complex", "window": 2, "monitor": {"warmup": 300, "lags": 1}},
    "bare": {"dim": 5},
    "unsaved": _PLANT | {"monitor": {"warmup": 200}, "dictionary": None},
}
LENGTHS = {
    "recovered": (800, 1150),
    "faulty": (470, 490),
    "warming": (200, 250),
    "waves": (400, 450),
    "bare": (200, 250),
    "unsaved": (0, 600),
}
"""Each stream's samples at its last checkpoint, and at the kill."""
FAULTS = {
    "recovered": [(600, 630), (780, 830), (950, 980)],
    "faulty": [(450, 520)],
    "unsaved": [(250, 280)],
}
QUERIES = ["", "/components", "/dictionary", "/alarms", "/history", "/producers/sensor"]
POINTS = 50


def samples(name):
    """All that the stream's sensors will ever say. A fault is a bias on the second channel."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(3000, 14))
    noise = noise.view(complex) if name == "waves" else noise[:, :7]
    mixing = np.array([[1, 0, 1, 1, 2], [0, 1, 1, -2, 1]])
    rows = noise[:, :2] @ mixing + 0.02 * noise[:, 2:] + (name != "waves") * np.arange(5)
    for start, end in FAULTS.get(name, []):
        rows[start:end, 1] += 1
    if name == "recovered":
        rows[[550, 900], 3] = np.nan
    return rows


def feed(server, name, start, end):
    stream, rows = Remote(server, name), samples(name)
    stream.call("PUT", json=CONFIGS[name]).raise_for_status()
    for first in range(start, end, 10):
        options = {"producer": "sensor", "first": first // 10, "dtype": rows.dtype.name}
        stream.push(rows[first : first + 10], **options)


def answers(stream):
    replies = {path: stream.call("GET", path, params={"points": POINTS}) for path in QUERIES}
    return {path: reply.json() for path, reply in replies.items() if reply.is_success}


def write(server, folder):
    """Leave checkpoints and a tail of entries in the server's journal."""
    for name, (saved, _) in LENGTHS.items():
        feed(server, name, 0, saved)
    server.stop()
    server.start()
    unsaved = Remote(server, "unsaved")
    unsaved.push(samples("bare")[:20])
    unsaved.post("/reset")
    for name, (saved, total) in LENGTHS.items():
        feed(server, name, saved, total)
    found = {name: answers(Remote(server, name)) for name in CONFIGS}
    folder.mkdir(exist_ok=True)
    (folder / "answers.json").write_text(json.dumps(found))
    snapshots = {name: Remote(server, name).call("GET", "/snapshot").content for name in CONFIGS}
    server.kill()
    return snapshots


def main(checkout, version):
    parts = [str(Path(checkout, part)) for part in ("core", "app", "clients")]
    os.environ["PYTHONPATH"] = os.pathsep.join(parts)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "fixture")
        with Server(root / "folder") as server:
            for name, data in write(server, root / "folder").items():
                (root / "folder" / f"{name}.minortrack").write_bytes(data)
        with (
            Nats(Path(temporary), 1) as nats,
            Server(Path(temporary, "unused"), **nats.settings()) as server,
        ):
            write(server, root / "nats")
            (node,) = nats.nodes.values()
            node.process.terminate()
            node.process.wait()
            shutil.copytree(node.folder / "jetstream", root / "nats/nats1/jetstream")
        shutil.make_archive(FOLDER / f"v{version}", "xztar", root)


if __name__ == "__main__":
    main(*sys.argv[1:])
