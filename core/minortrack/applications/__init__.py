"""The jobs that minor components are for: fitting, direction finding, beamforming, frequencies."""

from minortrack.applications.arrays.beamforming import mvdr_weights
from minortrack.applications.arrays.direction_finding import (
    DirectionFinder,
    calibrate_array,
    count_sources,
    music,
)
from minortrack.applications.arrays.geometry import Directions
from minortrack.applications.arrays.tracks import SourceTracks
from minortrack.applications.fitting.base import NoUniqueSolutionError
from minortrack.applications.fitting.least_squares import (
    Relation,
    TotalLeastSquares,
    least_squares_relation,
)
from minortrack.applications.fitting.shapes import CircleFit, EllipsoidFit, PlaneFit
from minortrack.applications.laws import MAX_LAW_CHANNELS, Coverage, Law, find_laws, law_coverage
from minortrack.applications.moments import NotReadyError
from minortrack.applications.signals.denoising import denoise
from minortrack.applications.signals.tones import Tones, find_tones, tone_frequencies
from minortrack.applications.wideband.localization import locate

__all__ = [
    "MAX_LAW_CHANNELS",
    "CircleFit",
    "Coverage",
    "DirectionFinder",
    "Directions",
    "EllipsoidFit",
    "Law",
    "NoUniqueSolutionError",
    "NotReadyError",
    "PlaneFit",
    "Relation",
    "SourceTracks",
    "Tones",
    "TotalLeastSquares",
    "calibrate_array",
    "count_sources",
    "denoise",
    "find_laws",
    "find_tones",
    "law_coverage",
    "least_squares_relation",
    "locate",
    "music",
    "mvdr_weights",
    "tone_frequencies",
]
