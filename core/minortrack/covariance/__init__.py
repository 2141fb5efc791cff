"""A stream's running mean and covariance: forgetting, centring, scaling, spikes and gaps."""

from minortrack.covariance.base import BaseCovariance, BaseStatistics
from minortrack.covariance.centred import CentredMoments
from minortrack.covariance.estimator import RunningCovariance

__all__ = ["BaseCovariance", "BaseStatistics", "CentredMoments", "RunningCovariance"]
