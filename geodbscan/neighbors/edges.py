"""From edge to edge: the minimum distance between two shapes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ..data.arrow import to_numpy
from ..data.layer import Layer
from ..engine.bvh import SLAB_COLUMN
from ..engine.dbscan import Fit
from ..engine.edges.dbscan import run_edge_dbscan
from ..engine.edges.min_distance import FeatureGeometries, build_feature_geometries
from ..engine.edges.radius_query import query_features
from ..engine.edges.search import (
    FeatureIndex,
    add_time_bounds,
    assign_border_labels,
    find_kth_neighbors,
    get_group_roots,
    index_features,
)
from ..engine.point_set import PointSet, compute_min_weight
from ..engine.radius_query import NeighborPairs, PairConsumer
from ..runtime import Progress
from .distance import Distance
from .layer_paths import extract_paths
from .search import Footprint, LineSegments, NeighborSearch, RowSearch

_RELATIVE_TOLERANCE = 1e-15  # Rounding error, as a fraction of the largest coordinate.


class EdgeDistance(Distance):
    def create_search(
        self, points: PointSet, layer: Layer, rows: Int64Array | None
    ) -> NeighborSearch:
        return EdgeSearch(points, layer, rows, self.input_layer)


@dataclass(frozen=True, eq=False)
class EdgeSearch(RowSearch):
    plane_layer: Layer  # Its CRS is the plane of the planar metric.

    def _get_features(self, progress: Progress) -> FeatureGeometries:
        def build_features() -> FeatureGeometries:
            progress.begin_stage("Indexing shapes")
            surface = self.points.surface
            plane_layer = None if surface.is_curved else self.plane_layer
            paths = extract_paths(self.layer, self.rows, plane_layer)
            return build_feature_geometries(paths, len(self), surface, progress)

        return self.cache.get_or_compute("features", build_features)

    def _get_index(self, progress: Progress) -> FeatureIndex:
        features = self._get_features(progress)
        return self.cache.get_or_compute(
            "index", lambda: index_features(features, self.points, np.arange(len(self)), progress)
        )

    def _to_squared_chord(self, radius: float, progress: Progress) -> float:
        """Convert `radius`, with the tolerance for rounding."""
        boxes = self._get_features(progress).boxes[:, :SLAB_COLUMN]
        max_coordinate = self.cache.get_or_compute(
            "max coordinate", lambda: max(boxes.max(), -boxes.min())
        )
        return self.points.compute_search_bounds(radius + _RELATIVE_TOLERANCE * max_coordinate)[0]

    def _to_distances(self, squared_chords: Float64Array, progress: Progress) -> Float64Array:
        """Convert `squared_chords`, of which those within the tolerance for rounding are 0."""
        is_touching = squared_chords <= self._to_squared_chord(0, progress)
        return self.points.to_distances(np.where(is_touching, 0, squared_chords))

    def query_radius(
        self,
        queries: Self,
        query_indices: AnyArray,
        radius: float | Float64Array,
        consume: PairConsumer,
        progress: Progress,
    ) -> None:
        index = self._get_index(progress)
        roots = get_group_roots(index, queries.points, query_indices)
        if isinstance(radius, np.ndarray):  # No chord is longer than its arc.
            squared_radii = np.square(radius + np.sqrt(self._to_squared_chord(0, progress)))
        else:
            squared_radii = np.full(len(roots), self._to_squared_chord(radius, progress))

        def convert_distances(pairs: NeighborPairs) -> None:
            consume(pairs._replace(distances=self._to_distances(pairs.distances, progress)))

        features = add_time_bounds(queries._get_features(progress), queries.points)
        query_rows = query_indices.astype(np.int32)
        query_features(
            index, features, query_rows, roots, squared_radii, convert_distances, progress
        )

    def compute_core_distances(
        self, min_samples: float, progress: Progress, indices: AnyArray | None = None
    ) -> Float64Array:
        index = self._get_index(progress)
        weights = self.weights
        if not weights.all():
            index = index_features(index.features, self.points, np.flatnonzero(weights), progress)
        if indices is None:
            indices = np.arange(len(self))
        progress.begin_stage("Measuring k-distances")
        min_weight = compute_min_weight(min_samples)
        squared_chords, _ = find_kth_neighbors(
            index, self.points, indices, weights, min_weight, progress
        )
        return self._to_distances(squared_chords, progress)

    def find_nearest(
        self, target_mask: BoolArray, progress: Progress
    ) -> tuple[Float64Array, Int32Array]:
        points = replace(self.points, times=None)
        queries = np.flatnonzero(~target_mask)
        features = self._get_features(progress)
        index = index_features(features, points, np.flatnonzero(target_mask), progress)
        squared_chords = np.full(len(self), np.inf)
        targets = np.full(len(self), -1, np.int32)
        squared_chords[queries], targets[queries] = find_kth_neighbors(
            index, points, queries, np.ones(len(self)), 1.0, progress
        )
        return self._to_distances(squared_chords, progress), targets

    def compute_location_keys(self, progress: Progress) -> Int64Array:
        wkb = self.layer.geometry.to_wkb()
        encoded = pc.dictionary_encode(wkb if self.rows is None else wkb.take(self.rows))
        return to_numpy(encoded.combine_chunks().indices).astype(np.int64)

    def find_nearest_labels(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> Int32Array:
        index = index_features(self._get_features(progress), self.points, cores, progress)
        features = queries._get_features(progress)
        squared_radius = self._to_squared_chord(radius, progress)
        return assign_border_labels(
            index, labels, features, queries.points, query_indices, squared_radius, True, progress
        )

    def run_dbscan_kernel(
        self, eps: float, min_samples: float | Float64Array, border: str, progress: Progress
    ) -> Fit | None:
        if isinstance(min_samples, np.ndarray):
            return None
        index = self._get_index(progress)
        squared_eps = self._to_squared_chord(eps, progress)
        return run_edge_dbscan(index, self.points, squared_eps, min_samples, border, progress)

    def trace_footprint(
        self, labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint:
        vertices, ends, _, tree = self._get_features(progress).segments
        clusters = np.repeat(
            labels, tree.node_ranges[tree.roots, 1] - tree.node_ranges[tree.roots, 0]
        )
        is_clustered = clusters >= 0
        x, y = self.points.surface.to_surface_coordinates(*vertices.T)
        return Footprint(
            LineSegments(x, y, ends.compress(is_clustered, axis=0), clusters[is_clustered])
        )


DISTANCE = EdgeDistance
