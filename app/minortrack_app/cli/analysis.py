"""A pipeline fed from a file, with its results placed at the file's lines and times."""

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import ValidationError

from minortrack.applications import MAX_LAW_CHANNELS
from minortrack.covariance import CentredMoments
from minortrack.monitor import LOOKBACK
from minortrack_app.cli.command import CommandError
from minortrack_app.cli.normal_rows import NormalRows
from minortrack_app.pipeline import reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLog
from minortrack_app.pipeline.events import AlarmEvent, Episode
from minortrack_app.pipeline.laws import LawBook, law_book
from minortrack_app.pipeline.models import FLAGS, Pipeline
from minortrack_app.readers import Batch
from minortrack_app.readers.table import Array, block_rows
from minortrack_app.settings import Settings
from minortrack_client.wire import ServiceError

KEPT_EVENTS = 1000


@dataclass
class Results:
    """A value of each series for the rows `indices` of a batch."""

    batch: Batch
    indices: Array
    samples: Array
    """Their numbers in the whole file, from 0."""
    values: dict[str, Array]
    reconciled: dict[str, Array] = field(default_factory=dict)
    """By channel name, if that was asked for."""


class Lookback:
    """The latest batches: those that hold the last `reach` samples before the newest one."""

    def __init__(self, reach: int) -> None:
        self._reach = reach
        self._batches: deque[tuple[int, Batch]] = deque()

    def add(self, batch: Batch, first: int) -> None:
        """Keep a batch that begins with sample `first`."""
        self._batches.append((first, batch))
        while len(self._batches) > 1 and self._batches[1][0] <= first - self._reach:
            self._batches.popleft()

    def find(self, sample: int) -> tuple[Batch, Array]:
        """A sample's batch, and an index of its row. One out of reach gets the nearest row."""
        later = bisect_right(self._batches, sample, lo=1, key=lambda kept: kept[0])
        first, batch = self._batches[later - 1]
        return batch, np.clip([sample - first], 0, len(batch.rows) - 1)

    def time_of(self, sample: int) -> float:
        batch, row = self.find(sample)
        return math.nan if (times := batch.times) is None else float(times[row].item())


