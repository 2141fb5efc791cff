"""Fixtures and rules for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks

DEFAULT_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets that docs/data.md lists."""
    folder = Path(os.environ.get("MINORTRACK_PUBLIC_DATA", DEFAULT_DATA))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: see docs/data.md")
    return folder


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
