"""The short-time Fourier transform of a recording that arrives in blocks of any length."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.fft import rfft

from minortrack.applications.wideband.zones import ZONE_FRAMES, ZONE_HOP
from minortrack.samples import Array, SampleError, as_samples

_SEGMENT_FRAMES = 128


def spectrogram(
    blocks: Array | Iterable[ArrayLike], n_sensors: int, frame: int, bins: slice
) -> Iterator[Array]:
    """Half-overlapping frames with no window, as segments of shape (bins, frames, sensors).

    Each segment begins with the context that its first zone needs, at first silence.
    """
    hop = frame // 2
    context = (2 * ZONE_FRAMES - ZONE_HOP + 1) * hop
    samples = np.zeros((n_sensors, _SEGMENT_FRAMES * hop + context))
    filled = ZONE_FRAMES * hop
    n_read, is_first = 0, True
    for block in _checked(blocks, n_sensors):
        while len(block):
            piece, block = np.split(block, [samples.shape[1] - filled])
            samples[:, filled : filled + len(piece)] = as_samples(piece, first_row=n_read).T
            filled, n_read = filled + len(piece), n_read + len(piece)
            if filled == samples.shape[1]:
                yield _transform(samples, frame, bins)
                samples[:, :context] = samples[:, -context:]
                filled, is_first = context, False
    if filled >= context + ZONE_HOP * hop:
        yield _transform(samples[:, :filled], frame, bins)
    elif is_first:
        raise ValueError(
            f"the recording is too short: it has {filled - ZONE_FRAMES * hop} samples, "
            f"and this band needs at least {(ZONE_FRAMES + 1) * hop}"
        )


def _checked(blocks: Array | Iterable[ArrayLike], n_sensors: int) -> Iterator[Array]:
    for given in [blocks] if hasattr(blocks, "shape") else blocks:
        block = np.atleast_2d(np.asarray(given))
        if block.ndim != 2 or block.shape[1] != n_sensors:
            raise SampleError(
                f"there are {n_sensors} positions, so the recording must have the shape "
                f"(samples, {n_sensors} channels); got {block.shape}",
                "wrong_width",
            )
        if block.dtype.kind not in "iuf":
            message = f"the recording must be real numbers, not {block.dtype}"
            raise SampleError(message, "wrong_dtype")
        yield block


def _transform(samples: Array, frame: int, bins: slice) -> Array:
    frames = sliding_window_view(samples, frame, axis=1)[:, :: frame // 2]
    spectra: Array = rfft(frames)[..., bins].T
    return spectra
