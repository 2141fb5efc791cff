"""Online minor-subspace tracking and sparse dictionaries: arrays in, arrays out."""

from minortrack.covariance import RunningCovariance
from minortrack.dictionary import KPCADictionary, omp
from minortrack.embedding import DelayEmbedding
from minortrack.monitor import Monitor
from minortrack.samples import MAX_MAGNITUDE, SampleError
from minortrack.tracker import MinorTracker, SignalTracker

__all__ = [
    "MAX_MAGNITUDE",
    "DelayEmbedding",
    "KPCADictionary",
    "MinorTracker",
    "Monitor",
    "RunningCovariance",
    "SampleError",
    "SignalTracker",
    "omp",
]
