"""The interface of a method. Nothing outside its own module asks which method is in use."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import NamedTuple

from ..algorithms.algorithm import Clustering
from ..data.arrays import Int64Array
from ..engine.spanning_tree import SpanningTree
from ..hint import Hint
from ..runtime import Progress
from ..settings import Settings
from ..significance.likelihood import ScanStatistics
from ..significance.monte_carlo import MonteCarloTest
from ..significance.scan.adaptive_scan import ScanZones
from .clustering_input import ClusteringInput


class MethodOutput(NamedTuple):
    clustering: Clustering
    # With a null model: the scores of the clusters, and the test that gives their p-values.
    statistics: ScanStatistics | None = None
    test: MonteCarloTest | None = None
    spanning_tree: SpanningTree | None = None  # Of a hierarchical method, which has no eps.
    zones: ScanZones | None = None  # Of the scan, which cover more than their members.


class Method(ABC):
    """A user-facing algorithm. A module that `METHODS` lists has a subclass as `METHOD`."""

    def __init__(
        self, clustering_input: ClusteringInput, requested: Settings, progress: Progress
    ) -> None:
        self.input = clustering_input
        self.prepared = clustering_input.prepared
        self.requested = requested
        self.progress = progress
        self.notices: list[str] = []  # About the parameters that it chose for the user.
        self.settings = self.complete_settings()

    @abstractmethod
    def complete_settings(self) -> Settings:
        """Return the requested settings, with suggestions for those that are left out."""

    @abstractmethod
    def fit(self) -> MethodOutput: ...

    @abstractmethod
    def find_hint(self, cluster_sizes: Int64Array) -> Hint | None:
        """Find advice on the clusters that `fit` returned."""

    @abstractmethod
    def format_caption(self) -> str:
        """Format the method and its settings in a few words."""


def create_method(
    clustering_input: ClusteringInput, settings: Settings, progress: Progress
) -> Method:
    """Create the method that `settings` name. Its module loads only now."""
    module = import_module(f".{settings.method}", __package__)
    method: Method = module.METHOD(clustering_input, settings, progress)
    return method
