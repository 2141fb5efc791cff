import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, sosfilt

from minortrack import DelayEmbedding
from minortrack.applications import NotReadyError, find_tones, tone_frequencies
from tests.core.applications.arrays import TRACKER_SETTINGS, complex_noise, tracked

TIME = np.arange(4000)[:, np.newaxis] / 1000
NOISE = np.random.default_rng(0).normal(size=(4000, 2))


def hum(*hz):
    return np.cos(2 * np.pi * TIME * hz + np.arange(len(hz))).sum(axis=1, keepdims=True)


def windows(signal, window=48, hop=1, **settings):
    return tracked(DelayEmbedding(window, hop).update(signal), **settings)


@pytest.mark.parametrize("hz", [[123.456], [3.3, 250, 499], [100, 101], [60, 500]])
def test_noiseless_tones_are_exact_and_counted(hz):
    assert_allclose(tone_frequencies(windows(hum(*hz)), sample_rate=1000), hz, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, *TRACKER_SETTINGS])
@pytest.mark.parametrize("n_tones", [None, 3])
def test_close_tones_in_noise_on_an_offset(settings, n_tones):
    tracker = windows(1024 + hum(50, 60, 333.3) + 0.1 * NOISE[:, :1], **settings)
    assert_allclose(tone_frequencies(tracker, n_tones, 1000), [50, 60, 333.3], atol=0.1)


@pytest.mark.parametrize("center", [False, True])
def test_a_hop_of_whole_periods_hides_no_tone(center):
    tracker = windows(hum(50, 150) + 0.05 * NOISE[:, :1], hop=20, center=center)
    assert_allclose(tone_frequencies(tracker, 2, 1000), [50, 150], atol=0.2)


@pytest.mark.parametrize(("center", "hz"), [(False, [-499, -120, 0, 77]), (True, [-499, -120, 77])])
def test_complex_tones_have_a_sign(center, hz):
    signal = np.exp(2j * np.pi * TIME * [-499, -120, 0, 77]).sum(axis=1, keepdims=True)
    signal += 0.1 * complex_noise(np.random.default_rng(0), 4000, 1)
    assert_allclose(tone_frequencies(windows(signal, center=center), None, 1000), hz, atol=0.05)


def test_channels_are_pooled():
    tracker = windows(np.hstack([hum(40) + 9.81, hum(210)]) + 0.1 * NOISE)
    assert_allclose(tone_frequencies(tracker, n_channels=2), [0.04, 0.21], atol=1e-4)


@pytest.mark.parametrize(
    "signal", [NOISE[:, :1], 0 * TIME, 0 * TIME + 0.7, TIME + 0.01 * NOISE[:, :1]]
)
def test_noise_silence_and_drift_hold_no_tone(signal):
    assert len(tone_frequencies(windows(signal))) == 0


def test_drift_does_not_displace_a_tone():
    signal = 5 * TIME**2 + hum(80) + 0.05 * NOISE[:, :1]
    assert_allclose(tone_frequencies(windows(signal), sample_rate=1000), [80], atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_tones": 24}, "window of at least 50"),
        ({"n_tones": 0}, "n_tones"),
        ({"sample_rate": 0}, "sample_rate"),
        ({"n_channels": 5}, "no whole window"),
    ],
)
def test_misuse_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        tone_frequencies(windows(hum(50)), **options)


def test_counting_needs_as_many_windows_as_a_window_is_long():
    with pytest.raises(NotReadyError):
        tone_frequencies(windows(hum(50)[:60]))


COLOURS = {
    "low-passed": butter(4, 0.2, output="sos"),
    "steeply": butter(10, 0.5, output="sos"),
    "band-passed": butter(3, [0.2, 0.6], "band", output="sos"),
    "drifting": [[1, 0, 0, 1, -0.99, 0]],
    "slightly": [[1, 0, 0, 1, -0.2, 0]],
}


@pytest.mark.parametrize("window", [48, 128])
@pytest.mark.parametrize("colour", COLOURS.values(), ids=COLOURS)
def test_coloured_noise_holds_no_tone_and_hides_none(colour, window):
    noise = sosfilt(colour, NOISE[:, :1], axis=0)
    noise /= noise.std()
    assert len(tone_frequencies(windows(noise, window))) == 0
    tracker = windows(noise + 2 * hum(130) + hum(410), window)
    for n_tones in None, 2:
        found = find_tones(tracker, n_tones, 1000)
        assert_allclose(found.frequencies, [130, 410], atol=0.5)
        assert_allclose(found.power, [2, 0.5], rtol=0.15)


def test_a_wandering_mains_voltage_has_only_its_harmonics():
    phase, amplitudes = 2 * np.pi * (50 * TIME + 0.01 * np.sin(TIME)), [325, 10, 6, 0.5]
    voltage = np.sin(phase * [1, 3, 5, 9]) @ amplitudes + sosfilt(COLOURS["drifting"], NOISE[:, 0])
    found = find_tones(windows(voltage[:, np.newaxis], 128), sample_rate=1000)
    assert_allclose(found.frequencies, [50, 150, 250, 450], atol=0.2)
    assert_allclose(np.sqrt(2 * found.power), amplitudes, rtol=0.1)
