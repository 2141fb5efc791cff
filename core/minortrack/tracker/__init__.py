"""PAST and WPAST for minor components. `kernel.py` is the algorithm; start there."""

from minortrack.tracker.alignment import Alignment
from minortrack.tracker.estimator import MinorTracker

__all__ = ["Alignment", "MinorTracker"]
