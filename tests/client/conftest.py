import secrets

import numpy as np
import pytest

from minortrack_client import Client
from tests.server import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def stream():
    return f"s-{secrets.token_hex(4)}"


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1200, 6)) * [3, 2.5, 2, 1, 0.5, 0.1] @ rng.normal(size=(6, 6))
