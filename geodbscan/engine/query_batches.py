"""Distances from a batch of nearby queries, one in each SIMD lane, that share a tree traversal.

All distances are squared, and infinite beyond `time_eps`.
"""

import numpy as np

from ..data.arrays import Float64Array
from .jit import inline_kernel
from .kd_tree import KDForest
from .vectors import Vector, fill_lanes, find_lane_minimum, load_lanes, select_lanes, select_maxima

type QueryBatch = tuple[Vector, Vector, Vector, Vector]  # x, y, z and time.


@inline_kernel
def load_queries(coords: Float64Array, offset: int) -> QueryBatch:
    """Load the `LANES` points from `offset`. Without a time axis, the time is meaningless."""
    return (
        load_lanes(coords[0], offset),
        load_lanes(coords[1], offset),
        load_lanes(coords[2], offset),
        load_lanes(coords[len(coords) - 1], offset),
    )


@inline_kernel
def measure_point(forest: KDForest, point: int, queries: QueryBatch, time_eps: float) -> Vector:
    """Compute the distance from each of `queries` to `point`, which is in tree order."""
    coords = forest.coords
    x = coords[0, point] - queries[0]
    y = coords[1, point] - queries[1]
    z = coords[2, point] - queries[2]
    distances = x * x + y * y + z * z
    if len(coords) > 3:
        deltas = select_maxima(coords[3, point] - queries[3], queries[3] - coords[3, point])
        distances = select_lanes(deltas > time_eps, np.inf, distances)
    return distances


@inline_kernel
def measure_box(
    forest: KDForest, node: int, queries: QueryBatch, bounds: Vector, time_eps: float
) -> float:
    """Compute the least distance to the box of `node` that is below its lane's bound, or inf."""
    boxes = forest.boxes
    distances = fill_lanes(0.0)
    for axis in range(3):
        deltas = select_maxima(boxes[node, axis] - queries[axis], 0.0)
        deltas = select_maxima(queries[axis] - boxes[node, 4 + axis], deltas)
        distances = distances + deltas * deltas
    if len(forest.coords) > 3:
        deltas = select_maxima(boxes[node, 3] - queries[3], queries[3] - boxes[node, 7])
        distances = select_lanes(deltas > time_eps, np.inf, distances)
    distance: float = find_lane_minimum(select_lanes(distances < bounds, distances, np.inf))
    return distance
