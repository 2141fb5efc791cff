"""The shipped Prometheus rules and compose file."""

import dataclasses
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from minortrack_app.settings import Settings
from tests.service.helpers import plant

ROOT = Path(__file__).parents[2]

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs prometheus")


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_promtool
def test_the_rules_fire_when_they_should():
    promtool("test", "rules", ROOT / "tests/service/alerts_test.yml")


@needs_promtool
def test_the_server_has_every_metric_that_the_rules_use(server, new_stream):
    new_stream(dim=4, monitor={}).push(plant(10))
    text = server.http.get("/metrics").text
    promtool("check", "metrics", text=text)
    used = set(re.findall(r"minortrack_\w+", (ROOT / "deploy/alerts.yml").read_text()))
    assert used <= set(re.findall(r"^minortrack_\w+", text, re.MULTILINE))


def test_compose_builds_once_and_passes_every_setting_on():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ours = {name: each for name, each in services.items() if each["image"] == "minortrack"}
    assert [name for name, each in ours.items() if "build" in each] == ["image"]
    for name in ours.keys() - {"image"}:
        assert ours[name]["pull_policy"] == "never"
        assert "image" in ours[name]["depends_on"]
    names = {field.name for field in dataclasses.fields(Settings)} - {"host", "port", "data_dir"}
    for name in ("minortrack", "server1", "server2"):
        assert set(ours[name]["environment"]) == {f"MINORTRACK_{each.upper()}" for each in names}
