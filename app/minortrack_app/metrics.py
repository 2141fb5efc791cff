"""What the server counts, for Prometheus."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import prometheus_client as prometheus

from minortrack_client import wire

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]

SAMPLES = prometheus.Counter("minortrack_samples", "Samples stored and learned.")
FRAMES = prometheus.Counter("minortrack_frames", "Frames answered.")
DUPLICATES = prometheus.Counter("minortrack_duplicate_frames", "Frames received again.")
REFUSALS = prometheus.Counter("minortrack_refused_frames", "Frames refused.", ["code"])
CONNECTIONS = prometheus.Gauge("minortrack_connections", "Websockets and requests in progress.")
MODEL_BYTES = prometheus.Gauge("minortrack_model_bytes", "Memory set aside for loaded streams.")
for _code in wire.STATUS:  # Prometheus sees a first refusal only as a rise from 0.
    REFUSALS.labels(_code)
_LOADED = prometheus.Gauge("minortrack_streams", "Streams in memory.")
APPEND_SECONDS = prometheus.Histogram(
    "minortrack_journal_append_seconds",
    "Time to store a batch of frames.",
    buckets=(0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3),
)

_Status = Mapping[str, Any]
_PER_STREAM: dict[str, tuple[Callable[[_Status], Any], str]] = {
    "samples": (itemgetter("n_samples"), "Samples since the stream was made or reset."),
    "imputed": (itemgetter("n_imputed"), "Missing values that were filled in."),
    "last_sample_timestamp_seconds": (itemgetter("updated"), "When the last sample arrived."),
    "ready": (lambda status: status["state"] == "ready", "1 once the tracker can be queried."),
    "quarantined": (lambda status: bool(status["fault"]), "1 while the stream is quarantined."),
    "alarm": (itemgetter("alarm"), "1 while samples depart from the adapting model."),
    "off_baseline": (itemgetter("off_baseline"), "1 while samples depart from the baseline."),
    "sensor": (itemgetter("sensor"), "1 while a channel is frozen or without values."),
    "changed": (itemgetter("changed"), "1 while a change that persisted is not acknowledged."),
    "silent": (itemgetter("silent"), "1 while samples are overdue, by the stream's own cadence."),
    "events_total": (itemgetter("n_events"), "Events that have begun."),
    "loaded": (itemgetter("loaded"), "1 while the stream is in this server's memory."),
}


def count_replies(replies: list[dict[str, Any]]) -> None:
    FRAMES.inc(len(replies))
    for reply in replies:
        if "duplicate" in reply:
            DUPLICATES.inc()
        elif "error" in reply:
            REFUSALS.labels(reply["error"]["code"]).inc()


def render(statuses: Sequence[_Status], loaded: Collection[str]) -> bytes:
    """The exposition text, given every stream's status and the ids of those in memory."""
    _LOADED.set(len(loaded))
    statuses = [{**status, "loaded": status["id"] in loaded} for status in statuses]
    return prometheus.generate_latest() + "".join(_stream_lines(statuses)).encode()


def _stream_lines(statuses: Sequence[_Status]) -> Iterator[str]:
    """The library takes far longer for 10,000 streams, and their ids need no escaping."""
    for suffix, (value_of, description) in _PER_STREAM.items():
        name = f"minortrack_stream_{suffix}"
        kind = "counter" if suffix.endswith("_total") else "gauge"
        yield f"# HELP {name} {description}\n# TYPE {name} {kind}\n"
        for status in statuses:
            if (value := value_of(status)) is not None:
                yield f'{name}{{stream="{status["id"]}"}} {float(value)}\n'
