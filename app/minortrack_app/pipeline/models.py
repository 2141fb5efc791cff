"""A stream's models, chained: embedding → tracker → dictionary, and the monitor beside them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minortrack.dictionary import KPCADictionary
from minortrack.embedding import DelayEmbedding, embed
from minortrack.estimator import state_under
from minortrack.monitor import Event, Monitor
from minortrack.samples import Array, SampleError
from minortrack.tracker import MinorTracker, SignalTracker
from minortrack_app.pipeline import estimators, events
from minortrack_app.pipeline.bearings import Look, Lookout
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.events import Episode
from minortrack_app.pipeline.laws import BaselineLaws
from minortrack_app.pipeline.reconfiguring import RETUNABLE
from minortrack_client.wire import ServiceError

FLAGS = ("alarm", "off_baseline")
_MONITOR_SERIES = ("score", "baseline_score", *FLAGS)
SERIES = ("residual", "sparse_error", *_MONITOR_SERIES)

Witness = Callable[[Array, list[Event]], None]
"""It is a monitor's `on_report`, but is first given the batch's vectors."""


class Output(NamedTuple):
    first_vector: int
    n_vectors: int
    values: dict[str, Array]
    """For each of the pipeline's `series`, a value for each vector."""
    events: list[Episode]
    """The monitor's reports of the events that began, went on or ended."""
    looks: list[Look]


def join(outputs: list[Output]) -> Output:
    """Consecutive outputs as one."""
    first = outputs[0]
    values = {name: np.concatenate([out.values[name] for out in outputs]) for name in first.values}
    reports = [episode for out in outputs for episode in out.events]
    looks = [look for out in outputs for look in out.looks]
    return Output(first.first_vector, len(values["residual"]), values, reports, looks)


