"""What the fork server loads once, so that each test's server need not."""

import pytest  # noqa: F401  # Each child imports the program that runs the tests.

from minortrack_app import cli, server  # noqa: F401
from minortrack_app.pipeline import warmup

warmup.load_kernels(warmup.USUAL + warmup.OTHERS)
