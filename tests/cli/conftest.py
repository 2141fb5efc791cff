import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from minortrack_app.cli import app
from tests.client.conftest import client, server, stream
from tests.server import COMMAND

__all__ = ["client", "server", "stream"]

CHANNELS = ["flow_in", "flow_a", "flow_b", "pressure"]


@pytest.fixture
def run():
    """Run a command in this process. With --json, the result has the parsed output as `json`."""

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, [*map(str, arguments)], stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        lines = result.stdout.splitlines() if "--json" in arguments else []
        parsed = json.loads(lines[-1]) if lines else None
        return SimpleNamespace(out=result.stdout, err=result.stderr, json=parsed)

    return run


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def start():
    """Start a command as a process of its own."""
    processes = []

    def start(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def plant(tmp_path):
    """A junction where flow_in = flow_a + flow_b, whose flow_b reads high from row 1500 on."""
    rng = np.random.default_rng(3)
    a, b = rng.normal([30, 50], [4, 2], (1600, 2)).T
    noise = rng.normal(size=(1600, 4)) * [0.05, 0.05, 0.05, 20]
    rows = (np.column_stack([a + b, a, b, 100_000 + 500 * b]) + noise).round(3)
    rows[1500:, 2] += 1
    lines = [",".join(["time", *CHANNELS, "shift"])] + [
        ",".join([f"2024-03-01 10:{i // 60:02d}:{i % 60:02d}", *map(str, row), "day"])
        for i, row in enumerate(rows)
    ]

    def save(lines, name="other.csv"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return SimpleNamespace(
        rows=rows, lines=lines, channels=CHANNELS, path=save(lines, "plant.csv"), save=save
    )
