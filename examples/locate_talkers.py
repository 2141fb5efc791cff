"""Locate two sounds that come and go, with a 9 cm ring of six microphones."""

import numpy as np

from minortrack.applications import locate

RATE, AZIMUTHS = 16_000, [70, 200]

rng = np.random.default_rng(0)
microphones = 0.045 * np.exp(2j * np.pi * np.arange(6) / 6)
positions = np.column_stack([microphones.real, microphones.imag])  # in metres


def quarter_seconds(count):
    """Blocks of audio, as a sound card or a file reader would give them."""
    directions = np.column_stack([np.cos(np.radians(AZIMUTHS)), np.sin(np.radians(AZIMUTHS))])
    lead = directions @ positions.T / 343
    shifts = np.exp(2j * np.pi * np.multiply.outer(np.fft.rfftfreq(4000, 1 / RATE), lead))
    for _ in range(count):
        sounds = np.fft.rfft(rng.normal(size=(2, 4000)) * rng.integers(2, size=(2, 1)))
        heard = np.fft.irfft(np.einsum("kf,fkm->fm", sounds, shifts), axis=0)
        yield heard + 0.1 * rng.normal(size=heard.shape)


found = locate(quarter_seconds(20), RATE, positions, n_sources=2)
print(f"true {AZIMUTHS}, found {found.azimuth_deg.round(1)}")
print(f"shares of the votes: {found.strength.round(2)}")
