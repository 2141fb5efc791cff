"""From each released format to the present one. Everything stored passes through here when read.

The estimators upgrade their own arrays, in `set_state`.
"""

from typing import Any

from minortrack.monitor.limits import LEAST_RATE
from minortrack.monitor.parameters import MAX_MEMORY

FORMAT_VERSION = 2

Fields = dict[str, Any]


def check_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT_VERSION}")
    return version


def entry(fields: Fields, version: int) -> Fields:
    if version < 2:
        fields["events"] = [_event_record(event) for event in fields["events"]]
    return fields


def snapshot(fields: Fields, version: int) -> Fields:
    if version < 2:
        stored, ended, open_ = (
            fields.pop(f"{kind}_events") for kind in ("stored", "ended", "open")
        )
        next_id = fields.pop("next_event")
        fields["events"] = {
            "records": [_event_record(event) for event in [*stored, *ended, *open_]],
            "unsaved": [event["id"] for event in ended],
            "next_id": next_id,
            "cursor": 2 * next_id,
        }
        names = ("faded_count", "since", "updated")
        fields["activity"] = dict(zip(names, fields["activity"], strict=True))
        fields |= {"time": fields["activity"]["updated"], "actions": [], "recordings": []}
    return fields | {"config": config(fields["config"], version)}


def config(fields: Fields, version: int) -> Fields:
    """A parameter that a release did not have is left out, and so gets its default."""
    if version < 2 and (monitor := fields["monitor"]) is not None:
        # Format 1 allowed extremes that no monitor could work with.
        bounded = {
            "false_alarm_rate": max(monitor["false_alarm_rate"], 2 * LEAST_RATE),
            "memory": monitor["memory"] and min(monitor["memory"], MAX_MEMORY),
        }
        return fields | {"monitor": monitor | bounded}
    return fields


def former_defaults(asked: Fields, resolved: Fields) -> Fields:
    """A request as format 1 resolved it. Its stream has kept those values, and may get it again."""
    if asked["monitor"] is None or asked["monitor"].get("memory", "auto") != "auto":
        return resolved
    monitor = resolved["monitor"]
    return resolved | {"monitor": monitor | {"memory": monitor["warmup"]}}


def summary(fields: Fields, version: int) -> Fields:
    if version < 2:
        off = None if fields["alarm"] is None else False
        n_open = bool(fields["alarm"]) + bool(fields["off_baseline"])
        # It did not count the events, so these are the least that they can be.
        counts = {"n_events": n_open, "n_pending": n_open, "cursor": n_open}
        fields |= counts | {"sensor": off, "changed": off, "time": fields["activity"]["updated"]}
        fields |= {"n_unacknowledged": n_open, "unacknowledged": []}
    return fields


def _event_record(event: Fields) -> Fields:
    """Format 1 had no cursors, so each event gets two by its id."""
    has_ended = event["end"] is not None
    begun = 2 * event["id"] + 1
    added = {
        "outcome": "recovered" if has_ended else None,
        "suspects": [event["suspect"]],
        "acknowledged": None,
        "laws": [],
    }
    cursors = {"begun": begun, "ended": begun + 1} if has_ended else {"begun": begun}
    return {"event": event | added, "cursors": cursors}
