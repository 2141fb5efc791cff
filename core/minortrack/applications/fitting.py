"""What the streaming fits share: a tracker inside, and a solution worked out when it is read."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

from minortrack.estimator import StreamingEstimator
from minortrack.samples import Array
from minortrack.tracker import MinorTracker

Solution = TypeVar("Solution")

ONLY_MOMENTS: dict[str, Any] = {"n_components": 1, "stride": 2**20}
"""Settings for a tracker of which only the covariance is read."""


class TrackedFit(StreamingEstimator, Generic[Solution]):
    """Learning never fails for want of samples; reading the solution too early does."""

    memory: float | None

    @abstractmethod
    def _solve(self) -> Solution: ...

    @property
    def n_samples_seen_(self) -> int:
        self._require_started()
        return self._tracker.n_samples_seen_

    def set_state(self, state: Mapping[str, Array]) -> Self:
        super().set_state(state)
        self._solved.clear()
        return self

    def _resolve_memory(self, n_tracked: int) -> Any:
        return MinorTracker(memory=self.memory).resolve_params(n_tracked)["memory"]

    def _start_tracker(self, n_tracked: int, **params: Any) -> None:
        tracker = MinorTracker(memory=self.params_["memory"], **ONLY_MOMENTS, **params)
        self._tracker = tracker.start(n_tracked, self.dtype_)
        self._solved: list[Solution] = []

    def _track(self, rows: Array) -> Self:
        self._tracker.update(rows)
        self._solved.clear()
        return self

    @property
    def _solution(self) -> Solution:
        self._require_started()
        if not self._solved:
            self._solved.append(self._solve())
        return self._solved[0]

    def _state_arrays(self) -> dict[str, Array]:
        return self._tracker._state_arrays()

    def _check_state(self, state: Mapping[str, Array]) -> None:
        self._tracker._check_state(state)