class Analysis:
    def __init__(self, config: dict[str, Any]) -> None:
        if (width := config["dim"] * config.get("window", 1)) > Settings.max_dim:
            raise CommandError(
                f"vectors of {width:,} values are over the limit of {Settings.max_dim:,}"
            )
        try:
            self._pipeline = Pipeline(StreamConfig(**config))
        except ValidationError as error:
            problem = error.errors()[0]
            raise CommandError(f"{problem['loc'][0]}: {problem['msg']}") from error
        except ServiceError as error:
            raise CommandError(str(error), code=error.code) from error
        self._events = EventLog(KEPT_EVENTS)
        self._places: dict[int, dict[str, Any]] = {}
        # A change inside the warm-up is reported only at its end, or later.
        resolved = self._pipeline.config
        reach = LOOKBACK + resolved.monitor["warmup"] if resolved.monitor else 0
        self._lookback = Lookback(reach * resolved.hop)
        dim, is_complex = config["dim"], self._pipeline.config.is_complex
        self._normal = NormalRows(dim, is_complex) if 1 < dim <= MAX_LAW_CHANNELS else None
        self._flagged: Counter[str] = Counter()
        self._warmup = 0
        """How many of the file's vectors go into the monitor's warm-up."""

    def learn_baseline(self, rows: Array) -> list[Episode]:
        events = self._pipeline.learn_baseline(rows)
        if self._normal is not None:
            self._normal.add(np.arange(len(rows)), rows)
            self._normal.settle(events, len(rows))
        return events

    def update(self, batch: Batch) -> Iterator[Results]:
        pipeline, config = self._pipeline, self._pipeline.config
        before, step = pipeline.n_samples, block_rows(config.width) * config.hop
        self._lookback.add(batch, before)
        while (start := pipeline.n_samples - before) < len(batch.rows):
            # A warm-up that saw no variation starts again, so a step stops at its end to find out.
            count = step
            if pipeline.monitor is not None and (remaining := pipeline.monitor.warmup_remaining_):
                self._warmup = pipeline.n_vectors + remaining
                count = min(step, remaining * config.hop)
            output = pipeline.update(batch.rows[start : start + count])
            samples = config.last_sample_of(output.first_vector + np.arange(output.n_vectors))
            for flag in output.values.keys() & FLAGS:
                self._flagged[flag] += int(output.values[flag].sum())
            for event in self._events.follow(output.events, self._lookback.time_of):
                self._place(event)
            if self._normal is not None:
                is_off = output.values.get("off_baseline", False)
                self._normal.add(samples, batch.rows[samples - before], is_off)
            yield Results(batch, samples - before, samples, output.values)
        if self._normal is not None and (pipeline.monitor is None or pipeline.monitor.is_ready_):
            unsure = pipeline.n_samples - LOOKBACK * config.hop
            self._normal.settle(self._events.events, self._first_watched, unsure)
        if len(self._places) > len(kept := self._events.events):
            self._places = {event["id"]: self._places[event["id"]] for event in kept}

    def reconcile(self, stream: Iterable[Results]) -> Iterator[Results]:
        """Add the reconciled rows to a monitor's results. Those of the warm-up wait for its end."""
        pipeline, waiting = self._pipeline, []
        first_watched = pipeline.require("monitor").warmup_remaining_
        for results in stream:
            waiting.append(results)
            if pipeline.n_vectors >= first_watched:
                yield from map(self._with_reconciled, waiting)
                waiting = []
        yield from map(self._with_reconciled, waiting)

    @property
    def _first_watched(self) -> int:
        return int(self._pipeline.config.last_sample_of(self._warmup))

    def _with_reconciled(self, results: Results) -> Results:
        rows = results.batch.rows[results.indices]
        if len(rows):
            with suppress(ServiceError):  # With too few rows for a model, they stay as they are.
                rows = reports.reconciled(self._pipeline, rows)["rows"]
        results.reconciled = dict(zip(self._pipeline.config.channel_names, rows.T, strict=True))
        return results

    def _place(self, event: AlarmEvent) -> None:
        """Note where in the file an event began or ended, while its rows are at hand."""
        batch, row = self._lookback.find(event["start"] if event["end"] is None else event["end"])
        place = batch.places[row].item()
        if event["end"] is None:
            when = next(iter(batch.stamps(row)), None)
            self._places[event["id"]] = {"from": place, "to": None, "when": when}
            if event["signal"] == "sensor" and event["reading"] is None:
                channel = self._pipeline.config.channel_names.index(event["suspect"])
                self._places[event["id"]]["raw_value"] = batch.cell(row.item(), channel)
        else:
            self._places[event["id"]]["to"] = place

    def _laws(self) -> Mapping[str, Any]:
        """Those of the normal rows, or None with one channel, too many, or too few rows."""
        if self._normal is not None:
            self._normal.settle(self._events.events, self._first_watched)
            model, config = self._normal.model, self._pipeline.config
            with suppress(ServiceError):
                moments = (
                    CentredMoments.of(model) if model else reports.normal_moments(self._pipeline)
                )
                return law_book(moments, config.channel_names)
        return dict.fromkeys(LawBook.__annotations__)

    def report(self) -> dict[str, Any]:
        pipeline, log = self._pipeline, self._events
        first_watched = self._first_watched
        alarms = [
            {**event, **self._places[event["id"]], "in_warmup": event["start"] < first_watched}
            for event in sorted(log.events, key=lambda event: (event["start"], event["signal"]))
        ]
        counts = {
            "watched": max(0, pipeline.n_vectors - self._warmup),
            **{flag: self._flagged[flag] for flag in FLAGS},
            "events": log.next_id,
            "pending": log.n_pending,
        }
        return {
            **self._laws(),
            **reports.components(pipeline),
            **reports.direction_cosines(pipeline),
            "config": pipeline.config.model_dump(),
            "monitor": None if pipeline.monitor is None else counts,
            "alarms": alarms,
        }
