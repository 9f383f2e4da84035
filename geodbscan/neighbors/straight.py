"""The straight line: a great circle on the sphere, a segment on the plane, a chord in space."""

import itertools
import math
from dataclasses import replace
from typing import Self

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ..data.layer import Layer
from ..engine.cluster_assignment import find_clusters_in_radius, find_nearest_clusters
from ..engine.dbscan import Fit, is_grid_compiled, run_dbscan
from ..engine.kd_tree import index_points
from ..engine.kdistance import NeighborIndex
from ..engine.point_set import PointSet, hash_rows
from ..engine.radius_query import NeighborPairs, PairConsumer, query_forest
from ..engine.radius_search import find_nearest_within, sum_neighbor_weights
from ..engine.spanning_tree import SpanningTree, build_spanning_tree
from ..engine.zones import ZoneIndex
from ..runtime import Progress
from .distance import Distance
from .search import NeighborSearch, ZoneCounter

# Up to these limits, the generic algorithms take less time than compiling the grid's kernels.
_MAX_GENERIC_POINT_COUNT = 2000
_MAX_GENERIC_CALL_COUNT = 200
_GENERIC_CALL_COUNTER = itertools.count()


class StraightDistance(Distance):
    def create_search(
        self, points: PointSet, layer: Layer, rows: Int64Array | None
    ) -> NeighborSearch:
        return StraightSearch(points)


class StraightSearch(NeighborSearch):
    def _should_avoid_grid(self) -> bool:
        return (
            len(self) <= _MAX_GENERIC_POINT_COUNT
            and not is_grid_compiled()
            and next(_GENERIC_CALL_COUNTER) < _MAX_GENERIC_CALL_COUNT
        )

    def _get_weighted_index(self, progress: Progress) -> NeighborIndex:
        return self.cache.get_or_compute(
            "weighted index", lambda: NeighborIndex(self.points, progress)
        )

    def query_radius(
        self,
        queries: Self,
        query_indices: AnyArray,
        radius: float | Float64Array,
        consume: PairConsumer,
        progress: Progress,
    ) -> None:
        points = self.points
        forest = self.cache.get_or_compute(
            "forest", lambda: index_points(points, np.arange(len(points)), progress)
        )
        groups = np.zeros(len(query_indices), np.int32)
        if queries.points.groups is not None:
            groups = queries.points.groups[query_indices]
        roots = np.append(forest.roots, np.int32(-1))[np.minimum(groups, len(forest.roots))]
        if isinstance(radius, np.ndarray):  # No chord is longer than its arc.
            squared_radii = np.square(radius + points.surface.compute_search_radius(0))
        else:
            squared_radii = np.full(len(roots), points.compute_search_bounds(radius)[0])

        def convert_distances(pairs: NeighborPairs) -> None:
            consume(pairs._replace(distances=points.to_distances(pairs.distances)))

        coords = queries.points.to_cartesian(query_indices.astype(np.int32), progress)
        time_tolerance = float(points.time_eps)
        query_forest(
            forest, coords, roots, squared_radii, time_tolerance, convert_distances, progress
        )

    def compute_core_distances(
        self, min_samples: float, progress: Progress, indices: AnyArray | None = None
    ) -> Float64Array:
        return self._get_weighted_index(progress).compute_k_distances(
            min_samples, progress, indices
        )

    def find_nearest(
        self, target_mask: BoolArray, progress: Progress
    ) -> tuple[Float64Array, Int32Array]:
        points = replace(self.points, times=None)
        order = self._get_weighted_index(progress).forest.order
        if len(order) < len(points):
            order = np.arange(len(points), dtype=np.int32)
        queries = order[~target_mask[order]]  # In tree order, which suits the cache.
        forest = index_points(points, np.flatnonzero(target_mask), progress)
        groups = np.zeros_like(queries) if points.groups is None else points.groups[queries]
        squared_distances = np.full(len(points), np.inf)
        targets = np.full(len(points), -1, np.int32)
        squared_distances[queries], targets[queries] = find_nearest_within(
            forest, points.to_cartesian(queries, progress), groups, (math.inf, 0.0), progress
        )
        return points.to_distances(squared_distances), targets

    def compute_location_keys(self, progress: Progress) -> Int64Array:
        return hash_rows(self.points.x, self.points.y, self.points.heights)

    def find_neighbors(self, index: int, radius: float, progress: Progress) -> AnyArray:
        """Scan a band of latitude, which for one query is faster than building an index."""
        points = self.points
        band = points.surface.compute_search_radius(radius)
        if points.surface.is_curved:
            band = math.degrees(points.compute_max_angle(radius))
        candidate_mask = np.abs(points.y - points.y[index]) <= band * (1 + 1e-9)
        if points.groups is not None:
            candidate_mask &= points.groups == points.groups[index]
        if points.times is not None:
            candidate_mask &= np.abs(points.times - points.times[index]) <= points.time_eps
        indices = np.append(np.flatnonzero(candidate_mask), index).astype(np.int32)
        coords = points.to_cartesian(indices, progress)[:3, : len(indices)]
        squared_distances = ((coords[:, :-1] - coords[:, -1:]) ** 2).sum(axis=0)
        return indices[:-1].compress(squared_distances <= points.compute_search_bounds(radius)[0])

    def sum_neighbor_weights(self, radius: float, progress: Progress) -> Float64Array:
        if self._should_avoid_grid():
            return super().sum_neighbor_weights(radius, progress)
        return sum_neighbor_weights(self.points, radius, progress)

    def find_nearest_labels(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> Int32Array:
        if self._should_avoid_grid():
            arguments = cores, labels, queries, query_indices, radius, progress
            return super().find_nearest_labels(*arguments)
        core_points = self.points.take(cores)
        query_points = queries.points.take(query_indices)
        return find_nearest_clusters(core_points, labels[cores], query_points, radius, progress)

    def find_labels_in_reach(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> tuple[Int64Array, Int32Array]:
        core_points = self.points.take(cores)
        query_points = queries.points.take(query_indices)
        entries, reached_labels = find_clusters_in_radius(
            core_points, labels[cores], query_points, radius, progress
        )
        return query_indices[entries], reached_labels

    def run_dbscan_kernel(
        self, eps: float, min_samples: float | Float64Array, border: str, progress: Progress
    ) -> Fit | None:
        if self._should_avoid_grid():
            return None
        return run_dbscan(self.points, eps, min_samples, border, progress)

    def run_spanning_tree_kernel(self, min_samples: int, progress: Progress) -> SpanningTree:
        return build_spanning_tree(self.points, min_samples, progress)

    def build_zone_kernel(self, radius: float, progress: Progress) -> ZoneCounter:
        return ZoneIndex(self.points, radius, progress)


DISTANCE = StraightDistance