class Pipeline:
    """The same samples give the same models, however they are cut into batches.

    >>> pipeline = Pipeline(StreamConfig(dim=1, window=3, dictionary=None))
    >>> output = pipeline.update(np.ones((10, 1)))
    >>> output.n_vectors, list(output.values)
    (8, ['residual'])
    """

    def __init__(self, config: StreamConfig) -> None:
        self.config = config = estimators.resolve(config)
        self.tracker: MinorTracker | SignalTracker = estimators.start("tracker", config)
        self.dictionary: KPCADictionary | None = estimators.start("dictionary", config)
        self.monitor: Monitor | None = estimators.start("monitor", config)
        self.lookout = Lookout(config.array) if config.array else None
        self.embedding: DelayEmbedding | None = None
        if config.is_windowed:
            self.embedding = DelayEmbedding(config.window, config.hop, config.missing)
            self.embedding.start(config.dim, self.tracker.dtype_)
        self.n_samples = 0
        self.n_imputed = 0
        self._laws = BaselineLaws()

    @property
    def series(self) -> list[str]:
        """The names of the results that each vector gets."""
        sparse = ["sparse_error"] * (self.dictionary is not None)
        return ["residual", *sparse, *_MONITOR_SERIES * (self.monitor is not None)]

    @property
    def n_vectors(self) -> int:
        return self.config.vectors_in(self.n_samples)

    def update(self, rows: Array, witness: Witness | None = None) -> Output:
        """Score samples, shape (N, dim), then learn them."""
        try:
            vectors = rows if self.embedding is None else self.embedding.update(rows)
            residuals, standardized, looks = self._track(vectors)
        except SampleError as error:
            raise ServiceError(error.code, str(error)) from None
        output = Output(self.n_vectors, len(vectors), {"residual": residuals}, [], looks)
        if self.dictionary is not None:
            output.values["sparse_error"] = self.dictionary.update(standardized)
        if self.monitor is not None:
            lead = self.monitor_lead()
            result = self.monitor.update(vectors, partial(witness, vectors) if witness else None)
            output.values.update({name: getattr(result, name) for name in _MONITOR_SERIES})
            output.events.extend(events.describe(result.events, self.config, self._laws, lead))
        self.n_samples += len(rows)
        if self.config.missing == "impute":
            self.n_imputed += int(np.isnan(rows).sum())
        return output

    def rebaseline(self) -> list[Episode]:
        """Accept a new normal. Returns the events that this ends."""
        return events.describe(
            self.require("monitor").rebaseline(), self.config, self._laws, self.monitor_lead()
        )

    def reconfigure(self, config: StreamConfig) -> None:
        """Go on under a configuration from `reconfiguring.patched`, with all that was learned."""
        for part in ("tracker", "dictionary", "monitor"):
            old, new = getattr(self.config, part), getattr(config, part)
            if old is None or new is None:
                setattr(self, part, estimators.start(part, config))
            elif old != new:
                getattr(self, part).retune(**{name: new[name] for name in RETUNABLE[part]})
        if config.array != self.config.array:
            before, self.lookout = self.lookout, Lookout(config.array) if config.array else None
            if before and self.lookout:  # The old tracks end, and stay in the history.
                self.lookout.tracks.n_begun = before.tracks.n_begun
        self.config = config

    def no_output(self) -> Output:
        """What no samples give."""
        return Output(self.n_vectors, 0, {name: np.empty(0) for name in self.series}, [], [])

    def learn_baseline(self, rows: Array) -> list[Episode]:
        """Warm the monitor up on samples that are no part of the stream, before its first one.

        Returns the events among those samples. The state of such a pipeline cannot be stored.
        """
        vectors = self.vectors_of(rows)
        return events.describe(
            self.require("monitor").update(vectors).events, self.config, self._laws
        )

    def vectors_of(self, rows: Array) -> Array:
        """The vectors of a run of samples that is no part of the stream."""
        config = self.config
        if len(rows) < config.window:
            message = f"this stream's window needs {config.window} samples; got {len(rows)}"
            raise ServiceError("wrong_shape", message)
        return embed(rows, config.window, config.hop) if config.is_windowed else rows

    def require(self, part: str) -> Any:
        """The dictionary or the monitor, if the stream has it."""
        if getattr(self, part) is None:
            raise ServiceError("not_enabled", f'this stream has "{part}": null')
        return getattr(self, part)

    def monitor_lead(self) -> int:
        """The vectors that it saw before the stream's first; negative if it was turned on later."""
        return int(self.require("monitor").n_samples_seen_) - self.n_vectors

    def get_state(self) -> dict[str, Array]:
        counts = np.array([self.n_samples, self.n_imputed], np.int64)
        return gather_states(self._parts()) | {"counts": counts}

    def set_state(self, state: Mapping[str, Array]) -> None:
        scatter_states(self._parts(), state)
        self.n_samples, self.n_imputed = map(int, state["counts"])
        counted = self.tracker if self.embedding is None else self.embedding
        if counted.n_samples_seen_ != self.n_samples or self.n_imputed < 0:
            raise ValueError("the models disagree on the number of samples")

    def _track(self, vectors: Array) -> tuple[Array, Array, list[Look]]:
        """Update the tracker, with a stop wherever a look for sources is due."""
        if self.lookout is None:
            return *self.tracker.update_and_standardize(vectors), []
        every, parts, looks, done = self.lookout.every, [], [], 0
        for stop in range(every - self.n_samples % every, len(vectors) + 1, every):
            parts.append(self.tracker.update_and_standardize(vectors[done:stop]))
            looks.append(self.lookout.look(self.tracker, self.n_samples + stop - 1))
            done = stop
        if done < len(vectors):
            parts.append(self.tracker.update_and_standardize(vectors[done:]))
        residuals, standardized = map(np.concatenate, zip(*parts, strict=True))
        return residuals, standardized, looks

    def _parts(self) -> dict[str, Any]:
        names = ("embedding", "tracker", "dictionary", "monitor")
        parts = {name: getattr(self, name) for name in names}
        parts["tracks"] = self.lookout and self.lookout.tracks
        return {name: part for name, part in parts.items() if part is not None}


def gather_states(parts: Mapping[str, Any]) -> dict[str, Array]:
    """The `get_state` of each part, under names such as "tracker/mean"."""
    return {
        f"{prefix}/{name}": array
        for prefix, part in parts.items()
        for name, array in part.get_state().items()
    }


def scatter_states(parts: Mapping[str, Any], state: Mapping[str, Array]) -> None:
    """The inverse of `gather_states`."""
    for prefix, part in parts.items():
        part.set_state(state_under(f"{prefix}/", state))
