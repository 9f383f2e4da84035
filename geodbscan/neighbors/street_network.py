"""A layer of lines as a graph, and the snapping of points onto it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..data.layer import Layer
from ..data.overlay import reproject_coordinates
from ..engine.network.graph import NetworkGraph, build_graph, label_components
from ..engine.network.noding import node_lines
from ..engine.network.snapping import snap_to_segments
from ..engine.point_set import PointSet
from ..engine.segments import SegmentIndex, interpolate_positions
from ..engine.surfaces import MAX_COORDINATE
from ..engine.wkb_paths import Paths
from ..errors import DataError
from ..formatting import mention_option
from ..preprocessing.metrics import Metric, PlanarMetric
from ..read.load import read_second_layer
from ..read.registry import OSM_SUFFIXES
from ..runtime import LastValueCache, Progress
from ..settings import Length
from ..settings.layers import LayerReference
from .layer_paths import extract_paths

_END_TOLERANCE = Length(0.05, "m")  # An end this close to another line is joined to it.
_MAX_RELATIVE_TOLERANCE = 1e-5  # Of the network's width, where its units are unknown.


class NetworkTopology(NamedTuple):
    """A network that is ready to be searched."""

    metric: Metric
    segments: SegmentIndex
    graph: NetworkGraph
    line_rows: Int32Array  # By segment: the row of the layer.
    components: Int32Array  # By segment: the number of its connected component.
    crossing_count: int  # Of lines that share no vertex there.


class SnappedPoints(NamedTuple):
    """By point: its network location, and its distance from that."""

    segments: Int32Array
    offsets: Float64Array
    distances: Float64Array


@dataclass(frozen=True, eq=False)
class StreetNetwork:
    """A layer of lines that `input_layer` is measured along. It is read when first needed."""

    reference: LayerReference
    input_layer: Layer
    is_planar: bool
    joins_crossings: bool
    _cache: LastValueCache = field(default_factory=LastValueCache, init=False)

    @property
    def is_osm(self) -> bool:
        return self.reference.path.suffix.lower() in OSM_SUFFIXES

    def get_layer(self, progress: Progress) -> Layer:
        return self._cache.get_or_compute(
            "layer",
            lambda: read_second_layer(self.reference, "network", self.input_layer, progress),
        )

    def get_topology(self, progress: Progress) -> NetworkTopology:
        return self._cache.get_or_compute("topology", lambda: self._build_topology(progress))

    def _build_topology(self, progress: Progress) -> NetworkTopology:
        layer = self.get_layer(progress)
        progress.begin_stage("Building the network")
        paths = extract_paths(layer, None, self.input_layer if self.is_planar else None)
        metric = Metric()
        if self.is_planar:
            metric = PlanarMetric(self.input_layer.projection, paths.x, paths.y)
        noded = None
        if len(paths.x):
            tolerance = self._compute_end_tolerance(paths, metric)
            noded = node_lines(paths, metric.surface, tolerance, self.joins_crossings, progress)
        if noded is None:
            raise DataError(
                f"{mention_option('network')}: {layer.name} has no lines: choose another layer."
            )
        graph = build_graph(noded.segments, metric.surface)
        components = label_components(graph, progress)
        return NetworkTopology(
            metric, noded.segments, graph, noded.line_rows, components, noded.crossing_count
        )

    def _compute_end_tolerance(self, paths: Paths, metric: Metric) -> float | None:
        # OpenStreetMap has a node wherever roads meet. Any other contact is between levels.
        if self.is_osm and not self.joins_crossings:
            return None
        tolerance = metric.to_units_by_ground_scale(_END_TOLERANCE)
        if self.is_planar and not self.input_layer.projection:
            width = float(max(np.ptp(paths.x), np.ptp(paths.y)))
            return min(tolerance, _MAX_RELATIVE_TOLERANCE * width)
        return tolerance

    def to_metric_units(self, length: Length, progress: Progress) -> float:
        metric = self.get_topology(progress).metric
        return metric.surface.compute_search_radius(metric.to_units_by_ground_scale(length))

    def snap_points(self, points: PointSet, progress: Progress) -> SnappedPoints:
        topology = self.get_topology(progress)
        segments, fractions, distances = snap_to_segments(topology.segments, points, progress)
        return SnappedPoints(segments, fractions * topology.graph.lengths[segments], distances)

    def snap_rows(self, layer: Layer, progress: Progress) -> SnappedPoints:
        """Snap each row of `layer`. A row with no location is infinitely far."""
        return self._cache.get_or_compute(
            "snapped rows", lambda: self._snap_rows(layer, progress), layer
        )

    def _snap_rows(self, layer: Layer, progress: Progress) -> SnappedPoints:
        surface = self.get_topology(progress).metric.surface
        x, y = (layer.geometry.x, layer.geometry.y) if self.is_planar else layer.lonlat[:2]
        if self.is_planar and layer.crs != self.input_layer.crs:
            x, y = reproject_coordinates(self.input_layer, layer)
        progress.begin_stage("Moving points onto the network")
        rows = np.flatnonzero(np.maximum(np.abs(x), np.abs(y)) <= MAX_COORDINATE)
        snapped = SnappedPoints(
            np.zeros(len(x), np.int32), np.zeros(len(x)), np.full(len(x), np.inf)
        )
        snapped.segments[rows], snapped.offsets[rows], snapped.distances[rows] = self.snap_points(
            PointSet(x[rows], y[rows], surface), progress
        )
        return snapped

    def compute_positions(
        self, segment_indices: Int32Array, offsets: Float64Array, progress: Progress
    ) -> tuple[Float64Array, Float64Array]:
        """Compute the x and y of network locations, in the coordinates of the metric."""
        topology = self.get_topology(progress)
        segments = topology.segments
        lengths = topology.graph.lengths[segment_indices]
        fractions = offsets / np.where(lengths > 0, lengths, 1)
        starts = segments.vertices.take(segments.endpoints[segment_indices, 0], axis=0)
        ends = segments.vertices.take(segments.endpoints[segment_indices, 1], axis=0)
        positions = interpolate_positions(starts, ends, fractions, segments.curvature)
        return topology.metric.surface.to_surface_coordinates(*positions.T)
