"""Snapping of points to their nearest locations on a network."""

import math

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress, run_in_chunks
from ..jit import kernel
from ..kd_tree import TraversalStack, create_traversal_stack, find_next_leaf, start_traversal
from ..point_set import PointSet
from ..segments import (
    SegmentIndex,
    compute_squared_distance_to_segment,
    get_endpoints,
    locate_on_segment,
)

_RELATIVE_TOLERANCE = 1e-14  # Relative to the largest coordinate of a point.


def snap_to_segments(
    segments: SegmentIndex, points: PointSet, progress: Progress
) -> tuple[Int32Array, Float64Array, Float64Array]:
    """Find each point's nearest segment, the fraction along it, and the distance to it."""
    nearest_segments = np.empty(len(points), np.int32)
    fractions, squared_distances = np.empty((2, len(points)))
    order = _compute_spatial_order(points)

    def snap_chunk(start: int, stop: int) -> None:
        indices = order[start:stop]
        coords = points.to_cartesian(indices, progress.create_silent_child())
        _snap_points(
            segments,
            create_traversal_stack(),
            coords,
            indices,
            nearest_segments,
            fractions,
            squared_distances,
        )

    run_in_chunks(snap_chunk, len(points), progress, min_chunk_size=4096, max_chunk_size=32_768)
    return nearest_segments, fractions, points.surface.to_surface_distances(squared_distances)


def _compute_spatial_order(points: PointSet) -> Int32Array:
    """Compute the order of `points` by cell of a 256 by 256 grid, for cache locality."""
    x, y = ((axis - axis.min()) / (np.ptp(axis) or 1) * 255 for axis in (points.x, points.y))
    cell_keys = x.astype(np.uint16) << 8 | y.astype(np.uint16)
    return np.argsort(cell_keys, kind="stable").astype(np.int32)


@kernel
def _snap_points(
    segments: SegmentIndex,
    stack: TraversalStack,
    coords: Float64Array,
    indices: Int32Array,
    nearest_segments: Int32Array,
    fractions: Float64Array,
    squared_distances: Float64Array,
) -> None:
    """Write `nearest_segments`, `fractions` and `squared_distances` at `indices`.

    `coords` has shape (3, len(indices)). Ties go to the lower segment index. Where a street is
    digitized once per direction, rounding would otherwise divide its points between two lines
    that meet only at their ends.
    """
    tree = segments.tree
    curvature = segments.curvature
    for i in range(len(indices)):
        p = (coords[0, i], coords[1, i], coords[2, i])
        nearest_segment = 0
        tolerance = _RELATIVE_TOLERANCE * max(abs(p[0]), abs(p[1]), abs(p[2])) + 1e-150
        best_squared_distance = np.inf
        # Squared distances between these two bounds tie with the best.
        tie_low = np.inf
        tie_high = np.inf
        depth = start_traversal(stack, 0)
        while True:
            leaf, depth = find_next_leaf(tree, stack, depth, (p[0], p[1], p[2], 0.0), tie_high, 0.0)
            if leaf < 0:
                break
            for segment in range(tree.node_ranges[leaf, 0], tree.node_ranges[leaf, 1]):
                a, b = get_endpoints(segments, segment)
                squared_distance = compute_squared_distance_to_segment(p, a, b, curvature)
                if squared_distance < tie_low or (
                    squared_distance < tie_high and segment < nearest_segment
                ):
                    best_squared_distance = squared_distance
                    nearest_segment = segment
                    distance = math.sqrt(squared_distance)
                    tie_low = max(distance - tolerance, 0.0) ** 2
                    tie_high = (distance + tolerance) ** 2
        a, b = get_endpoints(segments, nearest_segment)
        nearest_segments[indices[i]] = nearest_segment
        squared_distances[indices[i]] = best_squared_distance
        fractions[indices[i]] = locate_on_segment(p, a, b, curvature)
