"""The queries that every distance answers, so that all algorithms and statistics agree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ..data.layer import Layer
from ..engine.dbscan import Fit
from ..engine.point_set import PointSet
from ..engine.radius_query import NeighborPairs, PairConsumer
from ..engine.spanning_tree import SpanningTree
from ..runtime import LastValueCache, Progress


class LineSegments(NamedTuple):
    """Segments in the coordinates of the metric, each of which belongs to a cluster."""

    x: Float64Array  # By vertex.
    y: Float64Array
    ends: AnyArray  # (segments, 2): two vertices.
    clusters: Int32Array  # By segment.


class Footprint(NamedTuple):
    """What clusters cover, where that is more than their points."""

    segments: LineSegments  # All that their outlines must hold.
    radius_share: float = 1.0  # Of eps: the radius of the disk that traces an outline.
    paths: LineSegments | None = None  # The part that connects the members, if there is one.
    path_lengths: Float64Array | None = None  # By cluster, in the units of the metric.


class ZoneCounter(Protocol):
    """Totals over each cluster's zone: all points within a fixed radius of its core points."""

    order: Int32Array  # The points, in an order that suits the cache.

    def compute_totals(
        self, cores: AnyArray, labels: Int32Array, values: AnyArray, spans: Float64Array = ..., /
    ) -> tuple[Float64Array, Float64Array]:
        """Sum the weights and the `values` in each zone. `labels` is by entry of `cores`.

        With `spans` (clusters, 2), the second sum is the weight whose `values` are in the span.
        """


@dataclass(frozen=True, eq=False)
class NeighborSearch(ABC):
    """Distances between points, in the units of their metric.

    Points of different groups, or further apart in time than `points.time_eps`, are no neighbors.
    A subclass implements the abstract methods. It may override any other to be faster.
    """

    points: PointSet
    cache: LastValueCache = field(default_factory=LastValueCache, init=False)
    sample_size: ClassVar[int] = 20_000  # Of the points whose core distances make a curve.
    has_circular_reach: ClassVar[bool] = True  # Otherwise `trace_reach` gives its shape.

    def __len__(self) -> int:
        return len(self.points)

    @property
    def weights(self) -> Float64Array:
        weights = self.points.weights
        return np.ones(len(self)) if weights is None else np.array(weights)

    def subset(self, indices: AnyArray) -> Self:
        """Build a search over the points at `indices`."""
        return replace(self, points=self.points.take(indices))

    def with_points(self, points: PointSet) -> Self:
        """Build a search over the same rows, with the weights, groups and times of `points`."""
        return replace(self, points=points)

    @abstractmethod
    def query_radius(
        self,
        queries: Self,
        query_indices: AnyArray,
        radius: float | Float64Array,
        consume: PairConsumer,
        progress: Progress,
    ) -> None:
        """Pass `consume` each pair of a query and one of these points within `radius` of it.

        A pair's query counts the entries of `query_indices`, which select points of `queries`.
        With one radius for each entry, some pairs beyond it may be reported too.
        """

    @abstractmethod
    def compute_core_distances(
        self, min_samples: float, progress: Progress, indices: AnyArray | None = None
    ) -> Float64Array:
        """Compute the radius at which each of `indices`, or each point, is core; or infinity."""

    @abstractmethod
    def find_nearest(
        self, target_mask: BoolArray, progress: Progress
    ) -> tuple[Float64Array, Int32Array]:
        """Find the distance to each point's nearest target of its group, and that target's index.

        Times are ignored. Both are infinity and -1 for a target, and where there is none.
        """

    @abstractmethod
    def compute_location_keys(self, progress: Progress) -> Int64Array:
        """Compute a key for each point. Points with equal keys have equal distances to all."""

    def find_neighbors(self, index: int, radius: float, progress: Progress) -> AnyArray:
        """Find the points within `radius` of the one at `index`, itself included."""
        chunks: list[Int32Array] = []

        def collect_references(pairs: NeighborPairs) -> None:
            chunks.append(pairs.references.copy())

        self.query_radius(self, np.array([index]), radius, collect_references, progress)
        return np.sort(np.concatenate(chunks))

    def sum_neighbor_weights(self, radius: float, progress: Progress) -> Float64Array:
        """Sum the weights within `radius` of each point, its own included."""
        weights = self.weights
        totals = np.zeros(len(self))

        def add_weights(pairs: NeighborPairs) -> None:
            np.add.at(totals, pairs.queries, weights[pairs.references])

        self.query_radius(self, np.arange(len(self)), radius, add_weights, progress)
        return totals

    def find_nearest_labels(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> Int32Array:
        """Find, for each query, the label of the nearest of `cores` within `radius`, or -1.

        `labels` is by point, from a clustering at this radius. A tie goes to the lower label.
        """
        core_labels = labels[cores]
        nearest_labels = np.full(len(query_indices), -1, np.int32)

        def keep_nearest(pairs: NeighborPairs) -> None:
            pair_labels = core_labels[pairs.references]
            order = np.lexsort((pair_labels, pairs.distances, pairs.queries))
            nearest_pairs = order[np.diff(pairs.queries[order], prepend=-1) > 0]
            nearest_labels[pairs.queries[nearest_pairs]] = pair_labels[nearest_pairs]

        self.subset(cores).query_radius(queries, query_indices, radius, keep_nearest, progress)
        return nearest_labels

    def find_labels_in_reach(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> tuple[Int64Array, Int32Array]:
        """Find pairs of a query's index and a label within `radius`: at least the nearest one."""
        nearest = self.find_nearest_labels(cores, labels, queries, query_indices, radius, progress)
        return query_indices[nearest >= 0], nearest[nearest >= 0]

    def run_dbscan_kernel(
        self, eps: float, min_samples: float | Float64Array, border: str, progress: Progress
    ) -> Fit | None:
        """Run a fast path of `algorithms.dbscan`, or return None if there is none."""
        return None

    def run_spanning_tree_kernel(self, min_samples: int, progress: Progress) -> SpanningTree | None:
        """Run a fast path of `algorithms.spanning_tree`, or return None if there is none."""
        return None

    def build_zone_kernel(self, radius: float, progress: Progress) -> ZoneCounter | None:
        """Build a fast path of `significance.zones`, or return None if there is none."""
        return None

    def trace_footprint(
        self, labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint | None:
        """Trace what clusters with these `radii` cover, or return None if that is their points."""
        return None

    def trace_reach(self, x: float, y: float, radius: float, progress: Progress) -> LineSegments:
        """Trace what lies within `radius` of a position, unless the search `has_circular_reach`."""
        raise NotImplementedError

    def match_reference_rows(self, progress: Progress) -> Int32Array | None:
        """Find each point's row of its distance's reference layer, if there is such a layer."""
        return None


@dataclass(frozen=True, eq=False)
class RowSearch(NeighborSearch):
    """A search that needs the layer's rows behind its points."""

    layer: Layer
    rows: Int64Array | None  # By point, or None for all rows.

    def subset(self, indices: AnyArray) -> Self:
        rows = np.arange(len(self)) if self.rows is None else self.rows
        return replace(self, points=self.points.take(indices), rows=rows[indices])
