"""DBSCAN, with scikit-learn's numbering of clusters."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array
from ..engine.dbscan import Fit
from ..engine.edge_lists import unite_edges
from ..engine.point_set import compute_min_weight
from ..engine.radius_query import NeighborPairs
from ..engine.union_find import label_sets
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from .algorithm import Clustering, ClusteringAlgorithm


@dataclass(frozen=True)
class Dbscan(ClusteringAlgorithm):
    eps: float
    min_samples: float | Float64Array  # One for all points, or one for each.
    border: str = "first"

    def fit(self, search: NeighborSearch, progress: Progress) -> Clustering:
        fit = search.run_dbscan_kernel(self.eps, self.min_samples, self.border, progress)
        return Clustering(*(fit or self.fit_by_radius_queries(search, progress)), {})

    def fit_by_radius_queries(self, search: NeighborSearch, progress: Progress) -> Fit:
        """Cluster in three passes of radius queries. Every fast path must give the same."""
        progress.begin_stage("Finding core points")
        is_core = search.sum_neighbor_weights(self.eps, progress) >= compute_min_weight(
            self.min_samples
        )
        fit = Fit(np.full(len(search), -1, np.int32), is_core)
        cores = np.flatnonzero(is_core)
        if not len(cores):
            return fit
        progress.begin_stage("Joining clusters")
        core_search = search.subset(cores)
        core_labels = self._label_components(core_search, progress)
        fit.labels[cores] = core_labels
        progress.begin_stage("Attaching border points")
        non_cores = np.flatnonzero(~is_core)
        if self.border == "nearest":
            fit.labels[non_cores] = search.find_nearest_labels(
                cores, fit.labels, search, non_cores, self.eps, progress
            )
        elif self.border == "first":
            fit.labels[non_cores] = self._find_lowest_labels(
                core_search, core_labels, search, non_cores, progress
            )
        return fit

    def _label_components(self, core_search: NeighborSearch, progress: Progress) -> Int32Array:
        """Label the connected components of the core points, in the order of their first point."""
        indices = np.arange(len(core_search), dtype=np.int32)
        parents = indices.copy()

        def unite_pairs(pairs: NeighborPairs) -> None:
            is_new = np.empty(len(pairs.queries), np.bool_)
            unite_edges(parents, indices, pairs.queries, pairs.references, is_new)

        core_search.query_radius(core_search, indices, self.eps, unite_pairs, progress)
        return label_sets(parents, indices, indices >= 0, progress)

    def _find_lowest_labels(
        self,
        core_search: NeighborSearch,
        core_labels: Int32Array,
        queries: NeighborSearch,
        query_indices: Int64Array,
        progress: Progress,
    ) -> Int32Array:
        """Find the lowest label within eps of each query, or -1."""
        no_label = len(core_labels)
        labels = np.full(len(query_indices), no_label, np.int32)

        def keep_lowest(pairs: NeighborPairs) -> None:
            np.minimum.at(labels, pairs.queries, core_labels[pairs.references])

        core_search.query_radius(queries, query_indices, self.eps, keep_lowest, progress)
        labels[labels == no_label] = -1
        return labels
