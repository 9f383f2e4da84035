"""The interface of a clustering algorithm."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array, Int64Array
from ..neighbors.search import NeighborSearch
from ..runtime import Progress


class Clustering(NamedTuple):
    """The output of an algorithm, by point."""

    labels: Int32Array  # -1 is noise.
    is_core: BoolArray | None  # None if the algorithm has no core points.
    columns: dict[str, Float64Array]  # Its own output columns, by their names in `POINT_COLUMNS`.

    def count_members(self) -> Int64Array:
        """Count the points of each cluster."""
        return np.bincount(self.labels + 1)[1:]

    def keep_clusters(self, keep_mask: BoolArray) -> Clustering:
        """Relabel the clusters outside `keep_mask` as noise, and renumber the rest."""
        new_labels = np.append(np.where(keep_mask, np.cumsum(keep_mask) - 1, -1), -1)
        labels = new_labels.astype(np.int32)[self.labels]
        is_core = None if self.is_core is None else self.is_core & (labels >= 0)
        return Clustering(labels, is_core, self.columns)


class ClusteringAlgorithm(ABC):
    """An algorithm with its parameters, which are in the units of the search."""

    @abstractmethod
    def fit(self, search: NeighborSearch, progress: Progress) -> Clustering:
        """Cluster the points of `search`."""
