"""What the server counts, for Prometheus."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]

SAMPLES = prometheus.Counter("minortrack_samples", "Samples stored and learned.")
FRAMES = prometheus.Counter("minortrack_frames", "Frames answered.")
DUPLICATES = prometheus.Counter("minortrack_duplicate_frames", "Frames received again.")
REFUSALS = prometheus.Counter("minortrack_refused_frames", "Frames refused.", ["code"])
CONNECTIONS = prometheus.Gauge("minortrack_connections", "Websockets and requests in progress.")
MODEL_BYTES = prometheus.Gauge("minortrack_model_bytes", "Memory set aside for loaded streams.")
APPEND_SECONDS = prometheus.Histogram(
    "minortrack_journal_append_seconds",
    "Time to store a batch of frames.",
    buckets=(0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3),
)

_PER_STREAM = {
    "n_samples": "Samples since the stream was made or reset.",
    "n_imputed": "Missing values that were filled in.",
    "ready": "1 once the tracker can be queried.",
    "quarantined": "1 while the stream is quarantined.",
    "alarm": "1 while samples depart from the adapting model.",
    "off_baseline": "1 while samples depart from the frozen baseline.",
}


def count_replies(replies: list[dict[str, Any]]) -> None:
    FRAMES.inc(len(replies))
    for reply in replies:
        if "duplicate" in reply:
            DUPLICATES.inc()
        elif "error" in reply:
            REFUSALS.labels(reply["error"]["code"]).inc()


def render(statuses: Iterable[Mapping[str, Any]]) -> bytes:
    """The exposition text, given the status of each stream in memory."""
    return prometheus.generate_latest() + prometheus.generate_latest(_Streams(list(statuses)))


@dataclass
class _Streams(Collector):
    statuses: list[Mapping[str, Any]]

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("minortrack_streams", "Streams in memory.", len(self.statuses))
        for key, description in _PER_STREAM.items():
            name = f"minortrack_stream_{key.removeprefix('n_')}"
            family = GaugeMetricFamily(name, description, labels=["stream"])
            for status in self.statuses:
                value = status.get(key, status["state"] == key)
                if value is not None:
                    family.add_metric([status["id"]], value)
            yield family
