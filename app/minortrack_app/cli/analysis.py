"""A pipeline fed from a file, with its results placed at the file's lines and times."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from minortrack_app.cli.command import CommandError
from minortrack_app.pipeline import reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import FLAGS, Pipeline
from minortrack_app.readers import Batch
from minortrack_app.readers.table import Array, block_rows
from minortrack_app.settings import Settings
from minortrack_client.wire import ServiceError

Event = dict[str, Any]

KEPT_EVENTS = 1000


@dataclass
class Results:
    """A value of each series for the rows `indices` of a batch."""

    batch: Batch
    indices: Array
    samples: Array
    """Their numbers in the whole file, from 0."""
    values: dict[str, Array]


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
        self._events: dict[tuple[str, int], Event] = {}
        self._counts: Counter[str] = Counter()

    def update(self, batch: Batch) -> Iterator[Results]:
        pipeline, config = self._pipeline, self._pipeline.config
        before, step = pipeline.n_samples, block_rows(config.width) * config.hop
        for start in range(0, len(batch.rows), step):
            output = pipeline.update(batch.rows[start : start + step])
            samples = config.last_sample_of(output.first_vector + np.arange(output.n_vectors))
            for flag in output.values.keys() & FLAGS:
                self._counts[flag] += int(output.values[flag].sum())
            self._keep(output.events, batch, before)
            yield Results(batch, samples - before, samples, output.values)

    def _keep(self, events: list[Event], batch: Batch, before: int) -> None:
        """Note where each event lies in the file, while its rows are at hand."""
        begun = [event for event in events if (event["signal"], event["start"]) not in self._events]
        rows = np.array([event["start"] - before for event in begun], int)
        times: Sequence[str | None] = batch.stamps(rows) or [None] * len(begun)
        for event, place, time in zip(begun, batch.places[rows].tolist(), times, strict=True):
            event |= {"from": place, "when": time}
        for event in events:
            end = None if event["end"] is None else int(batch.places[event["end"] - before])
            self._events.setdefault((event["signal"], event["start"]), {}).update(event, to=end)
        self._counts["events"] += len(begun)
        if len(self._events) > 2 * KEPT_EVENTS:
            self._events = {(e["signal"], e["start"]): e for e in self.longest_events(KEPT_EVENTS)}

    def longest_events(self, count: int) -> list[Event]:
        """In the order of their starts. One that is still open counts as the longest."""

        def length(event: Event) -> float:
            return math.inf if event["end"] is None else float(event["end"] - event["start"])

        longest = heapq.nlargest(count, self._events.values(), key=length)
        return sorted(longest, key=lambda event: (event["start"], event["signal"]))

    def monitor_summary(self) -> dict[str, int] | None:
        if (monitor := self._pipeline.config.monitor) is None:
            return None
        watched = max(0, self._pipeline.n_vectors - monitor["warmup"])
        return {"watched": watched} | {key: self._counts[key] for key in (*FLAGS, "events")}

    def report(self) -> dict[str, Any]:
        pipeline = self._pipeline
        return {
            **reports.components(pipeline),
            **reports.direction_cosines(pipeline),
            "config": pipeline.config.model_dump(),
            "monitor": self.monitor_summary(),
            "alarms": self.longest_events(KEPT_EVENTS),
        }
