"""Calibrated alarms that name the faulty sensor. docs/monitoring.md describes the method."""

from minortrack.monitor.estimator import Monitor
from minortrack.monitor.results import Diagnosis, Event, MonitorResult

__all__ = ["Diagnosis", "Event", "Monitor", "MonitorResult"]
