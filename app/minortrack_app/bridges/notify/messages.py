"""Notices in words for a person, and as JSON for a program."""

import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minortrack_app.bridges.news import Notice, Position
from minortrack_client import Document

_SIGNALS = {"alarm": "alarm", "off_baseline": "drift from the baseline", "sensor": "sensor fault"}
_OUTCOMES = {"recovered": "is over", "persisted": "has stayed, and now counts as normal"}
_LISTED = 10

_MARKUP = re.compile(r"@|<(?=[!#]|\w+:)|\](?=\()")
"""What begins a mention or a disguised link in a chat."""


class Message(NamedTuple):
    """What a target is sent: a title and a text, or `data` with the same words in it."""

    title: str
    text: str
    data: dict[str, Any]


def message_for(notices: Sequence[Notice], dashboard: str) -> Message:
    """The message for one notice, or a digest of several. `dashboard` is the links' base."""
    if len(notices) == 1:
        (notice,) = notices
        title, lines, data = _title(notice), _details(notice), _data(notice, dashboard)
        lines.append(data["link"])
    else:
        title, lines = _digest(notices, dashboard)
        data = {"digest": [_data(notice, dashboard) for notice in notices]}
    text = "\n".join(lines)
    return Message(title, text, data | {"text": f"{title}\n{text}"})


def sample_notice() -> Notice:
    """An invented alarm, to try a target with."""
    event = {
        "id": 0,
        "signal": "alarm",
        "start": 1200,
        "end": None,
        "outcome": None,
        "peak": 12.0,
        "peak_sample": 1203,
        "suspect": "flow_in",
        "suspects": ["flow_in"],
        "reading": 35.2,
        "estimate": 30.1,
        "top_channels": [{"channel": "flow_in", "share": 1.0}],
        "laws": [
            {"equation": "flow_in = flow_a + flow_b ± 0.4", "residual": 5.1, "deviation": 0.4}
        ],
        "start_time": time.time(),
        "end_time": None,
        "acknowledged": None,
        "change": "begun",
        "cursor": 1,
    }
    status = Document(id="test", condition="alarm", silent=False, updated=time.time())
    return Notice(status, event, Position(""))


def _data(notice: Notice, dashboard: str) -> dict[str, Any]:
    status = notice.status
    state = {key: status[key] for key in ("condition", "silent", "updated")}
    return {"stream": status.id, "event": notice.event, **state, "link": _link(notice, dashboard)}


def _link(notice: Notice, dashboard: str) -> str:
    place = f"/events/{notice.event['id']}" if notice.event else ""
    return f"{dashboard}/#{notice.status.id}{place}"


def _title(notice: Notice) -> str:
    stream, event = notice.status.id, notice.event
    if event is None:
        return f"{stream} is {notice.position.trouble or 'taking samples again'}"
    subject = f"{stream}: {_SIGNALS[event['signal']]} on {_plain(event['suspect'])}"
    return (
        subject if event["end"] is None else f"{subject} {_OUTCOMES.get(event['outcome'], 'ended')}"
    )


def _details(notice: Notice) -> list[str]:
    status, event = notice.status, notice.event
    if event is None:
        return [
            _plain(
                status.fault or f"The last sample of {status.id} came at {_utc(status.updated)}."
            )
        ]
    when = f"{status.id}, from {_utc(event['start_time'])}"
    if event["end_time"] is not None:
        when += f" to {_utc(event['end_time'])}"
    seen = f"{event['suspect']} gave no values"
    if event["reading"] is not None:
        verb = "was frozen at" if event["signal"] == "sensor" else "read"
        seen = f"{event['suspect']} {verb} {_number(event['reading'])}"
    if event["estimate"] is not None:
        seen += f", where {_number(event['estimate'])} was expected"
    lines = [when, seen]
    if len(event["suspects"]) > 1:
        lines.append(f"The data cannot tell these apart: {', '.join(event['suspects'][:_LISTED])}")
    lines += [f"Broken law: {law['equation']}" for law in event["laws"][:3]]
    return [*map(_plain, lines)]


def _digest(notices: Sequence[Notice], dashboard: str) -> tuple[str, list[str]]:
    """Each stream's most pressing notice stands for it, and the most pressing comes first."""
    latest = {(n.status.id, n.event and n.event["id"]): n for n in notices}
    by_stream: dict[str, list[Notice]] = {}
    for notice in sorted(latest.values(), key=_urgency, reverse=True):
        by_stream.setdefault(notice.status.id, []).append(notice)
    lines = []
    for first, *others in [*by_stream.values()][:_LISTED]:
        more = f" (and {len(others):,} more)" if others else ""
        lines += [_title(first) + more, *_details(first), _link(first, dashboard), ""]
    if len(by_stream) > _LISTED:
        lines.append(f"And {len(by_stream) - _LISTED:,} more streams: {dashboard}/")
    where = notices[0].status.id if len(by_stream) == 1 else f"{len(by_stream):,} streams"
    return f"{len(notices):,} notices from {where}", lines


def _urgency(notice: Notice) -> tuple[bool, float]:
    if notice.event is None:
        return notice.position.trouble is not None, 0
    return notice.event["outcome"] != "recovered", notice.event["peak"]


def _plain(text: str) -> str:
    """Names come from sensors and other users, and must not add lines, mention or link."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable)


def _number(value: Any) -> str:
    return f"{complex(*value) if np.ndim(value) else value:.6g}"


def _utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
