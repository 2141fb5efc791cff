"""Fixtures and rules for the whole suite."""

import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from benchmarks.harness import PUBLIC_DATA
from tests.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks
Server.forks = True
collect_ignore = ["preloaded.py"]


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets that docs/data.md lists."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("needs the public data sets: see docs/data.md")
    return PUBLIC_DATA


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report
