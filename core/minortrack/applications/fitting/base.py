"""What the streaming fits share: a running covariance, and a solution worked out on request."""

from abc import abstractmethod
from typing import Any, Generic, Self, TypeVar

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack.estimator import StreamingEstimator
from minortrack.samples import Array

Solution = TypeVar("Solution")


class NoUniqueSolutionError(ValueError):
    """The samples so far do not single out one answer."""


class CovarianceFit(StreamingEstimator, Generic[Solution]):
    """Learning never fails for want of samples; reading the solution too early does."""

    memory: float | None

    @abstractmethod
    def _solve(self) -> Solution: ...

    @property
    def n_samples_seen_(self) -> int:
        self._require_started()
        return self._covariance.n_samples_seen_

    def _start_covariance(self, n_terms: int, **params: Any) -> None:
        covariance = RunningCovariance(self.params_["memory"], **params)
        self._covariance = covariance.start(n_terms, self.dtype_)
        self._solved: list[Solution] = []

    def _learn_terms(self, rows: Array) -> Self:
        self._covariance.update(rows)
        self._solved.clear()
        return self

    @property
    def _solution(self) -> Solution:
        self._require_started()
        if not self._solved:
            self._solved.append(self._solve())
        return self._solved[0]

    def _parts(self) -> dict[str, StreamingEstimator]:
        return {"covariance.": self._covariance}

    def _state_arrays(self) -> dict[str, Array]:
        return {}

    def _upgrade_state(self, state: dict[str, Array]) -> dict[str, Array]:
        own = {name: state.pop(name) for name in self._state_arrays()}
        return own | {f"covariance.{name}": array for name, array in state.items()}

    def _rebuild_scratch(self) -> None:
        self._solved.clear()


def count_exact_relations(covariance: Array) -> int:
    """How many independent relations hold to within rounding, whatever the channels' units."""
    deviations = np.sqrt(covariance.diagonal().real)
    deviations[deviations == 0] = 1
    correlations = covariance / deviations / deviations[:, np.newaxis]
    return int((np.linalg.eigvalsh(correlations) < 1e-14 * len(covariance)).sum())
