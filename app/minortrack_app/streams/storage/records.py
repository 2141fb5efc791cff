"""The JSON that the journal keeps beside a stream's entries: its configuration and its summary."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from minortrack_app.journal import StreamRecord
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.estimators import resolve
from minortrack_app.pipeline.status import Status, Summary, judge
from minortrack_app.streams.storage import upgrade
from minortrack_app.streams.storage.upgrade import FORMAT_VERSION, Fields, check_version
from minortrack_client import wire


def dump_config(config: StreamConfig) -> bytes:
    return wire.dumps({"format": FORMAT_VERSION, **config.model_dump()})


def load_config(data: bytes) -> StreamConfig:
    return resolve(StreamConfig.model_validate(_upgraded(wire.loads(data), upgrade.config)))


def load_summary(stored: Mapping[str, Any]) -> Summary:
    return cast(Summary, _upgraded(stored, upgrade.summary))


def status(record: StreamRecord, summary: Mapping[str, Any], now: float) -> Status:
    """Judge a stream by its `StreamState.summary`, which any release may have stored."""
    return judge(record.id, record.incarnation, load_summary(summary), now)


def _upgraded(stored: Mapping[str, Any], step: Callable[[Fields, int], Fields]) -> Fields:
    fields = dict(stored)
    return step(fields, check_version(fields.pop("format", 1)))
