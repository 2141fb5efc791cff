"""What the demo says. Each finding is the server's answer, set beside the simulated truth."""

from minortrack_app.cli.findings import broken_law
from minortrack_app.cli.terminal import heading, say
from minortrack_app.demo import antenna, plant
from minortrack_app.demo.sensors import RATE, Sensors
from minortrack_client import Client

SECONDS = 16


def tell(client: Client, sensors: Sensors) -> None:
    """Run the sensors for `SECONDS`, and print what the server finds."""
    _find_laws(client, sensors)
    _name_a_fault(client, sensors)
    _follow_a_source(client, sensors)


def _find_laws(client: Client, sensors: Sensors) -> None:
    heading("1. A plant's laws")
    say(f"  {len(plant.CHANNELS)} noisy sensors send {RATE} samples a second. Their hidden laws:")
    for law in plant.LAWS:
        say(f"    {law}", "dim")
    sensors.run(5)
    found = client.laws(plant.STREAM)
    say(f"  Found from {found.n_samples:,} samples:")
    for law in found.laws:
        say(f"    {law.equation}", "green")
    say(f"  No law checks {', '.join(found.unchecked)}.")


def _name_a_fault(client: Client, sensors: Sensors) -> None:
    heading("2. A sensor fault")
    while not (fault := plant.fault_at(sensors.now)):
        sensors.run(1)
    start = round(sensors.now * RATE)
    say(f"  From sample {start:,}, {fault.channel} is off by {fault.offset:+g}, within its range.")
    sensors.run(1)
    for event in client.alarms(plant.STREAM, signal="alarm", limit=1):
        values = f"read {event.reading:.1f} at worst, when the others said {event.estimate:.1f}"
        say(f"    ALARM at sample {event.start:,}: {event.suspect} {values}", "bold red")
        for law in event.laws:
            say(f"    {broken_law(law)}", "red")
    sensors.run(2)
    state = "still on" if client.describe(plant.STREAM).alarm else "over"
    say(f"  The sensor recovers, and the alarm is {state}.")


def _follow_a_source(client: Client, sensors: Sensors) -> None:
    heading("3. A moving source")
    say(f"  A line of {len(antenna.POSITIONS)} antennas listens to a transmitter that passes by.")
    while sensors.now < SECONDS:
        sensors.run(1)
        found = client.bearings(antenna.STREAM, last=1).latest.azimuth_deg[0]
        dial = ("·" * round(found / 5) + "●").ljust(37, "·")
        say(f"    true {antenna.azimuth_deg(sensors.now):5.1f}°  found {found:5.1f}°  {dial}")
