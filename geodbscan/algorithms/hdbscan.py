"""HDBSCAN: the most stable clusters of the hierarchy that a spanning tree defines."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Int64Array
from ..engine.hdbscan import ClusterHierarchy, build_hierarchy, select_clusters
from ..engine.spanning_tree import SpanningTree
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from .algorithm import Clustering, ClusteringAlgorithm
from .spanning_tree import build_spanning_tree


@dataclass(frozen=True)
class Hdbscan(ClusteringAlgorithm):
    min_samples: int
    min_cluster_size: int
    selects_leaves: bool = False
    merge_within: float = 0.0

    def fit(self, search: NeighborSearch, progress: Progress) -> Clustering:
        point_count = len(search)
        if point_count < max(self.min_samples, 2):
            labels = np.full(point_count, -1, np.int32)
            return Clustering(labels, None, {"probability": np.zeros(point_count)})

        def build_inputs() -> tuple[ClusterHierarchy, Int64Array]:
            tree = self.get_spanning_tree(search, progress)
            return build_hierarchy(tree), search.compute_location_keys(progress)

        hierarchy, location_keys = search.cache.get_or_compute(
            "hierarchy", build_inputs, self.min_samples
        )
        labels, probabilities = select_clusters(
            hierarchy, location_keys, self.min_cluster_size, self.selects_leaves, self.merge_within
        )
        return Clustering(labels, None, {"probability": probabilities})

    def get_spanning_tree(self, search: NeighborSearch, progress: Progress) -> SpanningTree:
        """Get the minimum spanning tree under mutual reachability, cached in `search`."""

        def build_tree() -> SpanningTree:
            tree = search.run_spanning_tree_kernel(self.min_samples, progress)
            return tree or build_spanning_tree(search, self.min_samples, progress)

        return search.cache.get_or_compute("spanning tree", build_tree, self.min_samples)
