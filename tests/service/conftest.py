import itertools

import pytest

from minortrack_app.journal import SqliteJournal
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


@pytest.fixture(params=["sqlite"])
async def journal(request, tmp_path):
    """An empty journal of each kind."""
    opened = SqliteJournal(tmp_path / "journal.sqlite3")
    yield opened
    await opened.close()
