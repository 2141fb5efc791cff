import itertools

import pytest

from minortrack_app.journal import open_journal
from minortrack_app.settings import Settings
from tests.cluster.programs import Nats
from tests.server import Server
from tests.service.helpers import Remote

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings. Whatever the tests do, it must log no traceback."""
    with Server(tmp_path_factory.mktemp("default")) as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture
def new_stream(server):
    """Makes a stream with a fresh id. Without a configuration, it does not exist yet."""
    return lambda **config: Remote(server, f"s{next(_numbers)}", **config)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", params=[0, 1, 3], ids=["sqlite", "nats", "nats-cluster"])
def nats(request, tmp_path_factory):
    if not request.param:
        yield None
        return
    with Nats(tmp_path_factory.mktemp("nats"), request.param) as running:
        yield running


@pytest.fixture
async def journal(nats, tmp_path):
    """An empty journal of each kind."""
    shared = nats.settings(f"j{next(_numbers)}") if nats else {}
    opened = await open_journal(Settings(data_dir=tmp_path, **shared))
    yield opened
    await opened.close()
