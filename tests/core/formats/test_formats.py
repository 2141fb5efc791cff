"""States that each release wrote open whole, and carry on as they would have there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker, Monitor
from minortrack.estimator import FORMAT
from tests.core.formats.fixture import FAULT_AT, FOLDER, SAVED_AT, cases, feed
from tests.core.tracker.naive import statistics

STORED = {}
for version in range(1, FORMAT + 1):
    with np.load(FOLDER / f"format-{version}.npz") as file:
        STORED[version] = dict(file)
SAVED = [(name, version) for version in STORED for name in STORED[version] if "/" not in name]


def old_state(name, version=1):
    arrays = STORED[version]
    return {key.split("/")[1]: arrays[key] for key in arrays if key.startswith(f"{name}/")}


def restored(name, version=1):
    model, X = cases()[name]
    width = 2 if name == "regression" else 3
    return model.start(width, X.dtype).set_state(old_state(name, version)), X[SAVED_AT:]


@pytest.mark.parametrize(("name", "version"), SAVED)
def test_an_old_state_carries_on(name, version):
    model, rest = restored(name, version)
    assert model.n_samples_seen_ == SAVED_AT
    assert model.get_state()["format"] == 2
    result = feed(model, rest)
    if isinstance(model, Monitor):
        assert result[: FAULT_AT - SAVED_AT].mean() < 0.1
        assert result[FAULT_AT - SAVED_AT + 3 :].all()
    else:
        assert_allclose(result, STORED[version][name], rtol=1e-6, atol=1e-9)


def test_an_uncentred_mean_is_unknown_until_the_old_past_is_forgotten():
    tracker, rest = restored("past")
    assert np.isnan(tracker.sample_mean_).all()
    assert_allclose(tracker.partial_fit(rest).sample_mean_, statistics(rest, 5, center=True)[0])


def test_a_later_format_and_a_partial_state_are_refused():
    tracker = MinorTracker(2).start(3)
    with pytest.raises(ValueError, match="has format 3; this release reads 1 to 2"):
        tracker.set_state(tracker.get_state() | {"format": np.array(3)})
    partial = old_state("tracker")
    del partial["moments"]
    with pytest.raises(ValueError, match="has no array moments"):
        tracker.set_state(partial)
