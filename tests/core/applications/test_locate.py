import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from minortrack.applications import locate
from tests.core.applications.arrays import line, path_lengths, ring, turn

SQUARE = 0.02285 * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
CUBE = 0.03 * (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5)


def record(signals, positions, azimuth, elevation=0, *, rate=16_000, speed=343, snr_db=20):
    """Plane waves, delayed exactly in the frequency domain, in independent sensor noise."""
    n = signals.shape[1]
    lead = path_lengths(positions, azimuth, elevation) / speed
    shifts = np.exp(2j * np.pi * np.fft.rfftfreq(n, 1 / rate)[:, None, None] * lead)
    sound = np.fft.irfft(np.einsum("kf,fkm->fm", np.fft.rfft(signals), shifts), n, axis=0)
    noise = np.random.default_rng(9).normal(size=sound.shape)
    return sound / sound.std() + 10 ** (-snr_db / 20) * noise


def hiss(k, n=32_000):
    return np.random.default_rng(0).normal(size=(k, n))


def bursts(k, n=48_000):
    """Noise that starts and stops, as talkers do."""
    return hiss(k, n) * np.repeat(np.random.default_rng(1).random((k, n // 1600)) < 0.4, 1600, 1)


@pytest.mark.parametrize("source", [hiss, bursts])
@pytest.mark.parametrize(
    ("positions", "azimuth", "elevation"),
    [
        (SQUARE, [359.0], [0]),
        (SQUARE, [33.3, 140], [0, 45]),
        (SQUARE, [20, 130, 250], [10, 30, 0]),
        (ring(6, 0.046), [100, 125, 290], [20, 20, 50]),
        (ring(8, 0.3), [77, 201], [0, 15]),
        (line(2, 0.1), [55.5], [0]),
        (line(8, 0.04), [30, 85, 100], [0, 0, 0]),
        (CUBE, [80, 310], [-40, 25]),
    ],
)
def test_planted_sources_are_found(source, positions, azimuth, elevation):
    recording = record(source(len(azimuth)), positions, azimuth, elevation)
    found = locate(recording, 16_000, positions, len(azimuth))
    assert turn(found.azimuth_deg, azimuth).max() < 1.5
    if found.elevation_deg is not None:
        assert_allclose(*np.cos(np.radians([found.elevation_deg, elevation])), atol=0.03)
        assert (found.elevation_deg * elevation >= 0).all()
    assert 0.3 < found.strength.sum() <= 1


@pytest.mark.parametrize(
    ("rate", "speed", "size"), [(8000, 343, 1), (96_000, 343, 1), (48e3, 1480, 9)]
)
def test_other_sample_rates_and_media(rate, speed, size):
    recording = record(hiss(1), size * SQUARE, 212, 30, rate=rate, speed=speed)
    found = locate(recording, rate, size * SQUARE, speed=speed)
    assert_allclose([*found.azimuth_deg, *found.elevation_deg], [212, 30], atol=1)


@pytest.mark.parametrize("snr_db", [5, 100])
@pytest.mark.parametrize("hz", [440, 2345])
def test_a_tone_is_outvoted_by_neither_noise_nor_its_own_leakage(hz, snr_db):
    tone = np.sin(2 * np.pi * hz * np.arange(32_000) / 16_000)[np.newaxis]
    recording = record(tone, line(6, 0.04), 40, snr_db=snr_db)
    assert turn(locate(recording, 16_000, line(6, 0.04)).azimuth_deg, 40) < 1


@pytest.mark.parametrize(
    ("positions", "snr_db"), [(ring(12, 0.1), -15), (ring(12, 0.1), -11), (ring(6, 0.045), -9)]
)
def test_a_source_that_is_fainter_than_the_noise_is_found(positions, snr_db):
    for azimuth in 17, 133, 290:
        recording = record(hiss(1, 48_000), positions, azimuth, snr_db=snr_db)
        assert turn(locate(recording, 16_000, positions).azimuth_deg, azimuth) < 3


@pytest.mark.parametrize("snr_db", [10, 20, 40, 60, 100])
@pytest.mark.parametrize("hz", [50, 60, 100, 120])
def test_a_hum_below_the_band_is_refused_and_found_within_its_own(hz, snr_db):
    hum = np.sin(2 * np.pi * hz * np.arange(48_000) / 16_000)[np.newaxis]
    recording = record(hum, ring(6, 0.045), 70, snr_db=snr_db)
    with pytest.raises(ValueError, match="Another band"):
        locate(recording, 16_000, ring(6, 0.045))
    assert turn(locate(recording, 16_000, ring(6, 0.045), band=(30, 400)).azimuth_deg, 70) < 3


def test_band_chooses_among_sources():
    spectra, hz = np.fft.rfft(hiss(2)), np.fft.rfftfreq(32_000, 1 / 16_000)
    recording = record(np.fft.irfft(spectra * [hz < 1500, hz > 4000]), ring(7, 0.04), [70, 190])
    for band, azimuth in ((0, 1500), 70), ((4000, 8000), 190):
        assert turn(locate(recording, 16_000, ring(7, 0.04), band=band).azimuth_deg, azimuth) < 1


def test_the_default_band_ends_below_the_first_grating_lobe():
    tone = np.sin(2 * np.pi * 4200 * np.arange(8000) / 16_000)[np.newaxis]
    for azimuth in range(5, 360, 35):  # These neighbours are nearly a wavelength apart.
        recording = record(tone, ring(8, 0.1), azimuth, 10)
        assert turn(locate(recording, 16_000, ring(8, 0.1)).azimuth_deg, azimuth) < 0.5
    with pytest.raises(ValueError, match="to 3753 Hz"):
        locate(record(tone, SQUARE, 0), 16_000, SQUARE)


def test_blocks_units_and_offsets_change_nothing():
    counts = (3000 * record(bursts(2), SQUARE, [30, 200])).astype(np.int16)
    whole = locate(counts, 16_000, SQUARE, 2)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(counts), 300))
    pieces = locate(iter(np.split(counts, [0, *cuts])), 16_000, SQUARE, 2)
    assert_array_equal(pieces.azimuth_deg, whole.azimuth_deg)
    assert_array_equal(pieces.spectrum, whole.spectrum)
    for other in counts.tolist(), counts * 1e-60, counts * 1e90, counts + 1e6:
        assert_allclose(locate(other, 16_000, SQUARE, 2).azimuth_deg, whole.azimuth_deg, atol=0.1)


@pytest.mark.parametrize("fault", [0, 100])
def test_a_silent_or_stuck_microphone_is_survived(fault):
    recording = record(bursts(2), ring(6, 0.046), [30, 200])
    recording[:, 2] = fault
    assert turn(locate(recording, 16_000, ring(6, 0.046), 2).azimuth_deg, [30, 200]).max() < 2


def test_memory_does_not_grow_with_the_recording():
    second = record(hiss(1, 16_000), SQUARE, 100)
    locate(second, 16_000, SQUARE)
    peaks = []
    for seconds in 10, 100:
        tracemalloc.start()
        locate((second for _ in range(seconds)), 16_000, SQUARE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize(
    ("folder", "azimuth", "bound"),
    [
        ("a180e20", [180], 3),
        ("a180e20_a225e35", [180, 225], 3),
        ("a180e20_a225e35_a270e50", [180, 225, 270], 10),
    ],
)
def test_real_talkers(data_dir, folder, azimuth, bound):
    paths = sorted((data_dir / "respeaker" / folder).glob("*.wav"))
    assert paths
    for rate, samples in map(wavfile.read, paths):
        assert turn(locate(samples, rate, SQUARE, len(azimuth)).azimuth_deg, azimuth).mean() < bound


SOUND = record(hiss(1), SQUARE, 100)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_sources": 4}, "4 sources need more sensors"),
        ({"blocks": SOUND[:, :3]}, "4 positions"),
        ({"blocks": SOUND.T}, "4 positions"),
        ({"blocks": SOUND + 0j}, "real numbers"),
        ({"blocks": SOUND[:1000]}, "too short: it has 1000 samples"),
        ({"blocks": []}, "too short"),
        ({"blocks": [SOUND, np.full((1, 4), np.nan)]}, f"row {len(SOUND)}, column 0 is missing"),
        ({"blocks": 0 * SOUND}, "silent"),
        ({"blocks": hiss(4).T}, "only noise"),
        ({"positions": 100 * SQUARE}, "in metres"),
        ({"positions": 100 * SQUARE, "band": (300, 3000)}, "in metres"),
        ({"sample_rate": 0}, "sample_rate"),
        ({"speed": -1}, "speed"),
        ({"band": (3000, 1000)}, "band must"),
        ({"band": 3000}, "two frequencies"),
        ({"band": (1000, 9000)}, "half the sample rate"),
    ],
)
def test_misuse_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        locate(**{"blocks": SOUND, "sample_rate": 16_000, "positions": SQUARE} | changes)
