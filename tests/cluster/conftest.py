import pytest

from tests.cluster.programs import Nats


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def one_node(tmp_path_factory):
    with Nats(tmp_path_factory.mktemp("nats"), 1) as running:
        yield running
