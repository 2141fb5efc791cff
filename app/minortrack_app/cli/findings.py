"""Settings, relations and alarms in words, for `analyze`, `show` and `watch`."""

import heapq
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from minortrack_app.cli.file_summary import listed
from minortrack_app.cli.terminal import counted, heading, print_table, say

Report = Mapping[str, Any]

SHOWN_EVENTS = 10
_MOST_TERMS = 8
_SHOWN_BROKEN = 2


def describe_model(config: Report, baseline: Path | None = None) -> Iterator[tuple[str, str]]:
    """A resolved configuration in words."""
    tracker, dictionary, monitor = config["tracker"], config["dictionary"], config["monitor"]
    if (config["window"], config["hop"]) != (1, 1):
        yield "vectors", f"{counted(config['window'], 'sample')} each, every {config['hop']}"
    memory = tracker["memory"]
    words = [
        f"{counted(tracker['n_components'], 'component')} by {tracker['method'].upper()}",
        "centred" if tracker["center"] else "not centred",
        "scaled" if tracker.get("scale") else "not scaled",
        f"memory {memory:,.0f} samples" if memory else "never forgets",
        *[f"stride {tracker.get('stride')}"] * (tracker.get("stride", 1) > 1),
        *["follows the signal subspace"] * (config.get("subspace") == "signal"),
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
        source = f" of {baseline.name}" if baseline else ""
        normal = f"the first {monitor['warmup']:,} samples{source} count as normal"
        yield "monitor", f"{normal}, {rate}{lags}"


def print_laws(book: Report, title: str) -> None:
    """The laws, then the constant channels, and then where another meter would help."""
    constants = [law["equation"] for law in book["laws"] if len(law["terms"]) == 1]
    laws = [law["equation"] for law in book["laws"] if len(law["terms"]) > 1]
    heading(f"{counted(len(laws), 'law') if laws else 'No laws'} {title}")
    for law in laws:
        say(f"  {law}")
    if constants:
        say(f"  Constant: {'; '.join(constants)}")
    if laws and book["unchecked"]:
        say(f"  No law checks {listed(book['unchecked'])}.", "dim")
    if groups := book["indistinguishable"]:
        say(f"  The laws cannot tell apart: {'; '.join(map(listed, groups))}.", "dim")


def print_relations(components: Report, cosines: Report, config: Report) -> None:
    tracker = config["tracker"]
    memory = tracker["memory"] or math.inf
    recent = f" in about the last {memory:,.0f} samples" * (components["n_samples"] > memory)
    heading(f"Relations{recent}, tightest first: the minor components")

    def relation(equation: str, component: Sequence[complex]) -> str:
        """An equation with terms left out would not hold, so a long one is only described."""
        if equation.count("·") <= _MOST_TERMS:
            return equation
        weights = dict(zip(components["channels"], map(abs, component), strict=True))
        weightiest = heapq.nlargest(3, weights, key=weights.__getitem__)
        return f"a blend, led by {', '.join(weightiest)} (--json has its equation)"

    values = components["eigenvalues"]
    loose = ["?" * bool(is_loose) for is_loose in components["loose"]]
    tied = ["*" * bool(is_tied) for is_tied in cosines["tied"]]
    print_table(
        ["eigenvalue", "cosine", "relation"],
        zip(
            map("{:.3g}{}".format, values, loose),
            map("{:.4f}{}".format, cosines["cosines"], tied),
            map(relation, components["equations"], components["components"]),
            strict=True,
        ),
    )
    if any(loose):
        say("  ? Loose, and hardly a relation: channels that are unrelated give about 1.", "dim")
    if any(tied):
        say("  * About as tight as another relation, so any mix of the two holds as well.", "dim")


def print_events(events: Sequence[Report], place: str = "sample") -> None:
    """Events, with their places under `from` and `to` and, if known, their time under `when`."""
    dated = any(event["when"] for event in events)
    print_table(
        [
            ">event",
            "signal",
            f">from {place}",
            ">to",
            *["began"] * dated,
            "outcome",
            ">peak",
            "suspects",
        ],
        [
            [
                event["id"],
                in_words(event["signal"]),
                f"{event['from']:,}",
                "" if event["to"] is None else f"{event['to']:,}",
                *[event["when"] or ""] * dated,
                outcome(event),
                f"{event['peak']:.3g}",
                blame(event),
            ]
            for event in events
        ],
    )
    for event in events:
        if laws := event["laws"][:_SHOWN_BROKEN]:
            say(f"  In event {event['id']}, {'; '.join(map(broken_law, laws))}.")


def broken_law(law: Report) -> str:
    residual = f"{_number(law['residual']):+.3g}".replace("-", "−", 1).replace("e−", "e-")
    return f"{law['equation']} is off by {residual}"


def outcome(event: Report) -> str:
    return str(event["outcome"] or "ongoing") + ", acknowledged" * bool(event["acknowledged"])


def blame(event: Report) -> str:
    """The suspects of an event: with their shares, or with what a faulty sensor gave."""
    if event["signal"] == "sensor":
        reading = event["reading"]
        fault = "no values" if reading is None else f"frozen at {_number(reading):.6g}"
        if raw := event.get("raw_value"):
            fault += f" (the file says {raw[:40]!r})"
        return f"{listed(event['suspects'])}: {fault}"
    shares = {top["channel"]: f" ({top['share']:.0%})" for top in event["top_channels"]}
    return " or ".join(name + shares.get(name, "") for name in event["suspects"])


def condition(stream: Report) -> str:
    """In capitals, if it calls for attention."""
    words = in_words(stream["condition"])
    return words if words in ("warming up", "normal", "tracking") else words.upper()


def in_words(name: str) -> str:
    return name.replace("_", " ")


def _number(value: Any) -> complex:
    return value if isinstance(value, int | float) else complex(*value)


def clock(seconds: float | None) -> str:
    """In this machine's zone, which may not be that of a file or a sensor, and so is named."""
    if seconds is None:
        return "never"
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))
