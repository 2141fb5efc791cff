"""The steered response of a whole recording, for sources that are fainter than the noise.

No zone then holds a clear wave, but a steady source adds up over all the frames and bins.
"""

import numpy as np
from scipy.special import gammainccinv

from minortrack.applications.arrays.geometry import ArrayGeometry, Directions
from minortrack.applications.arrays.search import Search
from minortrack.samples import Array

_FALSE_ALARMS = 1e-7  # for each direction
_OVERLAP = 2.1  # Under a Hann window, this many bins and frames are worth one independent one.


def steered_response(
    geometry: ArrayGeometry, covariances: Array, frequencies: Array, n_frames: int, n_sources: int
) -> Directions | None:
    """The peaks that stand out of the noise, if any. Each bin and sensor weighs the same."""
    powers = np.einsum("fii->fi", covariances).real
    is_heard = powers.any(axis=1)
    if not is_heard.any():
        return None
    deviations = np.sqrt(powers[is_heard, :, np.newaxis]) + 1e-150
    coherences, n = covariances[is_heard] / deviations / deviations.mT, len(geometry.points)
    values, vectors = np.linalg.eigh(coherences)
    beams = (vectors * np.sqrt(np.maximum(values, 0) / n)[:, np.newaxis]).mT
    search = Search(geometry, beams, frequencies[is_heard])
    response = search.scan(geometry.grid)
    directions, heights = search.peaks(geometry.grid, response)

    looks = n_frames * is_heard.sum() / _OVERLAP * n / (n - 1)
    by_chance = gammainccinv(looks, _FALSE_ALARMS) / looks / n
    chosen: list[int] = []
    for peak in np.argsort(-heights):
        apart = np.linalg.norm((directions[chosen] - directions[peak])[:, : geometry.rank], axis=1)
        if heights[peak] > by_chance and (apart * geometry.aperture > 0.25).all():
            chosen.append(peak)
    if not (chosen := chosen[:n_sources]):
        return None
    shares = (n * heights[chosen] - 1) / (n - 1)
    return geometry.report(directions[chosen], shares, response / response.max())
