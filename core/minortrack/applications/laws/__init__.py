"""The laws that a set of sensors obeys, written as a person would write them."""

from minortrack.applications.laws.finding import (
    MAX_LAW_CHANNELS,
    find_laws,
    laws_of,
)
from minortrack.applications.laws.law import Coverage, Law, law_coverage

__all__ = [
    "MAX_LAW_CHANNELS",
    "Coverage",
    "Law",
    "find_laws",
    "law_coverage",
    "laws_of",
]
