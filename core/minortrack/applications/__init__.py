"""The jobs that minor components are for: fitting, direction finding, beamforming, frequencies."""

from minortrack.applications.beamforming import mvdr_weights
from minortrack.applications.denoising import denoise
from minortrack.applications.directions import count_sources, music
from minortrack.applications.geometry import Directions
from minortrack.applications.moments import NotReadyError
from minortrack.applications.regression import TotalLeastSquares
from minortrack.applications.relation import NoUniqueSolutionError, Relation, least_squares_relation
from minortrack.applications.shapes import CircleFit, EllipsoidFit, PlaneFit
from minortrack.applications.tones import tone_frequencies
from minortrack.applications.wideband import locate

__all__ = [
    "CircleFit",
    "Directions",
    "EllipsoidFit",
    "NoUniqueSolutionError",
    "NotReadyError",
    "PlaneFit",
    "Relation",
    "TotalLeastSquares",
    "count_sources",
    "denoise",
    "least_squares_relation",
    "locate",
    "music",
    "mvdr_weights",
    "tone_frequencies",
]
