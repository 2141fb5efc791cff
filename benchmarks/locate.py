"""Wideband direction finding beside pyroomacoustics: recorded talkers, then simulations.

Run with `python -m benchmarks.locate`.
"""

import re
from functools import partial

import numpy as np
from scipy.io import wavfile
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import best_seconds, print_table, public_data
from minortrack.applications import locate
from tests.core.applications.test_locate import record

try:
    import pyroomacoustics as pra
except ImportError:
    pra = None

RATE = 16_000
RESPEAKER = 0.02285 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])


def ring(n, radius):
    angles = 2 * np.pi * np.arange(n) / n
    return radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(n)])


ARRAYS = {
    "ring of 6, 9 cm": ring(6, 0.045),
    "ring of 8, 20 cm": ring(8, 0.1),
    "line of 4, 12 cm": np.outer(np.linspace(-0.06, 0.06, 4), [1, 0, 0]),
}


def ours(samples, positions, n_sources):
    return locate(samples, RATE, positions, n_sources).azimuth_deg


def peer(algorithm, elevations, samples, positions, n_sources):
    """From 1 to 3.5 kHz, on a grid of whole degrees; a line searches one side only."""
    azimuth = np.radians(np.arange(360 if positions[:, 1].any() else 181))
    grid = {"dim": 3, "colatitude": np.radians(90 - elevations)} if len(elevations) > 1 else {}
    finder = pra.doa.algorithms[algorithm](
        positions.T, RATE, 512, num_src=n_sources, azimuth=azimuth, **grid
    )
    spectra = pra.transform.stft.analysis(samples.astype(float), 512, 256, win=pra.hann(512))
    finder.locate_sources(spectra.T, freq_range=[1000, 3500])
    return np.degrees(finder.azimuth_recon)


def finders(with_elevation):
    found = {"minortrack": ours}
    for algorithm in ("MUSIC", "NormMUSIC", "SRP") if pra else ():
        found[f"pyroomacoustics {algorithm}"] = partial(peer, algorithm, np.zeros(1))
        if with_elevation:
            search = partial(peer, algorithm, np.arange(0, 90, 15))
            found[f"pyroomacoustics {algorithm}, 6 elevations"] = search
    return found


def mean_error(find, samples, positions, truth):
    """In degrees, under the best pairing. A source that is not found counts 90, as a guess does."""
    found = find(samples, positions, len(truth))
    errors = np.abs((found[:, np.newaxis] - truth + 180) % 360 - 180)
    return (errors[linear_sum_assignment(errors)].sum() + 90 * (len(truth) - len(found))) / len(
        truth
    )


def recorded_talkers():
    recordings = [
        (wavfile.read(path)[1], np.array(re.findall(r"a(\d+)", path.parent.name), float))
        for path in sorted(public_data("respeaker").glob("*/*.wav"))
    ]
    contenders = finders(with_elevation=True)
    samples, truth = recordings[-1]
    runs = {
        name: partial(find, samples, RESPEAKER, len(truth)) for name, find in contenders.items()
    }
    seconds = best_seconds(runs, rounds=3)
    rows = []
    for name, find in contenders.items():
        errors = [
            np.mean([mean_error(find, x, RESPEAKER, at) for x, at in recordings if len(at) == k])
            for k in (1, 2, 3)
        ]
        timing = f"{1000 * seconds[name]:.0f} ms", f"{seconds[name] / seconds['minortrack']:.1f}x"
        rows.append([name, *(f"{error:.1f}°" for error in errors), *timing])
    header = ["", "1 talker", "2 talkers", "3 talkers", f"{len(samples) / RATE:.1f} s take", "Time"]
    print_table("Mean azimuth error on the ReSpeaker recordings", header, rows)
    return [samples[:, 0] for samples, truth in recordings if len(truth) == 1]


def simulate_room(rng, voices, positions, n_sources):
    """Talkers 1.5 m away and at least 30° apart, with 0.3 s of reverberation, at 20 dB."""
    is_line = not positions[:, 1].any()
    while True:
        truth = np.sort(rng.uniform(*(20, 160) if is_line else (0, 330), n_sources))
        if (np.diff(truth) >= 30).all():
            break
    size, centre = [6, 5, 3], np.array([2.8, 2.3, 1.1])
    absorption, order = pra.inverse_sabine(0.3, size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=order)
    for k, angle in enumerate(np.radians(truth)):
        voice = np.roll(voices[k % len(voices)], 25_000 * k + rng.integers(10_000)).astype(float)
        place = [1.5 * np.cos(angle), 1.5 * np.sin(angle), 0 if is_line else 0.4]
        room.add_source(centre + place, signal=voice / voice.std())
    room.add_microphone_array((centre + positions).T)
    room.simulate()
    sound = room.mic_array.signals.T[: 5 * RATE]
    return sound + 0.1 * sound.std() * rng.normal(size=sound.shape), positions, truth


def simulated_rooms(voices, n_rooms=8):
    rng, contenders, rows = np.random.default_rng(0), finders(with_elevation=False), []
    for name, positions in ARRAYS.items():
        for k in 1, 2, 3:
            rooms = [simulate_room(rng, voices, positions, k) for _ in range(n_rooms)]
            errors = [[mean_error(find, *room) for room in rooms] for find in contenders.values()]
            rows.append([name, k, *(f"{error:.1f}°" for error in np.mean(errors, axis=1))])
    print_table("Mean azimuth error in simulated rooms", ["Array", "Talkers", *contenders], rows)


def faint_sources(n_trials=20):
    rng, rows = np.random.default_rng(0), []
    contenders = ours, partial(peer, "SRP", np.zeros(1))
    for n, radius, snr_db in (12, 0.1, -10), (12, 0.1, -15), (6, 0.045, -10), (6, 0.045, -15):
        positions, errors = ring(n, radius), []
        for truth in rng.uniform(0, 360, (n_trials, 1)):
            sound = record(rng.normal(size=(1, 3 * RATE)), positions, truth, snr_db=np.inf)
            sound += 10 ** (-snr_db / 20) * rng.normal(size=sound.shape)
            errors.append([mean_error(find, sound, positions, truth) for find in contenders])
        means = (f"{error:.1f}°" for error in np.mean(errors, axis=0))
        rows.append([f"Ring of {n}, {200 * radius:g} cm", f"{snr_db} dB", *means])
    header = ["Array", "SNR", "minortrack", "SRP-PHAT"]
    print_table("Mean azimuth error on 3 s of hiss in sensor noise", header, rows)


def main():
    voices = recorded_talkers()
    if pra:
        simulated_rooms(voices)
        faint_sources()
    else:
        print("\npyroomacoustics is not installed, so there is no peer and no simulated room.")


if __name__ == "__main__":
    main()
