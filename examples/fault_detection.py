"""Watch a simulated pump: catch a faulty sensor, name it, and accept a new normal.

Run it with `python examples/fault_detection.py`.
"""

import numpy as np

from minortrack import Monitor

CHANNELS = ["speed", "flow", "pressure", "current", "torque", "valve"]
LEVELS = np.array([1450.0, 120.0, 4.2, 31.0, 95.0, 60.0])
SPREADS = np.array([20.0, 6.0, 0.3, 1.5, 4.0, 5.0])
# How each sensor responds to the two things that vary: the drive and the demand.
RESPONSES = np.array([[1.0, 0.7, 0.8, 0.9, 0.6, 0.0], [0.0, 0.7, -0.6, 0.4, 0.8, 1.0]])
PRESSURE, CURRENT = CHANNELS.index("pressure"), CHANNELS.index("current")

rng = np.random.default_rng(0)


def pump(n_samples):
    causes, noise = rng.normal(size=(n_samples, 2)), rng.normal(size=(n_samples, 6))
    return LEVELS + SPREADS * (causes @ RESPONSES + 0.1 * noise)


def report(title, out):
    print(f"\n{title}: alarm {out.alarm.mean():.0%}, off_baseline {out.off_baseline.mean():.0%}")
    if event := max(out.events, key=lambda event: event.peak, default=None):
        end = "still open" if event.end is None else f"until {event.end}"
        print(f"  worst event: {event.signal} from sample {event.start}, {end}")
        print(
            f"  peak score {event.peak:.1f}; {CHANNELS[event.suspect]} read {event.reading:.2f}, "
            f"and the other sensors say {event.estimate:.2f}"
        )


def main():
    monitor = Monitor(warmup=1000, false_alarm_rate=0.001).fit(pump(1000))
    report("Healthy", monitor.update(pump(500)))

    # One deviation: no alarm on the pressure alone could see this.
    biased = pump(200)
    biased[50:150, PRESSURE] += 0.3
    report("The pressure sensor reads 0.3 bar high for 100 samples", monitor.update(biased))

    worn = pump(20_000)
    worn[:, CURRENT] += np.linspace(0, 1.2, len(worn))
    report("A bearing wears, and the current creeps up", monitor.update(worn))

    monitor.rebaseline()
    accepted = pump(1500)
    accepted[:, CURRENT] += 1.2
    monitor.update(accepted[:1000])
    report("After a new baseline", monitor.update(accepted[1000:]))


if __name__ == "__main__":
    main()
