"""The interface of a Monte Carlo test, and its p-values."""

from abc import ABC, abstractmethod

from ..algorithms.algorithm import Clustering
from ..data.arrays import Float64Array
from ..runtime import Progress
from .likelihood import ScanStatistics

SIMULATION_STAGE = "Simulating chance"


class MonteCarloTest(ABC):
    @abstractmethod
    def fit_observed(self, progress: Progress) -> tuple[Clustering, ScanStatistics]:
        """Cluster the prepared points, and score each cluster's zone."""

    @abstractmethod
    def simulate_max_scores(
        self, replicate_count: int, seed: int, progress: Progress
    ) -> Float64Array:
        """Compute each replicate's maximum score, sorted. Each has its own random stream."""


def compute_p_values(scores: Float64Array, sorted_null_scores: Float64Array) -> Float64Array:
    """Compute the Monte Carlo p-value of each cluster from the replicates' maxima.

    Values within a relative tolerance of 1e-9 count as ties.
    """
    replicate_count = len(sorted_null_scores)
    lower_count = sorted_null_scores.searchsorted(scores * (1 - 1e-9))
    return (1 + replicate_count - lower_count) / (1 + replicate_count)
