"""Each example runs, and finds what it planted."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "is_right"),
    [
        ("total_least_squares", lambda v: v["model"].coef_ == pytest.approx([47], abs=0.4)),
        (
            "direction_finding",
            lambda v: v["found"].azimuth_deg == pytest.approx([100, 130], abs=0.3),
        ),
        ("locate_talkers", lambda v: v["found"].azimuth_deg == pytest.approx([70, 200], abs=0.5)),
        ("beamforming", lambda v: v["quality_db"](v["weights"]) > 15),
        (
            "magnetometer",
            lambda v: v["ellipsoid"].center_ == pytest.approx([12, -30, 7.5], abs=0.05),
        ),
        ("tones", lambda v: v["found"] == pytest.approx([47.3, 50, 189.2], abs=0.05)),
        ("denoising", lambda v: v["quality_db"](v["cleaned"]) > v["quality_db"](v["noisy"]) + 5),
    ],
)
def test_example(name, is_right):
    assert is_right(runpy.run_path(str(EXAMPLES / f"{name}.py")))
