"""Calibrated alarms that name the faulty sensor. docs/monitoring.md describes the method."""

from minortrack.monitor.estimator import Monitor
from minortrack.monitor.results import LOOKBACK, Diagnosis, Event, MonitorResult

__all__ = ["LOOKBACK", "Diagnosis", "Event", "Monitor", "MonitorResult"]
