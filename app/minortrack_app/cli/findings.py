"""Relations and alarms in words, for `analyze`, `show` and `watch`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from minortrack_app.cli.terminal import heading, print_table, say

Report = Mapping[str, Any]

SHOWN_EVENTS = 10
SIGNALS = {"alarm": "alarm", "off_baseline": "off baseline"}


def print_relations(components: Report, cosines: Report) -> None:
    heading("Relations, tightest first")
    marks = ["*" * bool(tied) for tied in cosines["tied"]]
    rows = zip(
        components["eigenvalues"], cosines["cosines"], marks, components["equations"], strict=True
    )
    print_table(
        [">eigenvalue", "cosine", "relation"],
        [(f"{value:.3g}", f"{cosine:.4f}{mark}", words) for value, cosine, mark, words in rows],
    )
    if any(marks):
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
