import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from minortrack_client import Client
from tests.server import Server

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
CHANNELS = ["inflow", "left", "right", "gauge"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on anything that the security policy had to block.

    It takes the certificate that the tests make for their own proxy.
    """
    problems = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    with browser.new_context(
        viewport={"width": 1280, "height": 900}, timezone_id="Asia/Tokyo", ignore_https_errors=True
    ) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", note)
        yield page
    assert not problems


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), durability="process") as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
        for stream in client.streams():
            client.delete(stream.id)


def create_junction(client, stream="junction", channels=CHANNELS):
    """Creates a stream, and returns rows where inflow = left + right and gauge = 100 + 2·left."""
    tracker = {"center": True, "scale": True, "memory": None}
    client.create(stream, 4, channels=channels, tracker=tracker, monitor={})
    rng = np.random.default_rng(0)
    left, right = rng.normal([30, 50], 4, (20_000, 2)).T
    return rng.normal(np.column_stack([left + right, left, right, 100 + 2 * left]), 0.02)


@pytest.fixture
def junction(client):
    return lambda *names: create_junction(client, *names)
