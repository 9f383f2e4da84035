"""The point clouds that outlines enclose: cluster members, or samples along cluster footprints."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int64Array
from ...engine.point_set import PointSet
from ...engine.segments import sample_segments, to_vertices
from ...neighbors.search import Footprint
from ...preprocessing.prepared import PreparedPoints
from ...runtime import Progress
from ..clusters import ClusterExtents, ClusterMembership, compute_extents, group_by_label
from .hulls import DISK_RADIUS_CELLS, MAX_DIAMETER_CELLS
from .layer_crs import LayerCRS

_MIN_DISK_RADIUS = 1.0  # Meters.
_MAX_DISK_RADIUS = 1_000_000.0  # Meters.
_MARGIN_FACTOR = 0.1  # Relative to eps.
_MAX_MEAN_SAMPLES_PER_SEGMENT = 4


class PointCloud(NamedTuple):
    """The points to outline, grouped by cluster, and the parameters for tracing them."""

    members: ClusterMembership  # Only `starts` is used, as `coords` is already in its order.
    coords: Float64Array
    extents: ClusterExtents
    disk_radii: Float64Array  # By cluster: the radius of the rolling disk.
    margin_factor: float  # The margin as a fraction of that radius.
    get_positions: Callable[[int], Float64Array]  # A cluster's (2, n) positions in the layer's CRS.


def build_member_cloud(
    prepared: PreparedPoints,
    members: ClusterMembership,
    coords: Float64Array,
    extents: ClusterExtents,
    eps: float | None,
) -> PointCloud:
    """Build the point cloud of the cluster members.

    `eps` is a ground distance. If it is None, each disk radius follows its cluster's point spacing.
    """

    def get_member_positions(cluster: int) -> Float64Array:
        rows = prepared.to_layer_rows(members.get_points(cluster))
        geometry = prepared.layer.geometry
        return np.array([geometry.x[rows], geometry.y[rows]])

    if eps is None:
        radii = 4 * np.sqrt(extents.squared_radii / np.maximum(members.sizes, 16))
    else:
        radii = np.full(len(members.sizes), float(eps))
    radii = _clamp_radii(radii, prepared, extents)
    return PointCloud(members, coords, extents, radii, _MARGIN_FACTOR, get_member_positions)


def sample_footprint(
    footprint: Footprint,
    prepared: PreparedPoints,
    cluster_radii: Float64Array,
    member_counts: Int64Array,
    progress: Progress,
) -> PointCloud:
    """Sample each segment of `footprint` at both ends, and at least once per cell width.

    `cluster_radii` are ground distances.
    """
    cluster_count = len(cluster_radii)
    segments = footprint.segments
    surface = prepared.positions.surface
    layer_crs = LayerCRS(prepared)
    vertices = to_vertices(
        PointSet(*prepared.to_positions(segments.x, segments.y), surface), progress
    )
    order, cluster_starts = group_by_label(segments.clusters, cluster_count)
    starts, ends = (vertices.take(segments.ends[order, side], axis=0) for side in range(2))
    endpoints = np.stack([starts.T, ends.T], axis=2).reshape(3, -1).copy()
    extents = compute_extents(
        ClusterMembership(order.repeat(2), 2 * cluster_starts),
        endpoints,
        prepared.is_georeferenced,
        progress,
    )
    del endpoints

    lengths = np.linalg.norm(ends - starts, axis=1)
    segment_counts = np.diff(cluster_starts)
    # One interval of a network may join many members, which all need the resolution.
    piece_counts = np.maximum(segment_counts, 2 * member_counts)
    mean_lengths = np.add.reduceat(lengths, cluster_starts[:-1]) / piece_counts
    min_radii = mean_lengths * DISK_RADIUS_CELLS / _MAX_MEAN_SAMPLES_PER_SEGMENT
    radii = _clamp_radii(
        np.maximum(cluster_radii * footprint.radius_share, min_radii), prepared, extents
    )
    widths = compute_cell_widths(radii, extents)
    step_counts = (lengths / widths.repeat(segment_counts)).astype(np.int64) + 1
    sample_starts: Int64Array = np.append(0, np.cumsum(step_counts + 1))
    coords = sample_segments(starts, ends, sample_starts, surface.curvature, progress)

    def get_sample_positions(cluster: int) -> Float64Array:
        sample_range = slice(*sample_starts[cluster_starts[cluster : cluster + 2]])
        return np.array(
            layer_crs.project_points(*surface.to_surface_coordinates(*coords[:, sample_range]))
        )

    members = ClusterMembership(
        np.zeros(sample_starts[-1], np.int32), sample_starts[cluster_starts]
    )
    margin_factor = _MARGIN_FACTOR / footprint.radius_share
    return PointCloud(members, coords, extents, radii, margin_factor, get_sample_positions)


def compute_cell_widths(radii: Float64Array, extents: ClusterExtents) -> Float64Array:
    """Compute the cell width of each cluster's tracing grid from its disk radius and extent."""
    widths: Float64Array = np.maximum(
        radii / DISK_RADIUS_CELLS, 2 * np.sqrt(extents.squared_radii) / MAX_DIAMETER_CELLS
    )
    return widths


def _clamp_radii(
    radii: Float64Array, prepared: PreparedPoints, extents: ClusterExtents
) -> Float64Array:
    """Clamp the disk `radii` to a numerically safe range, possibly in place."""
    if prepared.is_georeferenced:
        return radii.clip(_MIN_DISK_RADIUS, _MAX_DISK_RADIUS)
    np.maximum(radii, 1e-6 * np.abs(extents.centers).max(axis=0), out=radii)
    radii[radii == 0] = 1e-6
    return radii
