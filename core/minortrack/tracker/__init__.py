"""PAST and WPAST for minor components. `kernel.py` is the algorithm; start there.

`signal_kernel.py` follows principal components instead, for signals too wide for a covariance.
"""

from minortrack.tracker.alignment import Alignment
from minortrack.tracker.estimator import MinorTracker
from minortrack.tracker.signal import SignalTracker

__all__ = ["Alignment", "MinorTracker", "SignalTracker"]
