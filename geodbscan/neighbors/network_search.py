"""Shortest paths between the network locations that points snap to."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ..engine.dbscan import Fit
from ..engine.network.borders import assign_border_labels
from ..engine.network.cores import find_cores
from ..engine.network.graph import LocationIndex, NetworkGraph, NetworkLocations, index_locations
from ..engine.network.multi_source_dijkstra import (
    find_nearest_locations,
    label_clusters,
)
from ..engine.network.subnetworks import SegmentIntervals, trace_links
from ..engine.network.walks import (
    TimeConstraint,
    compute_exit_distances,
    compute_k_distances,
    query_network,
)
from ..engine.point_set import PointSet, compute_min_weight, hash_rows
from ..engine.radius_query import NeighborPairs, PairConsumer
from ..runtime import Progress
from ..settings import Length
from .search import Footprint, LineSegments, RowSearch
from .street_network import SnappedPoints, StreetNetwork

_RELATIVE_TOLERANCE = 1e-9  # Of the radius. Sums of equal path lengths round differently.
_OUTLINE_RADIUS_SHARE = 0.25  # A disk so small follows the streets, and leaves the blocks out.


class _SortedLocations(NamedTuple):
    """Points in the order of their network locations."""

    locations: LocationIndex
    point_indices: Int32Array


@dataclass(frozen=True, eq=False)
class NetworkSearch(RowSearch):
    network: StreetNetwork
    max_snap: Length
    snapped_rows: SnappedPoints | None = None  # Locations to use in place of the layer's rows.
    sample_size = 4_000  # Each search may cover much of the network.
    has_circular_reach = False

    def relocate(self, locations: NetworkLocations, progress: Progress) -> Self:
        """Build a search among points at `locations`, with their groups and without weights."""
        segments, offsets, groups = locations
        x, y = self.network.compute_positions(segments, offsets, progress)
        points = PointSet(x, y, self.points.surface, groups=groups)
        snapped_rows = SnappedPoints(segments, offsets, np.zeros(len(segments)))
        return replace(self, points=points, rows=None, snapped_rows=snapped_rows)

    def get_graph(self, progress: Progress) -> NetworkGraph:
        return self.network.get_topology(progress).graph

    def _get_snapped_points(self, progress: Progress) -> SnappedPoints:
        def select_rows() -> SnappedPoints:
            snapped = self.snapped_rows or self.network.snap_rows(self.layer, progress)
            if self.rows is None:
                return snapped
            return SnappedPoints._make(column[self.rows] for column in snapped)

        return self.cache.get_or_compute("snapped points", select_rows)

    def get_locations(self, progress: Progress) -> NetworkLocations:
        segments, offsets, _ = self._get_snapped_points(progress)
        groups = self.points.groups
        return NetworkLocations(
            segments, offsets, np.zeros_like(segments) if groups is None else groups
        )

    def _get_sorted(self, progress: Progress) -> _SortedLocations:
        def sort_locations() -> _SortedLocations:
            locations = self.get_locations(progress)
            order = locations.compute_sort_order()
            index = index_locations(self.get_graph(progress), locations.take(order))
            return _SortedLocations(index, order)

        return self.cache.get_or_compute("sorted locations", sort_locations)

    def _select_sorted(self, sorted_mask: BoolArray, progress: Progress) -> _SortedLocations:
        index, order = self._get_sorted(progress)
        positions = np.flatnonzero(sorted_mask)
        selected = index_locations(self.get_graph(progress), index.locations.take(positions))
        return _SortedLocations(selected, order[positions])

    def _add_tolerance[Radius: (float, Float64Array)](self, radius: Radius) -> Radius:
        return radius * (1 + _RELATIVE_TOLERANCE) + self.points.surface.compute_search_radius(0)

    def _constrain_times(
        self, queries: Self, query_indices: AnyArray, reference_indices: AnyArray
    ) -> TimeConstraint:
        if self.points.times is None or queries.points.times is None:
            return TimeConstraint(np.empty(0), np.empty(0), 0.0)
        return TimeConstraint(
            queries.points.times[query_indices],
            self.points.times[reference_indices],
            float(self.points.time_eps),
        )

    def query_radius(
        self,
        queries: Self,
        query_indices: AnyArray,
        radius: float | Float64Array,
        consume: PairConsumer,
        progress: Progress,
    ) -> None:
        index, order = self._get_sorted(progress)
        radii = np.full(
            len(query_indices), radius * (1 + _RELATIVE_TOLERANCE) + self._add_tolerance(0)
        )

        def convert_references(pairs: NeighborPairs) -> None:
            consume(pairs._replace(references=order[pairs.references]))

        locations = queries.get_locations(progress).take(query_indices)
        constraint = self._constrain_times(queries, query_indices, order)
        graph = self.get_graph(progress)
        query_network(graph, index, locations, constraint, radii, convert_references, progress)

    def compute_core_distances(
        self, min_samples: float, progress: Progress, indices: AnyArray | None = None
    ) -> Float64Array:
        index, order = self._get_sorted(progress)
        weights = self.weights
        min_weight = compute_min_weight(min_samples)
        # A search that can never accumulate enough would cover its whole component.
        query_mask = self._sum_reachable_weights(progress)[order] >= min_weight
        if indices is not None:
            query_mask &= np.isin(order, indices, kind="table")
        references = self._select_sorted(weights[order] > 0, progress)
        progress.begin_stage("Measuring k-distances")
        core_distances = np.full(len(self), np.inf)
        core_distances[order[query_mask]] = compute_k_distances(
            self.get_graph(progress),
            references.locations,
            weights[references.point_indices],
            index.locations.take(query_mask),
            self._constrain_times(self, order[query_mask], references.point_indices),
            min_weight,
            progress,
        )
        return core_distances if indices is None else core_distances[indices]

    def _sum_reachable_weights(self, progress: Progress) -> Float64Array:
        """Sum, for each point, the weight of its group in its component and its time window."""
        locations = self.get_locations(progress)
        components = self.network.get_topology(progress).components[locations.segments]
        pools = np.unique(
            components.astype(np.int64) << 32 | locations.groups, return_inverse=True
        )[1]
        if self.points.times is None:
            return np.bincount(pools, self.weights)[pools].astype(np.float64)
        keys = pools + 1j * self.points.times  # Complex numbers sort by their real parts first.
        order = np.argsort(keys)
        running_totals = np.append(0, np.cumsum(self.weights[order]))
        starts = keys[order].searchsorted(keys - 1j * self.points.time_eps)
        stops = keys[order].searchsorted(keys + 1j * self.points.time_eps, "right")
        totals: Float64Array = running_totals[stops] - running_totals[starts]
        return totals + _RELATIVE_TOLERANCE * float(running_totals[-1])

    def find_nearest(
        self, target_mask: BoolArray, progress: Progress
    ) -> tuple[Float64Array, Int32Array]:
        order = self._get_sorted(progress).point_indices
        targets = self._select_sorted(target_mask[order], progress)
        queries = np.flatnonzero(~target_mask)
        distances = np.full(len(self), np.inf)
        positions = np.full(len(self), -1, np.int32)
        locations = self.get_locations(progress).take(queries)
        distances[queries], positions[queries] = find_nearest_locations(
            self.get_graph(progress), targets.locations, locations, progress
        )
        return distances, np.append(targets.point_indices, np.int32(-1))[positions]

    def compute_location_keys(self, progress: Progress) -> Int64Array:
        segments, offsets, _ = self._get_snapped_points(progress)
        return hash_rows(segments, offsets)

    def find_nearest_labels(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        query_indices: Int64Array,
        radius: float,
        progress: Progress,
    ) -> Int32Array:
        if self.points.times is None:
            all_labels = self._find_all_nearest_labels(cores, labels, queries, radius, progress)
            nearest_labels = all_labels[query_indices]
        else:
            nearest_labels = super().find_nearest_labels(
                cores, labels, queries, query_indices, radius, progress
            )
        snap_distances = queries._get_snapped_points(progress).distances[query_indices]
        nearest_labels[snap_distances > self.network.to_metric_units(self.max_snap, progress)] = -1
        return nearest_labels

    def _find_all_nearest_labels(
        self,
        cores: Int64Array,
        labels: Int32Array,
        queries: Self,
        radius: float,
        progress: Progress,
    ) -> Int32Array:
        order = self._get_sorted(progress).point_indices
        core_index, core_points = self._select_sorted(np.isin(order, cores), progress)
        query_index, query_order = queries._get_sorted(progress)
        graph = self.get_graph(progress)
        radius = self._add_tolerance(radius)
        nearest_labels = np.empty(len(queries), np.int32)
        nearest_labels[query_order] = assign_border_labels(
            graph, core_index, labels[core_points], query_index, radius, True, progress
        )
        return nearest_labels

    def run_dbscan_kernel(
        self, eps: float, min_samples: float | Float64Array, border: str, progress: Progress
    ) -> Fit | None:
        if self.points.times is not None or isinstance(min_samples, np.ndarray):
            return None
        graph = self.get_graph(progress)
        eps = self._add_tolerance(eps)
        index, order = self._get_sorted(progress)
        weights = self.cache.get_or_compute("sorted weights", lambda: self.weights[order])
        progress.begin_stage("Finding core points")
        core_mask = find_cores(
            graph, index, weights, eps, compute_min_weight(min_samples), progress
        )
        progress.begin_stage("Joining clusters")
        core_index, core_points = self._select_sorted(core_mask, progress)
        core_labels = label_clusters(graph, core_index, core_points, eps, progress)
        fit = Fit(np.full(len(self), -1, np.int32), np.zeros(len(self), np.bool_))
        fit.labels[core_points] = core_labels
        fit.is_core[core_points] = True
        if border != "noise" and len(core_labels):
            progress.begin_stage("Attaching border points")
            other_index, other_points = self._select_sorted(~core_mask, progress)
            fit.labels[other_points] = assign_border_labels(
                graph, core_index, core_labels, other_index, eps, border == "nearest", progress
            )
        return fit

    def trace_footprint(
        self, labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint:
        """Trace the road from each member to the next ones in its radius, and the way to it."""
        locations = self.get_locations(progress)._replace(groups=labels).take(labels >= 0)
        graph = self.get_graph(progress)
        intervals = trace_links(graph, locations, self._add_tolerance(radii), progress)
        return self.build_footprint(intervals, labels, progress)

    def build_footprint(
        self, intervals: SegmentIntervals, labels: Int32Array, progress: Progress
    ) -> Footprint:
        """Build the footprint of `intervals`, with the way from each member to the network."""
        members = np.flatnonzero(labels >= 0)
        locations = self.get_locations(progress).take(members)
        roads = self.to_line_segments(intervals, progress)
        snapped_x, snapped_y = self.network.compute_positions(
            locations.segments, locations.offsets, progress
        )
        x = np.append(roads.x, np.column_stack([snapped_x, self.points.x[members]]))
        y = np.append(roads.y, np.column_stack([snapped_y, self.points.y[members]]))
        clusters = np.append(roads.clusters, labels[members])
        segments = LineSegments(x, y, np.arange(len(x)).reshape(-1, 2), clusters)
        lengths = intervals.offsets[:, 1] - intervals.offsets[:, 0]
        path_lengths = np.bincount(intervals.groups, lengths, labels.max() + 1).astype(np.float64)
        return Footprint(segments, _OUTLINE_RADIUS_SHARE, roads, path_lengths)

    def trace_reach(self, x: float, y: float, radius: float, progress: Progress) -> LineSegments:
        """Trace the streets within `radius` of a position: none if it is too far to snap."""
        graph = self.get_graph(progress)
        position = PointSet(np.array([x]), np.array([y]), self.points.surface)
        (segment,), (offset,), (snap_distance,) = self.network.snap_points(position, progress)
        remainders = radius - compute_exit_distances(graph, int(segment), offset, float(radius))
        exits = np.flatnonzero(remainders > 0)
        segments = np.append(exits >> 1, segment).astype(np.int32)
        centers = np.append((exits & 1) * graph.lengths[exits >> 1], offset)
        offsets = centers[:, None] + np.append(remainders[exits], radius)[:, None] * [-1, 1]
        intervals = SegmentIntervals(
            segments, offsets.clip(0, graph.lengths[segments, None]), np.zeros_like(segments)
        )
        if snap_distance > self.network.to_metric_units(self.max_snap, progress):
            intervals = SegmentIntervals._make(column[:0] for column in intervals)
        return self.to_line_segments(intervals, progress)

    def to_line_segments(self, intervals: SegmentIntervals, progress: Progress) -> LineSegments:
        segments, offsets, clusters = intervals
        x, y = self.network.compute_positions(segments.repeat(2), offsets.ravel(), progress)
        return LineSegments(x, y, np.arange(len(x)).reshape(-1, 2), clusters)

    def match_reference_rows(self, progress: Progress) -> Int32Array:
        line_rows = self.network.get_topology(progress).line_rows
        return line_rows[self._get_snapped_points(progress).segments]
