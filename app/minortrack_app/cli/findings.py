"""Settings, relations and alarms in words, for `analyze`, `show` and `watch`."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from minortrack_app.cli.terminal import counted, heading, print_table, say

Report = Mapping[str, Any]

SHOWN_EVENTS = 10
LOOSE = 0.25
"""Of scaled channels: past this, a relation misses by half of a channel's own deviation."""
SIGNALS = {"alarm": "alarm", "off_baseline": "off baseline"}


def describe_model(config: Report) -> Iterator[tuple[str, str]]:
    """A resolved configuration in words."""
    tracker, dictionary, monitor = config["tracker"], config["dictionary"], config["monitor"]
    if (config["window"], config["hop"]) != (1, 1):
        yield "vectors", f"{counted(config['window'], 'sample')} each, every {config['hop']}"
    memory = tracker["memory"]
    words = [
        f"{counted(tracker['n_components'], 'component')} by {tracker['method'].upper()}",
        "centred" if tracker["center"] else "not centred",
        "scaled" if tracker["scale"] else "not scaled",
        f"memory {memory:,.0f} samples" if memory else "never forgets",
        *[f"stride {tracker['stride']}"] * (tracker["stride"] > 1),
    ]
    yield "tracker", ", ".join(words)
    if dictionary is not None:
        yield (
            "dictionary",
            f"{counted(dictionary['n_atoms'], 'atom')}, {dictionary['sparsity']} a sample",
        )
    if monitor is None:
        yield "monitor", "off"
    else:
        lags = f", {counted(monitor['lags'], 'lag')}" * bool(monitor["lags"])
        rate = f"{100 * monitor['false_alarm_rate']:g}% false alarms"
        yield "monitor", f"the first {monitor['warmup']:,} samples count as normal, {rate}{lags}"


def print_relations(components: Report, cosines: Report, config: Report) -> None:
    tracker = config["tracker"]
    memory = tracker["memory"] or math.inf
    recent = f" in about the last {memory:,.0f} samples" * (components["n_samples"] > memory)
    heading(f"Relations{recent}, tightest first")
    values = components["eigenvalues"]
    loose = ["?" * bool(tracker["scale"] and value > LOOSE) for value in values]
    tied = ["*" * bool(is_tied) for is_tied in cosines["tied"]]
    print_table(
        ["eigenvalue", "cosine", "relation"],
        zip(
            map("{:.3g}{}".format, values, loose),
            map("{:.4f}{}".format, cosines["cosines"], tied),
            components["equations"],
            strict=True,
        ),
    )
    if any(loose):
        say("  ? Loose, and hardly a relation: channels that are unrelated give about 1.", "dim")
    if any(tied):
        say("  * About as tight as another relation, so any mix of the two holds as well.", "dim")


def print_events(events: Sequence[Report], place: str = "sample") -> None:
    """Events, with their places under `from` and `to` and, if known, their time under `when`."""
    dated = any(event.get("when") for event in events)
    print_table(
        ["signal", f">from {place}", ">to", *["began"] * dated, ">peak", "suspect"],
        [
            [
                SIGNALS[event["signal"]],
                f"{event['from']:,}",
                "ongoing" if event["to"] is None else f"{event['to']:,}",
                *[event.get("when") or ""] * dated,
                f"{event['peak']:.3g}",
                blame(event),
            ]
            for event in events
        ],
    )


def blame(event: Report) -> str:
    """The channels behind an event, with their shares."""
    top = [top for i, top in enumerate(event["top_channels"][:3]) if not i or top["share"] >= 0.1]
    return ", ".join(f"{one['channel']} ({one['share']:.0%})" for one in top)


def status(stream: Report) -> str:
    """A stream's state in a word or two."""
    signals = [words for signal, words in SIGNALS.items() if stream.get(signal)]
    return ", ".join(signals).upper() or str(stream["state"]).replace("_", " ")


def clock(seconds: float | None) -> str:
    return (
        "never" if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    )
